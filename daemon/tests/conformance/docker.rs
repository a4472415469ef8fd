use std::io::copy;
use std::net::{Shutdown, TcpListener};
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::thread;

use hermes_test_support::{Home, run, wait_until};
use serde_json::{Value, json};

use super::rig::{Rig, unique_sleep};

fn image() -> String {
    std::env::var("HERMESD_TEST_IMAGE").expect("source .ci/env.sh")
}

pub fn rig() -> Rig {
    Rig::new(
        Home::new(),
        &format!("  backend: docker\n  docker_image: {}\n  docker_network: false\n", image()),
        (),
    )
}

super::conformance!(#[ignore = "needs a Docker engine"]);

fn docker(arguments: &[&str]) -> String {
    run(Command::new("docker").args(arguments), b"").ok().trim().to_owned()
}

/// A session id that no other test's containers carry.
fn unique_session() -> String {
    unique_sleep().replace([' ', '.'], "-")
}

fn of_session(listing: &[&str], session: &str) -> Vec<String> {
    let filter = format!("label=hermesd.session={session}");
    docker(&[listing, &["--quiet", "--filter", &filter]].concat())
        .lines()
        .map(str::to_owned)
        .collect()
}

fn containers(session: &str) -> Vec<String> {
    of_session(&["ps", "--all"], session)
}

fn inspect(rig: &Rig, session: &str) -> Value {
    serde_json::from_str::<Value>(&docker(&["inspect", &rig.sh(session, "cat /etc/hostname")]))
        .unwrap()[0]
        .clone()
}

fn assert_files_are_read_only(rig: &Rig) {
    rig.sh("a", "true");
    rig.home.write("token.json", "granted late");
    rig.set("terminal.credential_files", "[token.json]");
    let attempts = "f=/root/.hermes/token.json; { echo x > $f; chmod 600 $f; rm -f $f; touch $f.new; } 2>&1 | grep -c Read-only; cat $f";
    assert_eq!(rig.sh("a", attempts), "4\ngranted late");
}

#[test]
#[ignore = "needs a Docker engine"]
fn a_container_is_hardened_and_its_description_holds_no_secret() {
    let (rig, session) = (rig(), unique_session());
    rig.set("FORWARDED_TOKEN", "made-up-forwarded");
    rig.set("terminal.docker_forward_env", "[FORWARDED_TOKEN]");
    rig.set("terminal.docker_env.PLAIN", "fixed");
    rig.set("terminal.container_memory", "512");
    rig.set("terminal.docker_extra_args", "['--shm-size=32m']");
    assert_eq!(
        rig.sh(&session, "echo ${#FORWARDED_TOKEN} $PLAIN $(ls /sys/class/net)"),
        "17 fixed lo"
    );

    let host = &inspect(&rig, &session)["HostConfig"];
    let expected = json!({
        "CapDrop": ["ALL"], "SecurityOpt": ["no-new-privileges"], "PidsLimit": 256,
        "Memory": 512 << 20, "NanoCpus": 1_000_000_000, "ShmSize": 32 << 20, "Privileged": false,
    });
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(&host[key], value, "{key}");
    }
    for container in containers(&session) {
        assert!(!docker(&["inspect", &container]).contains("made-up-forwarded"));
    }
    assert_files_are_read_only(&rig);
}

#[test]
#[ignore = "needs a Docker engine"]
fn a_remote_engine_gets_read_only_files_and_no_path_of_this_machine() {
    let relay = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("tcp://{}", relay.local_addr().unwrap());
    thread::spawn(move || {
        for client in relay.incoming().flatten() {
            let engine = UnixStream::connect("/var/run/docker.sock").unwrap();
            let (reader, writer) = (client.try_clone().unwrap(), engine.try_clone().unwrap());
            thread::spawn(move || {
                (copy(&mut &reader, &mut &writer), writer.shutdown(Shutdown::Write))
            });
            thread::spawn(move || {
                (copy(&mut &engine, &mut &client), client.shutdown(Shutdown::Both))
            });
        }
    });
    let mut rig = rig();
    rig.home.ctl(["config", "set", "--env", "DOCKER_HOST", &address]).ok();
    assert_files_are_read_only(&rig);
    let mounts = inspect(&rig, "a")["Mounts"].as_array().unwrap().clone();
    assert!(mounts.iter().all(|mount| mount["Type"] == "volume"), "{mounts:?}");
    rig.daemon.stop();
    for mount in mounts {
        wait_until("the volume's removal", || {
            run(
                Command::new("docker").args([
                    "volume",
                    "rm",
                    "-f",
                    mount["Name"].as_str().unwrap(),
                ]),
                b"",
            )
            .code
                == Some(0)
        });
    }
}

#[test]
#[ignore = "needs a Docker engine"]
fn a_changed_limit_makes_a_new_container_that_keeps_the_persistent_files() {
    let rig = rig();
    rig.home.write("sandboxes/docker/default/workspace/earlier", "from before");
    let first = rig.sh("a", "touch /root/kept /tmp/lost; cat /etc/hostname");
    rig.set("terminal.container_cpu", "0.5");
    assert_ne!(rig.sh("a", "cat /etc/hostname"), first);
    assert_eq!(
        rig.sh("a", "test -e /root/kept -a ! -e /tmp/lost && cat /workspace/earlier"),
        "from before"
    );
    rig.set("terminal.docker_image", &docker(&["inspect", "-f", "{{.Id}}", &image()]));
    assert!(inspect(&rig, "a")["Config"]["Image"].as_str().unwrap().starts_with("sha256:"));

    rig.set("terminal.container_persistent", "false");
    assert_eq!(rig.sh("a", "ls /workspace /root | grep -c 'kept\\|earlier' || true"), "0");
}

#[test]
#[ignore = "needs a Docker engine"]
fn the_users_volumes_win_and_a_missing_source_is_an_error() {
    let rig = rig();
    let own = rig.home.write(rig.home.project().join("own.json"), "the user's");
    rig.home.write("token.json", "the grant");
    rig.set("terminal.credential_files", "[token.json]");
    let project = rig.home.project().display().to_string();
    rig.set(
        "terminal.docker_volumes",
        &format!("['{}:/root/.hermes/token.json:ro', '{project}:/workspace']", own.display()),
    );
    assert_eq!(
        rig.sh("a", "cat /root/.hermes/token.json; echo; ls /workspace"),
        "the user's\nown.json"
    );

    rig.set("terminal.docker_volumes", &format!("['{project}/missing:/data']"));
    assert!(rig.terminal("a", "true").to_string().contains("missing"));
    assert!(!rig.home.project().join("missing").exists());
}

#[test]
#[ignore = "needs a Docker engine"]
fn what_cannot_be_honoured_is_reported_and_never_run_locally() {
    let rig = rig();
    let marker = rig.home.project().join("ran");
    for (key, value, expected) in [
        ("terminal.docker_mount_cwd_to_workspace", "true", "holds the Hermes home"),
        ("terminal.docker_extra_args", "['--ulimit=core=0']", "--ulimit"),
        (
            "DOCKER_HOST",
            &format!("unix://{}/none.sock", rig.home.user_dir().display()),
            "no engine answers",
        ),
    ] {
        let env = (key == "DOCKER_HOST").then_some("--env");
        rig.home.ctl(["config", "set"].into_iter().chain(env).chain([key, value])).ok();
        let result = rig.terminal("a", &format!("touch {}", marker.display()));
        assert!(result.to_string().contains(expected), "{result}");
        rig.home.ctl(["config", "unset", key]).ok();
    }
    assert!(!marker.exists());
}

#[test]
#[ignore = "needs a Docker engine"]
fn containers_go_when_idle_or_crowded_and_with_the_daemon() {
    let (mut rig, first, second) = (rig(), unique_session(), unique_session());
    let is_gone = |session: &str| {
        containers(session).is_empty() && of_session(&["volume", "ls"], session).is_empty()
    };
    rig.set("terminal.max_sandboxes", "1");
    rig.sh(&first, "true");
    rig.sh(&second, "true");
    wait_until("the idle session to make room", || is_gone(&first));
    rig.set("terminal.lifetime_seconds", "1");
    wait_until("the idle container to go", || is_gone(&second));

    rig.set("terminal.lifetime_seconds", "600");
    let label =
        inspect(&rig, &first)["Config"]["Labels"]["hermesd.home"].as_str().unwrap().to_owned();
    rig.daemon.kill();
    wait_until("the containers to exit by themselves", || containers(&first).is_empty());

    let labels =
        [format!("--label=hermesd.home={label}"), format!("--label=hermesd.session={first}")];
    docker(&[
        "run",
        "--detach",
        "--network=none",
        &labels[0],
        &labels[1],
        &image(),
        "sleep",
        "300",
    ]);
    rig.daemon = rig.home.start();
    wait_until("what was left to be removed", || is_gone(&first));
}

#[test]
#[ignore = "needs a Docker engine"]
fn doctor_leaves_live_containers_alone() {
    let rig = rig();
    let container = rig.sh("a", "cat /etc/hostname");
    rig.home.ctl(["doctor"]);
    assert_eq!(rig.sh("a", "cat /etc/hostname"), container);
}

#[test]
#[ignore = "needs a Docker engine"]
fn each_runs_directory_is_mounted_unless_it_leads_to_the_home() {
    let rig = rig();
    rig.set("terminal.docker_mount_cwd_to_workspace", "true");
    let list_in = |directory: &std::path::Path| {
        rig.set("terminal.cwd", directory.to_str().unwrap());
        rig.terminal("a", "ls").to_string()
    };
    for name in ["first", "second"] {
        let file = rig.home.write(rig.home.project().join(name).join(format!("in-{name}")), "");
        assert!(list_in(file.parent().unwrap()).contains(&format!("in-{name}")));
    }
    let link = rig.home.project().join("link");
    std::os::unix::fs::symlink(rig.home.path(), &link).unwrap();
    let inside = rig.home.write("profiles/note", "");
    for refused in [&link, inside.parent().unwrap()] {
        assert!(list_in(refused).contains("holds the Hermes home"));
    }
}

#[test]
#[ignore = "needs a Docker engine"]
fn a_user_who_is_not_root_reaches_the_workspace_and_the_grants() {
    let rig = rig();
    rig.home.write("token.json", "granted");
    rig.set("terminal.credential_files", "[token.json]");
    rig.set("terminal.docker_extra_args", "['--user=1234']");
    let probe = "touch /workspace/made; echo $(id -u) $PWD $(cat $HERMES_HOME/token.json)";
    for persistent in ["true", "false"] {
        rig.set("terminal.container_persistent", persistent);
        assert_eq!(rig.sh("a", &format!("set -e; {probe}")), "1234 /root granted");
    }
}

#[test]
#[ignore = "needs a Docker engine"]
fn a_new_container_has_the_profile_and_the_start_directory_of_its_own_side() {
    let rig = rig();
    rig.sh("a", "mkdir work; echo 'export PATH=~/tools:$PATH FROM_LOGIN=yes' > .profile");
    rig.set("terminal.cwd", "~/work");
    assert_eq!(rig.sh("b", "echo $FROM_LOGIN ${PATH%%:*} $PWD"), "yes /root/tools /root/work");
}
