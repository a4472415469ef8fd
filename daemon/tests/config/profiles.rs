//! Profiles from the command line.

use hermes_test_support::{Home, run};

use super::{ENV, MODEL, YAML, assert_has, config};

#[test]
fn a_profile_is_made_chosen_used_and_deleted_while_the_daemon_runs() {
    let home = Home::new();
    let _daemon = home.start();
    config(&home, "set WHO parent").ok();
    config(&home, "set terminal.timeout 40").ok();
    assert_has(
        home.ctl(["-p", "work", "config", "path"]).exits(1).stderr,
        "Error: Profile 'work' does not exist.",
    );
    assert_has(
        home.ctl(["profile", "create", "work", "--clone"]).ok(),
        "Profile 'work' created at ",
    );
    config(&home, "set WHO clone -p work").ok();
    let who = || home.ctl(["exec", "--", "echo $WHO $TERMINAL_TIMEOUT"]).ok();
    assert_eq!(who(), "parent 40\n");
    let mut by_home = home.command("hermesctl");
    by_home.args(["config", "get", "WHO"]).env("HERMES_HOME", home.path().join("profiles/work"));
    assert_eq!(run(&mut by_home, b"").ok(), "clone\n");

    assert_eq!(home.ctl(["profile", "use", "work"]).ok(), "Switched to: work\n");
    assert_eq!(who(), "clone 40\n");
    assert_has(home.ctl(["profile", "list"]).ok(), "◆  work");

    home.ctl(["runs", "start", "--command", "sleep 30"]).ok();
    assert_has(home.ctl(["profile", "delete", "work"]).exits(1).stderr, "--yes");
    assert_has(home.ctl(["profile", "delete", "work", "--yes"]).exits(1).stderr, "live runs");
    home.ctl(["runs", "stop", "--all"]).ok();
    home.ctl(["profile", "delete", "work", "--yes"]).ok();
    assert!(!home.path().join("profiles/work").exists());
    assert_eq!(who(), "parent 40\n");
}

#[test]
fn a_clone_of_a_serving_profile_does_not_take_its_port() {
    let home = Home::new();
    home.write(YAML, MODEL);
    home.enable_api();
    let _daemon = home.start();
    home.ctl(["profile", "create", "work", "--clone"]).ok();
    assert!(
        home.read(ENV).contains("API_SERVER_KEY") && home.read("profiles/work/.env").is_empty()
    );
    let profiles = home.ctl(["profile", "list", "--json"]).json();
    assert!(profiles[0]["api_port"].is_number() && profiles[1]["api_port"].is_null(), "{profiles}");
    home.ctl(["-p", "work", "doctor"]).ok();
}
