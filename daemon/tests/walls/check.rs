//! `hermesctl sandbox check` on the walls, and what recommends them.

use hermes_test_support::Home;
use serde_json::Value;

use super::limits::LIMITS;
use super::{Rig, homes};

pub fn results<'a>(check: &'a Value, wall: &str) -> Vec<&'a str> {
    let tries = check["walls"].as_array().unwrap().iter().filter(|it| it["wall"] == wall);
    tries.map(|it| it["result"].as_str().unwrap()).collect()
}

#[test]
#[ignore = "needs user namespaces and Landlock"]
fn each_try_at_the_file_wall_gets_through_without_it_and_none_with_it() {
    for home in homes() {
        let rig = Rig::with(home, "");
        let check = rig.home.ctl(["sandbox", "check", "--json"]).json();
        let mut found = results(&check, "files");
        // Only root can write the system's directories anyway.
        found.remove(3);
        assert_eq!(found, ["open"; 6], "{check}");

        rig.home.ctl(["config", "set", "terminal.filesystem", "workspace"]).ok();
        let check = rig.home.ctl(["sandbox", "check", "--json"]).json();
        assert_eq!(results(&check, "files"), ["holds"; 7], "{check}");
        assert!(rig.home.ctl(["sandbox", "check"]).ok().contains("reach an abstract socket"));
        let left = super::outside(
            &rig.home,
            "cd; find . -name '.hermesd-check*' -o -path '*/local/*' -o -path '*/sessions/*'",
        );
        assert_eq!(left, "");
    }
}

#[test]
#[ignore = "needs root and the memory and pids controllers of cgroup v1"]
fn the_limits_are_tried() {
    let rig = Rig::with(Home::new(), LIMITS);
    let check = rig.home.ctl(["sandbox", "check", "--json"]).json();
    assert_eq!(results(&check, "resources"), ["holds"; 2], "{check}");
}

#[test]
#[ignore = "needs user namespaces and Landlock"]
fn setup_recommends_the_walls_only_where_they_can_be_raised() {
    let rig = Rig::with(Home::new(), "terminal: {confine: 'off'}\n");
    let filesystem = || rig.home.ctl(["config", "get", "terminal.filesystem"]).ok();
    rig.home.ctl(["setup", "--recommended"]).ok();
    assert_eq!(filesystem(), "host\n");

    rig.home.ctl(["config", "set", "terminal.confine", "auto"]).ok();
    assert!(rig.home.ctl(["doctor"]).stdout.contains("terminal.filesystem workspace"));
    rig.home.ctl(["setup", "--recommended"]).ok();
    assert_eq!(filesystem(), "workspace\n");
    assert!(rig.home.ctl(["sandbox", "hosts"]).ok().contains("preset:registries"));
    assert!(rig.home.ctl(["status"]).ok().contains("files, network"));
    rig.exec("true").ok();
}
