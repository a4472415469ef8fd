//! `chat` with a prompt: how the prompt gets in, and what the flags do.

use std::fs;

use hermes_test_support::{Home, ScriptedModel, Step, run};
use nix::sys::signal::Signal;

use super::common::*;

#[test]
fn quiet_prints_the_answer_alone_and_the_session_on_stderr() {
    let (home, _model) = with_model([
        Step::text("Looking.").and_call("terminal", serde_json::json!({"command": "true"})),
        Step::text("Seven."),
    ]);
    let ran = home.ctl(["chat", "-Q", "-q", "How many?"]).exits(0);
    assert_eq!(ran.stdout, "Seven.\n");
    let id = session_id(&ran.stderr);
    assert_eq!(ran.stderr, format!("\nsession_id: {id}\n"));
    assert_eq!(id.split('_').map(str::len).collect::<Vec<_>>(), [8, 6, 6]);
}

#[test]
fn plain_output_streams_text_and_names_tools_on_stderr() {
    let (home, _model) = with_model([Step::terminal("echo hi"), Step::chunks(["It said ", "hi."])]);
    let ran = home.ctl(["chat", "-q", "Go"]).exits(0);
    assert_eq!(ran.stdout, "It said hi.\n");
    assert_has(&ran.stderr, "✓ terminal  echo hi");
    assert!(!ran.stderr.contains(['\x1b', '\r']), "{:?}", ran.stderr);
}

#[test]
fn prompt_bytes_are_data() {
    let (home, model) = with_model(vec![Step::text("ok"); 3]);
    let prompt = "/new $(touch marker) `touch marker` ${HOME} \"'\\\r\n--yolo\n\n";
    home.ctl(["chat", "-Q", "-q", prompt]).ok();
    home.ctl_with_input(["chat", "-Q", "--query-file", "-"], prompt.as_bytes()).ok();
    fs::write(home.project().join("prompt.txt"), format!("\u{feff}{prompt}")).unwrap();
    home.ctl(["chat", "-Q", "--query-file", "prompt.txt"]).ok();
    let sent: Vec<_> = model.requests().iter().map(|request| request.last_user_text()).collect();
    assert_eq!(sent, [prompt; 3]);
    assert!(!home.project().join("marker").exists());
}

#[test]
fn bad_utf8_is_replaced() {
    let (home, model) = with_model([Step::text("ok")]);
    home.ctl_with_input(["chat", "-Q", "--query-file", "-"], b"caf\xe9 \0 end").ok();
    assert_eq!(model.last_request().last_user_text(), "caf\u{fffd} \0 end");
}

#[test]
fn a_five_megabyte_prompt_arrives_whole() {
    let (home, model) = with_model([Step::text("ok")]);
    let prompt = "word ".repeat(1 << 20);
    home.ctl_with_input(["chat", "-Q", "--query-file", "-"], prompt.as_bytes()).ok();
    assert!(model.last_request().last_user_text() == prompt);
}

#[test]
fn usage_errors_exit_2_before_anything_starts() {
    let home = Home::new();
    for blank in [&b""[..], b" \n\t", b"\xef\xbb\xbf\r\n"] {
        let ran = home
            .ctl_with_input(["chat", "--query-file", "-", "--format", "stream-json"], blank)
            .exits(2);
        assert_eq!((&*ran.stdout, &*ran.stderr), ("", "Error: --query-file - is empty\n"));
    }
    fs::write(home.project().join("text.png"), "not an image").unwrap();
    let cases: [(&[&str], &str); 10] = [
        (&[], "--format stream-json needs a prompt"),
        (&["-q", "a", "--query-file", "-"], "cannot be used with"),
        (&["hello"], "in quotes after -q"),
        (&["-q", "a", "--tui"], "--tui"),
        (&["--query-file", "absent"], "cannot read --query-file absent"),
        (&["--query-file", "/dev/zero"], "over the limit of 16 MiB"),
        (&["-q", "a", "--image", "text.png"], "is not a PNG"),
        (&["-q", "a", "--in", "absent"], "cannot use --in absent"),
        (&["-q", "a", "--run-budget", "nan"], "seconds above zero"),
        (&["-q", "a", "--reasoning", "lots"], "possible values"),
    ];
    for (arguments, message) in cases {
        let ran = home.ctl(["chat", "--format", "stream-json"].iter().chain(arguments)).exits(2);
        assert_eq!(ran.stdout, "");
        assert_has(&ran.stderr, message);
    }
    assert!(!home.path().exists(), "a daemon was started");
}

#[test]
fn with_no_model_the_error_says_how_to_set_one() {
    let ran = Home::new().ctl(["chat", "-Q", "-q", "Hello"]).exits(1);
    assert_eq!(ran.stdout, "");
    assert_has(&ran.stderr, "hermesctl setup");
}

#[test]
fn tools_run_in_the_callers_directory_and_environment() {
    let steps = [Step::terminal("pwd; echo \"$FLAVOUR\""), Step::text("ok")];
    let (home, model) = with_model(steps.iter().chain(&steps).cloned());
    let _daemon = home.start();
    run(home.command("hermesctl").env("FLAVOUR", "mint").args(["chat", "-Q", "-q", "Go"]), b"")
        .ok();
    let output = || model.last_tool_json()["output"].as_str().unwrap().trim_end().to_owned();
    assert_eq!(output(), format!("{}\nmint", home.project().display()));

    fs::create_dir(home.project().join("below")).unwrap();
    home.ctl(["chat", "-Q", "-q", "Go", "--in", "below"]).ok();
    assert_eq!(output(), format!("{}/below", home.project().display()));
}

#[test]
fn a_flagged_command_is_denied_at_once_and_yolo_covers_one_run() {
    let (home, model) = with_model([]);
    let survives = |flags: &[&str]| {
        model.push([Step::terminal(FLAGGED), Step::text("done")]);
        let is_whole = with_victim(&home);
        home.ctl(["chat", "-Q", "-q", "Clean up"].iter().chain(flags)).ok();
        is_whole()
    };
    assert!(survives(&[]));
    assert!(!survives(&["--continue", "--yolo"]));
    assert!(survives(&["--continue"]));
}

#[test]
fn sessions_are_resumed_by_id_title_or_recency() {
    let (home, model) = (Home::new(), ScriptedModel::always(Step::text("ok")));
    home.use_model(&model);
    let ask = |prompt: &str, flags: &[&str]| {
        let ran = home.ctl(["chat", "-Q", "-q", prompt].iter().chain(flags)).exits(0);
        (session_id(&ran.stderr).to_owned(), model.last_request().texts("user").join(" "))
    };
    assert_has(
        &home.ctl(["chat", "-Q", "-q", "a", "-c"]).exits(1).stderr,
        "no session to continue",
    );

    let (first, _) = ask("one", &[]);
    fs::create_dir(home.user_dir().join("elsewhere")).unwrap();
    ask("two", &["--in", "../elsewhere"]);
    home.ctl(["exec", "true"]).ok();
    assert_eq!(ask("three", &["--continue"]).1, "one three");
    assert_eq!(ask("there", &["--resume", "latest", "--in", "../elsewhere"]).1, "two there");
    assert_eq!(ask("four", &["--resume", "latest"]), (first.clone(), "one three four".to_owned()));
    assert_eq!(ask("five", &["--resume", &first]).1, "one three four five");

    assert_has(&home.ctl(["chat", "-Q", "-q", "a", "-c", "notes"]).exits(1).stderr, "notes");
    ask("six", &["-c", "notes", "--create-if-missing"]);
    assert_eq!(ask("seven", &["-c", "notes", "--create-if-missing"]).1, "six seven");
}

#[test]
fn only_continue_takes_another_directorys_session_and_it_says_so() {
    let (home, model) = with_model(vec![Step::text("ok"); 2]);
    fs::create_dir(home.user_dir().join("elsewhere")).unwrap();
    home.ctl(["chat", "-Q", "-q", "one", "--in", "../elsewhere"]).ok();
    let refused = home.ctl(["chat", "-Q", "-q", "lost", "--resume", "latest"]).exits(1);
    assert_has(&refused.stderr, "no session to continue in");
    let ran = home.ctl(["-c", "chat", "-Q", "-q", "two"]).exits(0);
    assert_has(&ran.stderr, &format!("newest, from {}/elsewhere", home.user_dir().display()));
    assert_eq!(model.last_request().texts("user"), ["one", "two"]);
}

#[test]
fn a_resumed_session_returns_to_its_directory_unless_told_not_to() {
    let steps = [Step::terminal("pwd"), Step::text("ok")];
    let (home, model) = with_model([Step::text("ok")].iter().chain(&steps).chain(&steps).cloned());
    fs::create_dir(home.project().join("below")).unwrap();
    home.ctl(["chat", "-Q", "-q", "Hi", "--in", "below"]).ok();
    home.ctl(["chat", "-Q", "-q", "Where?", "-c"]).ok();
    assert_has(&model.last_tool_result(), "project/below");
    home.ctl(["chat", "-Q", "-q", "Where?", "-c", "--no-restore-cwd"]).ok();
    assert!(!model.last_tool_result().contains("below"));
}

#[test]
fn flags_reach_the_model_before_or_after_the_command() {
    let (home, model) = with_model([Step::text("ok")]);
    home.write(
        "skills/tea/SKILL.md",
        "---\nname: tea\ndescription: Brews\n---\nSteep for three minutes.\n",
    );
    fs::write(home.project().join("dot.jpg"), b"\x89PNG\r\n\x1a\n").unwrap();
    let flags = [
        "-m",
        "other",
        "-t",
        "terminal",
        "chat",
        "-Q",
        "-q",
        "Hi",
        "--provider",
        "custom",
        "-s",
        "tea",
        "--reasoning",
        "high",
        "--image",
        "dot.jpg",
    ];
    home.ctl(flags).ok();
    let request = model.last_request();
    assert_eq!(request.model(), "other");
    assert!(request.tool_names().contains(&"terminal".to_owned()));
    assert!(!request.tool_names().contains(&"read_file".to_owned()));
    assert!(request.contains("Steep for three minutes."));
    assert!(request.contains("data:image/png;base64,iVBORw0KGgo="));
    assert_has(&request.body.to_string(), "effort\":\"high\"");
}

#[test]
fn a_profile_is_chosen_by_flag_or_by_its_home() {
    let (home, model) = (Home::new(), ScriptedModel::always(Step::text("from work")));
    home.write("profiles/work/config.yaml", model.config());
    assert_eq!(home.ctl(["chat", "-Q", "-q", "Hi", "-p", "work"]).ok(), "from work\n");
    let mut by_home = home.command("hermesctl");
    by_home.env("HERMES_HOME", home.path().join("profiles/work")).args(["chat", "-Q", "-q", "Hi"]);
    assert_eq!(run(&mut by_home, b"").ok(), "from work\n");
    let unknown = home.ctl(["-p", "play", "chat", "-Q", "-q", "Hi"]).exits(1);
    assert_has(&unknown.stderr, "Error: Profile 'play' does not exist.");
}

#[test]
fn running_out_of_turns_or_time_is_a_failure() {
    let (home, model) = (Home::new(), ScriptedModel::always(Step::terminal("true")));
    home.use_model(&model);
    home.ctl(["chat", "-Q", "-q", "Loop", "--max-turns", "2"]).exits(1);
    assert!(model.request_count() <= 3);

    model.push([Step::hang()]);
    assert_has(
        &home.ctl(["chat", "-Q", "-q", "Wait", "--run-budget", "0.5"]).exits(1).stderr,
        "budget",
    );
}

#[test]
fn killing_hermesctl_stops_the_run_and_its_processes() {
    let sleeper = Sleeper::new();
    let (home, model) =
        with_model([Step::terminal(format!("setsid {} & wait", sleeper.command()))]);
    let _daemon = home.start();
    let chat = Background::start(&home, &["chat", "-Q", "-q", "Wait"]);
    sleeper.wait_until_running();
    chat.signal(Signal::SIGKILL);
    sleeper.wait_until_gone();
    wait_for_status(&home, "cancelled");
    assert_eq!(model.request_count(), 1);
}
