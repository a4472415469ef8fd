//! The file wall and the limits in a container.

use std::os::unix::net::UnixListener;

use hermes_test_support::Home;

use super::{COMMIT, Rig, make_repository, outside};

const MOUNTED: &str = "  docker_mount_cwd_to_workspace: true\n";

fn rig(terminal: &str) -> Rig {
    let image = std::env::var("HERMESD_TEST_IMAGE").expect("source .ci/env.sh");
    let docker = format!("  backend: docker\n  docker_image: {image}\n  network: none\n");
    Rig::walled(Home::new(), &format!("{docker}{terminal}"))
}

/// Those of `paths` in which a command can make a file.
fn writable(rig: &Rig, paths: &str) -> String {
    rig.exec(&format!("for p in {paths}; do touch $p/new 2>/dev/null && echo $p; done; true")).ok()
}

#[test]
#[ignore = "needs a Docker engine"]
fn a_container_writes_only_its_workspace_the_listed_paths_and_its_own_home() {
    let rig = rig("  readable_paths: [~/tools]\n  writable_paths: [~/out]\n");
    let [tools, out] = ["tools", "out"].map(|name| {
        rig.home.write(rig.path(name).join("file"), name);
        rig.path(name).display().to_string()
    });
    assert_eq!(rig.exec(&format!("pwd; cat {tools}/file")).ok(), "/workspace\ntools");
    let found =
        writable(&rig, &format!("/ /etc /usr/bin /opt {tools} {out} /workspace /root /tmp"));
    assert_eq!(found, format!("{out}\n/workspace\n/root\n/tmp\n"));
    assert!(rig.path("out/new").exists());
    rig.home.ctl(["exec", "--", "test ! -e /root/new -a ! -e /tmp/new"]).ok();

    let socket = format!("test -S {tools}/socket");
    let _listener = UnixListener::bind(rig.path("tools/socket")).unwrap();
    assert_eq!(rig.exec(&socket).code, Some(1));

    rig.home.ctl(["config", "set", "terminal.readable_paths", "['~']"]).ok();
    let refusal = rig.exec("true").stderr;
    assert!(refusal.contains("is a home directory"), "{refusal}");
}

#[test]
#[ignore = "needs a Docker engine"]
fn a_mounted_repository_takes_commits_but_no_hook_or_setting() {
    let rig = rig(MOUNTED);
    make_repository(&rig.home);
    let name = "export GIT_{AUTHOR,COMMITTER}_{NAME=Made,EMAIL=made@up.example}";
    rig.exec(&format!("{name}; echo two > b.txt; {COMMIT} Second")).ok();
    assert_eq!(outside(&rig.home, "git log --format=%s"), "Second\nStart");

    let attempts = "exec 2>/dev/null; git config core.pager x && echo config
        echo x >> .git/config && echo appended; : > .git/hooks/pre-commit && echo hook
        mv .git moved && echo moved; mv .git/hooks old && echo hooks; true";
    assert_eq!(rig.exec(attempts).ok(), "");
    // git replaces the file, and the mount that guarded it goes with the old one.
    outside(&rig.home, "git config user.name Another");
    assert_eq!(rig.exec(attempts).ok(), "");
    rig.exec("echo /tmp > .git/commondir").ok();
    assert!(!rig.home.project().join(".git/commondir").exists());
}

#[test]
#[ignore = "needs a Docker engine"]
fn a_container_has_the_limits_and_no_option_lowers_its_wall() {
    let rig = rig(
        "  memory_limit_mb: 128\n  max_processes: 99\n  docker_extra_args: [--pids-limit=64]\n",
    );
    let limits = "cd /sys/fs/cgroup; cat memory.max pids.max 2>/dev/null ||
        cat memory/memory.limit_in_bytes pids/pids.max";
    assert_eq!(rig.exec(limits).ok(), format!("{}\n64\n", 128 << 20));

    rig.home.ctl(["config", "set", "terminal.docker_extra_args", "[--cap-add=SYS_ADMIN]"]).ok();
    let refusal = rig.exec("true").stderr;
    assert!(refusal.contains("lets commands mount"), "{refusal}");
}

#[test]
#[ignore = "needs a Docker engine"]
fn a_listed_path_in_the_workspace_stays_read_only_and_no_link_leads_it_elsewhere() {
    let rig = rig(MOUNTED);
    rig.home.write(rig.path("private/key"), "made up");
    let [data, cache] = ["data", "cache"].map(|name| rig.home.project().join(name));
    rig.home.write(data.join("file"), "");
    let set = |key, path: &std::path::Path| {
        rig.home.ctl(["config", "set", "--append", key, path.to_str().unwrap()]).ok();
    };
    set("terminal.readable_paths", &data);
    set("terminal.writable_paths", &cache);
    assert_eq!(writable(&rig, "/workspace /workspace/data"), "/workspace\n");
    rig.exec(&format!("ln -s {} cache", rig.path("private").display())).ok();
    rig.leave_session();
    rig.exec(&format!("test ! -e {}/key", cache.display())).ok();
}

#[test]
#[ignore = "needs a Docker engine"]
fn a_listed_path_in_the_workspace_cannot_be_moved_out_of_its_protection() {
    let rig = rig(&format!("{MOUNTED}  readable_paths: [~/project/a/data]\n"));
    outside(&rig.home, "mkdir -p a/data");
    assert_eq!(writable(&rig, "/workspace/a /workspace/a/data"), "/workspace/a\n");
    rig.refuses(&["mv a old"]);
}
