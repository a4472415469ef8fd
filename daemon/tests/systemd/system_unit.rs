use hermes_test_support::{Machine, Step, wait_until};

/// From `systemctl start` through a setting and a run to `runs stop`, as `alice`. Gives the run's id.
pub fn start_set_run_and_stop(machine: &Machine) -> String {
    machine.root("systemctl start hermesd").ok();
    assert!(machine.property("StatusText").starts_with("Serving"));

    let set = machine.user("alice", "hermesctl config set terminal.timeout 500").ok();
    assert_eq!(set, "✓ Set terminal.timeout = 500 in /var/lib/hermes/.hermes/config.yaml\n");

    let command = "id -un > /tmp/receipt; echo $TERMINAL_TIMEOUT >> /tmp/receipt; setsid sleep 401 & sleep 402";
    let model = machine.model(vec![Step::terminal(command)]);
    let settings = format!("provider custom\nbase_url {}\ndefault scripted", model.url());
    for setting in settings.lines() {
        machine.user("alice", &format!("hermesctl config set model.{setting}")).ok();
    }
    let id = machine.user("alice", "hermesctl runs start go").ok().trim().to_owned();
    wait_until("the command", || {
        machine.runs_process("sleep 401") && machine.runs_process("sleep 402")
    });
    assert_eq!(machine.user("alice", "cat /tmp/receipt").ok(), "hermes\n500\n");

    machine.user("alice", &format!("hermesctl runs stop {id}")).ok();
    assert!(!machine.runs_process("sleep 401") && !machine.runs_process("sleep 402"));
    assert_eq!(
        machine.user("alice", &format!("hermesctl runs show --json {id}")).json()["status"],
        "cancelled"
    );
    id
}

pub fn assert_outsider_is_refused(machine: &Machine) {
    let refused = machine.user("bob", "hermesctl config set terminal.timeout 1");
    assert_ne!(refused.code, Some(0));
    assert!(refused.stdout.is_empty() && refused.stderr.contains("group"), "{refused:?}");
    machine.root("test ! -e /home/bob/.hermes").ok();
}

#[test]
#[ignore = "needs root and a Debian tree to boot"]
fn a_group_member_operates_the_service_and_the_journal_has_the_run() {
    let machine = Machine::with_system_units();
    let id = start_set_run_and_stop(&machine);
    wait_until("the run's lines", || {
        let lines =
            machine.root(&format!("journalctl -q -o cat RUN_ID={id} PROFILE=default")).stdout;
        lines.lines().count() >= 2
    });
    assert_outsider_is_refused(&machine);
}

#[test]
#[ignore = "needs root and a Debian tree to boot"]
fn the_socket_starts_the_service_and_reload_keeps_its_process() {
    let machine = Machine::with_system_units();
    machine.root("systemctl start hermesd.socket").ok();
    assert_eq!(machine.property("ActiveState"), "inactive");
    assert_eq!(machine.user("alice", "hermesctl config get terminal.timeout").ok(), "180\n");

    let pid = machine.property("MainPID");
    machine.root("systemctl reload hermesd").ok();
    wait_until("the reload", || {
        machine.root("journalctl -u hermesd").stdout.contains("reloaded the settings")
    });
    wait_until("the unit to be active", || machine.property("ActiveState") == "active");
    assert_eq!(machine.property("MainPID"), pid);

    machine.root("systemctl stop hermesd").ok();
    assert_eq!(machine.property("Result"), "success");
}

#[test]
#[ignore = "needs root and a Debian tree to boot"]
fn the_watchdog_restarts_a_frozen_daemon_and_its_run_reads_interrupted() {
    let machine = Machine::with_system_units();
    machine.write(
        "/etc/systemd/system/hermesd.service.d/test.conf",
        "[Service]\nWatchdogSec=4\nLimitCORE=0\n",
        "644",
    );
    machine.root("systemctl daemon-reload; systemctl start hermesd").ok();
    // Longer than the watchdog's limit, so it ends only if the watchdog is fed.
    machine.user("alice", "hermesctl exec -- sleep 6").ok();
    assert_eq!(machine.property("NRestarts"), "0");

    machine.user("alice", "hermesctl exec -- sleep 403 >/dev/null 2>&1 &").ok();
    wait_until("the command", || machine.runs_process("sleep 403"));
    machine.root(&format!("kill -STOP {}", machine.property("MainPID"))).ok();
    wait_until("a restart", || {
        machine.property("NRestarts") == "1" && machine.property("ActiveState") == "active"
    });
    assert!(!machine.runs_process("sleep 403"));
    assert!(machine.user("alice", "hermesctl runs list").ok().contains("interrupted"));
}

#[test]
#[ignore = "needs root and a Debian tree to boot"]
fn the_unit_is_hardened_and_commands_are_still_confined_and_useful() {
    let machine = Machine::with_system_units();
    machine
        .root("systemd-analyze security --threshold=30 hermesd.service; systemctl start hermesd")
        .ok();
    machine.user("alice", "hermesctl config set terminal.confine required; hermesctl config set MADE_UP_TOKEN made-up-value").ok();
    let exec = |command: &str| {
        machine.user("alice", &format!("hermesctl exec --yolo -- sh -ec '{command}'"))
    };

    exec("test ! -e $HERMES_HOME/.env; test -z \"$MADE_UP_TOKEN$NOTIFY_SOCKET\"").ok();
    assert_ne!(
        exec("hermesctl --socket /run/hermesd/hermesd.sock config get MADE_UP_TOKEN").code,
        Some(0)
    );
    exec(
        "cd; mkdir t; echo x > t/f; tar cf t.tar t; tar xf t.tar; nice true; ulimit -n 512; ps ax",
    )
    .ok();
    exec("python3 -c \"import pty, socket; pty.openpty(); socket.create_server((str(), 0))\"").ok();

    machine.root("install -d -o alice -g hermes -m 2770 /home/alice/project").ok();
    let in_project = || machine.user("alice", "cd ~/project; hermesctl exec -- touch made");
    assert!(in_project().stderr.contains("/home/alice/project"));
    let drop_in = "[Service]\nProtectHome=tmpfs\nBindPaths=/home/alice/project\n";
    machine.write("/etc/systemd/system/hermesd.service.d/project.conf", drop_in, "644");
    machine.root("systemctl daemon-reload; systemctl restart hermesd").ok();
    in_project().ok();
    machine.user("alice", "test -e ~/project/made").ok();
}

#[test]
#[ignore = "needs root and a Debian tree to boot"]
fn the_cgroup_of_a_killed_unconfined_supervisor_is_emptied_and_removed() {
    let machine = Machine::with_system_units();
    machine.root("systemctl start hermesd; hermesctl config set terminal.confine off").ok();
    machine.user("alice", "hermesctl runs start --command 'sleep 404'").ok();
    wait_until("the command", || machine.runs_process("sleep 404"));
    let own = machine.root("grep ^0:: /proc/$(pgrep -xf 'sleep 404')/cgroup").ok();
    let cgroup = own.trim().replace("0::", "/sys/fs/cgroup");
    let (_, supervisor) = cgroup.split_once("/hermesd.service/supervisor-").unwrap();

    // Root's, and no descendant of the daemon, so nothing but cgroup.kill can end it.
    machine.root(&format!("sleep 405 >/dev/null 2>&1 & echo $! > {cgroup}/cgroup.procs")).ok();
    wait_until("the stray", || machine.runs_process("sleep 405"));
    machine.root(&format!("kill -KILL {supervisor}")).ok();
    wait_until("the cgroup to go", || machine.root(&format!("test -e {cgroup}")).code == Some(1));
    assert!(!machine.runs_process("sleep 404") && !machine.runs_process("sleep 405"));
}
