//! Real clients, with nothing set by hand: no proxy option and no certificate.

use std::path::Path;

use hermes_test_support::Home;

use super::assert_has;
use super::rig::{PLACEHOLDER, Rig, SECRET, WALLS, clients, with_both_users, with_rig_in};

fn home() -> Home {
    let cargo = Path::new(env!("CARGO")).parent().unwrap();
    let path =
        format!("{}:{}:{}", clients().display(), cargo.display(), std::env::var("PATH").unwrap());
    Home::new().env("PATH", path)
}

/// Behind the network wall, and with the host's network, where the proxy wants a password.
fn in_both_networks(test: impl Fn(&Rig) + Sync) {
    for network in ["allowlist", "host"] {
        with_rig_in(home, &WALLS.replace("allowlist", network), &test);
    }
}

#[test]
#[ignore = "needs root and the proxy's clients"]
fn git_clones_and_pushes() {
    in_both_networks(|rig| {
        let script = "set -e; url=https://ann:$API_TOKEN@api.test/repo.git
            git clone -q $url first; cd first
            head -c 3000000 /dev/urandom > jam; git add jam
            git -c user.name=Ann -c user.email=ann@example.com commit -qm Jam
            git push -q origin HEAD:main; cd ..
            git clone -q $url second; cmp first/jam second/jam";
        rig.exec(script).ok();
        rig.assert_logged(&format!("/repo.git/git-receive-pack token={SECRET}"));
        assert_has(rig.home.read(rig.home.project().join("second/.git/config")), PLACEHOLDER);
    });
}

#[test]
#[ignore = "needs root and the proxy's clients"]
fn the_proxy_and_its_certificates_are_there_behind_the_file_wall() {
    with_both_users(&format!("{WALLS}  filesystem: workspace\n"), |rig| {
        let curl =
            "curl -fsS --oauth2-bearer $API_TOKEN https://api.test/api/v3/user https://open.test";
        assert_has(rig.exec(curl).ok(), "{\"login\": \"ann\"}<title>Outside");
        rig.exec("! echo more >> $SSL_CERT_FILE").ok();
    });
}

#[test]
#[ignore = "needs root and the proxy's clients"]
fn pip_installs_and_python_3_13_trusts_the_proxy() {
    in_both_networks(|rig| {
        let script = r#"pip install -q --disable-pip-version-check --target lib jam \
                --index-url https://ann:$API_TOKEN@api.test/simple 2>&1 | grep -v WARNING
            PYTHONPATH=lib python3 - <<'END'
import jam, os, sys, urllib.request as web
print(jam.KIND, sys.version_info >= (3, 13))
login = {"Authorization": "Bearer " + os.environ["API_TOKEN"]}
print(web.urlopen(web.Request("https://api.test/api/v3/user", headers=login)).read().decode())
print(web.urlopen("https://open.test").status, web.urlopen("http://open.test").status)
END"#;
        assert_has(rig.exec(script).ok(), "plum True\n{\"login\": \"ann\"}\n200 200\n");
    });
}

#[test]
#[ignore = "needs root and the proxy's clients"]
fn node_fetches_and_opens_websockets() {
    in_both_networks(|rig| {
        rig.write_in_project(
            "client.mjs",
            r#"import https from "node:https";
const headers = {Authorization: "Bearer " + process.env.API_TOKEN};
console.log((await (await fetch("https://api.test/api/v3/user", {headers})).json()).login);
console.log((await fetch("https://open.test")).status, (await fetch("http://open.test")).status);
const reply = await new Promise(done => https.get("https://api.test/api/v3/user", {headers}, done));
console.log(reply.resume().statusCode);
for (const origin of ["wss://api.test", "wss://open.test", "ws://open.test"]) {
    const socket = new WebSocket(origin + "/socket", {headers});
    const next = () => new Promise((done, fail) => { socket.onmessage = done; socket.onerror = fail; });
    const greeting = (await next()).data;
    socket.send("jam");
    console.log(greeting == `<${headers.Authorization}> <${process.env.API_TOKEN}>\n`, (await next()).data);
}
process.exit();
"#,
        );
        let output = rig.exec("node --no-warnings client.mjs").ok();
        assert_eq!(output, "ann\n200 200\n200\ntrue jam\ntrue jam\ntrue jam\n");
        rig.assert_logged(&format!("api.test /socket token={SECRET}"));
    });
}

#[test]
#[ignore = "needs root and the proxy's clients"]
fn cargo_fetches_from_a_private_registry_and_gh_logs_in() {
    in_both_networks(|rig| {
        let manifest = "[package]\nname = 'toast'\nedition = '2021'\n\
                        [dependencies]\njam = {version = '1', registry = 'own'}\n";
        let config = "[registries.own]\nindex = 'sparse+https://api.test/index/'\n\
                      credential-provider = 'cargo:token'\n";
        rig.write_in_project("Cargo.toml", manifest);
        rig.write_in_project(".cargo/config.toml", config);
        rig.write_in_project("src/lib.rs", "");
        rig.exec("CARGO_REGISTRIES_OWN_TOKEN=$API_TOKEN cargo fetch").ok();
        rig.assert_logged(&format!("/crates/jam/1.0.0/download token={SECRET}"));

        let gh = "GH_ENTERPRISE_TOKEN=$API_TOKEN gh api --hostname api.test user --jq .login";
        assert_has(rig.exec(gh).ok(), "ann\n");
    });
}

#[test]
#[ignore = "needs root and the proxy's clients"]
fn replies_stream_and_large_bodies_pass_whole() {
    with_rig_in(home, WALLS, &|rig: &Rig| {
        rig.exec("head -c 24M /dev/urandom > large").ok();
        for origin in ["https://api.test", "https://open.test", "http://open.test"] {
            // The host sends its second event only once the first has been read.
            let stream = format!(
                "curl -sSN {origin}/stream | {{ read -r it; echo $it; curl -sS {origin}/release; cat; }}"
            );
            assert_eq!(rig.exec(&stream).ok(), "data: first\n\ndata: second\n\n", "{origin}");
            rig.exec(&format!(
                "set -e; sum=$(sha256sum < large | cut -c-64)
                [ $(curl -fsS -T large {origin}/digest) = $sum ]
                [ $(curl -fsS -T - {origin}/digest < large) = $sum ]
                curl -fsS {origin}/zeros?24 | cmp - <(head -c 24M /dev/zero)"
            ))
            .ok();
        }
    });
}
