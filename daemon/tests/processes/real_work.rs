//! Everyday tools work inside the walls, as root and as an ordinary user.

use std::net::TcpStream;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use hermes_test_support::{Daemon, Home, free_port, run, wait_until};

use super::{exec, homes};

fn confined(home: &Home) -> Daemon {
    home.write("config.yaml", "terminal: {confine: required}\napprovals: {mode: 'off'}\n");
    home.start()
}

fn on_host(directory: &Path, script: &str) -> String {
    run(Command::new("sh").args(["-ec", script]).current_dir(directory), b"").ok()
}

#[test]
#[ignore = "needs git, ssh and sshd"]
fn git_clones_over_ssh_with_the_operators_agent() {
    for home in homes() {
        let server = tempfile::tempdir().unwrap();
        let (dir, port) = (server.path().display(), free_port());
        on_host(
            server.path(),
            r#"ssh-keygen -qt ed25519 -N '' -f host; ssh-keygen -qt ed25519 -N '' -f client
            echo "restrict,command=\"git upload-pack $PWD/repo\" $(cat client.pub)" >authorized
            git init -q repo; cd repo; echo cloned >file; git add file
            git -c user.name=test -c user.email=test@example.com commit -qm first"#,
        );
        let mut sshd = Command::new("/usr/sbin/sshd");
        sshd.args([
            "-De",
            "-f",
            "/dev/null",
            "-h",
            &format!("{dir}/host"),
            "-p",
            &port.to_string(),
        ]);
        sshd.arg(format!("-oAuthorizedKeysFile={dir}/authorized"));
        sshd.args([
            "-oListenAddress=127.0.0.1",
            "-oStrictModes=no",
            "-oPidFile=none",
            "-oUsePAM=yes",
        ]);
        sshd.arg("-oAuthenticationMethods=publickey");
        let sshd = Daemon::spawn(sshd);
        sshd.wait_for_log("Server listening");

        // The agent runs outside the walls, as the user, and only it has the key.
        let socket = home.user_dir().join("agent");
        let home = home.env("SSH_AUTH_SOCK", &socket);
        let mut agent = Command::new("ssh-agent");
        agent.arg("-Da").arg(&socket).uid(home.project().metadata().unwrap().uid());
        let _agent = Daemon::spawn(agent);
        wait_until("the agent", || socket.exists());
        on_host(server.path(), &format!("SSH_AUTH_SOCK={} ssh-add client", socket.display()));

        let _daemon = confined(&home);
        let user = on_host(server.path(), "id -un");
        let script = format!(
            "export GIT_SSH_COMMAND='ssh -oStrictHostKeyChecking=no -oUserKnownHostsFile=known'
            git clone -q ssh://{}@127.0.0.1:{port}/repo && cat repo/file",
            user.trim()
        );
        assert!(exec(&home, &script).ok().ends_with("cloned\n"));
    }
}

#[test]
#[ignore = "needs cargo and a linker"]
fn cargo_builds_and_runs_a_program() {
    for home in homes() {
        // The toolchain may lie where an ordinary user cannot go.
        let copy = format!(
            r#"from=$(rustc --print sysroot) to={}/rust; mkdir "$to"
            cp -al "$from/bin" "$from/lib" "$to" || cp -af "$from/bin" "$from/lib" "$to""#,
            home.user_dir().display()
        );
        on_host(Path::new("."), &copy);
        let _daemon = confined(&home);
        let script =
            "PATH=~/rust/bin:$PATH; cargo new -q --vcs none hi; cd hi; cargo run -q --offline";
        assert_eq!(exec(&home, script).ok(), "Hello, world!\n");
    }
}

#[test]
#[ignore = "needs python3 with venv"]
fn pip_installs_into_a_virtualenv_that_stays_active() {
    for home in homes() {
        let write = |name: &str, text: &str| home.write(home.project().join(name), text);
        write("tiny.py", "print('imported')\n");
        write("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n");
        write("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n");
        write("tiny-1.dist-info/RECORD", "");
        let _daemon = confined(&home);
        exec(&home, "python3 -m venv env && . env/bin/activate").ok();
        exec(&home, "python -m zipfile -c tiny-1-py3-none-any.whl tiny.py tiny-1.dist-info").ok();
        exec(&home, "pip install -q --no-index *.whl").ok();
        assert_eq!(exec(&home, "python -I -c 'import tiny'").ok(), "imported\n");
    }
}

#[test]
#[ignore = "needs python3"]
fn a_web_server_answers_the_host_until_its_run_is_stopped() {
    for home in homes() {
        let (_daemon, port) = (confined(&home), free_port());
        let serve = format!("python3 -m http.server -b 127.0.0.1 {port}");
        let run = home.ctl(["runs", "start", "--command", &serve]).ok();
        wait_until("the server", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        let get = format!(
            "exec 3<>/dev/tcp/127.0.0.1/{port}; printf 'GET / HTTP/1.0\\n\\n' >&3; cat <&3"
        );
        assert!(home.ctl(["exec", "--", &get]).ok().starts_with("HTTP/1.0 200"));
        home.ctl(["runs", "stop", run.trim()]).ok();
        assert!(TcpStream::connect(("127.0.0.1", port)).is_err());
    }
}
