//! What is held and stored grows no faster than what was said.

use hermes_test_support::{Gate, Step, wait_until};
use serde_json::json;

use super::machine::{query, status_figure};
use super::resume::Rig;

fn database_bytes(rig: &Rig) -> i64 {
    query(
        &rig.home,
        "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size",
    )
}

#[test]
fn a_reply_in_tiny_pieces_costs_little_more_than_its_text() {
    const PIECES: usize = 60_000;
    let rig = Rig::new("");
    rig.api.settled(&rig.api.start_run("warm up").run_id());
    let (memory, disk) = (status_figure(&rig.daemon, "VmHWM"), database_bytes(&rig));
    let piece = format!("data: {}\n\n", json!({"choices": [{"delta": {"content": "four"}}]}));
    let end = json!({"choices": [{"delta": {}, "finish_reason": "stop"}]});
    rig.model.push([Step::sse(format!("{}data: {end}\n\ndata: [DONE]\n\n", piece.repeat(PIECES)))]);
    let id = rig.api.start_run("go").run_id();
    assert_eq!(rig.api.settled(&id)["status"], "completed");

    // The text is in the events, the last event, the run and the transcript.
    let (kilobytes, bytes) =
        (status_figure(&rig.daemon, "VmHWM") - memory, database_bytes(&rig) - disk);
    assert!(
        kilobytes < 12_000 && (bytes as usize) < 7 * 4 * PIECES,
        "{kilobytes} kB, {bytes} bytes"
    );
    let events = rig.api.events(&id);
    let text: String = events.iter().filter_map(|event| event["delta"].as_str()).collect();
    assert!(text == "four".repeat(PIECES) && events.len() < PIECES / 3, "{} events", events.len());
}

#[test]
fn the_memory_of_a_burst_of_runs_is_given_back() {
    const RUNS: usize = 200;
    let rig = Rig::new("gateway: {api_server: {max_concurrent_runs: 256}}\n");
    rig.api.settled(&rig.api.start_run("warm up").run_id());
    let memory = || status_figure(&rig.daemon, "RssAnon");
    let (before, gate) = (memory(), Gate::new());
    rig.model.push((0..RUNS).map(|_| Step::text("ok").after(&gate)));
    let prompt = "word ".repeat(10_000);
    let ids: Vec<_> = (0..RUNS).map(|_| rig.api.start_run(&prompt).run_id()).collect();
    rig.model.wait_for_requests(1 + RUNS);
    let added = memory() - before;
    gate.open();
    ids.iter().for_each(|id| assert_eq!(rig.api.settled(id)["status"], "completed"));
    wait_until(&format!("most of {added} KiB to be given back"), || memory() < before + added / 3);
}

#[test]
fn a_sliding_window_of_history_and_a_projects_instructions_are_stored_once() {
    const TURNS: usize = 30;
    let rig = Rig::new("");
    rig.home.write(rig.home.project().join("AGENTS.md"), "Keep it tidy.\n".repeat(1000));
    let message = |number: usize| {
        let role = ["user", "assistant"][number % 2];
        json!({"role": role, "content": format!("{number} {}", "said ".repeat(400))})
    };
    rig.api.settled(&rig.api.start_run("warm up").run_id());
    let before = database_bytes(&rig);
    for turn in 0..TURNS {
        let input: Vec<_> = (2 * turn..=2 * turn + 20).map(message).collect();
        rig.api.settled(&rig.start(json!({"input": input})));
        assert!(rig.model.last_request().system().contains("Keep it tidy."));
    }
    let (said, stored) = (2000 * (2 * TURNS + 20) + 14_000, database_bytes(&rig) - before);
    // Each message takes a page of twice its size. Stored for each session, it would be ten times.
    assert!((stored as usize) < 4 * said, "{stored} bytes for {said}");
}

#[test]
fn search_finds_a_word_inside_chinese_and_shows_the_match_in_a_long_log() {
    let rig = Rig::new("");
    let log = "error in worker\n".repeat(8000);
    for input in ["请重启nginx服务".to_owned(), format!("{log}zebra error\n{log}")] {
        rig.home.ctl_with_input(["chat", "-Q", "--query-file", "-"], input.as_bytes()).ok();
    }
    for (query, shown) in [("nginx", "请重启>>>nginx<<<服务"), ("error zebra", ">>>zebra<<<")]
    {
        rig.model.push([Step::call("session_search", json!({"query": query}))]);
        rig.home.ctl(["chat", "-Q", "-q", "look"]).ok();
        let found = rig.model.last_tool_json();
        assert!(found["results"][0]["snippet"].as_str().unwrap().contains(shown), "{query}");
    }
}

#[test]
fn the_model_is_warned_in_time_to_wrap_up() {
    let rig = Rig::new("agent: {max_turns: 5}\n");
    rig.model.push((0..4).map(|_| Step::call("todo", json!({}))));
    assert_eq!(rig.api.settled(&rig.api.start_run("go").run_id())["status"], "completed");
    let results = rig.model.last_request().tool_results();
    let warned = results.iter().map(|result| result.contains("turn_limit_warning"));
    assert_eq!(warned.collect::<Vec<_>>(), [false, false, true, true]);
    assert!(results[3].contains("next reply is the last"), "{results:?}");
}
