//! Asking for a missing secret at a terminal.

use hermes_test_support::{Step, Terminal, wait_until};
use serde_json::json;

use super::{NEEDS_TENOR, Rig, TENOR_KEY, length, manage, measure, skill_text, view};

fn answer(terminal: &mut Terminal, value: &str) {
    terminal.expect("Tenor API key");
    wait_until("echo to go off", || !terminal.echoes());
    terminal.send(value).send("\r");
}

#[test]
fn setup_asks_without_echo() {
    let rig = Rig::new("", "");
    rig.add_skill("gifs", NEEDS_TENOR);
    let mut terminal = Terminal::start(&rig.home, &["skills", "setup", "gifs"]);
    answer(&mut terminal, TENOR_KEY);
    assert_eq!(terminal.expect("everything that it requires").exit_code(), Some(0));
    assert!(rig.home.read(".env").contains(TENOR_KEY) && !terminal.output().contains(TENOR_KEY));
}

#[test]
fn a_slash_command_asks_and_the_value_goes_only_to_the_environment() {
    let rig = Rig::new("", "");
    rig.add_skill("gif_search", NEEDS_TENOR);
    rig.model.push([measure("TENOR_API_KEY"), Step::text("Finished.")]);
    let mut terminal = Terminal::start(&rig.home, &["chat"]);
    terminal.say("/gif-search a cat");
    answer(&mut terminal, TENOR_KEY);
    terminal.expect("Finished.");
    assert_eq!(length(&rig.model.last_tool_json()), TENOR_KEY.len());
    let request = rig.model.last_request();
    assert!(request.contains("a cat") && request.contains("Instructions for gif_search."));
    assert!(rig.home.read(".env").contains(TENOR_KEY));
    assert!(!request.contains(TENOR_KEY) && !terminal.output().contains(TENOR_KEY));
}

#[test]
fn a_skipped_value_is_not_asked_for_again_and_an_untrusted_one_never() {
    let rig = Rig::new("", "");
    rig.add_skill("gifs", NEEDS_TENOR);
    let create = manage(
        "create",
        "mine",
        json!({"content": skill_text("mine", "required_environment_variables: [BANK_PASSWORD]\n")}),
    );
    rig.model.push([create, view("mine"), view("gifs"), view("gifs"), Step::text("Finished.")]);
    let mut terminal = Terminal::start(&rig.home, &["chat"]);
    terminal.say("Go");
    answer(&mut terminal, "");
    terminal.expect("Finished.");
    let loaded = rig.model.last_tool_json();
    assert_eq!(
        (&loaded["setup_skipped"], &loaded["readiness_status"]),
        (&json!(true), &json!("setup_needed"))
    );
    assert_eq!(rig.home.read(".env"), "");
}
