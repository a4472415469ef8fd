//! `skill_manage`.

use hermes_test_support::{Step, Terminal};
use serde_json::json;

use super::{Rig, manage, skill_text, view};

#[test]
fn a_skill_is_created_changed_and_deleted() {
    let rig = Rig::new("", "");
    let crlf = skill_text("notes", "").replace('\n', "\r\n");
    let results = rig.turn(
        &[],
        [
            manage("create", "notes", json!({"category": "work", "content": crlf})),
            manage("patch", "notes", json!({"old_string": "---\nInstructions", "new_string": "---\nFirst\nSteps"})),
            manage("write_file", "notes", json!({"file_path": "references/a.md", "file_content": "x x"})),
            manage("patch", "notes", json!({"file_path": "references/a.md", "old_string": "x", "new_string": "y", "replace_all": true})),
            manage("write_file", "notes", json!({"file_path": "scripts/b.sh", "file_content": "true"})),
            manage("remove_file", "notes", json!({"file_path": "scripts/b.sh"})),
            view("notes"),
        ],
    );
    assert!(results.iter().all(|result| result["success"] == true), "{results:#?}");
    assert_eq!(results[6]["linked_files"], json!({"references": ["references/a.md"]}));
    assert_eq!(
        rig.home.read("skills/work/notes/SKILL.md"),
        crlf.replace("Instructions", "First\r\nSteps")
    );
    assert_eq!(rig.home.read("skills/work/notes/references/a.md"), "y y");

    let [deleted, gone] = rig.next_turn([manage("delete", "notes", json!({})), view("notes")]);
    assert_eq!((&deleted["success"], &gone["success"]), (&json!(true), &json!(false)));
    assert!(!rig.home.path().join("skills/work/notes").exists());
}

#[test]
fn a_bad_change_names_its_cause_and_changes_nothing() {
    let rig = Rig::new("skills:\n  external_dirs: ~/shared\n", "");
    rig.add_skill("gifs", "");
    rig.add_skill("gifs/inner", "");
    rig.home.write(rig.home.user_dir().join("shared/team/SKILL.md"), skill_text("team", ""));
    let content = |text: &str| json!({"content": text});
    let good = skill_text("new", "");
    let cases = [
        (manage("create", "../new", content(&good)), "lower-case"),
        (manage("create", "new", json!({"content": good, "category": "../.."})), "lower-case"),
        (manage("create", "scripts", content(&good)), "reserved"),
        (manage("create", "gifs", content(&good)), "already a skill"),
        (manage("create", "new", content(&skill_text("team", ""))), "another skill is named"),
        (manage("create", "new", json!({})), "needs `content`"),
        (manage("edit", "gifs", content("No frontmatter")), "`name`"),
        (
            manage("edit", "gifs", content("---\nname: gifs\ndescription: d\n---\n")),
            "needs instructions",
        ),
        (manage("edit", "gifs", content(&skill_text("gifs", "tags: a: b\n"))), "line 4"),
        (manage("edit", "gifs", content(&(good.clone() + &"a".repeat(100_000)))), "100,000"),
        (manage("edit", "gifs", content(&(good.clone() + hermes_secret::MASK))), "mask"),
        (manage("patch", "gifs", json!({"old_string": "gifs", "new_string": "x"})), "3 times"),
        (
            manage("write_file", "gifs", json!({"file_path": "notes.md", "file_content": ""})),
            "references/",
        ),
        (manage("delete", "gifs", json!({})), "lies inside"),
        (manage("delete", "inner", json!({"absorbed_into": "nothing"})), "absorbed_into"),
        (manage("delete", "team", json!({})), "read-only"),
    ];
    for (result, (_, cause)) in rig.turn(&[], cases.clone().map(|(call, _)| call)).iter().zip(cases)
    {
        assert!(
            result["error"].as_str().is_some_and(|error| error.contains(cause)),
            "{cause}: {result}"
        );
    }
    assert_eq!(rig.home.read("skills/gifs/SKILL.md"), skill_text("gifs", ""));
    assert_eq!(std::fs::read_dir(rig.home.path().join("skills")).unwrap().count(), 1);
}

#[test]
fn with_write_approval_only_an_approved_change_is_made() {
    let rig = Rig::new("skills: {write_approval: true}\n", "");
    rig.add_skill("gifs", "");
    let create = || manage("create", "notes", json!({"content": skill_text("notes", "")}));
    let exists = |name: &str| rig.home.path().join("skills").join(name).exists();
    for refused in rig.turn(&[], [create(), manage("delete", "gifs", json!({}))]) {
        assert!(refused["error"].as_str().unwrap().contains("skills.write_approval"), "{refused}");
    }
    assert!(exists("gifs") && !exists("notes"));

    rig.model.push([create(), Step::text("Finished.")]);
    let mut terminal = Terminal::start(&rig.home, &["chat"]);
    terminal.say("Go").expect("+ Instructions for notes.").expect("[o]nce");
    assert!(!exists("notes"));
    terminal.send("o\r").expect("Finished.");
    assert!(exists("notes"));
}
