use hermes_test_support::{Home, Machine, wait_until};

use super::rig::Rig;

fn rig() -> Rig {
    Rig::new(Home::new(), "  confine: required\n", ())
}

super::conformance!(#[ignore = "needs user namespaces"]);

/// Runs the cases above as the shipped unit's own process, inside all of its walls.
#[test]
#[ignore = "needs root and a Debian tree to boot"]
fn the_cases_hold_under_the_system_unit() {
    let machine = Machine::with_system_units();
    machine.copy_programs("/opt/tests");
    machine.write(
        "/opt/tests/deps/conformance",
        std::fs::read(std::env::current_exe().unwrap()).unwrap(),
        "755",
    );
    let drop_in = "[Service]\nType=exec\nRemainAfterExit=yes\nRestart=no\nWatchdogSec=0\nExecStart=\n\
        ExecStart=/opt/tests/deps/conformance conformance::local:: --include-ignored --skip system_unit\n";
    machine.write("/etc/systemd/system/hermesd.service.d/test.conf", drop_in, "644");
    machine.root("systemctl daemon-reload; systemctl start hermesd").ok();
    let report = || machine.root("journalctl -o cat -u hermesd").stdout;
    wait_until("the cases to end", || report().contains("test result:"));
    assert!(report().contains("test result: ok. 14 passed"), "{}", report());
}
