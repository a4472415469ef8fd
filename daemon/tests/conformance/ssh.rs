use std::process::Command;

use hermes_test_support::{
    Daemon, Database, Home, Step, free_port, processes_with, run, wait_until,
};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::rig::{Rig, unique_sleep};

/// A real sshd on loopback that accepts no variables, with `remote` as its user's home.
pub fn rig() -> Rig {
    rig_in(Home::new())
}

fn rig_in(home: Home) -> Rig {
    let port = free_port();
    let place = home.user_dir().display().to_string();
    for key in ["host_key", "user_key"] {
        run(
            Command::new("ssh-keygen").args([
                "-q",
                "-t",
                "ed25519",
                "-N",
                "",
                "-f",
                &format!("{place}/{key}"),
            ]),
            b"",
        )
        .ok();
    }
    home.write(format!("{place}/remote/.profile"), "echo a greeting; export FROM_LOGIN=yes\n");
    let settings = format!(
        "ListenAddress 127.0.0.1:{port}\nHostKey {place}/host_key\nAuthorizedKeysFile {place}/user_key.pub\n\
         StrictModes no\nPidFile none\nSetEnv HOME={place}/remote\n"
    );
    let mut sshd = Command::new("/usr/sbin/sshd");
    sshd.args(["-D", "-e", "-f"]).arg(home.write(format!("{place}/sshd_config"), settings));
    let sshd = Daemon::spawn(sshd);
    sshd.wait_for_log("Server listening");

    // ssh takes its home from the user database, so it is pointed away from the real one.
    let client = format!(
        "#!/bin/sh\nexec /usr/bin/ssh -F none -o UserKnownHostsFile={place}/known_hosts \"$@\"\n"
    );
    home.write_script(format!("{place}/bin/ssh"), &client);
    let terminal = format!(
        "  backend: ssh\n  ssh_host: 127.0.0.1\n  ssh_port: {port}\n  ssh_key: ~/user_key\n"
    );
    Rig::new(home.env("PATH", format!("{place}/bin:/usr/bin:/bin")), &terminal, sshd)
}

super::conformance!(#[ignore = "needs sshd"]);

#[test]
#[ignore = "needs sshd"]
fn commands_share_a_connection_with_the_login_environment_and_a_dropped_one_is_made_again() {
    let rig = rig();
    let directory = rig.enter_scratch("a");
    let connection = rig.sh("a", "echo $SSH_CLIENT $FROM_LOGIN");
    assert!(connection.ends_with("yes"), "{connection}");
    assert_eq!(rig.sh("a", "echo $SSH_CLIENT $FROM_LOGIN"), connection);
    let sleep = unique_sleep();
    rig.sh("a", &format!("setsid {sleep} &"));

    let ours = processes_with(&format!("{}/known_hosts", rig.home.user_dir().display()));
    let master =
        processes_with("ControlMaster=yes").into_iter().find(|pid| ours.contains(pid)).unwrap();
    kill(Pid::from_raw(master), Signal::SIGKILL).unwrap();
    wait_until("the remote processes to end", || processes_with(&sleep).is_empty());
    assert_ne!(rig.sh("a", "echo $SSH_CLIENT $FROM_LOGIN"), connection);
    assert_eq!(rig.sh("a", "pwd"), directory);
}

#[test]
#[ignore = "needs sshd"]
fn files_go_at_the_end_and_the_remote_users_own_home_is_untouched() {
    let mut rig = rig();
    let own = rig.home.write(rig.home.user_dir().join("remote/.hermes/token.json"), "theirs");
    rig.home.write("token.json", "ours");
    rig.set("terminal.credential_files", "[token.json]");
    let copy = rig.sh("a", "ls $HERMES_HOME/token.json");
    assert_eq!(rig.home.read(&copy), "ours");
    rig.daemon.kill();
    wait_until("the copy to go", || !std::path::Path::new(&copy).exists());
    assert_eq!(rig.home.read(own), "theirs");
}

#[test]
#[ignore = "needs sshd"]
fn the_start_directory_is_the_remote_one() {
    let rig = rig();
    let remote = rig.home.user_dir().join("remote");
    rig.home.write(remote.join("work/file"), "");
    rig.set("terminal.cwd", "~/work");
    assert_eq!(rig.sh("a", "pwd"), format!("{}/work", remote.display()));
    rig.set("terminal.cwd", "/only/on/the/daemons/machine");
    assert_eq!(rig.sh("b", "pwd"), remote.display().to_string());
}

#[test]
#[ignore = "needs sshd"]
fn a_refused_connection_is_an_error_and_shows_in_status() {
    let rig = rig();
    rig.set("terminal.ssh_port", &free_port().to_string());
    assert!(rig.terminal("a", "true").to_string().contains("Connection refused"));
    assert!(rig.home.ctl(["status"]).stdout.contains("Connection refused"));
}

#[test]
#[ignore = "needs sshd"]
fn copies_are_writable_and_come_back_after_a_deletion_or_a_failed_sync() {
    let rig = rig();
    rig.home.write("token.json", "ours");
    rig.set("terminal.credential_files", "[token.json]");
    let read = "cat $HERMES_HOME/token.json";
    assert_eq!(rig.sh("a", "stat -c %a $HERMES_HOME/token.json; rm -r $HERMES_HOME"), "600");
    assert_eq!(rig.sh("a", read), "ours");

    let obstacle = rig.sh("a", "rm -r $HERMES_HOME; touch $HERMES_HOME; echo $HERMES_HOME");
    assert!(rig.terminal("a", read).to_string().contains("a set-up step exited"));
    std::fs::remove_file(obstacle).unwrap();
    assert_eq!(rig.sh("a", read), "ours");
}

#[test]
#[ignore = "needs sshd and PostgreSQL"]
fn commands_outlast_a_lease_that_is_renewed_and_end_with_that_of_a_frozen_daemon() {
    let database = Database::start();
    let home = Home::new().env("HERMESD_DATABASE_URL", database.url());
    home.write("config.yaml", "runs: {lease_seconds: 6}\n");
    let (rig, sleep) = (rig_in(home), unique_sleep());
    assert_eq!(rig.sh("a", "sleep 7; echo alive"), "alive");
    rig.start("a", [Step::terminal(&sleep), Step::text("done")]);
    wait_until("the command to start", || !processes_with(&sleep).is_empty());
    rig.daemon.signal(Signal::SIGSTOP);
    wait_until("the command to end", || processes_with(&sleep).is_empty());
    rig.daemon.signal(Signal::SIGCONT);
    wait_until("the run to go on", || rig.model.request_count() == 4);
    assert_eq!(rig.sh("a", "echo again"), "again");
}
