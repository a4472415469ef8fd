//! The network wall and placeholders in a container. Only the daemon is in the test's namespace.

use std::process::Command;

use hermes_test_support::{Step, run, wait_until};

use super::assert_has;
use super::rig::{PLACEHOLDER, PUBLIC, Rig, SECRET, WALLS, with_rig};

/// Prints the body, or fails.
const GET: &str = r#"get() { python3 -c 'import os, sys, urllib.request as u
print(u.urlopen(u.Request(sys.argv[1], headers={"Authorization": "Bearer " + os.environ["API_TOKEN"]})).read().decode(), end="")' "$1" 2>/dev/null; }"#;

fn with_docker(more: &str, test: impl Fn(&Rig) + Sync) {
    let image = std::env::var("HERMESD_TEST_IMAGE").expect("source .ci/env.sh");
    with_rig(&format!("{WALLS}  backend: docker\n  docker_image: {image}\n{more}"), test);
}

fn sh(rig: &Rig, script: &str) -> String {
    rig.exec(&format!("{GET}\n{script}")).ok()
}

#[test]
#[ignore = "needs a Docker engine, root and the proxy's clients"]
fn a_container_reaches_listed_hosts_with_a_secret_that_it_never_holds() {
    for user in ["0", "1234"] {
        with_docker(&format!("  docker_extra_args: [--user={user}, --network=bridge]\n"), |rig| {
            assert_eq!(sh(rig, "ls /sys/class/net"), "lo\n");
            let placeholder = sh(rig, "printf %s $API_TOKEN");
            assert!(placeholder.starts_with(PLACEHOLDER), "{placeholder}");
            assert_has(sh(rig, "get https://open.test/open"), "Hello from outside");
            rig.assert_logged(&format!("open.test /open token={placeholder}\n"));
            let echo = format!("<Bearer {placeholder}> <{placeholder}>\n");
            assert_eq!(sh(rig, "get https://api.test/echo"), echo);
            rig.assert_logged(&format!("api.test /echo token={SECRET}\n"));

            let (start, end) = SECRET.split_at(9);
            let places = "/proc/[0-9]*/environ /root /tmp /run /etc /workspace";
            let search =
                format!("grep -rlsF -e '{start}''{end}' -e 'PRIVATE ''KEY-' {places}; true");
            assert_eq!(sh(rig, &search), "");

            let attempts = format!(
                "get https://other.test || echo 1
                (exec 3<>/dev/tcp/{PUBLIC}/443) 2>/dev/null || echo 2
                python3 -c 'import socket as s; s.socket(s.AF_UNIX).connect(\"/hermesd/socket\")' \
                    2>/dev/null || echo 3"
            );
            assert_eq!(sh(rig, &attempts), "1\n2\n3\n");
            assert_eq!(rig.refusals(), ["other.test:443 unlisted"]);
        });
    }
}

#[test]
#[ignore = "needs a Docker engine, root and the proxy's clients"]
fn a_container_follows_the_mode_and_comes_back_without_its_helper() {
    with_docker("", |rig| {
        let first = sh(rig, "cat /etc/hostname");
        let helper = "'^/hermesd/helper/'";
        sh(rig, &format!("pkill -9 -f {helper}; while pgrep -f {helper}; do sleep 0.05; done"));
        assert_has(sh(rig, "get https://open.test"), "Hello from outside");
        assert_ne!(sh(rig, "cat /etc/hostname"), first);

        rig.set("terminal.network", "none");
        let [result] = rig.turn([Step::terminal(format!("{GET}\nget https://open.test/none"))]);
        assert_has(&result["network"], "open.test:443");

        rig.set("terminal.network", "host");
        sh(rig, "get https://api.test/bridged");
        rig.assert_logged(&format!("api.test /bridged token={SECRET}\n"));
        rig.set("terminal.docker_extra_args", "[--network=closed]");
        assert_has(rig.exec("true").stderr, "joins the network");
        rig.set("terminal.docker_extra_args", "[--network=none]");
        sh(rig, "! get https://api.test/off");
        rig.set("terminal.docker_extra_args", "[]");

        rig.set("terminal.network", "allowlist");
        rig.set("terminal.docker_network", "false");
        assert_has(sh(rig, "get https://api.test/off || echo $API_TOKEN"), PLACEHOLDER);
        assert_has(rig.home.ctl(["status"]).stdout, "terminal.docker_network is off");
        rig.assert_not_logged("/off");
        rig.assert_not_logged("/none");
    });
}

#[test]
#[ignore = "needs a Docker engine, root and the proxy's clients"]
fn the_helper_ends_with_a_daemon_that_is_killed() {
    with_docker("", |rig| {
        let container = format!("id={}", sh(rig, "cat /etc/hostname").trim());
        let listed = || run(Command::new("docker").args(["ps", "-aqf", &container]), b"").ok();
        assert_ne!(listed(), "");
        nix::sys::signal::kill(rig.home.daemon_pid().unwrap(), nix::sys::signal::SIGKILL).unwrap();
        wait_until("the container to go", || listed().is_empty());
    });
}

#[test]
#[ignore = "needs a Docker engine, root and the proxy's clients"]
fn the_check_tries_every_wall_of_a_container() {
    let more = "  filesystem: workspace\n  docker_mount_cwd_to_workspace: true\n  \
                memory_limit_mb: 512\n  max_processes: 128\n";
    with_docker(more, |rig| {
        rig.set("terminal.cwd", rig.home.project().to_str().unwrap());
        let check = rig.home.ctl(["sandbox", "check", "--json"]).json();
        let results = check["walls"].as_array().unwrap().iter().map(|it| &it["result"]);
        assert_eq!(results.collect::<Vec<_>>(), ["holds"; 12], "{check:#}");
    });
}

#[test]
#[ignore = "needs a Docker engine, root and the proxy's clients"]
fn a_container_with_a_proxy_also_serves_commands_that_need_none() {
    with_docker("", |rig| {
        rig.set("terminal.network", "host");
        let first = sh(rig, "cat /etc/hostname");
        rig.set("terminal.env_passthrough", "[]");
        assert_eq!(sh(rig, "printf %s $API_TOKEN; cat /etc/hostname"), first);
        rig.set("terminal.env_passthrough", "[API_TOKEN]");
        assert_eq!(sh(rig, "get https://api.test/kept >/dev/null; cat /etc/hostname"), first);
        rig.assert_logged(&format!("api.test /kept token={SECRET}\n"));
    });
}
