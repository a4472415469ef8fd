//! `setup`, by flags and by prompts.

use std::net::TcpStream;

use hermes_test_support::{Home, ScriptedModel, Step, Terminal, free_port};

use super::common::*;

const KEY: &str = "made-up-provider-key";

fn by_flags(home: &Home, model: &ScriptedModel) -> hermes_test_support::Ran {
    let flags = ["setup", "--base-url", &model.url(), "--model", "scripted", "--api-key-stdin"];
    home.ctl_with_input(flags, format!("{KEY}\n").as_bytes())
}

#[test]
fn flags_set_up_a_model_that_then_answers() {
    let (home, model) = (Home::new(), ScriptedModel::always(Step::text("ready")));
    let ran = by_flags(&home, &model).exits(0);
    assert_eq!(model.request_count(), 1);
    assert_has(&home.read(".env"), KEY);
    assert!(
        [home.read("config.yaml"), ran.stdout, ran.stderr].iter().all(|text| !text.contains(KEY))
    );

    assert_eq!(home.ctl(["chat", "-Q", "-q", "Hi"]).ok(), "ready\n");
    assert_eq!(model.last_request().header("authorization"), Some(&*format!("Bearer {KEY}")));
}

#[test]
fn a_failed_test_call_saves_nothing() {
    let (home, model) = (Home::new(), ScriptedModel::start([Step::error(401, "bad key")]));
    let stderr = by_flags(&home, &model).exits(1).stderr;
    assert_has(&stderr, "nothing was saved");
    assert_has(&stderr, "bad key");
    assert_eq!(home.read("config.yaml") + &home.read(".env"), "");
}

#[test]
fn the_old_servers_key_does_not_follow_to_a_new_one() {
    let (home, _old) = with_model([]);
    let new = ScriptedModel::always(Step::text("ready"));
    home.ctl(["setup", "--base-url", &new.url(), "--model", "scripted"]).ok();
    home.ctl(["chat", "-Q", "-q", "Hi"]).ok();
    let seen = new.requests().into_iter().chain(new.listings());
    assert!(seen.into_iter().all(|request| {
        request.header("authorization").is_none_or(|value| !value.contains(ScriptedModel::KEY))
    }));
    assert_eq!(new.request_count(), 2);
}

#[test]
fn without_a_terminal_it_says_which_flag_is_missing() {
    let (home, model) = (Home::new(), ScriptedModel::start([]));
    assert_has(&home.ctl(["setup"]).exits(2).stderr, "--provider and --model");
    assert_has(&home.ctl(["setup", "--provider", "nobody"]).exits(2).stderr, "openrouter");
    assert_has(&home.ctl(["setup", "--provider", "custom"]).exits(2).stderr, "--base-url");
    assert_has(
        &home.ctl(["setup", "--base-url", &model.url()]).exits(2).stderr,
        "--model\n  scripted",
    );
}

#[test]
fn the_api_gets_a_key_once_and_opens_at_once() {
    let (home, port) = (Home::new(), free_port().to_string());
    let _daemon = home.start();
    let server =
        home.ctl(["setup", "--api-server", "--port", &port, "--json"]).json()["api_server"].take();
    assert_eq!(server["url"], format!("http://127.0.0.1:{port}"));
    TcpStream::connect(format!("127.0.0.1:{port}")).unwrap();

    assert_has(&home.ctl(["setup", "--api-server"]).ok(), "unchanged");
    assert_has(
        &home.read(".env"),
        &format!("API_SERVER_KEY={}\n", server["key"].as_str().unwrap()),
    );
}

#[test]
fn prompts_lead_from_nothing_to_a_working_model() {
    let (home, model) = (Home::new(), ScriptedModel::always(Step::text("ready")));
    let mut terminal = Terminal::start(&home, &["setup"]);
    terminal
        .expect("Provider: ")
        .send("own server\r")
        .expect("1  custom")
        .expect("Provider: ")
        .send("1\r");
    terminal.expect("Base URL").send(&format!("{}\r", model.url())).expect("hidden");
    hermes_test_support::wait_until("echo to be off", || !terminal.echoes());
    terminal.send(&format!("{KEY}\r")).expect("1  scripted").expect("Model").send("1\r");
    terminal
        .expect("HTTP API")
        .send("y\r")
        .expect("hermesctl service install")
        .expect("Next: hermesctl chat");
    assert_eq!(terminal.exit_code(), Some(0));
    assert!(!terminal.output().contains(KEY));
    assert_has(&home.read(".env"), "API_SERVER_KEY=");
    assert_eq!(home.ctl(["chat", "-Q", "-q", "Hi"]).ok(), "ready\n");
}

#[test]
fn a_key_that_only_the_shell_has_is_pointed_out() {
    let home = Home::new().env("OPENROUTER_API_KEY", KEY);
    let flags = ["setup", "--provider", "openrouter", "--model", "any", "--no-test"];
    assert_has(&home.ctl(flags).exits(0).stderr, "config set OPENROUTER_API_KEY --stdin");
    let saved = home.ctl_with_input(flags.iter().chain(&["--api-key-stdin"]), KEY.as_bytes());
    assert!(!saved.exits(0).stderr.contains("will lack"));
}

#[test]
fn a_blank_flag_changes_nothing() {
    let (home, _model) = with_model([]);
    let config = home.read("config.yaml");
    for flag in ["--model", "--provider", "--base-url"] {
        assert_has(&home.ctl(["setup", "--no-test", flag, " "]).exits(2).stderr, "it is empty");
    }
    assert_eq!(home.read("config.yaml"), config);
}
