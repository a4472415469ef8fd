//! Variables that are bound to hosts.

use hermes_test_support::{Step, wait_until};

use super::assert_has;
use super::rig::{PLACEHOLDER, PRIVATE, Rig, SECRET, WALLS, with_both_users, with_rig};

const CURL: &str = "curl -sS --oauth2-bearer $API_TOKEN";

/// What `script` prints, in a form that masking does not recognise.
fn unmasked(rig: &Rig, script: &str) -> String {
    rig.exec(&format!("{{ {script}\n}} > seen 2>&1; true")).ok();
    rig.home.read(rig.home.project().join("seen"))
}

#[test]
#[ignore = "needs root and the proxy's clients"]
fn the_value_goes_to_its_hosts_alone_and_only_in_headers() {
    with_both_users(WALLS, |rig| {
        let placeholder = rig.exec("printf %s $API_TOKEN").ok();
        assert!(placeholder.starts_with(PLACEHOLDER), "{placeholder}");
        rig.exec(&format!(
            "{CURL} https://api.test/bearer https://open.test/open https://api.test/q?$API_TOKEN
            curl -sS -u ann:$API_TOKEN https://api.test/basic
            curl -sS --location-trusted -u ann:$API_TOKEN https://api.test/redirect?https://open.test/on
            curl -sL https://api.test/redirect?https://other.test/; true"
        ))
        .ok();
        for (request, token) in [
            ("api.test /bearer", SECRET),
            ("api.test /basic", SECRET),
            (format!("api.test /q?{placeholder}").as_str(), SECRET),
            ("open.test /open", placeholder.as_str()),
            ("open.test /on", placeholder.as_str()),
        ] {
            rig.assert_logged(&format!("{request} token={token}\n"));
        }
        let events = rig.events();
        assert_eq!(events.len(), 2, "{events:?}");
        let sent = ["event", "name", "host"].map(|field| events[0][field].as_str().unwrap());
        assert_eq!(sent, ["network.secret_sent", "API_TOKEN", "api.test"]);
        let audited = hermes_test_support::wait_for("the audit entry", || {
            rig.home.ctl(["audit", "--action", "secret.send", "--json"]).json().get(0).cloned()
        });
        assert_eq!(
            [&audited["subject"], &audited["detail"]["host"]],
            ["API_TOKEN", "api.test:443"]
        );
        assert_eq!(rig.refusals(), ["other.test:443 unlisted"]);
        let digests = "curl -sS -d $API_TOKEN https://api.test/digest; echo
            printf %s $API_TOKEN | sha256sum | cut -c-64";
        let digests = rig.exec(digests).ok();
        assert_eq!(digests.lines().next(), digests.lines().nth(1));

        // In another session it is only a word.
        let elsewhere = format!("curl -sS --oauth2-bearer {placeholder} https://api.test/stolen");
        rig.home.ctl(["exec", "--", &elsewhere]).ok();
        rig.assert_logged(&format!("/stolen token={placeholder}\n"));
    });
}

#[test]
#[ignore = "needs root and the proxy's clients"]
fn the_value_is_nowhere_inside() {
    with_both_users(WALLS, |rig| {
        let copies = format!("COPY_TOKEN={SECRET}\nSERVICE_URL=https://api.test/?key={SECRET}\n");
        rig.home.append(".env", &copies);
        rig.set("terminal.env_passthrough", "[API_TOKEN, COPY_TOKEN, SERVICE_URL]");
        let placeholder = rig.exec("printf %s $API_TOKEN").ok();
        for path in ["echo", "bytewise", "gzip", "deflate"] {
            let reply = unmasked(rig, &format!("{CURL} https://api.test/{path}"));
            assert_eq!(reply, format!("<Bearer {placeholder}> <{placeholder}>\n"), "{path}");
        }
        let basic = unmasked(rig, "curl -sSv -u ann:$API_TOKEN https://api.test/echo");
        let written = basic.split("> Authorization: ").nth(1).unwrap().lines().next().unwrap();
        assert_has(&basic, &format!("< X-Seen: {written}"));
        assert_has(&basic, &format!("<{written}> <{placeholder}>"));
        assert_has(unmasked(rig, &format!("{CURL} https://api.test/br")), "was withheld");

        let everything = format!(
            "env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline
            {CURL} -i --raw https://api.test/{{echo,reason,gzip,br}}
            find ~ $HERMES_HOME -type f ! -name seen ! -path '*/programs/*' -exec cat {{}} +"
        );
        // The second secret could stand in a header's name.
        for secret in [SECRET, "Made-Up-Second-4711"] {
            if secret != SECRET {
                rig.set("API_TOKEN", secret);
                rig.set("terminal.env_passthrough", "[API_TOKEN]");
            }
            let seen = unmasked(rig, &everything).to_lowercase();
            assert_has(&seen, &format!("api_token={placeholder}"));
            assert_has(&seen, "begin certificate");
            assert!(!seen.contains(&secret.to_lowercase()) && !seen.contains("private key"));
            rig.assert_logged(&format!("/reason token={secret}\n"));
        }
    });
}

#[test]
#[ignore = "needs root and the proxy's clients"]
fn a_rotation_or_a_revocation_applies_to_the_next_request_on_an_open_connection() {
    with_rig(WALLS, |rig| {
        rig.write_in_project(
            "client.py",
            "import http.client, os, time, urllib.parse
proxy = urllib.parse.urlsplit(os.environ['https_proxy'])
api = http.client.HTTPSConnection(proxy.hostname, proxy.port)
api.set_tunnel('api.test')
for step in ['one', 'two', 'three']:
    while not os.path.exists(step):
        time.sleep(0.02)
    api.request('GET', '/' + step, headers={'Authorization': os.environ['API_TOKEN']})
    reply = api.getresponse()
    reply.read()
    open(step + '.done', 'w').write(str(reply.status))
",
        );
        let step = |name: &str| {
            rig.exec(&format!("touch {name}; until [ -s {name}.done ]; do sleep 0.02; done")).ok();
            rig.home.read(rig.home.project().join(format!("{name}.done")))
        };
        rig.leave_running("python3 client.py >/dev/null 2>&1 &");
        assert_eq!(step("one"), "200");
        rig.set("API_TOKEN", "made-up-rotated-value");
        assert_eq!(step("two"), "200");
        rig.assert_logged(&format!("/one token={SECRET}\n"));
        rig.assert_logged("/two token=made-up-rotated-value\n");
        // The host may still know the old value.
        rig.write_in_project("old", SECRET);
        assert_has(unmasked(rig, "curl -sS -d @old https://api.test/echo"), PLACEHOLDER);

        rig.set("terminal.env_passthrough", "[]");
        assert_eq!(step("three"), "403");
        rig.assert_not_logged("/three");
    });
}

#[test]
#[ignore = "needs root and the proxy's clients"]
fn the_value_is_not_sent_unencrypted_or_to_a_host_that_cannot_prove_its_name() {
    with_rig(WALLS, |rig| {
        assert_has(rig.exec(&format!("{CURL} http://api.test/plain")).ok(), "is not encrypted");
        assert_eq!(rig.refusals(), ["api.test:80 cleartext"]);
        let hosts =
            format!("[impostor.test, 'inner.test:8080', '{PRIVATE}:8443', 'localhost:8443']");
        rig.set("terminal.secret_hosts.API_TOKEN", &hosts);
        assert_has(rig.exec(&format!("{CURL} https://impostor.test/")).ok(), "certificate");
        rig.assert_not_logged("http ");

        rig.exec(&format!(
            "{CURL} http://inner.test:8080/named https://{PRIVATE}:8443/address
            {CURL} --noproxy '*' https://localhost:8443/direct"
        ))
        .ok();
        for path in ["named", "address", "direct"] {
            rig.assert_logged(&format!("/{path} token={SECRET}\n"));
        }
    });
}

#[test]
#[ignore = "needs root and the proxy's clients"]
fn with_the_host_s_network_the_proxy_serves_only_its_session() {
    with_both_users(&WALLS.replace("allowlist", "host"), |rig| {
        let placeholder = rig.exec("printf %s $API_TOKEN").ok();
        rig.exec(&format!(
            "{CURL} -f https://api.test/bound https://other.test/any https://inner.test/private &&
            {CURL} -f --noproxy '*' https://api.test/around"
        ))
        .ok();
        rig.assert_logged(&format!("/bound token={SECRET}\n"));
        for path in ["any", "private", "around"] {
            rig.assert_logged(&format!("/{path} token={placeholder}\n"));
        }
        let address = rig.exec("printf %s ${https_proxy##*@}").ok();
        let [result] = rig.turn([Step::terminal(format!(
            "for login in '' hermesd:guess@ $(basename ${{https_proxy%@*}})@; do
                curl -s -o /dev/null -w '%{{http_connect}} ' -x http://${{login}}{address} https://api.test
            done"
        ))]);
        assert_eq!(result["output"], "407 407 407");
    });
}

#[test]
#[ignore = "needs root and the proxy's clients"]
fn a_value_that_is_revoked_or_replaced_while_its_command_is_prepared_stays_outside() {
    for (key, value) in [("terminal.env_passthrough", "[]"), ("API_TOKEN", "made-up-rotated-value")]
    {
        with_rig(WALLS, |rig| {
            let at = |name: &str| rig.home.project().join(name);
            let hold = format!(
                "cd '{}'; touch held; until [ -e go ]; do sleep 0.02; done",
                rig.home.project().display()
            );
            rig.write_in_project("hold.sh", &hold);
            rig.home.append(".env", &format!("COPY_TOKEN={SECRET}\n"));
            rig.set("terminal.env_passthrough", "[API_TOKEN, COPY_TOKEN]");
            rig.set("terminal.shell_init_files", &format!("['{}']", at("hold.sh").display()));
            let script = "echo $API_TOKEN $COPY_TOKEN > seen";
            let run =
                rig.home.ctl(["runs", "start", "--yolo", "--in", ".", "--command", script]).ok();
            wait_until("the login shell", || at("held").exists());
            rig.set(key, value);
            rig.write_in_project("go", "");
            rig.home.ctl(["runs", "wait", run.trim()]).ok();
            let seen = rig.home.read(at("seen"));
            assert_eq!(seen.matches(PLACEHOLDER).count(), 2, "{key}: {seen}");
        });
    }
}
