//! Which skills are offered, and what the model is told about them.

use hermes_test_support::Step;
use serde_json::json;

use super::{Rig, skill_text, view};

#[test]
fn the_index_is_stable_until_a_skill_changes() {
    let rig = Rig::new("", "");
    rig.add_skill("media/gifs", "");
    let prompt = |flags: &[&str]| {
        rig.turn(flags, []);
        rig.model.last_request().system()
    };
    let first = prompt(&[]);
    assert!(first.contains("media:\n- gifs: About gifs"), "{first}");
    rig.add_skill("media/gifs", "tags: [unlisted]\n");
    assert_eq!(prompt(&["--continue"]), first);
    rig.add_skill("notes", "");
    assert!(prompt(&["--continue"]).contains("- notes: About notes"));
    assert!(!prompt(&["--toolsets", "terminal"]).contains("About gifs"));
}

#[test]
fn skills_are_filtered_and_a_broken_one_hides_no_other() {
    let rig = Rig::new(
        "skills:\n  disabled: [resting]\n  platform_disabled: {cli: [remote], api_server: [gifs]}\n  external_dirs: [~/shared, missing]\n",
        "",
    );
    for path in ["media/gifs", "resting", "remote"] {
        rig.add_skill(path, "");
    }
    rig.add_skill("apple", "platforms: [macos]\n");
    rig.add_skill("flawed", "tags: a: b\n");
    rig.home.write("skills/binary/SKILL.md", [0, 159, 146]);
    for name in ["gifs", "team"] {
        rig.home.write(
            rig.home.user_dir().join(format!("shared/{name}/SKILL.md")),
            skill_text(name, ""),
        );
    }

    let ran = rig.home.ctl(["skills", "list"]).exits(0);
    assert!(
        ran.stderr.contains("binary/SKILL.md is not loaded") && ran.stderr.contains("line 4"),
        "{ran:?}"
    );
    let list = rig.home.ctl(["skills", "list", "--json"]).json();
    let statuses: Vec<_> = list["skills"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| json!([it["name"], it["status"]]))
        .collect();
    let expected = [
        ["apple", "unsupported"],
        ["flawed", "available"],
        ["remote", "disabled"],
        ["resting", "disabled"],
        ["team", "available"],
        ["gifs", "available"],
        ["gifs", "shadowed"],
    ];
    assert_eq!(json!(statuses), json!(expected));

    let list = |arguments| Step::call("skills_list", arguments);
    let [all, media, resting, apple, typo] = rig.turn(
        &[],
        [
            list(json!({})),
            list(json!({"category": "media"})),
            view("resting"),
            view("apple"),
            view("taem"),
        ],
    );
    assert_eq!((&all["count"], &all["categories"]), (&json!(3), &json!(["media"])));
    assert_eq!(
        media["skills"],
        json!([{"name": "gifs", "description": "About gifs", "category": "media"}])
    );
    assert_eq!(
        (&resting["success"], &apple["readiness_status"]),
        (&json!(false), &json!("unsupported"))
    );
    assert_eq!(typo["available_skills"][0], "team");
}

#[test]
fn a_skill_can_run_its_own_script_and_shows_only_its_own_files() {
    let rig = Rig::new("", "OTHER_TOKEN=made-up-other-value\n");
    rig.home.write("skills/tool/SKILL.md", "Run ${HERMES_SKILL_DIR}/scripts/go.sh");
    let script = rig.home.write_script("skills/tool/scripts/go.sh", "#!/bin/sh\necho 42\n");
    rig.home.write("skills/tool/assets/logo.png", [137, 80, 0, 0]);
    rig.home.write("skills/old.md", "An older layout");
    std::os::unix::fs::symlink("../../config.yaml", rig.home.path().join("skills/tool/link"))
        .unwrap();
    let read = |path: &str| Step::call("skill_view", json!({"name": "tool", "file_path": path}));
    let [loaded, ran, binary, missing, above, linked, flat] = rig.turn(
        &[],
        [
            view("tool"),
            Step::terminal(script.to_str().unwrap()),
            read("assets/logo.png"),
            read("nothing.md"),
            read("../../config.yaml"),
            read("link"),
            view("old"),
        ],
    );
    assert_eq!(loaded["content"], format!("Run {}", script.display()));
    assert_eq!(
        loaded["linked_files"],
        json!({"assets": ["assets/logo.png"], "scripts": ["scripts/go.sh"]})
    );
    assert_eq!((super::length(&ran), &binary["is_binary"]), (42, &json!(true)));
    assert_eq!(missing["available_files"], json!(["scripts/go.sh", "assets/logo.png"]));
    for refused in [above, linked] {
        assert!(refused["error"].as_str().unwrap().contains("outside the skill"));
    }
    assert_eq!(flat["content"], "An older layout");
}

#[test]
fn a_thousand_skills_are_read_once_and_the_prompt_stays_bounded() {
    let rig = Rig::new("", "");
    let padding = "A line of instructions.\n".repeat(400);
    for number in 0..1000 {
        let name = format!("skill-number-{number}");
        rig.home.write(format!("skills/{name}/SKILL.md"), skill_text(&name, "") + &padding);
    }
    rig.add_skill("media/gifs", "");
    let bytes_read_in = |flags: &[&str]| {
        let so_far = || {
            let counters = rig.home.read(format!("/proc/{}/io", rig.daemon.pid()));
            counters.split_whitespace().nth(1).unwrap().parse::<usize>().unwrap()
        };
        let before = so_far();
        rig.turn(flags, [view("skill-number-500")]);
        so_far() - before
    };
    assert!(bytes_read_in(&[]) > 1000 * padding.len());
    for flags in [&["--continue"][..], &[]] {
        assert!(bytes_read_in(flags) < 100 * padding.len());
    }
    let system = rig.model.last_request().system();
    assert!(
        system.contains("general: 1000 skills\nmedia: gifs") && system.len() < 16_000,
        "{system}"
    );

    let list = |arguments| Step::call("skills_list", arguments);
    let [all, found] = rig.turn(&[], [list(json!({})), list(json!({"query": "About NUMBER-777"}))]);
    assert_eq!((&all["count"], all["skills"].as_array().unwrap().len()), (&json!(1001), 200));
    assert_eq!(
        (&found["count"], &found["skills"][0]["name"]),
        (&json!(1), &json!("skill-number-777"))
    );
}
