//! Which directory is a session's workspace, and when the wall is refused.

use hermes_test_support::{Home, ScriptedModel, Step, processes_with, wait_until};
use serde_json::json;

use super::{Rig, WALL, json_of, outside};
use crate::http::server::{Server, id_of};

#[test]
#[ignore = "needs user namespaces and Landlock"]
fn the_workspace_is_fixed_when_the_session_starts() {
    let home = Home::new();
    outside(&home, "mkdir sub ../other; echo made-up > ../other/notes");
    let mut rig = Rig::walled(home, "");
    rig.exec("cd ..").ok();
    rig.refuses(&["cat other/notes"]);
    rig.exec_with(&["--in", "sub"], "touch ../made").ok();
    let moved = rig.exec_with(&["--in", "../other"], "cat notes");
    assert!(moved.stderr.contains("outside the session's workspace"), "{moved:?}");

    rig.daemon.kill();
    rig.daemon = rig.home.start();
    rig.exec("test -f ../made && touch ../again").ok();
    outside(&rig.home, "test -f again; cd ..; mv project gone; ln -s other project");
    let swapped = rig.exec("cat ~/project/notes");
    assert!(swapped.stderr.contains("has become a link"), "{swapped:?}");
}

#[test]
#[ignore = "needs user namespaces and Landlock"]
fn a_home_or_a_directory_above_one_is_refused() {
    let rig = Rig::walled(Home::new(), "");
    outside(&rig.home, "ln -s .. up; mkdir -p ~/.hermes/skills");
    for directory in ["..", "up", "/", "/tmp", "../.hermes", "../.hermes/skills"] {
        let refused = rig.home.ctl(["exec", "--in", directory, "--", "echo ran"]);
        assert!(refused.stdout.is_empty() && refused.stderr.contains("home"), "{refused:?}");
    }
    rig.home.ctl(["config", "set", "terminal.readable_paths", "[\"~\"]"]).ok();
    assert!(rig.exec("true").stderr.contains("terminal.readable_paths"));
    assert!(rig.home.ctl(["doctor"]).stdout.contains("terminal.readable_paths"));
}

#[test]
#[ignore = "needs user namespaces and Landlock"]
fn a_session_without_a_directory_gets_one_of_its_own() {
    let model = ScriptedModel::respond(|request| match request.ends_with_tool_result() {
        true => Step::text(request.last_tool_result().unwrap()),
        false => Step::terminal("echo $(ls ..) > made; wc -w < made"),
    });
    let server = Server::with(model, WALL);
    for _ in 0..2 {
        let id = server.api.submit(json!({"input": "go"}));
        let output = id_of(&server.api.wait_for_status(&id, "completed"), "output");
        assert!(output.contains(r#""output":"1"#), "{output}");
    }
    let own = server.home.path().join("workspace/sessions").read_dir().unwrap().flatten();
    assert_eq!(own.filter(|it| it.path().join("made").exists()).count(), 2);
}

#[test]
#[ignore = "needs user namespaces and Landlock"]
fn raising_the_wall_ends_what_ran_without_it() {
    let rig = Rig::with(Home::new(), "");
    let marker = format!("sleep 7{}", rig.home.daemon_pid().unwrap());
    rig.start_with_jobs(&format!("{marker} >/dev/null & mkdir ../other; cd ../other"));
    wait_until("the job", || !processes_with(&marker).is_empty());
    rig.home.ctl(["config", "set", "terminal.filesystem", "workspace"]).ok();
    assert_eq!(rig.exec("pwd").ok().trim(), rig.path("project").to_str().unwrap());
    assert!(processes_with(&marker).is_empty());
}

#[test]
fn a_backend_that_cannot_raise_the_wall_runs_nothing() {
    for (terminal, cause) in
        [("  confine: 'off'\n", "terminal.confine"), ("  backend: ssh\n", "ssh backend")]
    {
        let rig = Rig::walled(Home::new(), terminal);
        let refused = rig.exec("touch ran");
        assert!(refused.stderr.contains("terminal.filesystem"), "{refused:?}");
        assert!(refused.stderr.contains(cause) && !rig.path("project/ran").exists(), "{refused:?}");
    }
    let rig = Rig::walled(Home::new(), "  confine: 'off'\n");
    let status = json_of(&rig.home.ctl(["status", "--json"])).to_string();
    assert!(status.contains("terminal.filesystem cannot be enforced"), "{status}");

    let misspelt = Rig::with(Home::new(), "terminal: {filesystem: workspce}\n");
    assert!(misspelt.home.ctl(["exec", "--", "true"]).stderr.contains("terminal.filesystem"));
}
