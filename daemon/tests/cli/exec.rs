//! `exec`.

use hermes_test_support::Home;
use nix::sys::signal::Signal;

use super::common::*;

#[test]
fn output_and_exit_code_are_the_commands_own() {
    let home = Home::new();
    let ran = home.ctl(["exec", "--", "pwd; printf 'no newline' >&2; exit 7"]).exits(7);
    assert_eq!(ran.stdout, format!("{}\nno newline", home.project().display()));
    assert_eq!(ran.stderr, "");
    assert_eq!(newest_run(&home)["outcome"]["exit_code"], 7);
}

#[test]
fn several_words_stay_the_words_they_are() {
    let printed =
        Home::new().ctl(["exec", "--", "printf", "[%s]", "a b", "$HOME", "", "it's; -p"]).ok();
    assert_eq!(printed, "[a b][$HOME][][it's; -p]");
}

#[test]
fn long_output_is_streamed_whole() {
    let printed = Home::new().ctl(["exec", "seq 200000"]).ok();
    assert!(printed.lines().eq((1..=200_000).map(|number| number.to_string())));
}

#[test]
fn a_timeout_a_refusal_and_a_stop_have_their_own_codes() {
    let home = Home::new();
    assert_has(&home.ctl(["exec", "--timeout", "1", "sleep 600"]).exits(124).stderr, "timed out");

    let is_whole = with_victim(&home);
    assert_has(&home.ctl(["exec", FLAGGED]).exits(125).stderr, "--yolo");
    assert!(is_whole());
    home.ctl(["exec", "--yolo", FLAGGED]).ok();
    assert!(!is_whole());

    let mut exec = Background::start(&home, &["exec", "echo started; sleep 600"]);
    assert_eq!(exec.line(), "started\n");
    home.ctl(["runs", "stop", "--all"]).ok();
    assert_eq!(exec.finish().0, Some(130));
}

#[test]
fn a_session_keeps_its_directory_and_variables() {
    let home = Home::new();
    let _daemon = home.start();
    home.ctl(["exec", "mkdir below; cd below; export FLAVOUR=mint"]).ok();
    let session = newest_run(&home)["session_id"].as_str().unwrap().to_owned();
    let script = "echo \"${PWD##*/} $FLAVOUR\"";
    assert_eq!(home.ctl(["exec", "--session", &session, script]).ok(), "below mint\n");
    assert_eq!(home.ctl(["exec", script]).ok(), "project \n");
}

#[test]
fn what_a_command_left_running_ends_with_the_caller() {
    let (home, sleeper) = (Home::new(), Sleeper::new());
    let _daemon = home.start();
    let script = format!("{} & until [ -e go ]; do sleep 0.02; done", sleeper.command());
    let exec = Background::start(&home, &["exec", &script]);
    sleeper.wait_until_running();
    std::fs::write(home.project().join("go"), "").unwrap();
    assert_eq!(exec.finish().0, Some(0));
    sleeper.wait_until_gone();
}

#[test]
fn a_closed_pipe_ends_an_endless_command() {
    let home = Home::new();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = home.command("hermesctl").args(["exec", "yes"]).stdout(writer).output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(141), Vec::new()));
    wait_for_status(&home, "cancelled");
}

#[test]
fn a_signal_stops_the_command_before_hermesctl_exits() {
    let (home, sleeper) = (Home::new(), Sleeper::new());
    let exec = Background::start(&home, &["exec", &sleeper.command()]);
    sleeper.wait_until_running();
    exec.signal(Signal::SIGTERM);
    assert_eq!(exec.finish().0, Some(130));
    sleeper.wait_until_gone();
}
