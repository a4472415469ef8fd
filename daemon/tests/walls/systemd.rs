//! The file wall under the shipped units.

use hermes_test_support::Machine;

use super::check::results;

fn assert_the_wall_holds(machine: &Machine, user: &str, hermesctl: &str) {
    let ctl = |words: &str| {
        machine.user(user, &format!("mkdir -p -m 777 /tmp/work; cd /tmp/work; {hermesctl} {words}"))
    };
    ctl("config set terminal.filesystem workspace").ok();
    let check = ctl("sandbox check --json").json();
    assert_eq!(results(&check, "files"), ["holds"; 7], "{check}");
    ctl("exec -- 'echo made > made && echo own > ~/own && ! test -e /run/hermesd'").ok();
    assert_eq!(machine.root("cat /tmp/work/made").ok(), "made\n");

    // Whether or not this machine has the controllers, status and the check must agree.
    ctl("config set terminal.max_processes 50").ok();
    let is_enforced = !ctl("status").stdout.contains("are not enforced");
    assert_eq!(ctl("sandbox check").code == Some(0), is_enforced);
}

#[test]
#[ignore = "needs root, Landlock and a Debian tree to boot"]
fn the_system_unit_raises_it() {
    let machine = Machine::with_system_units();
    machine.root("systemctl start hermesd").ok();
    assert_the_wall_holds(&machine, "alice", "hermesctl");
}

#[test]
#[ignore = "needs root, Landlock and a Debian tree to boot"]
fn the_user_unit_raises_it() {
    let machine = Machine::boot();
    machine.log_in("carol");
    machine.copy_programs("/opt/built");
    machine.copy_from_checkout("packaging/quickstart.sh", "/opt/packaging/quickstart.sh");
    machine.user("carol", "bash /opt/packaging/quickstart.sh --from /opt/built").ok();
    assert_the_wall_holds(&machine, "carol", "~/.local/bin/hermesctl");
}
