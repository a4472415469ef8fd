//! `terminal.memory_limit_mb` and `terminal.max_processes`.

use hermes_test_support::Home;

use super::{Rig, json_of};

pub const LIMITS: &str = "terminal:\n  memory_limit_mb: 64\n  max_processes: 20\n";
const USE_100_MB: &str = "printf -v filler '%*s' 100000000 ''";
/// Prints how many of forty processes started.
const START_MANY: &str = "perl -e 'for (1..40) { $p = fork // last; $p or sleep(60), exit; \
                          push @all, $p } print scalar @all; kill 9, @all; exit(@all < 40)'";

#[test]
#[ignore = "needs root and the memory and pids controllers of cgroup v1"]
fn a_session_is_held_to_its_limits_and_the_model_is_told() {
    let rig = Rig::with(Home::new(), LIMITS);
    // They hold for the session as a whole.
    rig.start_with_jobs("for _ in {1..10}; do sleep 600 >/dev/null & done");
    let killed = rig.exec(USE_100_MB).exits(137);
    assert!(killed.stdout.contains("terminal.memory_limit_mb (64 MB)"), "{killed:?}");
    let refused = rig.exec(START_MANY).exits(1);
    assert!(refused.stdout.starts_with("8\n"), "{refused:?}");
    assert!(refused.stdout.contains("terminal.max_processes (20)"), "{refused:?}");
    let own = "/sys/fs/cgroup/pids$(sed -n 's/.*:pids://p' /proc/self/cgroup)";
    rig.refuses(&[&format!("test -w {own}/pids.max")]);
    let cgroup = rig.exec(&format!("echo {own}")).ok();
    assert!(cgroup.contains("hermesd-session-"), "{cgroup}");

    rig.home.ctl(["config", "set", "terminal.memory_limit_mb", "0"]).ok();
    rig.exec(USE_100_MB).ok();
    rig.home.ctl(["sessions", "delete", "--yes", &rig.leave_session()]).ok();
    hermes_test_support::wait_until("the cgroup to go", || {
        !std::path::Path::new(cgroup.trim()).exists()
    });
}

#[test]
#[ignore = "needs root, to run as a user who has no cgroup"]
fn status_says_where_the_limits_cannot_be_enforced() {
    let rig = Rig::with(Home::of_ordinary_user(), LIMITS);
    rig.exec("true").ok();
    for report in ["status", "doctor"] {
        let said = rig.home.ctl([report]);
        assert!(said.stdout.contains("are not enforced"), "{said:?}");
    }
    let check = json_of(&rig.home.ctl(["sandbox", "check", "--json"]).exits(1));
    assert_eq!(super::check::results(&check, "resources"), ["open"; 2]);
}
