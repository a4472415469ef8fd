use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use hermes_test_support::{Recorded, ScriptedModel, Step, wait_until};

use serde_json::json;

use super::{MODES, ask, ask_again, home_with};

fn asks_for_notes(request: &Recorded) -> bool {
    request.system().contains("hand-over notes")
}

fn tokens(request: &Recorded) -> u64 {
    request.body.to_string().len() as u64 / 4
}

fn overflow() -> Step {
    Step::error(
        400,
        "This model's maximum context length is 8192 tokens. However, your messages resulted in 99999 tokens.",
    )
}

/// The scripted model rejects any history in which a call lacks its result.
#[test]
fn a_session_of_300_calls_is_compacted_stopped_and_resumed_after_a_restart() {
    const WINDOW: u64 = 32_000;
    let (calls, summaries) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
    let model = ScriptedModel::respond({
        let (calls, summaries) = (calls.clone(), summaries.clone());
        move |request| {
            if tokens(request) > WINDOW {
                return Step::error(401, "the request outgrew the window");
            }
            if asks_for_notes(request) {
                return Step::text(format!("notes number {}", summaries.fetch_add(1, SeqCst) + 1));
            }
            if request.last_user_text() == "where were we?" {
                return Step::text("resumed");
            }
            match calls.fetch_add(1, SeqCst) {
                300 => Step::hang(),
                n => Step::terminal(format!("echo {n} >> log; printf 'step {n} %0300d' 0"))
                    .usage(tokens(request), 20),
            }
        }
    });
    let home =
        home_with(&model, &format!("  context_length: {WINDOW}\nagent:\n  max_turns: 1000\n"));
    home.append("config.yaml", "compression:\n  protect_first_n: 0\n");
    let mut daemon = home.start();
    let id = home.ctl(["runs", "start", "count the quinces"]).ok().trim().to_owned();
    for reached in [100, 200, 300] {
        wait_until("the next hundred calls", || calls.load(SeqCst) > reached);
    }
    home.ctl(["runs", "stop", &id]).ok();
    let run = home.ctl(["runs", "show", "--json", &id]).json();
    assert_eq!(run["status"], "cancelled");
    let compactions = summaries.load(SeqCst);
    assert!((2..10).contains(&compactions), "{compactions} compactions");

    daemon.kill();
    let _daemon = home.start();
    let session = run["session_id"].as_str().unwrap();
    assert_eq!(
        home.ctl(["chat", "-Q", "--resume", session, "-q", "where were we?"]).ok(),
        "resumed\n"
    );
    let resumed = model.last_request();
    for kept in
        ["count the quinces", "step 299", &format!("notes number {}", summaries.load(SeqCst))]
    {
        assert!(resumed.contains(kept), "{kept:?} was lost");
    }
    assert_eq!(home.read(home.user_dir().join("log")).lines().count(), 300);
    assert_eq!(model.take_rejections(), [""; 0]);
}

#[test]
fn an_overflow_error_compacts_and_the_turn_goes_on() {
    for mode in MODES {
        let big = || Step::terminal("printf '%08000d' 0");
        let steps = [big(), big(), overflow(), Step::text("the notes"), Step::text("done")];
        let model = ScriptedModel::start(steps);
        assert_eq!(ask(&home_with(&model, &format!("  api_mode: {mode}\n")), "go").ok(), "done\n");
        let requests = model.requests();
        assert!(asks_for_notes(&requests[3]) && requests[4].contains("the notes"));
        assert!(tokens(&requests[4]) + 1900 < tokens(&requests[2]));
    }
}

/// Follows `steps`, but writes notes whenever it is asked for them.
fn note_taker(steps: impl IntoIterator<Item = Step>) -> ScriptedModel {
    let steps: Vec<Step> = steps.into_iter().collect();
    let next = AtomicUsize::new(0);
    ScriptedModel::respond(move |request| match asks_for_notes(request) {
        true => Step::text("the notes"),
        false => steps[next.fetch_add(1, SeqCst)].clone().usage(tokens(request), 5),
    })
}

fn summaries(model: &ScriptedModel) -> usize {
    model.requests().iter().filter(|request| asks_for_notes(request)).count()
}

#[test]
fn results_larger_than_the_window_are_cut_and_seen_before_they_are_summarised() {
    let read = json!({"path": "big.txt", "limit": 2000});
    let reads = Step::call("read_file", read.clone()).and_call("read_file", read);
    let earlier = Step::terminal("printf '%012000d' 0");
    let model = note_taker([earlier, reads, Step::text("done")]);
    let home = home_with(&model, "  context_length: 16000\n");
    let text =
        format!("first line\n{}last line\n", format!("{}\n", "jam ".repeat(20)).repeat(1000));
    home.write(home.project().join("big.txt"), text);
    assert_eq!(ask(&home, "go").ok(), "done\n");

    let last = model.last_request();
    assert!(summaries(&model) == 1 && tokens(&last) < 16_000, "{} tokens", tokens(&last));
    let results = last.tool_results();
    assert_eq!(results.len(), 2);
    for part in ["first line", "bytes left out", "last line"] {
        assert!(results.iter().all(|result| result.contains(part)), "{part}");
    }
}

#[test]
fn a_long_request_is_not_summarised_before_every_call() {
    let steps = (0..5).map(|n| Step::terminal(format!("echo {n}")));
    let model = note_taker(steps.chain([Step::text("done")]));
    ask(&home_with(&model, "  context_length: 32000\n"), &"word ".repeat(15_000)).ok();
    assert_eq!(summaries(&model), 0);
}

#[test]
fn a_request_that_cannot_fit_costs_the_session_none_of_its_history() {
    let model = note_taker([Step::text("plums ".repeat(1500)), overflow()]);
    let home = home_with(&model, "  context_length: 8192\n");
    ask(&home, "go").ok();
    ask_again(&home, &"word ".repeat(20_000)).exits(1);
    assert_eq!(summaries(&model), 0);
}

#[test]
fn a_prompt_too_large_for_the_model_fails_its_run_but_not_the_session() {
    let model = ScriptedModel::respond(|request| {
        if tokens(request) > 8192 { overflow() } else { Step::text("fine") }
    });
    let home = home_with(&model, "");
    assert!(ask(&home, &"word ".repeat(20_000)).exits(1).stderr.contains("maximum context length"));
    assert_eq!(ask_again(&home, "shorter").ok(), "fine\n");
}

#[test]
fn endless_overflows_are_given_up_on() {
    let model = ScriptedModel::start([Step::terminal("printf '%040000d' 0")]);
    model.push((0..20).map(|_| overflow()));
    ask(&home_with(&model, ""), "go").exits(1);
    assert!(model.request_count() <= 8, "{} requests", model.request_count());
}
