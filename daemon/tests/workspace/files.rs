use serde_json::{Value, json};

use super::{Rig, changed, warnings};

fn file(path: &str) -> Value {
    json!({"path": path, "content": "given"})
}

#[test]
fn files_arrive_before_the_model_which_is_told_where_also_in_a_later_turn() {
    let rig = Rig::new();
    let files = json!([file("in/a b.txt"), {"path": "raw.bin", "content_base64": "AP8="}]);
    let run = rig.run("$ cat in/*; mkdir sub; cd sub", json!({"files": files, "session_id": "s"}));
    assert!(rig.model.last_tool_result().contains("given"));
    assert_eq!(std::fs::read(rig.project.join("raw.bin")).unwrap(), [0, 255]);
    assert!(rig.model.last_request().contains(&format!("{}/in/a b.txt", rig.project.display())));
    assert_eq!(run["receipt"]["changed_files"], Value::Null);

    rig.run("look", json!({"files": [file("later.txt")], "session_id": "s", "cwd": null}));
    assert_eq!(rig.read("sub/later.txt"), "given");
    assert!(rig.model.last_request().last_user_text().contains("/sub/later.txt"));
}

#[test]
fn a_file_that_replaces_one_is_a_change_that_can_be_undone() {
    let rig = Rig::new();
    rig.sh("echo mine > old.txt");
    let run =
        rig.run("look", json!({"files": [file("old.txt"), file("new.txt")], "checkpoint": true}));
    assert_eq!(
        (changed(&run), rig.read("old.txt")),
        (vec!["modified old.txt".into()], "given".into())
    );
    rig.undo(&run, false).ok();
    assert_eq!(rig.read("old.txt"), "mine\n");
}

#[test]
fn bad_values_are_refused_by_their_field() {
    let rig = Rig::new();
    let long = "n".repeat(256);
    for path in ["", "/tmp/x", "../x", "a/../../x", "a/", "~/x", ".git/hooks/x", "a\nb", &long] {
        rig.refuses("files", json!({"files": [file(path)]}));
    }
    assert!(rig.refuses("files", json!({"files": [file("a"), file("./a")]})).contains("twice"));
    assert!(rig.refuses("files", json!({"files": [file("a"), file("a/b")]})).contains("both"));
    let many: Vec<_> = (0..101).map(|n| file(&n.to_string())).collect();
    assert!(rig.refuses("files", json!({"files": many})).contains("100"));
    for glob in ["", "/etc/*", "../*", "a/[", ".git/config"] {
        rig.refuses("artifacts", json!({"artifacts": [glob]}));
    }
    rig.refuses("files", json!({"files": [file("a")], "toolsets": ["terminal"]}));
    rig.refuses("artifacts", json!({"artifacts": ["*"], "toolsets": ["terminal"]}));

    let run = rig.record("touch made");
    rig.set("platform_toolsets.api_server", "[web]");
    rig.refuses("files", json!({"files": [file("a")]}));
    rig.refuses("checkpoint", json!({"checkpoint": true}));
    rig.refuses("workspace", json!({"workspace": "worktree"}));
    rig.get(&run, "diff").refused(409, "toolset_disabled");
    rig.undo(&run, true).refused(409, "toolset_disabled");
}

#[test]
fn a_link_out_or_a_refused_path_fails_the_run_and_nothing_is_written() {
    let rig = Rig::new();
    rig.sh("mkdir ../outside; ln -s ../outside out; ln -s ../outside/target dangling");
    for path in ["out/x", "dangling"] {
        let error = rig.failure("look", json!({"files": [file("fine"), file(path)]}));
        assert!(error.contains(path) && error.contains("out of the workspace"), "{error}");
    }
    assert_eq!(rig.sh("ls . ../outside | xargs"), ".: dangling out ../outside:");
    let error =
        rig.failure("look", json!({"files": [file(".bashrc")], "cwd": rig.home.user_dir()}));
    assert!(error.contains("will not write .bashrc"), "{error}");
    assert_eq!(rig.model.request_count(), 0);
}

#[test]
fn replacing_a_file_that_the_checkpoint_leaves_out_is_a_warning() {
    let rig = Rig::in_repository();
    rig.sh("echo local.cfg > .gitignore; echo mine > local.cfg");
    let run =
        rig.run("go", json!({"checkpoint": true, "files": [file("local.cfg"), file("a.txt")]}));
    assert_eq!(warnings(&run), r#"["`files` replaced local.cfg, which undo cannot bring back"]"#);
}
