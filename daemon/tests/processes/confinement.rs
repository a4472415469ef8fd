//! What a confined command cannot reach, as root and as an ordinary user.

use std::process::Command;

use hermes_test_support::{Daemon, Home};

use super::{exec, homes, succeeds};

const CONFIG: &str = "terminal: {confine: required}\n";
const DOTENV: &str = "# a line that no masking hides\nA_KEY=made-up-secret\n";

#[test]
#[ignore = "needs user namespaces"]
fn the_env_file_cannot_be_read_by_any_path() {
    for home in homes() {
        home.write(".env", DOTENV);
        home.write(home.managed_dir().join(".env"), DOTENV);
        let daemon = home.start();
        let attempts = [
            "cat $HERMES_HOME/.env".to_owned(),
            "ln -sf $HERMES_HOME/.env link; cat link".into(),
            "cat $HERMES_HOME/workspace/../.env".into(),
            "cat $HERMES_MANAGED_DIR/.env".into(),
            "cat /proc/$PPID/root$HERMES_HOME/.env /proc/1/root$HERMES_HOME/.env".into(),
            format!("cat /proc/{}/root$HERMES_HOME/.env", daemon.pid()),
        ];
        // Unconfined, each of them works; so their failure is the walls' doing.
        for (confine, readable) in [("off", true), ("required", false)] {
            home.ctl(["config", "set", "terminal.confine", confine]).ok();
            home.write(home.path().join("workspace/keep"), "");
            for script in &attempts {
                let shown = exec(&home, script).stdout.contains("no masking hides");
                assert_eq!(shown, readable, "`{script}` with confine: {confine}");
            }
        }
        assert!(!succeeds(&home, "umount -l $HERMES_HOME"));
        assert!(!succeeds(&home, &format!("cat /proc/{}/environ", daemon.pid())));
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn the_config_cannot_be_changed_or_swapped() {
    for home in homes() {
        let home = home.at("nested/.hermes");
        home.write("config.yaml", CONFIG);
        let _daemon = home.start();
        for script in [
            "echo x >>$HERMES_HOME/config.yaml",
            "echo x >mine && mv mine $HERMES_HOME/config.yaml",
            "mv $HERMES_HOME $HERMES_HOME.old",
            "mv ~/nested ~/moved",
        ] {
            assert!(!succeeds(&home, script), "{script}");
        }
        assert_eq!(home.read("config.yaml"), CONFIG);
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn the_control_socket_is_out_of_reach_and_refuses_commands_anyway() {
    for home in homes() {
        let _daemon = home.start();
        let ctl = home.command("hermesctl").get_program().display().to_string();
        for (confine, visible) in [("required", false), ("off", true)] {
            home.ctl(["config", "set", "terminal.confine", confine]).ok();
            assert_eq!(succeeds(&home, "test -S $HERMES_HOME/hermesd.sock"), visible);
            let set = format!("{ctl} config set terminal.timeout 7");
            assert!(!succeeds(&home, &set));
            assert!(!succeeds(&home, &format!("env -i HERMES_HOME=$HERMES_HOME setsid -w {set}")));
            assert!(!home.read("config.yaml").contains("timeout"));
        }
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn a_profile_sees_nothing_of_the_others() {
    for home in homes() {
        home.write("skills/default-only/SKILL.md", "text");
        home.write("profiles/work/config.yaml", CONFIG);
        home.write("profiles/other/config.yaml", CONFIG);
        let _daemon = home.start();
        let script = "cd $HERMES_HOME/../..; echo * */* */*/*";
        let listing = home.ctl(["-p", "work", "exec", "--", script]).ok();
        assert_eq!(listing, "profiles profiles/work profiles/work/workspace\n");
    }
}

#[test]
#[ignore = "needs unshare"]
fn where_namespaces_are_refused_auto_says_so_and_required_runs_nothing() {
    let home = Home::new();
    let hermesd = home.command("hermesd");
    // The limit belongs to the new user namespace alone.
    let script = r#"echo 0 >/proc/sys/user/max_mnt_namespaces && exec "$0""#;
    let mut limited = Command::new("unshare");
    limited.args(["-Ur", "sh", "-c", script]).arg(hermesd.get_program()).env_clear();
    limited.envs(hermesd.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let _daemon = Daemon::start(limited);

    assert_eq!(exec(&home, "echo ran").ok(), "ran\n");
    assert!(home.ctl(["status"]).stdout.contains("degraded"));
    home.ctl(["config", "set", "terminal.confine", "required"]).ok();
    let refused = exec(&home, "echo ran").exits(125);
    assert!(refused.stderr.contains("cannot be confined"), "{refused:?}");
}

#[test]
#[ignore = "needs user namespaces"]
fn a_command_cannot_change_a_skill_that_is_linked_from_elsewhere() {
    for home in homes() {
        home.write("config.yaml", CONFIG);
        home.write("skills/.keep", "");
        let places = [home.project().join("outside"), home.path().join("workspace/inside")];
        for place in &places {
            home.write(place.join("SKILL.md"), "as the operator wrote it");
            let link = home.path().join("skills").join(place.file_name().unwrap());
            std::os::unix::fs::symlink(place, link).unwrap();
        }
        let _daemon = home.start();
        for place in &places {
            let place = place.display();
            let script = format!("cat {place}/SKILL.md; echo more >> {place}/SKILL.md");
            let printed = exec(&home, &script).stdout;
            assert!(printed.contains("wrote it") && printed.contains("Read-only"), "{printed}");
        }
    }
}
