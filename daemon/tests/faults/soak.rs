//! Many mixed runs, in stages. After each the daemon is left to come to rest, and is measured.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use hermes_test_support::{Daemon, Home, ScriptedModel, Signal, Step, wait_until};
use serde_json::{Value, json};

use super::api::Api;
use super::machine::{assert_sound, descendants, descriptors, query, status_figure};

const CLIENTS: usize = 4;
/// Caches and pools have filled by the end of this stage, or of a long test's first fifth. The last
/// stage is compared with it.
const WARM_STAGE: usize = 2;
/// About 17 seconds, so that retention works beside the runs.
const RETENTION_DAYS: &str = "0.0002";
const CHAT: &str = "/v1/chat/completions";

#[derive(Clone, Copy, Debug)]
struct Figures {
    /// Resident and not backed by a file.
    memory_kib: usize,
    descriptors: usize,
    threads: usize,
    children: usize,
    database_kib: usize,
}

impl Figures {
    /// The margins are for the allocator, idle connections and idle blocking threads.
    fn is_level_with(self, warm: Self, clients: usize) -> bool {
        self.memory_kib <= warm.memory_kib + 4096
            && self.descriptors <= warm.descriptors + 2 * clients
            && self.threads <= warm.threads + clients
            && self.children <= warm.children
            && self.database_kib <= warm.database_kib + 64
    }
}

struct Soak {
    api: Api,
    daemon: Daemon,
    home: Home,
}

fn answer(prompt: &str) -> Step {
    match prompt {
        "fail" => Step::error(400, "scripted failure"),
        "hang" => Step::text("so far").and_hang(),
        "command" => Step::terminal("echo $HERMES_SESSION_ID; sleep 600 &"),
        "long command" => Step::terminal("sleep 600"),
        _ => Step::chunks(["a few ", "pieces ", "of text"]),
    }
}

fn chat(prompt: &str, stream: bool) -> Value {
    json!({"messages": [{"role": "user", "content": prompt}], "stream": stream})
}

impl Soak {
    fn one_run(&self, number: usize) {
        let api = &self.api;
        let ends =
            |id: &str, event: &str| assert_eq!(api.events(id).pop().unwrap()["event"], event);
        let stop = |prompt: &str, once: &str| {
            let id = api.start_run(prompt).run_id();
            wait_until(once, || api.run(&id)["last_event"] == once);
            api.post(&format!("/v1/runs/{id}/stop"), json!({})).json();
            ends(&id, "run.cancelled");
        };
        match (number % 100, number % 10) {
            (0, _) => {
                self.daemon.signal(Signal::SIGHUP);
                self.set("terminal.timeout", &(100 + number / 100 % 2).to_string());
                self.home.ctl(["exec", "--", "sleep 600 &"]).ok();
            }
            (10 | 50, _) => stop("long command", "tool.started"),
            (_, 0) => drop(api.post(CHAT, chat("command", false)).json()),
            (_, 1) => api.post(CHAT, chat("fail", false)).assert_refused(502, "scripted failure"),
            (_, 2) => stop("hang", "message.delta"),
            (_, 3) => ends(&api.abandon(CHAT, chat("hang", true)), "run.cancelled"),
            (_, 4) => ends(&api.start_run("hi").run_id(), "run.completed"),
            (_, 5) => {
                let conversation = format!("chain_{}", number / 100);
                api.post("/v1/responses", json!({"input": "hi", "conversation": conversation}))
                    .json();
            }
            (_, 6) => assert!(api.post(CHAT, chat("hi", true)).text.contains("[DONE]")),
            _ => drop(api.post(CHAT, chat("hi", false)).json()),
        }
    }

    fn set(&self, key: &str, value: &str) {
        self.home.ctl(["config", "set", key, value]).ok();
    }

    fn retain_for(&self, days: &str) {
        self.set("audit.retention_days", days);
        self.set("sessions.retention_days", days);
        self.set("runs.retention_days", days);
    }

    /// Lets all that is stored expire, so that the figures do not depend on the machine's speed.
    fn come_to_rest(&self) {
        self.retain_for("0.000001");
        let left = "SELECT (SELECT count(*) FROM runs) + (SELECT count(*) FROM sessions)
                      + (SELECT count(*) FROM audit)
                      + (SELECT * FROM pragma_freelist_count)";
        wait_until("retention", || query::<i64>(&self.home, left) == 0);
        self.retain_for(RETENTION_DAYS);
    }

    fn figures(&self) -> Figures {
        let size = "SELECT page_count * page_size / 1024 FROM pragma_page_count, pragma_page_size";
        Figures {
            memory_kib: status_figure(&self.daemon, "RssAnon"),
            descriptors: descriptors(&self.daemon).len(),
            threads: status_figure(&self.daemon, "Threads"),
            children: descendants(&self.daemon).len(),
            database_kib: query::<u32>(&self.home, size) as usize,
        }
    }
}

fn soak(stages: usize, runs_per_stage: usize) {
    soak_with(CLIENTS, "", stages, runs_per_stage);
}

/// Returns the figures after each stage.
fn soak_with(clients: usize, settings: &str, stages: usize, runs_per_stage: usize) -> Vec<Figures> {
    let model = ScriptedModel::respond(|request| match request.ends_with_tool_result() {
        true => Step::text("done"),
        false => answer(&request.last_user_text()),
    });
    let home = Home::new();
    home.use_model(&model);
    home.append("config.yaml", "sessions:\n  auto_prune: true\n");
    home.append("config.yaml", settings);
    let soak = Soak { api: Api::new(home.enable_api()), daemon: home.start(), home };
    soak.retain_for(RETENTION_DAYS);

    let (started, mut measured) = (Instant::now(), Vec::new());
    for stage in 0..stages {
        let (next, end) = (AtomicUsize::new(stage * runs_per_stage), (stage + 1) * runs_per_stage);
        let client = || {
            let numbers = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
            for number in numbers.take_while(|number| *number < end) {
                soak.one_run(number);
                model.take_requests();
            }
        };
        std::thread::scope(|scope| (0..clients).for_each(|_| drop(scope.spawn(client))));
        let busy = soak.figures().database_kib;
        soak.come_to_rest();
        let (figures, seconds) = (soak.figures(), started.elapsed().as_secs());
        println!("{end:>6} runs, {seconds:>4} s: {figures:?}; database before expiry {busy} KiB");
        measured.push(figures);
    }

    let warm = measured[WARM_STAGE.max(stages / 5) - 1];
    wait_until(&format!("the figures to level with {warm:?}"), || {
        soak.figures().is_level_with(warm, clients)
    });
    let log = std::fs::metadata(soak.home.path().join("hermesd.db-wal")).unwrap().len();
    assert!(log <= 8 << 20, "the write-ahead log has {log} bytes");
    assert_eq!(model.open_replies(), 0);
    assert_sound(&soak.home);
    assert!(!soak.daemon.log().contains("ERROR"));
    measured
}

#[test]
fn a_thousand_mixed_runs_level_off() {
    soak(5, 200);
}

#[test]
#[ignore = "takes several minutes"]
fn opt_in_twenty_thousand_mixed_runs_level_off() {
    soak(10, 2000);
}

#[test]
#[ignore = "takes an hour with release builds"]
fn opt_in_a_million_mixed_runs_level_off() {
    // Some of the runs wait, so it takes this many clients to keep the daemon busy.
    let stages = soak_with(32, "gateway: {api_server: {max_concurrent_runs: 64}}\n", 200, 5000);
    // A calm daemon gives memory back, which could hide growth between the stages of a busy one.
    let most = |part: &[Figures]| part.iter().map(|it| it.memory_kib).max().unwrap();
    assert!(most(&stages[160..]) <= most(&stages[40..80]) + 4096);
}

#[test]
fn an_idle_daemon_does_not_wake() {
    let (home, model) = (Home::new(), ScriptedModel::always(Step::text("ok")));
    home.use_model(&model);
    home.enable_api();
    let daemon = home.start();
    home.ctl(["chat", "-q", "hi"]).ok();
    home.ctl(["exec", "--", "true"]).ok();
    let switches = || {
        let threads = std::fs::read_dir(format!("/proc/{}/task", daemon.pid())).unwrap().flatten();
        let status =
            threads.filter_map(|it| std::fs::read_to_string(it.path().join("status")).ok());
        let status: String = status.collect();
        status.lines().filter(|line| line.contains("ctxt_switches")).collect::<String>()
    };
    wait_until("five seconds in which no thread runs", || {
        let before = switches();
        std::thread::sleep(Duration::from_secs(5));
        switches() == before
    });
}
