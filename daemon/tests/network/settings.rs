//! Settings that cannot be used or cannot be honoured. Nothing here makes a connection.

use hermes_test_support::Home;

use super::assert_has;
use super::rig::{SECRET, WALLS};

#[test]
fn an_entry_that_is_not_a_host_is_refused_when_set_and_refuses_runs_when_written() {
    let home = Home::new();
    let _daemon = home.start();
    for (key, value, cause) in [
        ("terminal.allowed_hosts", "[https://jam.test/]", "no scheme or path"),
        ("terminal.allowed_hosts", "['preset:jam']", "there is no such preset"),
        ("terminal.secret_hosts.API_TOKEN", "['jam.test:0']", "its port must be"),
    ] {
        let ran = home.ctl(["config", "set", key, value]);
        assert_ne!(ran.code, Some(0), "{ran:?}");
        assert_has(ran.stderr, cause);
    }
    home.write("config.yaml", "terminal:\n  secret_hosts:\n    API_TOKEN: ['*']\n");
    let ran = home.ctl(["exec", "--", "true"]);
    assert_ne!(ran.code, Some(0));
    assert_has(ran.stderr, "terminal.secret_hosts.API_TOKEN");
}

#[test]
fn the_hosts_of_a_secret_are_not_taken_for_secrets() {
    let home = Home::new();
    let _daemon = home.start();
    home.ctl(["config", "set", "terminal.secret_hosts.API_TOKEN", "[api.jam.test]"]).ok();
    home.ctl(["config", "set", "--append", "terminal.secret_hosts.API_TOKEN", "cdn.jam.test"]).ok();
    let shown = home.ctl(["config", "get", "terminal.secret_hosts"]).ok();
    assert!(shown.contains("api.jam.test") && shown.contains("cdn.jam.test"), "{shown}");
    assert_eq!(home.ctl(["exec", "--", "echo api.jam.test"]).ok(), "api.jam.test\n");
    assert_eq!(home.read(".env").matches("jam.test").count(), 0);
}

#[test]
fn a_variable_with_hosts_never_arrives_as_an_ordinary_one() {
    let home = Home::new().env("SERVICE_HANDLE", SECRET);
    home.write("config.yaml", "terminal: {secret_hosts: {SERVICE_HANDLE: [jam.test]}}");
    let _daemon = home.start();
    assert_eq!(home.ctl(["exec", "--", "echo \"<$SERVICE_HANDLE>\""]).ok(), "<>\n");
}

#[test]
fn unconfined_commands_are_refused_behind_either_wall() {
    let home = Home::new();
    home.write(".env", format!("API_TOKEN={SECRET}\n"));
    let _daemon = home.start();
    for (network, setting) in [("allowlist", "terminal.network"), ("host", "terminal.secret_hosts")]
    {
        home.write("config.yaml", WALLS.replace("allowlist", network) + "  confine: 'off'\n");
        let ran = home.ctl(["exec", "--", "touch ran"]);
        assert_has(&ran.stderr, setting);
        assert_has(&ran.stderr, "terminal.confine is `off`");
        assert!(!home.project().join("ran").exists());
    }
}

#[test]
fn a_list_that_limits_nothing_is_a_warning() {
    let home = Home::new();
    home.write("config.yaml", "terminal: {allowed_hosts: ['preset:pypi']}");
    let _daemon = home.start();
    let warns = || {
        let ran = home.ctl(["config", "check"]);
        (ran.stdout + &ran.stderr).contains("terminal.allowed_hosts limits nothing")
    };
    assert!(warns());
    home.ctl(["config", "set", "terminal.network", "allowlist"]).ok();
    assert!(!warns());
}

#[test]
fn a_misspelt_name_and_the_secret_that_it_leaves_unbound_are_pointed_out() {
    let home = Home::new();
    home.write(".env", format!("API_TOKEN={SECRET}\n"));
    home.write("config.yaml", WALLS.replace("API_TOKEN:", "API_TOKN:"));
    let _daemon = home.start();
    let ran = home.ctl(["config", "check"]);
    let said = ran.stdout + &ran.stderr;
    assert_has(&said, "terminal.secret_hosts binds API_TOKN, which is not set");
    assert_has(&said, "API_TOKEN is granted and is not in terminal.secret_hosts");
}
