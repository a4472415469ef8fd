//! What a command sees and can change behind the file wall.

use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::{SocketAddr, UnixListener};

use hermes_test_support::{Home, ScriptedModel, Step};
use serde_json::json;

use super::{Rig, WALL, homes, outside};

const LISTEN: &str = r#"python3 -c "import socket, time
addresses = ['\0own-$HERMES_SESSION_ID', '/tmp/own', '$PWD/own']
kept = [socket.create_server(address, family=socket.AF_UNIX) for address in addresses]
open('ready', 'w')
time.sleep(600)" >/dev/null 2>&1 &
until test -e ready; do kill -0 $! || exit; sleep 0.05; done"#;

fn connect(address: &str) -> String {
    format!("python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect(\"{address}\")'")
}

#[test]
#[ignore = "needs user namespaces and Landlock"]
fn a_command_keeps_to_its_workspace_and_the_listed_paths() {
    for home in homes() {
        for file in [".ssh/key", "other/notes", "shown/notes", "open/notes"] {
            home.write(home.user_dir().join(file), "made-up");
        }
        home.write("workspace/earlier", "made-up");
        home.write("skills/a/SKILL.md", "A skill.");
        let rig =
            Rig::walled(home, "  readable_paths: [~/shown, ~/gone]\n  writable_paths: [~/open]\n");
        rig.exec("echo new > made; cat ~/shown/notes $HERMES_HOME/skills/a/SKILL.md > ~/open/made")
            .ok();
        assert_eq!(outside(&rig.home, "cat made ~/open/made"), "new\nmade-upA skill.");

        assert!(rig.home.ctl(["doctor"]).stdout.contains("gone, which is missing"));
        let daemon = rig.home.daemon_pid().unwrap();
        rig.refuses(&[
            "cat ~/.ssh/key",
            "cat ../other/notes",
            "ln -s ~/other link; cat link/notes",
            "cat /proc/1/root$HOME/other/notes",
            "cat /proc/$PPID/root$HOME/other/notes",
            &format!("ls /proc/{daemon}/root/"),
            "cat $HERMES_HOME/config.yaml",
            "cat $HERMES_HOME/workspace/earlier",
            "echo more >> ~/shown/notes",
            "echo more >> $HERMES_HOME/skills/a/SKILL.md",
            "test -w /usr -o -w /etc -o -w /opt -o -w / -o -w /dev -o -w /proc/sys/kernel/core_pattern",
            "test -r /etc/shadow && head -c0 /etc/shadow",
            "ls -A /dev | grep -E '^(sd|vd|nvme|mem|kmsg)'",
            "unshare --user true",
            "chroot / true",
        ]);
    }
}

#[test]
#[ignore = "needs user namespaces and Landlock"]
fn the_home_and_tmp_are_the_sessions_own_and_go_with_it() {
    for home in homes() {
        let rig = Rig::walled(home.env("TMPDIR", "/var/tmp/missing"), "");
        let abandoned = rig.home.write("sandboxes/local/abandoned/home/file", "");
        let abandoned = std::fs::File::open(abandoned.ancestors().nth(2).unwrap()).unwrap();
        abandoned.set_modified(std::time::UNIX_EPOCH).unwrap();
        let made = rig.exec("echo kept > ~/mine; mkdir -m 500 ~/closed; mktemp").ok();
        rig.exec(&format!("grep -q kept ~/mine && test -f {}", made.trim())).ok();
        assert!(!rig.path("mine").exists() && !std::path::Path::new(made.trim()).exists());

        let first = rig.leave_session();
        rig.refuses(&["cat ~/mine", &format!("cat {}", made.trim())]);
        for session in [first, rig.leave_session()] {
            rig.home.ctl(["sessions", "delete", "--yes", &session]).ok();
        }
        let private = rig.home.path().join("sandboxes/local");
        hermes_test_support::wait_until("the private directories to go", || {
            private.read_dir().unwrap().next().is_none()
        });
    }
}

#[test]
#[ignore = "needs user namespaces, Landlock and python3"]
fn the_hosts_sockets_are_out_of_reach_and_the_sessions_own_are_not() {
    for home in homes() {
        let name = format!("walls-{}", home.user_dir().display());
        let address = SocketAddr::from_abstract_name(&name).unwrap();
        let mut listeners = vec![UnixListener::bind_addr(&address).unwrap()];
        let paths = ["other", "shown", "project", "open"].map(|directory| {
            let path = home.write(home.user_dir().join(directory).join("file"), "");
            let path = path.with_file_name("socket");
            listeners.push(UnixListener::bind(&path).unwrap());
            std::fs::set_permissions(&path, std::fs::Permissions::from_mode(0o777)).unwrap();
            connect(path.to_str().unwrap())
        });
        let by_name = connect(&format!("\\0{name}"));
        outside(&home, &format!("{by_name}; {}", paths.join("; ")));

        let rig = Rig::walled(home, "  readable_paths: [~/shown]\n  writable_paths: [~/open]\n");
        rig.start_with_jobs(LISTEN);
        rig.refuses(&[&by_name, &paths[0], &paths[1], &paths[2]]);
        rig.exec(&paths[3]).ok();
        for address in ["\\0own-'$HERMES_SESSION_ID'", "/tmp/own", "own"] {
            rig.exec(&connect(address)).ok();
        }
    }
}

#[test]
#[ignore = "needs user namespaces and Landlock"]
fn toolchains_on_the_path_work_and_show_nothing_beside_them() {
    let home = Home::new();
    let at = |relative: &str| home.user_dir().join(relative);
    let reads = |file: &str| format!("#!/bin/sh\ncat \"$HOME/{file}\"\n");
    for (program, data) in [
        (".cargo/bin/rustup", ".rustup/toolchains/data"),
        (".pyenv/shims/shim", ".pyenv/versions/data"),
        ("app/bin/tool", "app/lib/data"),
        ("envs/one/bin/linked", "envs/one/pyvenv.cfg"),
    ] {
        home.write_script(at(program), &reads(data));
        home.write(at(data), "works ");
    }
    for secret in [".cargo/credentials.toml", "app/.env", ".local/share/keyring", ".ssh/key"] {
        home.write(at(secret), "made-up");
    }
    home.write(at(".local/bin/plain"), "");
    symlink(at("envs/one/bin/linked"), at(".local/bin/linked")).unwrap();
    symlink(at(".ssh/key"), at(".local/bin/key")).unwrap();
    // The login shell adds the last.
    home.write(at(".bashrc"), "PATH=$HOME/.local/bin:$PATH");
    home.write_script(at("other/bin/run"), "");
    home.write(at("other/lib/private"), "made-up");
    home.write(at("project/tools/plain"), "");
    let path =
        [".cargo/bin", ".pyenv/shims", "app/bin", "project/bin", "project/tools", ""].map(at);
    let path = format!("{}:/usr/bin:/bin", std::env::join_paths(path).unwrap().display());

    let rig = Rig::walled(home.env("PATH", path), "");
    assert_eq!(rig.exec("rustup; shim; tool; linked").ok(), "works ".repeat(4));
    rig.exec("mkdir ~/.cargo/registry; export PATH=$PATH:~/.ssh").ok();
    rig.exec("ln -s ~/other/bin bin; ln -s ~/other/bin/run tools/run").ok();
    rig.refuses(&[
        "cat ~/.cargo/credentials.toml",
        "cat ~/app/.env",
        "cat ~/.local/share/keyring",
        "cat ~/.local/bin/key",
        "cat ~/other/lib/private",
        "cat ~/.ssh/key",
        "touch ~/.cargo/bin/cargo",
    ]);
    // A link in the private home, where a toolchain is mounted, leads the mount nowhere.
    rig.exec("mv ~/.cargo ~/moved; ln -s $PWD ~/.cargo").ok();
    assert_eq!(rig.exec("rustup; ls").ok(), "works bin\ntools\n");
}

#[test]
#[ignore = "needs user namespaces, Landlock and python3"]
fn the_file_tools_scripts_and_the_prompt_keep_to_the_wall_too() {
    let home = Home::new();
    let secret = home.write(home.user_dir().join("notes.txt"), "made-up-notes");
    home.write(home.user_dir().join(".git/HEAD"), "");
    symlink(&secret, home.project().join("AGENTS.md")).unwrap();
    let (secret, above) = (secret.to_str().unwrap(), home.user_dir().to_str().unwrap());
    let model = ScriptedModel::start([
        Step::call("read_file", json!({"path": secret})),
        Step::call("read_file", json!({"path": "AGENTS.md"})),
        Step::call("search_files", json!({"pattern": "made-up-no.es", "path": above})),
        Step::call("execute_code", json!({"code": format!("print(open({secret:?}).read())")})),
        Step::call("write_file", json!({"path": secret, "content": "changed"})),
        Step::call("write_file", json!({"path": "/usr/made-up", "content": "changed"})),
        Step::call("write_file", json!({"path": "own.txt", "content": "own"})),
        Step::call("terminal", json!({"command": "tty; cat own.txt", "pty": true})),
        Step::text("done"),
    ]);
    home.use_model(&model);
    home.append("config.yaml", WALL);
    let verify = format!("test -f own.txt && ! grep -q notes {secret}");
    home.ctl(["chat", "--yolo", "-q", "go", "--verify", &verify]).ok();

    let request = model.last_request();
    assert!(!request.contains("made-up-notes"), "{:?}", request.tool_results());
    assert!(request.system().contains("outside the workspace"));
    let results = request.tool_results();
    assert!(results[3].contains("FileNotFoundError"), "{results:?}");
    assert!(results[5].contains("Read-only file system"), "{results:?}");
    assert!(results[7].contains("/dev/console") && results[7].contains("own"), "{results:?}");
    assert_eq!(home.read(secret), "made-up-notes");
}

#[test]
#[ignore = "needs user namespaces and Landlock"]
fn granted_files_and_a_linked_home_work_behind_the_wall() {
    let home = Home::new();
    std::fs::create_dir(home.user_dir().join("elsewhere")).unwrap();
    symlink("elsewhere", home.path()).unwrap();
    home.write("token.json", "old");
    let rig = Rig::walled(home, "  credential_files: [token.json]\n");
    rig.exec("grep -q old ~/.hermes/token.json && echo new > $HERMES_HOME/token.json").ok();
    assert_eq!(rig.home.read("token.json"), "new\n");
}

#[test]
#[ignore = "needs user namespaces and Landlock"]
fn the_login_shell_runs_nothing_that_a_command_could_have_written() {
    let home = Home::new();
    home.write(home.project().join("env.sh"), "export FROM_PROJECT=yes\n");
    home.write(home.user_dir().join("private"), "made-up");
    let start_up = ". ~/project/env.sh\nexport FROM_LOGIN=yes$(cat ~/private)\n";
    symlink(home.write(home.project().join("bashrc"), start_up), home.user_dir().join(".bashrc"))
        .unwrap();
    let rig = Rig::walled(home, "");
    assert_eq!(rig.exec("echo $FROM_LOGIN,$FROM_PROJECT").ok(), "yes,\n");
    rig.refuses(&["echo >> bashrc", "rm bashrc"]);
}

#[test]
#[ignore = "needs user namespaces and Landlock"]
fn a_readable_path_in_the_workspace_cannot_be_moved_out_of_its_protection() {
    for home in homes() {
        outside(&home, "mkdir -p a/b/data; echo 1 > a/b/data/file");
        let rig = Rig::walled(home, "  readable_paths: [~/project/a/b/data]\n");
        rig.exec("touch a/b/made").ok();
        rig.refuses(&["echo 2 > a/b/data/file", "mv a/b a/old", "mv a old"]);
        assert_eq!(outside(&rig.home, "cat a/b/data/file"), "1");
    }
}
