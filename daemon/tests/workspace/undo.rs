use hermes_test_support::{Home, ScriptedModel, Step};
use serde_json::json;

use super::{NO_APPROVALS, Rig, changed, sh, warnings};
use crate::http::server::id_of;

#[test]
fn undo_names_what_was_edited_since_and_changes_nothing_unless_forced() {
    let rig = Rig::new();
    rig.sh("echo 1 | tee a b deleted other");
    let run = rig.record("echo 2 | tee a b added; rm deleted");
    rig.sh("echo 3 | tee a deleted other; chmod +x added");
    let id = id_of(&run, "run_id");
    let refusal = rig.home.ctl(["runs", "undo", &id]).exits(1).stderr;
    assert!(
        refusal.contains(r#""a", "added", "deleted""#) && !refusal.contains("\"b\""),
        "{refusal}"
    );
    rig.undo(&run, false).refused(409, "undo_conflict");
    assert_eq!(rig.sh("cat a added b deleted | xargs"), "3 2 2 3");

    rig.home.ctl(["runs", "undo", &id, "--force"]).ok();
    assert_eq!(rig.sh("grep . * | xargs"), "a:1 b:1 deleted:1 other:3");
    assert_eq!(rig.undo(&run, false).ok()["files"], json!([]));
}

#[test]
fn undo_keeps_later_files_and_never_writes_through_a_link() {
    let rig = Rig::new();
    rig.sh("mkdir d ../outside; echo 1 | tee d/x was-a-file; echo 2 > ../outside/x");
    let run = rig
        .record("echo 2 > d/x; rm was-a-file; mkdir was-a-file new; touch {was-a-file,new}/made");
    rig.sh("rm -r d; ln -s ../outside d; touch {was-a-file,new}/mine");
    let refusal = id_of(&rig.undo(&run, false).refused(409, "undo_conflict"), "message");
    assert!(refusal.ends_with(r#""d", "d/x", "was-a-file/mine""#), "{refusal}");
    rig.undo(&run, true).ok();
    assert_eq!(rig.sh("cat d/x was-a-file ../outside/x; ls new"), "1\n1\n2\nmine");
}

#[test]
fn a_run_that_deleted_its_whole_directory_is_undone_after_a_restart() {
    let mut rig = Rig::new();
    rig.sh("mkdir -p work/private; chmod 700 work/private; echo 1 > work/private/a");
    let options = json!({"checkpoint": true, "cwd": rig.project.join("work")});
    let run = rig.run("$ cd ..; rm -r work", options);
    assert_eq!(changed(&run), ["deleted private/a"]);
    rig.server.restart();
    rig.sh("rm -r ../.hermes/checkpoints");
    assert_eq!(rig.undo(&run, false).ok()["files"], run["receipt"]["changed_files"]);
    assert_eq!(rig.sh("cat work/private/a; stat -c %a work/private"), "1\n700");
}

#[test]
fn an_ordinary_users_read_only_directories_are_undone_and_closed_files_are_named() {
    let change =
        "echo 2 > fixed/a; chmod 600 closed; mkdir -p new/deep; touch new/deep/a; chmod -R a-w new";
    let (home, model) = (
        Home::of_ordinary_user(),
        ScriptedModel::start([Step::terminal(change), Step::text("done")]),
    );
    home.use_model(&model);
    home.append("config.yaml", NO_APPROVALS);
    home.write(home.project().join("fixed/a"), "1");
    home.write(home.project().join("closed"), "1");
    sh(&home.project(), "chmod 555 fixed; chmod 0 closed");
    let _daemon = home.start();
    home.ctl(["chat", "-q", "go", "--checkpoints"]).ok();
    let id = id_of(&home.ctl(["runs", "list", "--json"]).json()[0], "id");
    assert!(home.ctl(["runs", "show", &id]).ok().contains("unreadable  closed"));
    home.ctl(["runs", "undo", &id]).ok();
    let state = sh(&home.project(), "ls; stat -c %a fixed; cat fixed/a; chmod u+w fixed");
    assert_eq!(state, "closed\nfixed\n555\n1");
}

#[test]
fn undo_does_not_remove_the_only_copy_of_a_file_that_was_never_recorded() {
    let rig = Rig::in_repository();
    rig.sh("echo local.cfg > .gitignore; echo precious > local.cfg");
    let run = rig.record("mv local.cfg settings.cfg");
    assert!(warnings(&run).contains("local.cfg"), "{run}");
    assert!(rig.undo(&run, false).refused(409, "undo_conflict").to_string().contains("local.cfg"));
    assert_eq!(rig.read("settings.cfg"), "precious\n");
    rig.undo(&run, true).ok();
    assert_eq!(rig.sh("ls"), "a.txt");
}

#[test]
fn undo_leaves_the_session_where_a_later_run_took_it() {
    let mut rig = Rig::new();
    rig.sh("mkdir sub");
    let run = rig.record("touch added");
    let session = id_of(&run, "session_id");
    rig.home.ctl(["exec", "--session", &session, "--", "cd sub"]).ok();
    rig.server.restart();
    rig.undo(&run, false).ok();
    rig.home.ctl(["exec", "--session", &session, "--", "touch here"]).ok();
    assert_eq!(rig.sh("find . -type f"), "./sub/here");
}

#[test]
fn undo_does_not_overwrite_the_only_copy_of_a_file_that_was_never_recorded() {
    let rig = Rig::in_repository();
    rig.sh("echo local.cfg > .gitignore; echo precious > local.cfg");
    let run = rig.record("mv local.cfg a.txt");
    assert!(rig.undo(&run, false).refused(409, "undo_conflict").to_string().contains("local.cfg"));
    assert_eq!(rig.read("a.txt"), "precious\n");
    rig.undo(&run, true).ok();
    assert_eq!(rig.read("a.txt"), "one\n");
}

#[test]
fn undo_does_not_remove_a_repository_that_was_moved_to_where_a_file_was() {
    let rig = Rig::new();
    rig.sh("echo 1 > file; git init -q lib; echo 2 > lib/a");
    let run = rig.record("rm file; mv lib file");
    assert!(rig.undo(&run, false).refused(409, "undo_conflict").to_string().contains("file/.git"));
    rig.sh("test -f file/.git/HEAD");
    rig.undo(&run, true).ok();
    assert_eq!(rig.sh("cat file lib/a"), "1\n2");
}

#[test]
fn undo_names_a_directory_that_has_gone_since_and_does_not_make_it_again() {
    let rig = Rig::new();
    rig.sh("mkdir work; echo 1 | tee work/a work/b");
    for command in ["$ touch added", "$ echo 2 > a", "$ rm a"] {
        let run = rig.run(command, json!({"checkpoint": true, "cwd": rig.project.join("work")}));
        let id = id_of(&run, "run_id");
        rig.sh("mv work moved");
        for flags in [&[][..], &["--force"]] {
            let words = ["runs", "undo", id.as_str()].into_iter().chain(flags.iter().copied());
            let said = rig.home.ctl(words).exits(1).stderr;
            assert!(said.contains("/work no longer exists"), "{said}");
        }
        rig.sh("test ! -e work; mv moved work");
        rig.undo(&run, false).ok();
        assert_eq!(rig.sh("grep . work/* | xargs"), "work/a:1 work/b:1");
    }
}
