use hermes_test_support::{Gate, Step, wait_until};
use serde_json::{Value, json};

use super::{COMMIT, Rig, SECRET, changed, git_apply, left_out, warnings};
use crate::http::server::{RUNS, id_of};

#[test]
fn a_file_tools_overwrite_of_untracked_notes_is_listed_shown_and_undone() {
    let rig = Rig::in_repository();
    rig.sh("echo precious > notes.md");
    let repository = rig.sh("find .git -type f -printf '%p %T@\\n' | sort");
    rig.model.push([Step::call("write_file", json!({"path": "notes.md", "content": "gone\n"}))]);
    let ran = rig.home.ctl(["chat", "-q", "go", "--checkpoints"]).exits(0);
    assert!(ran.stderr.contains("1 changed file"), "{ran:?}");
    let id = id_of(&rig.home.ctl(["runs", "list", "--json"]).json()[0], "id");
    assert_eq!(
        rig.home.ctl(["runs", "diff", &id]).ok(),
        "diff --git a/notes.md b/notes.md\n--- a/notes.md\n+++ b/notes.md\n@@ -1,1 +1,1 @@\n-precious\n+gone\n"
    );
    assert!(rig.home.ctl(["runs", "undo", &id]).ok().contains("restored notes.md"));
    assert_eq!(rig.read("notes.md"), "precious\n");
    assert_eq!(rig.sh("find .git -type f -printf '%p %T@\\n' | sort"), repository);
}

#[test]
fn a_run_that_changes_nothing_or_asks_for_nothing_takes_no_checkpoint() {
    let rig = Rig::in_repository();
    rig.model.push([Step::call("read_file", json!({"path": "a.txt"}))]);
    let reader = rig.run("look", json!({"checkpoint": true}));
    assert!(rig.model.last_tool_result().contains("one"));
    assert_eq!((changed(&reader), rig.diff(&reader)), (vec![], String::new()));
    assert_eq!(rig.undo(&reader, false).ok()["files"], json!([]));

    let plain = rig.run("$ touch made", json!({}));
    assert_eq!(plain["receipt"]["changed_files"], Value::Null);
    rig.get(&plain, "diff").refused(409, "no_checkpoint");
    rig.undo(&plain, false).refused(409, "no_checkpoint");
    assert!(!rig.home.path().join("checkpoints").exists());
}

#[test]
fn only_the_control_socket_can_turn_the_setting_off() {
    let rig = Rig::new();
    rig.home.ctl(["setup", "--recommended"]).ok();
    assert_eq!(changed(&rig.run("$ touch a", json!({"checkpoint": false}))), ["added a"]);
    assert!(rig.home.ctl(["chat", "-q", "$ touch b"]).exits(0).stderr.contains("1 changed file"));
    let unrecorded = rig.home.ctl(["chat", "-q", "$ touch c", "--no-checkpoints"]).exits(0);
    assert!(!unrecorded.stderr.contains("changed file") && rig.project.join("c").exists());
}

#[test]
fn a_home_is_never_recorded() {
    let rig = Rig::new();
    let home = rig.home.user_dir();
    let error = rig.failure("$ touch made", json!({"checkpoint": true, "cwd": home}));
    assert!(error.contains("home directory") && !home.join("made").exists(), "{error}");

    rig.set("checkpoints.enabled", "true");
    let run = rig.run("$ touch made", json!({"cwd": home}));
    assert!(warnings(&run).contains("home directory") && home.join("made").exists(), "{run}");
    assert_eq!((&run["receipt"]["changed_files"], rig.copies()), (&Value::Null, 0));
}

#[test]
fn what_is_left_out_is_named_and_never_deleted_by_undo() {
    let rig = Rig::in_repository();
    rig.set("checkpoints.max_file_size_mb", "1");
    rig.sh(&format!(
        "printf 'build/\\n*.log\\n' > .gitignore; mkdir build; echo 1 > build/out; echo 1 > x.log; \
         echo 1 > build/tracked; git add -f build/tracked; {COMMIT} More; \
         echo A=1 > .env; truncate -s 2M big; echo small > grows"
    ));
    let run = rig.record(
        "rm .gitignore; echo 2 | tee build/tracked .env big x.log; truncate -s 2M grows new-big",
    );
    assert_eq!(changed(&run), ["deleted .gitignore", "modified build/tracked", "modified grows"]);
    for expected in
        ["size big", "size grows", "size new-big", "refused .env", "ignored build", "ignored x.log"]
    {
        assert!(left_out(&run).contains(&expected.to_owned()), "{expected}: {run}");
    }
    assert!(rig.diff(&run).starts_with("# Left out of this patch: grows\n"));
    let said = rig.home.ctl(["runs", "diff", &id_of(&run, "run_id")]).exits(0).stderr;
    assert!(said.contains("the diff lacks changes to: grows, new-big"), "{said}");
    assert!(rig.undo(&run, false).refused(409, "undo_conflict").to_string().contains("grows"));
    rig.undo(&run, true).ok();
    assert_eq!(rig.sh("cat build/out build/tracked x.log big grows | xargs"), "1 1 2 2 small");
}

#[test]
fn of_more_than_fits_the_largest_files_are_left_out() {
    let rig = Rig::new();
    rig.set("checkpoints.max_total_size_mb", "1");
    rig.sh("truncate -s 600K a; truncate -s 700K b; echo 1 > c");
    let run = rig.record("rm b; echo 2 > c");
    assert_eq!((changed(&run), left_out(&run)), (vec!["modified c".into()], vec!["size b".into()]));
}

#[test]
fn a_repository_inside_is_recorded_and_a_patch_from_a_subdirectory_applies() {
    let rig = Rig::in_repository();
    rig.sh(&format!(
        "echo '*.tmp' > .gitignore; mkdir -p app/vendor; cd app/vendor; git init -q; echo 1 > lib; {COMMIT} Lib"
    ));
    let options = json!({"checkpoint": true, "cwd": rig.project.join("app")});
    let run = rig.run("$ echo 2 | tee vendor/lib vendor/new x.tmp ../a.txt", options);
    assert_eq!(changed(&run), ["modified vendor/lib", "added vendor/new"]);
    assert_eq!(left_out(&run), ["ignored x.tmp"]);
    rig.undo(&run, false).ok();
    git_apply(&rig.project.join("app"), &rig.diff(&run));
    assert_eq!(rig.sh("cat app/vendor/{lib,new} | xargs"), "2 2");
}

#[test]
fn changes_to_files_that_the_index_vouches_for_are_found() {
    let rig = Rig::new();
    rig.sh("mkdir d loop; echo 1 | tee mode same-size gone d/x loop/x untouched");
    let made = std::time::Instant::now();
    // Younger files are read again whatever the index says.
    wait_until("the files to be three seconds old", || made.elapsed().as_secs() >= 3);
    for _ in 0..2 {
        assert!(changed(&rig.record("true")).is_empty());
    }
    let run = rig.record(
        "chmod 600 mode; touch -r same-size ../time; echo 2 > same-size; touch -r ../time same-size; \
         rm gone; mv d ../moved; ln -s ../moved d; touch untouched; rm -r loop; ln -s loop loop",
    );
    assert_eq!(
        changed(&run),
        [
            "added d",
            "deleted d/x",
            "deleted gone",
            "added loop",
            "deleted loop/x",
            "modified mode",
            "modified same-size"
        ]
    );
}

#[test]
fn a_diff_leaves_out_each_file_that_would_show_a_secret() {
    let rig = Rig::new();
    rig.set("DEPLOY_TOKEN", SECRET);
    rig.sh(&format!(
        "echo {SECRET} > ../secret; seq 20 | cat ../secret - > far; seq 2 | cat ../secret - > near; \
         cp ../secret removed; echo A=1 > .env"
    ));
    let run = rig.record(
        "echo x | tee -a far near .env; rm removed; base64 ../secret > encoded; \
         iconv -t utf-16le ../secret > wide; \
         cat ../secret /dev/zero | head -c 99 > binary; ln -s $(cat ../secret) link; touch $(cat ../secret)",
    );
    let (diff, left_out) = (rig.diff(&run), left_out(&run));
    assert!(!format!("{diff}{run}").contains(SECRET), "{diff}{run}");
    assert_eq!(diff.matches("diff --git").count(), 1, "{diff}");
    assert!(warnings(&run).contains("if it holds a secret"), "{run}");
    assert_eq!(left_out.iter().filter(|it| it.starts_with("secret ")).count(), 7, "{run}");
    rig.undo(&run, false).ok();
    assert_eq!(rig.read("removed"), format!("{SECRET}\n"));
    git_apply(&rig.project, &diff);
    assert!(rig.read("far").ends_with("20\nx\n"));
}

#[test]
fn nothing_that_the_repository_or_the_session_names_is_run() {
    let rig = Rig::in_repository();
    let ran = rig.home.user_dir().join("ran");
    let trap = rig.home.write_script(
        rig.home.user_dir().join("bin/git"),
        &format!("#!/bin/sh\necho \"$0 $*\" >> {}\ncat\n", ran.display()),
    );
    rig.sh(&format!(
        "echo '* filter=odd.name text eol=crlf' > .gitattributes; {COMMIT} Attributes; t={}; \
         for hook in post-checkout post-index-change reference-transaction; do ln -s $t .git/hooks/$hook; done; \
         for key in filter.odd.name.{{clean,smudge}} core.fsmonitor; do \
           git config $key $t; git config -f ../.gitconfig $key $t; done; \
         git config filter.odd.name.required true",
        trap.display()
    ));
    let run = rig.record("printf 'two\\r\\n' > a.txt; export PATH=~/bin:$PATH");
    assert!(rig.diff(&run).ends_with("-one\n+two\r\n"));
    let unchanged = rig.run("$ touch a.txt", json!({"workspace": "worktree"}));
    assert_eq!(unchanged["receipt"]["worktree"], Value::Null, "{unchanged}");
    assert_eq!(rig.home.read(&ran), "");
}

#[test]
fn neither_a_command_nor_a_file_tool_reaches_the_store() {
    let rig = Rig::in_repository();
    let store = rig.home.path().join("checkpoints");
    let run = rig.record(&format!(
        "rm a.txt; ls {0} || echo hidden; mkdir -p {0}/x || echo closed",
        store.display()
    ));
    let output = rig.model.last_tool_result();
    assert!(output.contains("hidden") && output.contains("closed"), "{output}");
    assert_eq!((changed(&run), rig.copies()), (vec!["deleted a.txt".into()], 1));

    rig.set("terminal.confine", "off");
    rig.model.push([Step::call("read_file", json!({"path": store.join("copies")}))]);
    rig.run("look", json!({}));
    assert!(rig.model.last_tool_result().contains("private to hermesd"));
}

#[test]
fn two_runs_in_one_directory_are_told_of_each_other_and_not_undone_lightly() {
    let (rig, gate) = (Rig::new(), Gate::new());
    rig.model.push([Step::terminal("touch first"), Step::text("done").after(&gate)]);
    let first = rig.start("go", json!({"checkpoint": true}));
    rig.model.wait_for_requests(2);
    rig.api.get(&format!("{RUNS}/{first}/diff")).refused(409, "run_not_finished");
    let second = rig.record("touch second");
    assert_eq!(changed(&second), ["added second"]);
    gate.open();
    let first = rig.api.wait_for_status(&first, "completed");
    assert!(warnings(&first).contains(&id_of(&second, "run_id")), "{first}");
    let refusal = rig.undo(&first, false).refused(409, "undo_conflict");
    assert!(refusal.to_string().contains(&id_of(&second, "run_id")));
    assert_eq!(warnings(&rig.record("touch third")), "[]");
}

#[test]
fn checkpoints_and_artifacts_go_when_their_run_does() {
    let rig = Rig::new();
    rig.sh("echo first-version > a");
    let run = rig.run("$ echo 2 > a", json!({"checkpoint": true, "artifacts": ["a"]}));
    assert_eq!(rig.sh("grep -rl first-version ../.hermes/checkpoints || true"), "");
    let pieces = || -> i64 {
        let database = rusqlite::Connection::open(rig.home.path().join("hermesd.db")).unwrap();
        database.query_row("SELECT count(*) FROM run_files", [], |row| row.get(0)).unwrap()
    };
    assert_eq!((pieces(), rig.copies()), (4, 1));
    rig.set("runs.retention_days", "0.000001");
    wait_until("both to go", || (pieces(), rig.copies()) == (0, 0));
    wait_until("the copy's files to go", || rig.sh("ls ../.hermes/checkpoints") == "copies");
    rig.get(&run, "diff").refused(404, "run_not_found");
}

#[test]
fn the_setting_may_be_written_as_one_value() {
    let rig = Rig::with("checkpoints: true\n");
    assert!(!rig.home.ctl(["config", "check"]).ok().contains("checkpoints"));
    assert_eq!(changed(&rig.run("$ touch a", json!({}))), ["added a"]);
    let get = |key| rig.home.ctl(["config", "get", key]).ok();
    rig.set("checkpoints.max_file_size_mb", "2");
    assert_eq!(get("checkpoints.enabled"), "true\n");
    rig.set("checkpoints", "false");
    assert_eq!(
        [get("checkpoints.enabled"), get("checkpoints.max_file_size_mb")],
        ["false\n", "2\n"]
    );
    rig.home.ctl(["config", "unset", "checkpoints.enabled"]).ok();
    assert_eq!(get("checkpoints.max_file_size_mb"), "2\n");
}

#[test]
fn a_later_turn_records_the_given_directory_wherever_the_model_went() {
    let rig = Rig::new();
    rig.sh("mkdir src; echo 1 > a; ln -s project ../link");
    let later = || json!({"checkpoint": true, "session_id": "s", "cwd": null});
    rig.run("$ cd src", json!({"session_id": "s", "cwd": rig.home.user_dir().join("link")}));
    let below = rig.run("$ echo 2 > ../a; cd ~", later());
    assert_eq!(changed(&below), ["modified a"]);
    assert_eq!(warnings(&below), "[]");
    rig.undo(&below, false).ok();
    assert_eq!(rig.read("a"), "1\n");

    let outside = rig.run("$ touch project/b", later());
    assert_eq!(changed(&outside), ["added b"]);
    assert!(warnings(&outside).contains("the session is in"), "{outside}");
}
