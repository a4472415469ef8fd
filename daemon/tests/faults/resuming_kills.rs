//! `kill -9` at seeded moments, under runs that resume, ask for approval and are read as they go.

use std::collections::{BTreeSet, HashMap};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{scope, sleep};
use std::time::Duration;

use hermes_test_support::{
    API_KEY, Daemon, Home, ScriptedModel, Step, http_client, wait_for, wait_until,
};
use serde_json::{Value, json};

use super::api::Api;
use super::machine::{assert_sound, query};

const CLIENTS: usize = 4;

/// Each run makes two commands that write their names, and every third asks before the second.
/// A space comes first, since an `echo` that is ended by SIGTERM may leave out its line feed.
fn model() -> ScriptedModel {
    ScriptedModel::respond(|request| {
        let prompt = request.texts("user").remove(0);
        let name = prompt.split_whitespace().next().unwrap();
        let asks =
            if name.ends_with(['0', '3', '6']) { "; dd if=/dev/null of=/dev/null" } else { "" };
        match request.tool_results().len() {
            0 => Step::terminal(format!("echo ' {name}-first' >> ~/commands")),
            1 => Step::terminal(format!("echo ' {name}-second' >> ~/commands{asks}")),
            _ => Step::chunks(["all ", "is ", "done"]),
        }
    })
}

/// Reads a run's events to their end, from one daemon after another, and answers its approvals.
fn follow(url: &str, api: &Api, id: &str) -> Vec<Value> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let (mut events, client) = (Vec::<Value>::new(), http_client());
    let approve = |request: &Value| {
        let answer = json!({"choice": "once", "request_id": request["request_id"]});
        api.post(&format!("/v1/runs/{id}/approval"), answer);
    };
    wait_for("the run to end", || {
        // An answer may have been cut short by a kill.
        if let Some(request) = api.get(&format!("/v1/runs/{id}")).acknowledged()?.get("approval") {
            approve(request);
        }
        let mut request = client.get(format!("{url}/v1/runs/{id}/events")).bearer_auth(API_KEY);
        if let Some(last) = events.last() {
            request = request.header("Last-Event-ID", last["seq"].to_string());
        }
        let mut response = runtime.block_on(async { request.send().await }).ok()?;
        let mut text = String::new();
        loop {
            text += std::str::from_utf8(&runtime.block_on(response.chunk()).ok()??).unwrap();
            while let Some(end) = text.find('\n') {
                let line: String = text.drain(..=end).collect();
                let Some(data) = line.strip_prefix("data: ") else { continue };
                let event: Value = serde_json::from_str(data).unwrap();
                let name = event["event"].as_str().unwrap().to_owned();
                if name == "approval.request" {
                    approve(&event);
                }
                events.push(event);
                if ["run.completed", "run.failed", "run.interrupted"].contains(&name.as_str()) {
                    return Some(());
                }
            }
        }
    });
    events
}

fn kill_repeatedly(kills: u32) {
    let (home, model) = (Home::new(), model());
    home.use_model(&model);
    home.append("config.yaml", "runs: {on_restart: resume, max_queued: 9}\n");
    home.append("config.yaml", "gateway: {api_server: {max_concurrent_runs: 3}}\n");
    let url = home.enable_api();
    let (api, done) = (Api::new(url.clone()), AtomicBool::new(false));
    let client = |client: usize| {
        let mut runs = Vec::new();
        while !done.load(Relaxed) {
            let key = format!("job{client}x{}", runs.len());
            let accepted = wait_for("a daemon", || api.keyed_run(&key).acknowledged());
            runs.push((key, follow(&url, &api, accepted["run_id"].as_str().unwrap())));
        }
        runs
    };

    let (mut daemon, mut random) = (home.start(), fastrand::Rng::with_seed(12));
    let runs: Vec<_> = scope(|scope| {
        let clients: Vec<_> =
            (0..CLIENTS).map(|number| scope.spawn(move || client(number))).collect();
        for _ in 0..kills {
            // Paced by the work, so that it goes on however slow the machine is.
            let requests = model.request_count() + random.usize(..2 * CLIENTS);
            wait_until("requests", || {
                model.request_count() >= requests || clients.iter().any(|it| it.is_finished())
            });
            sleep(Duration::from_micros(random.u64(..30_000)));
            daemon.kill();
            model.take_requests();
            daemon = if random.u8(..4) == 0 {
                Daemon::spawn(home.command("hermesd"))
            } else {
                home.start()
            };
        }
        done.store(true, Relaxed);
        clients.into_iter().flat_map(|client| client.join().unwrap()).collect()
    });

    let commands = home.read(home.user_dir().join("commands"));
    let ran: BTreeSet<_> = commands.split_whitespace().collect();
    assert_eq!(ran.len(), commands.split_whitespace().count(), "a command ran twice");
    let mut seen = HashMap::<&str, usize>::new();
    for (key, events) in &runs {
        assert!(events.is_sorted_by(|a, b| a["seq"].as_u64() < b["seq"].as_u64()), "{events:#?}");
        let last = events.last().unwrap();
        let unknown =
            events.iter().filter(|it| it.to_string().contains("outcome is unknown")).count();
        if last["event"] == "run.completed" {
            let count = ["first", "second"]
                .iter()
                .filter(|it| ran.contains(&*format!("{key}-{it}")))
                .count();
            assert!(count + unknown >= 2, "a command of {key} was lost: {events:#?}");
        } else {
            assert!(last["error"].as_str().unwrap().contains("resumed 3 times"), "{last}");
        }
        events.iter().for_each(|it| *seen.entry(it["event"].as_str().unwrap()).or_default() += 1);
        *seen.entry("unknown").or_default() += unknown;
    }
    assert_eq!(query::<i64>(&home, "SELECT count(*) FROM runs") as usize, runs.len());
    assert_eq!(query::<i64>(&home, "SELECT count(*) FROM live_runs"), 0);
    assert_sound(&home);
    let count = |name: &str| seen.get(name).copied().unwrap_or_default();
    assert!(count("run.resumed") > 0 && count("run.completed") > 0, "{seen:?}");
    println!(
        "{kills} kills: {} runs completed and {} were given up, with {} resumptions, {} approvals \
         and {} unknown outcomes; {} commands ran, each once",
        count("run.completed"),
        count("run.interrupted"),
        count("run.resumed"),
        count("approval.responded"),
        count("unknown"),
        ran.len()
    );
}

#[test]
fn every_resumable_run_ends_and_repeats_nothing_in_12_kills() {
    kill_repeatedly(12);
}

#[test]
#[ignore = "takes several minutes"]
fn opt_in_every_resumable_run_ends_and_repeats_nothing_in_1000_kills() {
    kill_repeatedly(1000);
}

#[test]
#[ignore = "takes half an hour with release builds"]
fn opt_in_every_resumable_run_ends_and_repeats_nothing_in_10000_kills() {
    kill_repeatedly(10_000);
}
