//! The conversation, through a terminal.

use hermes_test_support::{Gate, Home, Step, Terminal};
use nix::sys::signal::Signal;
use serde_json::json;

use super::common::*;

const SKILL: &str = "---\nname: weather\ndescription: Looks outside\nrequired_environment_variables:\n  - name: WEATHER_TOKEN\n    prompt: Your weather token\n---\nOpen the window.\n";

fn chat(home: &Home) -> Terminal {
    Terminal::start(home, &["chat"])
}

#[test]
fn turns_share_a_session_until_new() {
    let (home, model) = with_model([
        Step::text("First answer."),
        Step::text("Second answer."),
        Step::text("Third answer."),
    ]);
    let mut terminal = chat(&home);
    terminal
        .expect("scripted (custom)")
        .say("one")
        .expect("First answer.")
        .say("/etc/hosts two")
        .expect("Second answer.");
    assert_eq!(model.last_request().texts("user"), ["one", "/etc/hosts two"]);
    terminal.say("/help").expect("/steer MESSAGE").say("/new").say("three").expect("Third answer.");
    assert_eq!(model.last_request().texts("user"), ["three"]);
    terminal.wait_for_prompt().send("\x04").expect("hermesctl chat --resume ");
    assert_eq!(terminal.exit_code(), Some(0));
}

#[test]
fn lines_are_edited_and_remembered_between_conversations() {
    let (home, model) = with_model(vec![Step::text("Heard."); 2]);
    let mut terminal = chat(&home);
    terminal.say("world\x01hello ").expect("Heard.").wait_for_prompt().send("\x04");
    assert_eq!(terminal.exit_code(), Some(0));
    chat(&home).say("\x1b[A again").expect("Heard.");
    assert_eq!(model.last_request().last_user_text(), "hello world again");
}

#[test]
fn a_prompt_opens_a_conversation_unless_it_is_one_shot() {
    let (home, model) = with_model(vec![Step::text("Heard."); 2]);
    assert_eq!(
        Terminal::start(&home, &["chat", "-q", "Hi", "--oneshot"]).expect("Heard.").exit_code(),
        Some(0)
    );
    Terminal::start(&home, &["chat", "-q", "/quit"]).expect("Heard.").wait_for_prompt();
    assert_eq!(model.last_request().last_user_text(), "/quit");
}

#[test]
fn ctrl_c_stops_the_turn_and_the_conversation_goes_on() {
    let sleeper = Sleeper::new();
    let (home, _model) = with_model([Step::terminal(sleeper.command()), Step::text("Still here.")]);
    let mut terminal = chat(&home);
    terminal.say("wait").expect(&sleeper.command());
    sleeper.wait_until_running();
    terminal.send("\x03").expect("Stopped.");
    assert!(!sleeper.is_running());
    terminal.say("again").expect("Still here.");
}

#[test]
fn steering_goes_in_at_once_and_other_typing_waits() {
    let gate = Gate::new();
    let (home, model) = with_model([
        Step::terminal("true").after(&gate),
        Step::text("Done."),
        Step::text("Next done."),
    ]);
    let mut terminal = chat(&home);
    terminal.say("go").expect("Working");
    model.wait_for_requests(1);
    terminal
        .send("/steer use tabz\x7fs\r")
        .expect("↪ use tabs")
        .send("and then\rthis\rhalf")
        .expect("half");
    gate.open();
    terminal.expect("Next done.").wait_for_prompt().expect("half");
    let requests = model.requests();
    assert!(requests[1].contains("use tabs") && !requests[1].contains("and then"));
    assert_eq!(requests[2].last_user_text(), "and then\nthis");
}

#[test]
fn approvals_are_asked_and_earlier_typing_cannot_answer_them() {
    let gate = Gate::new();
    let (home, _model) = with_model([
        Step::terminal(FLAGGED).after(&gate),
        Step::text("Left it."),
        Step::terminal(FLAGGED),
        Step::text("Removed."),
    ]);
    let is_whole = with_victim(&home);
    let mut terminal = chat(&home);
    terminal.say("clean").expect("Working").send("always").expect("always");
    gate.open();
    terminal
        .expect("Approval needed")
        .expect(FLAGGED)
        .expect("[o]nce")
        .send("\rd\r")
        .expect("Left it.");
    assert!(is_whole());
    terminal
        .say("\x15do it")
        .expect("[o]nce")
        .send("o\r")
        .expect("Allowed once")
        .expect("Removed.");
    assert!(!is_whole());
}

#[test]
fn an_approval_answered_elsewhere_stops_being_asked() {
    let (home, _model) = with_model([Step::terminal(FLAGGED), Step::text("Left it.")]);
    let mut terminal = chat(&home);
    terminal.say("clean").expect("[o]nce");
    home.ctl(["runs", "deny", newest_run(&home)["id"].as_str().unwrap()]).ok();
    terminal.expect("Denied").expect("Left it.").wait_for_prompt();
}

#[test]
fn the_model_is_switched_for_the_conversation_only() {
    let (home, model) = with_model([Step::text("Heard.")]);
    let config = home.read("config.yaml");
    let mut terminal = chat(&home);
    terminal.say("/model").expect("Using scripted").say("/model nowhere big").expect("Error:");
    terminal.say("/models LARGE").expect("  scripted-large").say("/models zz").expect("no such");
    terminal.say("/model big").expect("Using big").say("hi").expect("Heard.");
    assert_eq!(model.last_request().model(), "big");
    assert_eq!(home.read("config.yaml"), config);
}

#[test]
fn a_skills_secret_is_asked_without_echo_and_can_be_skipped() {
    let (home, model) = with_model([
        Step::text("Skipped it."),
        Step::terminal("echo ${#WEATHER_TOKEN}"),
        Step::text("Sunny."),
    ]);
    home.write("skills/weather/SKILL.md", SKILL);
    let mut terminal = chat(&home);
    terminal.say("/skills").expect("Looks outside").say("/wether").expect("wether").expect("/help");
    terminal
        .say("/skill weather")
        .expect("Your weather token")
        .expect("hidden")
        .send("\r")
        .expect("Skipped it.");
    assert!(model.last_request().contains("Open the window."));
    assert_eq!(home.read(".env"), "");

    terminal
        .say("/weather in Oslo")
        .expect("hidden")
        .send("made-up-weather-token\r")
        .expect("Sunny.");
    assert_has(&model.last_tool_result(), "21");
    assert_has(&home.read(".env"), "WEATHER_TOKEN=made-up-weather-token");
    let seen =
        [terminal.output(), home.read("hermesctl.history"), model.last_request().body.to_string()];
    assert!(seen.iter().all(|text| !text.contains("made-up-weather-token")));
}

#[test]
fn skills_are_named_by_path_too_and_can_be_stacked() {
    let (home, model) = with_model([Step::text("Heard.")]);
    home.write("skills/drinks/tea/SKILL.md", "Steep it.");
    home.write("skills/toast/SKILL.md", "Brown it.");
    chat(&home).say("/skill drinks/tea /toast /tmp has the list").expect("Heard.");
    let request = model.last_request();
    assert!(request.contains("Steep it.") && request.contains("Brown it."));
    assert!(request.last_user_text().starts_with("/tmp has the list"));
}

#[test]
fn models_and_commands_cannot_send_escape_sequences() {
    let title = "\x1b]0;owned\x07";
    let (home, _model) = with_model([
        Step::chunks(["a\x1b", "]0;owned\x07\u{9b}2J"])
            .and_call("terminal", json!({"command": format!("echo '{title}'; false")})),
        Step::terminal(format!("{FLAGGED} # {title}")),
        Step::error(400, title),
    ]);
    let mut terminal = chat(&home);
    terminal.say("go").expect("[o]nce").send("d\r").expect("Error:").wait_for_prompt();
    let session = newest_run(&home)["session_id"].as_str().unwrap().to_owned();
    let outputs = [
        terminal.output(),
        Terminal::start(&home, &["exec", r"printf '\033]0;owned\007end'"]).expect("end").output(),
        Terminal::start(&home, &["sessions", "show", &session, "--full"]).expect(FLAGGED).output(),
    ];
    assert_has(&outputs[0], "a␛]0;owned␇");
    for output in outputs {
        assert!(!output.contains("\x1b]") && !output.contains(['\x07', '\u{9b}']), "{output:?}");
    }
}

#[test]
fn the_conversation_survives_a_restart_of_the_daemon() {
    let (home, model) = with_model([Step::text("Before."), Step::text("After.")]);
    let mut daemon = home.start();
    let mut terminal = chat(&home);
    terminal.say("one").expect("Before.").wait_for_prompt();
    assert!(daemon.stop().success());
    let _daemon = home.start();
    terminal.send("two\r").expect("After.");
    assert_eq!(model.last_request().texts("user"), ["one", "two"]);
}

#[test]
fn termination_leaves_the_terminal_as_it_was() {
    let (home, _model) = with_model([Step::hang()]);
    for mid_turn in [false, true] {
        let mut terminal = chat(&home);
        terminal.wait_for_prompt();
        if mid_turn {
            terminal.send("wait\r").expect("Working");
        }
        assert!(!terminal.echoes());
        terminal.signal(Signal::SIGTERM);
        assert_eq!(terminal.exit_code(), Some(130));
        assert!(terminal.echoes());
    }
    wait_for_status(&home, "cancelled");
}
