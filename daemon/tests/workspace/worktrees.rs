use std::path::Path;

use hermes_test_support::Step;
use serde_json::{Value, json};

use super::{COMMIT, Rig, changed, git_apply, sh};
use crate::http::server::{SESSIONS, id_of};

fn worktree() -> Value {
    json!({"workspace": "worktree"})
}

#[test]
fn eight_runs_at_once_leave_eight_clean_branches() {
    let rig = Rig::in_repository();
    rig.sh("echo dirty >> a.txt; echo mine > notes; mkdir ../arrived");
    let checkout = "git status --porcelain --ignored -b; ls -A; cat a.txt .git/info/exclude";
    let (before, arrived) = (rig.sh(checkout), rig.home.user_dir().join("arrived"));
    // None commits until all eight have made their edits.
    let start = |n| {
        let command = format!(
            "$ echo {n} | tee file{n} a.txt {0}/{n}; \
             until [ $(ls {0} | wc -l) = 8 ]; do sleep 0.1; done; {COMMIT} 'Run {n}'",
            arrived.display()
        );
        rig.start(&command, worktree())
    };
    for (n, id) in (0..8).map(start).collect::<Vec<_>>().iter().enumerate() {
        let run = rig.api.wait_for_status(id, "completed");
        assert_eq!(changed(&run), ["modified a.txt".to_owned(), format!("added file{n}")]);
        let (branch, path) = (id_of(&run["receipt"], "branch"), id_of(&run["receipt"], "worktree"));
        let log = rig.sh(&format!("git log --format=%s --name-only main..{branch} | xargs"));
        assert_eq!(log, format!("Run {n} a.txt file{n}"));
        assert_eq!(sh(Path::new(&path), "git status --porcelain; cat a.txt"), n.to_string());
        assert_eq!(run["receipt"]["warnings"], json!([]));
    }
    assert_eq!(rig.sh("git branch --list 'hermes/*' | wc -l"), "8");
    assert_eq!(rig.sh(checkout), before);
}

#[test]
fn an_unchanged_worktree_goes_and_any_uncommitted_work_stays() {
    let rig = Rig::in_repository();
    rig.sh(&format!("echo '*.log' > .gitignore; {COMMIT} Ignore"));
    let unchanged = rig.run("$ cat a.txt", worktree());
    assert_eq!((&unchanged["receipt"]["branch"], changed(&unchanged)), (&Value::Null, vec![]));
    assert_eq!(rig.sh("git worktree list | wc -l; git branch"), "1\n* main");
    assert_eq!(rig.copies(), 0);

    for work in [
        "echo 2 > a.txt",
        "touch new",
        "touch only.log",
        "git switch -qc own",
        "git update-index --assume-unchanged a.txt; echo 2 > a.txt",
    ] {
        let run = rig.run(&format!("$ {work}"), worktree());
        let path = id_of(&run["receipt"], "worktree");
        assert_eq!(
            sh(Path::new(&path), "git branch --show-current"),
            id_of(&run["receipt"], "branch")
        );
    }
    assert_eq!(rig.sh("git worktree list | wc -l; git status --porcelain --ignored"), "6");

    rig.model.push([Step::call("terminal", json!({"command": "sleep 600", "background": true}))]);
    assert!(rig.run("serve", worktree())["receipt"]["worktree"].is_string());
}

#[test]
fn a_session_stays_in_its_worktree_until_it_is_sent_elsewhere() {
    let rig = Rig::in_repository();
    rig.sh(&format!("mkdir app ../elsewhere; touch app/keep; {COMMIT} App"));
    let later = |input: &str, cwd: Value| rig.run(input, json!({"session_id": "s", "cwd": cwd}));
    rig.run(
        "look",
        json!({"workspace": "worktree", "session_id": "s", "cwd": rig.project.join("app")}),
    );
    assert!(rig.model.last_request().last_user_text().contains("on the branch hermes/hermes-"));

    let second = later("$ echo 2 > second", Value::Null);
    let third = later(&format!("$ echo 3 > third; {COMMIT} Both"), json!(rig.project));
    assert_eq!([changed(&second), changed(&third)], [["added app/second"], ["added third"]]);
    assert_eq!(second["receipt"]["branch"], third["receipt"]["branch"]);
    assert_eq!(rig.sh("git status --porcelain"), "");
    git_apply(&rig.project, &rig.diff(&third));
    assert_eq!(rig.read("third"), "3\n");

    rig.sh(&format!("rm -r {}", id_of(&third["receipt"], "worktree")));
    assert_eq!(changed(&later("$ rm app/second", Value::Null)), ["deleted app/second"]);

    rig.api.post(&format!("{SESSIONS}/s/fork"), json!({"id": "fork"})).expect(201);
    let forked = rig.run("$ mv third fourth", json!({"session_id": "fork", "cwd": null}));
    assert_eq!(changed(&forked), ["added fourth", "deleted third"]);
    assert_ne!(forked["receipt"]["branch"], third["receipt"]["branch"]);

    let left = later("$ touch here", json!(rig.home.user_dir().join("elsewhere")));
    assert_eq!(left["receipt"]["branch"], Value::Null);
    assert_eq!(rig.sh("ls ../elsewhere"), "here");
}

#[test]
fn files_verify_artifacts_and_undo_all_use_the_worktree() {
    let rig = Rig::in_repository();
    let options = json!({
        "workspace": "worktree",
        "files": [{"path": "in", "content": "given"}],
        "verify": "test -e out",
        "artifacts": ["out"],
    });
    let run = rig.run("$ cp in out", options);
    assert_eq!(rig.get(&run, "artifacts/out").text(), "given");
    rig.undo(&run, false).ok();
    assert_eq!(sh(Path::new(&id_of(&run["receipt"], "worktree")), "ls | xargs"), "a.txt in");
    assert_eq!(rig.sh("ls"), "a.txt");
}

#[test]
fn a_worktree_needs_a_repository_with_a_commit_and_the_setting_only_warns() {
    let rig = Rig::new();
    assert!(rig.failure("$ touch made", worktree()).contains("not a git repository"));
    rig.set("worktree", "true");
    assert!(
        rig.home.ctl(["chat", "-q", "hello"]).exits(0).stderr.contains("cannot make a worktree")
    );
    rig.sh("git init -q");
    assert!(rig.failure("$ touch made", worktree()).contains("no commit"));

    rig.sh(&format!("touch a; {COMMIT} Start"));
    assert!(
        rig.home.ctl(["chat", "-q", "$ touch made"]).exits(0).stderr.contains("branch hermes/")
    );
    assert_eq!(rig.sh("ls"), "a");
    assert_eq!(rig.run("$ touch made", json!({}))["receipt"]["branch"], Value::Null);
}

#[test]
fn work_that_git_status_does_not_show_keeps_its_worktree() {
    let rig = Rig::in_repository();
    rig.sh(&format!(
        "git config core.fileMode false; mkdir lib; \
         git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),lib; {COMMIT} Submodule"
    ));
    assert_eq!(rig.run("$ ls lib", worktree())["receipt"]["worktree"], Value::Null);
    for work in [
        "echo work > lib/new.c",
        "git update-index --skip-worktree a.txt; echo 2 > a.txt",
        "chmod +x a.txt",
        "rm .git",
    ] {
        let run = rig.run(&format!("$ {work}"), worktree());
        assert!(Path::new(&id_of(&run["receipt"], "worktree")).join("a.txt").exists(), "{work}");
    }
}

#[test]
fn a_later_run_starts_from_the_head_of_its_own_directory() {
    let rig = Rig::in_repository();
    let later = |input: &str, cwd: &Path| {
        rig.run(input, json!({"workspace": "worktree", "session_id": "s", "cwd": cwd}));
    };
    later("look", &rig.project);
    rig.sh(&format!("echo newer > a.txt; {COMMIT} Newer"));
    later("$ cat a.txt", &rig.project);
    assert_eq!(rig.model.last_tool_json()["output"], "newer");

    rig.sh(&format!("git init -q inner; cd inner; echo inner > a.txt; {COMMIT} Start"));
    later("$ cat a.txt", &rig.project.join("inner"));
    assert_eq!(rig.model.last_tool_json()["output"], "inner");
}

#[test]
fn a_partial_clone_starts_no_program_that_its_settings_name() {
    let rig = Rig::in_repository();
    let (clone, ran) = (rig.home.user_dir().join("clone"), rig.home.user_dir().join("ran"));
    rig.sh(&format!(
        "git config uploadpack.allowFilter true; \
         git clone -q --filter=blob:none --no-checkout file://$PWD ../clone; \
         git -C ../clone config remote.origin.uploadpack 'touch {} && git-upload-pack'",
        ran.display()
    ));
    let error = rig.failure("go", json!({"workspace": "worktree", "cwd": clone}));
    assert!(error.contains("cannot make a worktree") && !ran.exists(), "{error}");
}

#[test]
fn no_worktree_is_made_outside_the_safe_root() {
    let rig = Rig::in_repository();
    rig.set("HERMES_WRITE_SAFE_ROOT", rig.home.user_dir().join("other").to_str().unwrap());
    assert!(rig.failure("go", worktree()).contains("HERMES_WRITE_SAFE_ROOT"));
    assert!(!rig.project.join(".git/hermesd").exists());
    rig.set("HERMES_WRITE_SAFE_ROOT", rig.project.to_str().unwrap());
    assert!(rig.run("$ touch made", worktree())["receipt"]["worktree"].is_string());
}
