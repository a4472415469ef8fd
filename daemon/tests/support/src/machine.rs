//! A throwaway machine with real systemd as its PID 1.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use nix::sched::{CloneFlags, setns};
use tempfile::TempDir;

use crate::{Ran, ScriptedModel, Step, program, run, wait_for, wait_until};

pub struct Machine {
    boot: Child,
    cgroup: PathBuf,
    init: String,
    _scratch: TempDir,
}

pub fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(3).unwrap()
}

impl Machine {
    pub fn boot() -> Self {
        let tree = std::env::var("HERMESD_TEST_ROOT").expect("source .ci/env.sh");
        let scratch = tempfile::Builder::new().prefix("hermesd-machine-").tempdir().unwrap();
        let mounts = fs::read_to_string("/proc/mounts").unwrap();
        let hierarchy = mounts.lines().find(|line| line.contains(" cgroup2 ")).expect("cgroup v2");
        let cgroup = Path::new(hierarchy.split(' ').nth(1).unwrap())
            .join(scratch.path().file_name().unwrap());
        fs::create_dir(&cgroup).unwrap();
        let boot = Command::new("sh")
            .arg(checkout().join("daemon/tests/support/src/boot.sh"))
            .args([Path::new(&tree), scratch.path(), &cgroup])
            .stdin(Stdio::null())
            .spawn()
            .unwrap();
        let mut machine = Self { boot, cgroup, init: String::new(), _scratch: scratch };
        machine.init = wait_for("systemd to start", || {
            let members =
                fs::read_to_string(machine.cgroup.join("init.scope/cgroup.procs")).ok()?;
            let is_init = |pid: &&str| {
                fs::read_to_string(format!("/proc/{pid}/comm")).is_ok_and(|c| c == "systemd\n")
            };
            members.lines().find(is_init).map(str::to_owned)
        });
        wait_until("the boot to end", || {
            matches!(
                machine.root("systemctl is-system-running").stdout.trim(),
                "running" | "degraded"
            )
        });
        // With part of /proc covered, an ordinary user could not mount a new one.
        machine.root("umount --lazy /proc/sys").ok();
        machine
    }

    /// Runs a shell script as root.
    pub fn root(&self, script: &str) -> Ran {
        self.enter(&["sh", "-ec", script], b"")
    }

    /// Runs a shell script as `user`, starting in /tmp.
    pub fn user(&self, user: &str, script: &str) -> Ran {
        let script = format!(
            "export HOME=/home/{user} XDG_RUNTIME_DIR=/run/user/$(id -u); cd /tmp; {script}"
        );
        self.enter(
            &["setpriv", "--reuid", user, "--regid", user, "--init-groups", "sh", "-ec", &script],
            b"",
        )
    }

    fn enter(&self, argv: &[&str], input: &[u8]) -> Ran {
        let path = "PATH=/usr/local/bin:/usr/sbin:/usr/bin";
        run(
            Command::new("nsenter")
                .args(["-a", "-t", &self.init, "env", "-i", path, "LANG=C.UTF-8"])
                .args(argv),
            input,
        )
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>, mode: &str) {
        let script = r#"mkdir -p "${1%/*}"; cat >"$1"; chmod "$2" "$1""#;
        self.enter(&["sh", "-ec", script, "sh", path, mode], content.as_ref()).ok();
    }

    pub fn copy_from_checkout(&self, from: &str, to: &str) {
        self.write(to, fs::read(checkout().join(from)).unwrap(), "644");
    }

    pub fn copy_programs(&self, directory: &str) {
        for name in ["hermesd", "hermesctl"] {
            self.write(&format!("{directory}/{name}"), fs::read(program(name)).unwrap(), "755");
        }
    }

    /// Both programs and the shipped system units, with `alice` in group hermes and `bob` outside.
    pub fn with_system_units() -> Self {
        let machine = Self::boot();
        machine.copy_programs("/usr/bin");
        for unit in ["hermesd.service", "hermesd.socket"] {
            machine.copy_from_checkout(
                &format!("systemd/system/{unit}"),
                &format!("/etc/systemd/system/{unit}"),
            );
        }
        machine.copy_from_checkout("systemd/hermesd.sysusers", "/etc/sysusers.d/hermesd.conf");
        machine.root("systemd-sysusers; systemctl daemon-reload; useradd -m -G hermes alice; useradd -m bob").ok();
        machine
    }

    /// Adds `name`, with a running user manager.
    pub fn log_in(&self, name: &str) {
        self.root(&format!("useradd -m {name}; systemctl start user@$(id -u {name})")).ok();
    }

    /// A scripted model on this machine's loopback.
    pub fn model(&self, steps: Vec<Step>) -> ScriptedModel {
        let network = fs::File::open(format!("/proc/{}/ns/net", self.init)).unwrap();
        let start = move || {
            setns(network, CloneFlags::CLONE_NEWNET).unwrap();
            ScriptedModel::start(steps)
        };
        std::thread::spawn(start).join().unwrap()
    }

    pub fn property(&self, name: &str) -> String {
        self.root(&format!("systemctl show --value -p {name} hermesd")).ok().trim().to_owned()
    }

    pub fn runs_process(&self, command_line: &str) -> bool {
        self.root(&format!("pgrep -xf '{command_line}'")).code == Some(0)
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        if std::thread::panicking() && !self.init.is_empty() {
            eprintln!("{}", self.root("journalctl --no-pager -n 40").stdout);
        }
        let _ = fs::write(self.cgroup.join("cgroup.kill"), "1");
        let _ = self.boot.wait();
        wait_until("the machine's cgroups to empty", || {
            let groups =
                walkdir::WalkDir::new(&self.cgroup).contents_first(true).into_iter().flatten();
            groups
                .filter(|entry| entry.file_type().is_dir())
                .all(|group| fs::remove_dir(group.path()).is_ok())
        });
    }
}
