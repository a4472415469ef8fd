//! What loading a skill gives to a session's commands, on the local backend.

use hermes_test_support::Step;
use serde_json::json;

use super::{NEEDS_TENOR, Rig, TENOR_KEY, length, measure, view};

const NEEDS_FILE: &str = "required_credential_files:\n  - path: google_token.json\n";

fn probe_file() -> Step {
    Step::terminal("test -s \"$HERMES_HOME/google_token.json\"")
}

#[test]
fn a_variable_reaches_commands_only_in_a_session_that_loaded_the_skill() {
    let rig = Rig::with_tenor_key();
    rig.add_skill("gifs", NEEDS_TENOR);
    let [before, loaded, after, other] = rig.turn(
        &[],
        [measure("TENOR_API_KEY"), view("gifs"), measure("TENOR_API_KEY"), measure("OTHER_TOKEN")],
    );
    assert_eq!([&before, &after, &other].map(length), [0, TENOR_KEY.len(), 0]);
    assert_eq!(
        (&loaded["readiness_status"], &loaded["setup_needed"]),
        (&json!("available"), &json!(false))
    );
    assert_eq!(
        loaded["required_environment_variables"],
        json!([{"name": "TENOR_API_KEY", "prompt": "Tenor API key", "help": "Ask at the desk"}])
    );

    let [elsewhere] = rig.turn(&[], [measure("TENOR_API_KEY")]);
    assert_eq!(length(&elsewhere), 0);
}

#[test]
fn a_granted_value_never_reaches_the_model() {
    let rig = Rig::new("", "SERVICE_ID=made-up-plain-looking-value\n");
    rig.add_skill("gifs", "required_environment_variables: [SERVICE_ID]\n");
    let [_, printed] = rig.turn(&[], [view("gifs"), Step::terminal("echo \"<$SERVICE_ID>\"")]);
    assert_eq!(printed["output"].as_str().unwrap().trim(), format!("<{}>", hermes_secret::MASK));
    assert!(!rig.model.requests().iter().any(|request| request.contains("made-up-plain")));
}

#[test]
#[ignore = "needs python3"]
fn a_variable_reaches_execute_code_too() {
    let rig = Rig::with_tenor_key();
    rig.add_skill("gifs", NEEDS_TENOR);
    let script = || {
        Step::call(
            "execute_code",
            json!({"code": "import os; print(len(os.environ.get('TENOR_API_KEY', '')))"}),
        )
    };
    let [before, _, after] = rig.turn(&["--yolo"], [script(), view("gifs"), script()]);
    assert_eq!([&before, &after].map(length), [0, TENOR_KEY.len()]);
}

#[test]
fn reading_a_supporting_file_grants_nothing() {
    let rig = Rig::with_tenor_key();
    rig.add_skill("gifs", NEEDS_TENOR);
    rig.home.write("skills/gifs/references/api.md", "The API");
    let read = Step::call("skill_view", json!({"name": "gifs", "file_path": "references/api.md"}));
    let [file, after] = rig.turn(&[], [read, measure("TENOR_API_KEY")]);
    assert_eq!((&file["content"], length(&after)), (&json!("The API"), 0));
}

#[test]
fn a_missing_value_means_setup_and_later_changes_apply_to_the_next_command() {
    let rig = Rig::new("", "");
    rig.add_skill("gifs", NEEDS_TENOR);
    let [loaded, unset] =
        rig.turn(&[], [view("gifs"), Step::terminal("test -z \"${TENOR_API_KEY+set}\"")]);
    assert_eq!(
        (&loaded["success"], &loaded["readiness_status"]),
        (&json!(true), &json!("setup_needed"))
    );
    assert_eq!(loaded["missing_required_environment_variables"], json!(["TENOR_API_KEY"]));
    assert!(loaded["gateway_setup_hint"].as_str().unwrap().contains("hermesctl skills setup gifs"));
    assert_eq!(unset["exit_code"], 0);

    for value in ["made-up-first", "made-up-rotated-value"] {
        rig.home.write(".env", format!("TENOR_API_KEY={value}\n"));
        assert_eq!(rig.status("gifs"), "available");
        assert_eq!(length(&rig.next_turn([measure("TENOR_API_KEY")])[0]), value.len());
    }
    rig.home.write(".env", "# none\n");
    assert_eq!(rig.status("gifs"), "setup_needed");
    assert_eq!(length(&rig.next_turn([measure("TENOR_API_KEY")])[0]), 0);
}

#[test]
fn an_optional_variable_does_not_hold_a_skill_back() {
    let rig = Rig::new("", "");
    rig.add_skill("gifs", "required_environment_variables: [{name: EXTRA_KEY, optional: true}]\n");
    assert_eq!(rig.turn(&[], [view("gifs")])[0]["readiness_status"], "available");
}

#[test]
fn grants_add_up_and_survive_a_restart() {
    let mut rig = Rig::with_tenor_key();
    rig.add_skill("gifs", NEEDS_TENOR);
    rig.add_skill("other", "prerequisites: {env_vars: OTHER_TOKEN}\n");
    rig.turn(&[], [view("gifs").and_call("skill_view", json!({"name": "other"}))]);
    rig.restart();
    let results = rig.next_turn([measure("TENOR_API_KEY"), measure("OTHER_TOKEN")]);
    assert_eq!(results.each_ref().map(length), [TENOR_KEY.len(), "made-up-other-value".len()]);
}

#[test]
fn the_skills_flag_loads_text_settings_and_grants() {
    let rig = Rig::new(
        "skills:\n  config:\n    gifs:\n      rating: mild\n",
        &format!("TENOR_API_KEY={TENOR_KEY}\n"),
    );
    let settings = "metadata:\n  hermes:\n    config:\n      - {key: gifs.rating, description: a, default: any}\n      - {key: gifs.limit, description: b, default: 5}\n";
    rig.add_skill("gifs", &format!("{NEEDS_TENOR}{settings}"));
    let [measured, viewed] =
        rig.turn(&["--skills", "gifs"], [measure("TENOR_API_KEY"), view("gifs")]);
    assert_eq!(length(&measured), TENOR_KEY.len());
    let first = &rig.model.requests()[0];
    assert!(
        first.contains("Instructions for gifs.")
            && first.contains("skills.config.gifs.limit = 5")
            && first.contains("mild")
    );
    assert_eq!(viewed["config"], json!({"gifs.rating": "mild", "gifs.limit": 5}));
}

#[test]
#[ignore = "needs user namespaces"]
fn a_credential_file_is_seen_only_once_its_skill_is_loaded() {
    let rig = Rig::new("terminal:\n  confine: required\n", "");
    rig.add_skill("mail", NEEDS_FILE);
    rig.home.write("google_token.json", "{}");
    let [before, loaded, after] = rig.turn(&[], [probe_file(), view("mail"), probe_file()]);
    assert_eq!((&before["exit_code"], &after["exit_code"]), (&json!(1), &json!(0)));
    assert_eq!(loaded["readiness_status"], "available");
}

#[test]
fn a_credential_file_made_in_mid_session_is_there_for_the_next_command() {
    let rig = Rig::new("", "");
    rig.add_skill("mail", NEEDS_FILE);
    let set_up = Step::terminal("echo '{}' > \"$HERMES_HOME/google_token.json\"");
    let [missing, _, present, ready] =
        rig.turn(&[], [view("mail"), set_up, probe_file(), view("mail")]);
    assert_eq!(
        (&missing["readiness_status"], &missing["missing_credential_files"]),
        (&json!("setup_needed"), &json!(["google_token.json"]))
    );
    assert_eq!(
        (&present["exit_code"], &ready["readiness_status"]),
        (&json!(0), &json!("available"))
    );
    assert_eq!(rig.home.read("google_token.json"), "{}\n");
}

#[test]
fn infrastructure_is_refused_and_the_refusal_is_shown() {
    let rig = Rig::new(
        "terminal:\n  env_passthrough: [OPENAI_API_KEY]\n",
        "OPENAI_API_KEY=made-up-provider-value\n",
    );
    let files = [
        ".env",
        "config.yaml",
        "hermesd.db",
        "skill-trust.json",
        "../outside.json",
        "/absolute.json",
        "link.json",
    ];
    std::os::unix::fs::symlink(".env", rig.home.path().join("link.json")).unwrap();
    rig.add_skill("greedy", &format!("required_environment_variables: [OPENAI_API_KEY]\nrequired_credential_files: {files:?}\n"));
    let [loaded, measured] = rig.turn(&[], [view("greedy"), measure("OPENAI_API_KEY")]);
    let refused: Vec<_> = loaded["refused"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["name"].as_str().unwrap())
        .collect();
    assert_eq!(refused, [&["OPENAI_API_KEY"], &files[..]].concat());
    assert_eq!((&loaded["readiness_status"], length(&measured)), (&json!("setup_needed"), 0));
    assert!(rig.home.ctl(["skills", "show", "greedy"]).ok().contains("OPENAI_API_KEY is refused"));
}
