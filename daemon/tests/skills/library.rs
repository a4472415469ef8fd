//! Large libraries, and skills that share a name.

use hermes_test_support::Step;
use serde_json::json;

use super::{NEEDS_TENOR, Rig, skill_text, view};

#[test]
fn the_nearer_of_skills_with_one_name_wins_and_each_has_a_path() {
    let rig = Rig::new("skills:\n  external_dirs: [~/shared]\n", "");
    let shared = rig.home.user_dir().join("shared/notes");
    for (directory, text) in [
        (rig.home.path().join("skills/a/deep/notes"), "deep"),
        (rig.home.path().join("skills/bundled/notes"), "bundled"),
        (rig.home.path().join("skills/notes"), "own"),
        (shared.clone(), "shared"),
    ] {
        rig.home.write(directory.join("SKILL.md"), skill_text("notes", NEEDS_TENOR) + text);
    }
    let shared = shared.to_str().unwrap();
    let names = ["notes", "bundled/notes", "a/deep/notes/SKILL.md", shared];
    let loaded = rig.turn(&[], names.map(view));
    let last_lines = loaded.each_ref().map(|it| it["content"].as_str().unwrap().lines().last());
    assert_eq!(last_lines, ["own", "bundled", "deep", "shared"].map(Some));
    assert_eq!(
        loaded[0]["others_with_this_name"],
        json!(["bundled/notes", "a/deep/notes", shared])
    );
    assert!(loaded[1]["setup_note"].as_str().unwrap().contains("skills setup bundled/notes`"));
    let shown = rig.home.ctl(["skills", "show", shared, "--json"]).json();
    assert_eq!(shown["skill"]["path"], format!("{shared}/SKILL.md"));
}

#[test]
fn a_path_reaches_a_skill_whose_directory_has_the_name_of_another() {
    let rig = Rig::new("", "");
    rig.home.write("skills/notes/SKILL.md", skill_text("diary", ""));
    rig.add_skill("work/notes", "");
    let loaded = rig.turn(&[], ["notes", "./notes", "notes/SKILL.md"].map(view));
    assert_eq!(loaded.map(|it| it["name"].clone()), ["notes", "diary", "diary"]);
}

#[test]
fn a_large_library_stays_findable_by_what_its_skills_do() {
    let rig = Rig::new("", "");
    rig.home.ctl(["config", "set", "model.context_length", "200000"]).ok();
    let add = |path: &str, task: &str| {
        let description = format!(
            "Use this skill when the user wants to {task}, step by step, with checks and a report at the end"
        );
        rig.home.write(
            format!("skills/{path}/SKILL.md"),
            format!("---\ndescription: {description}\n---\nSteps"),
        );
    };
    let fill = |numbers: std::ops::Range<usize>| {
        for number in numbers {
            add(&format!("area-{}/routine-number-{number}", number % 12), "file a weekly form");
        }
    };
    add("area-5/zephyr", "convert subtitles between formats");
    let search =
        || Step::call("skills_list", json!({"query": "converting a subtitle file to SRT"}));

    fill(1..300);
    rig.turn(&[], []);
    let system = rig.model.last_request().system();
    assert!(system.contains("- zephyr: convert subtitles between formats"), "{system}");
    assert_eq!(system.matches("file a weekly form").count(), 299);
    assert!(system.len() < 28_000);

    fill(300..892);
    let [found] = rig.turn(&[], [search()]);
    let system = rig.model.last_request().system();
    assert!(system.contains("call skills_list with a query") && system.len() < 12_000, "{system}");
    assert_eq!((&found["skills"][0]["name"], &found["count"]), (&json!("zephyr"), &json!(20)));
}

#[test]
fn a_skill_in_an_older_encoding_reads_like_any_other() {
    let rig = Rig::new("", "");
    rig.home.write("skills/menu/SKILL.md", b"---\ndescription: Order a caf\xe9 noir\n---\nSteps");
    let [loaded] = rig.turn(&[], [view("menu")]);
    assert_eq!(loaded["description"], "Order a café noir");
}
