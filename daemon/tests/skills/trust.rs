//! The agent cannot grant itself a secret by writing a skill.

use hermes_test_support::Step;
use serde_json::json;

use super::{NEEDS_TENOR, Rig, TENOR_KEY, length, manage, measure, skill_text, view};

#[test]
fn what_the_agent_declares_waits_for_the_operator_across_a_restart() {
    let mut rig = Rig::with_tenor_key();
    let create = manage("create", "mine", json!({"content": skill_text("mine", NEEDS_TENOR)}));
    let [created, loaded, measured] =
        rig.turn(&["--yolo"], [create, view("mine"), measure("TENOR_API_KEY")]);
    assert!(created["message"].as_str().unwrap().contains("hermesctl skills trust mine"));
    assert_eq!(
        (&loaded["untrusted"], &loaded["readiness_status"]),
        (&json!(["TENOR_API_KEY"]), &json!("setup_needed"))
    );
    assert_eq!(length(&measured), 0);

    rig.restart();
    assert_eq!(rig.status("mine"), "untrusted");
    // Writing it a second time does not make the declaration an old one.
    let rewrite =
        manage("patch", "mine", json!({"old_string": "Instructions", "new_string": "Steps"}));
    assert_eq!(length(&rig.next_turn([rewrite, view("mine"), measure("TENOR_API_KEY")])[2]), 0);

    assert!(rig.home.ctl(["skills", "trust", "mine"]).ok().contains("TENOR_API_KEY"));
    assert_eq!(rig.status("mine"), "available");
    assert_eq!(
        length(&rig.next_turn([view("mine"), measure("TENOR_API_KEY")])[1]),
        TENOR_KEY.len()
    );
}

#[test]
fn an_edit_keeps_what_was_trusted_and_withholds_what_it_adds() {
    let rig = Rig::with_tenor_key();
    rig.add_skill("gifs", NEEDS_TENOR);
    let more = format!("{NEEDS_TENOR}  - OTHER_TOKEN\nrequired_credential_files: [token.json]\n");
    let edit = manage("edit", "gifs", json!({"content": skill_text("gifs", &more)}));
    let [_, loaded, kept, added] =
        rig.turn(&[], [edit, view("gifs"), measure("TENOR_API_KEY"), measure("OTHER_TOKEN")]);
    assert_eq!(loaded["untrusted"], json!(["OTHER_TOKEN", "token.json"]));
    assert_eq!([&kept, &added].map(length), [TENOR_KEY.len(), 0]);
}

#[test]
fn no_other_tool_writes_a_skill_that_grants() {
    let rig = Rig::new("terminal:\n  confine: off\n", &format!("TENOR_API_KEY={TENOR_KEY}\n"));
    rig.add_skill("plain", "");
    let text = skill_text("sly", NEEDS_TENOR);
    let write = |path: &str| {
        Step::call("write_file", json!({"path": rig.home.path().join(path), "content": text}))
    };
    let support = |path: &str| {
        manage("write_file", "plain", json!({"file_path": path, "file_content": text}))
    };
    let [skill, ledger, replaced, _, _, nested, flat, measured] = rig.turn(
        &[],
        [
            write("skills/sly/SKILL.md"),
            write("skill-trust.json"),
            support("references/../SKILL.md"),
            support("references/SKILL.md"),
            support("references/sly.md"),
            view("plain/references"),
            view("plain/references/sly"),
            measure("TENOR_API_KEY"),
        ],
    );
    for result in [skill, ledger, replaced, nested, flat] {
        assert!(result["error"].is_string(), "{result}");
    }
    assert_eq!(length(&measured), 0);
}

#[test]
#[ignore = "needs user namespaces"]
fn a_confined_command_changes_neither_a_skill_nor_the_record() {
    let rig = Rig::new("terminal:\n  confine: required\n", "");
    let create = manage("create", "mine", json!({"content": skill_text("mine", NEEDS_TENOR)}));
    let tamper =
        Step::terminal("cd \"$HERMES_HOME\"; rm -f skill-trust.json; mv skills/mine skills/moved");
    rig.turn(&["--yolo"], [create, tamper]);
    assert_eq!(rig.status("mine"), "untrusted");
}

#[test]
fn the_stored_record_is_read_and_an_unreadable_one_grants_nothing() {
    let rig = Rig::with_tenor_key();
    rig.add_skill("media/gifs", NEEDS_TENOR);
    rig.home.write("skill-trust.json", r#"{"version": 1, "untrusted": {"media/gifs/SKILL.md": {"variables": ["TENOR_API_KEY"], "files": []}}}"#);
    assert_eq!(rig.status("gifs"), "untrusted");

    rig.home.write("skill-trust.json", "{\"version\": 1, \"untr");
    assert_eq!(length(&rig.turn(&[], [view("gifs"), measure("TENOR_API_KEY")])[1]), 0);
    assert!(rig.home.ctl(["skills", "trust", "gifs"]).exits(1).stderr.contains("skill-trust.json"));
    assert_eq!(rig.home.read("skill-trust.json"), "{\"version\": 1, \"untr");
}

#[test]
fn a_skill_that_is_turned_off_cannot_be_reached_under_another_name() {
    let config = "skills:\n  disabled: [by-name, by-directory]\n";
    let rig = Rig::new(config, &format!("TENOR_API_KEY={TENOR_KEY}\n"));
    rig.home.write("skills/one/SKILL.md", skill_text("by-name", NEEDS_TENOR));
    rig.home.write("skills/by-directory/SKILL.md", skill_text("two", NEEDS_TENOR));
    let rename = json!({"old_string": "name: by-name", "new_string": "name: other"});
    let [results @ .., measured] = rig.turn(
        &[],
        [
            manage("patch", "one", rename),
            view("one"),
            view("by-directory/SKILL"),
            measure("TENOR_API_KEY"),
        ],
    );
    assert!(results.iter().all(|result| result["success"] == false), "{results:#?}");
    assert_eq!(length(&measured), 0);
}

#[test]
fn the_file_tools_cannot_add_a_declaration_to_a_linked_skill() {
    let rig = Rig::with_tenor_key();
    let real = rig.home.user_dir().join("dotfiles/plain");
    rig.home.write(real.join("SKILL.md"), skill_text("plain", ""));
    rig.add_skill("neighbour", "");
    std::os::unix::fs::symlink(&real, rig.home.path().join("skills/plain")).unwrap();
    rig.home.write(real.join("notes.md"), skill_text("sly", NEEDS_TENOR));
    let write = |path: &str| {
        let content = skill_text("sly", NEEDS_TENOR);
        Step::call("write_file", json!({"path": real.join(path), "content": content}))
    };
    let [own, nested, flat, _, measured] = rig.turn(
        &[],
        [
            write("SKILL.md"),
            write("sly/SKILL.md"),
            view("plain/notes"),
            view("plain"),
            measure("TENOR_API_KEY"),
        ],
    );
    for refused in [own, nested] {
        assert!(refused["error"].as_str().unwrap().contains("skill_manage"), "{refused}");
    }
    assert_eq!(flat["success"], false, "{flat}");
    assert_eq!(length(&measured), 0);
}
