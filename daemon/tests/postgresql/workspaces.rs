//! Checkpoints, undo and worktrees, when a run or a session changes replica.

use std::fs;
use std::path::Path;
use std::process::Command;

use hermes_test_support::{ScriptedModel, Step, run, wait_until};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::cluster::Cluster;
use crate::http::client::Client;
use crate::http::server::{RUNS, echoing_model, id_of};

const SETTINGS: &str = "runs: {lease_seconds: 600}\napprovals: {mode: 'off'}\n";

#[track_caller]
fn sh(directory: &Path, script: &str) -> String {
    let mut bash = Command::new("bash");
    bash.args(["-ec", script]).current_dir(directory).env("GIT_CONFIG_GLOBAL", "/dev/null");
    run(&mut bash, b"").ok().trim_end().to_owned()
}

fn record(api: &Client, directory: &Path, command: &str) -> String {
    api.submit(json!({"input": format!("$ {command}"), "cwd": directory, "checkpoint": true}))
}

fn warnings(run: &Value) -> String {
    run["receipt"]["warnings"].to_string()
}

#[test]
#[ignore = "needs PostgreSQL"]
fn undo_goes_to_the_sessions_replica_and_another_needs_to_see_the_runs_files() {
    let (mut cluster, project) =
        (Cluster::<2>::start(echoing_model(), SETTINGS), TempDir::new().unwrap());
    let ([a, b], project) = (cluster.apis(), project.path());
    let [asked, shared, apart] = ["asked", "shared", "apart"].map(|name| {
        let id = record(&a, project, &format!("echo made > {name}"));
        b.wait_for_status(&id, "completed");
        id
    });
    let undo = |id: &str| b.control(id, "undo", json!({}));
    assert!(b.get(&format!("{RUNS}/{asked}/diff")).text().contains("+made"));
    sh(project, "echo edited > asked");
    assert!(id_of(&undo(&asked).refused(409, "undo_conflict"), "message").contains("\"asked\""));
    sh(project, "echo made > asked");
    assert_eq!(undo(&asked).ok()["files"][0]["path"], "asked");
    assert_eq!(undo(&asked).ok()["files"], json!([]), "only its own replica can tell");

    assert!(cluster.replicas[0].daemon.stop().success());
    assert_eq!(undo(&shared).ok()["files"][0]["path"], "shared");
    // As on a machine that has a directory of the same name.
    sh(project, "rm apart");
    let refusal = id_of(&undo(&apart).refused(409, "undo_conflict"), "message");
    assert!(refusal.contains("worked on another replica"), "{refusal}");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn runs_of_two_replicas_in_one_directory_name_each_other() {
    let (cluster, project) =
        (Cluster::<2>::start(echoing_model(), SETTINGS), TempDir::new().unwrap());
    let ([a, b], project) = (cluster.apis(), project.path());
    let long = record(&a, project, "touch long; until test -e $SHARED/go; do sleep 0.05; done");
    wait_until("the command", || project.join("long").exists());
    let short = record(&b, project, "touch short");
    assert!(warnings(&b.wait_for_status(&short, "completed")).contains(&long));
    b.wait_for_status(&b.start_run("$ touch $SHARED/go"), "completed");
    assert!(warnings(&b.wait_for_status(&long, "completed")).contains(&short));
    b.control(&long, "undo", json!({})).refused(409, "undo_conflict");
    assert_eq!(sh(project, "ls"), "long\nshort");
    let records = "SELECT count(*) FROM hermesd.documents WHERE name LIKE 'checkpoints/%'";
    assert_eq!(cluster.database.sql(records), "0");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_run_that_moves_keeps_its_checkpoint_if_the_copies_are_shared_and_else_says_so() {
    for shares_copies in [true, false] {
        let steps = [
            Step::terminal("touch before"),
            Step::hang(),
            Step::terminal("touch after"),
            Step::text("done"),
        ];
        let mut cluster = Cluster::<2>::start(ScriptedModel::start(steps), SETTINGS);
        let ([a, b], [project, copies]) =
            (cluster.apis(), [(); 2].map(|()| TempDir::new().unwrap()));
        for replica in cluster.replicas.iter().filter(|_| shares_copies) {
            std::os::unix::fs::symlink(copies.path(), replica.home.path().join("checkpoints"))
                .unwrap();
        }
        let id = record(&a, project.path(), "go");
        cluster.model.wait_for_requests(2);
        assert!(cluster.replicas[0].daemon.stop().success());
        let (ended, undo) =
            (b.wait_for_status(&id, "completed"), b.control(&id, "undo", json!({})));
        assert!(cluster.model.last_request().contains("Files that you wrote may be gone"));
        if shares_copies {
            undo.ok();
            assert_eq!(sh(project.path(), "ls"), "");
        } else {
            let reason = "its first checkpoint is not on this machine";
            assert!(warnings(&ended).contains(reason), "{ended}");
            assert!(id_of(&undo.refused(409, "no_checkpoint"), "message").contains(reason));
            b.get(&format!("{RUNS}/{id}/diff")).refused(409, "no_checkpoint");
        }
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_worktree_follows_with_its_repository_and_one_that_is_left_behind_is_named() {
    let model = ScriptedModel::respond(|request| {
        let prompt = request.last_user_text();
        match request.ends_with_tool_result() {
            true if prompt.contains("# hang") => Step::hang(),
            true => Step::text(request.last_tool_result().unwrap()),
            false => Step::terminal(prompt.lines().next().unwrap()),
        }
    });
    let (mut cluster, project) = (Cluster::<2>::start(model, SETTINGS), TempDir::new().unwrap());
    let ([a, b], project) = (cluster.apis(), project.path());
    sh(
        project,
        "git init -q; git -c user.name=T -c user.email=t@example.com commit -qm 1 --allow-empty",
    );
    let start = |session: &str, input: &str| {
        a.submit(
            json!({"input": input, "session_id": session, "cwd": project, "workspace": "worktree"}),
        )
    };
    let [_, lost, _] = [("kept", "echo unsaved > f"), ("lost", "touch f"), ("tidied", "true")]
        .map(|(session, input)| a.wait_for_status(&start(session, input), "completed"));
    cluster.model.take_requests();
    let moving = start("moving", "pwd > $SHARED/moving; touch f # hang");
    cluster.model.wait_for_requests(2);
    // The second replica has neither these worktrees nor the first one's home.
    fs::remove_dir_all(id_of(&lost["receipt"], "worktree")).unwrap();
    fs::remove_dir_all(cluster.read("moving").trim()).unwrap();
    assert!(cluster.replicas[0].daemon.stop().success());
    fs::remove_dir_all(cluster.replicas[0].home.path()).unwrap();

    let moved = b.wait_for_status(&moving, "interrupted");
    assert!(warnings(&moved).contains("it is on another replica"), "{moved}");
    let next = |session: &str, input: &str, status: &str| {
        b.wait_for_status(&b.submit(json!({"input": input, "session_id": session})), status)
    };
    assert!(id_of(&next("kept", "cat f", "completed"), "output").contains("unsaved"));
    next("tidied", "true", "completed");
    assert!(id_of(&next("lost", "true", "failed"), "error").contains("was on another replica"));
    assert!(id_of(&next("lost", "pwd", "completed"), "output").contains("hermesd/worktrees"));
}
