//! Three replicas under load, through seeded kills, freezes, cut links and database restarts.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread::{scope, sleep};
use std::time::Duration;

use hermes_test_support::{
    API_KEY, ScriptedModel, Signal, Step, http_client, wait_for, wait_until,
};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use super::cluster::Cluster;
use super::is_ready;

const CLIENTS: usize = 4;
const ENDS: [&str; 4] = ["run.completed", "run.failed", "run.cancelled", "run.interrupted"];

/// A job `SESSION-NUMBER` makes two commands. Each holds its session's lock for a while, and one
/// that finds it held writes `overlap`. Every third job asks before its second.
fn model() -> ScriptedModel {
    ScriptedModel::respond(|request| {
        let turns = request.turns();
        let is_job = |(role, text): &(String, String)| role == "user" && text.starts_with("job");
        let start = turns.iter().rposition(is_job).unwrap();
        let job = turns[start].1.split_whitespace().next().unwrap();
        let (session, _) = job.split_once('-').unwrap();
        let command = |name, more| {
            Step::terminal(format!(
                "(flock -n 9 || echo overlap; echo {job}-{name}; sleep 0.3) \
                 9>$SHARED/{session} >>$SHARED/commands{more}"
            ))
        };
        let asks =
            if job.ends_with(['0', '3', '6']) { "; dd if=/dev/null of=/dev/null" } else { "" };
        match turns[start..].iter().filter(|(role, _)| role == "tool").count() {
            0 => command("first", ""),
            1 => command("second", asks),
            _ => Step::chunks(["all ", "is ", "done"]),
        }
    })
}

/// It sends each request to a replica at random, and gives up on one that is slow.
struct Hopper<'a> {
    urls: &'a [String],
    random: fastrand::Rng,
    client: reqwest::Client,
    runtime: Runtime,
}

impl Hopper<'_> {
    fn send(
        &mut self,
        path: &str,
        header: Option<(&str, String)>,
        body: Option<Value>,
    ) -> Option<reqwest::Response> {
        let url = format!("{}/v1/runs{path}", self.urls[self.random.usize(..self.urls.len())]);
        let mut request = match body {
            Some(body) => self.client.post(url).json(&body),
            None => self.client.get(url),
        };
        if let Some((name, value)) = header {
            request = request.header(name, value);
        }
        let request = request.bearer_auth(API_KEY).timeout(Duration::from_secs(2));
        let response = self.runtime.block_on(async { request.send().await }).ok()?;
        assert!(matches!(response.status().as_u16(), 200 | 202 | 409 | 503), "{response:?}");
        Some(response).filter(|response| response.status().is_success())
    }

    fn json(
        &mut self,
        path: &str,
        header: Option<(&str, String)>,
        body: Option<Value>,
    ) -> Option<Value> {
        let response = self.send(path, header, body)?;
        self.runtime.block_on(response.json()).ok()
    }

    fn submit(&mut self, job: &str, session: &str) -> String {
        let accepted = wait_for("a replica to accept the run", || {
            let body = json!({"input": job, "session_id": session});
            self.json("", Some(("Idempotency-Key", job.to_owned())), Some(body))
        });
        accepted["run_id"].as_str().unwrap().to_owned()
    }

    /// Reads a run's events to their end, a few from each replica, and answers its approvals.
    fn follow(&mut self, id: &str) -> Vec<Value> {
        let mut events = Vec::<Value>::new();
        wait_for(&format!("{id} to end"), || {
            if let Some(request) = self.json(&format!("/{id}"), None, None)?.get("approval") {
                let answer = json!({"choice": "once", "request_id": request["request_id"]});
                self.send(&format!("/{id}/approval"), None, Some(answer));
            }
            let after = events.last().map(|last| ("Last-Event-ID", last["seq"].to_string()));
            let mut response = self.send(&format!("/{id}/events"), after, None)?;
            let (mut text, enough) = (String::new(), events.len() + self.random.usize(1..8));
            loop {
                text +=
                    std::str::from_utf8(&self.runtime.block_on(response.chunk()).ok()??).unwrap();
                while let Some(end) = text.find('\n') {
                    let line: String = text.drain(..=end).collect();
                    let Some(data) = line.strip_prefix("data: ") else { continue };
                    let event: Value = serde_json::from_str(data).unwrap();
                    // An error that ends the stream has no number.
                    event["seq"].as_u64()?;
                    let name = event["event"].as_str().unwrap().to_owned();
                    events.push(event);
                    if ENDS.contains(&name.as_str()) {
                        return Some(());
                    }
                    (events.len() < enough && name != "approval.request").then_some(())?;
                }
            }
        });
        events
    }
}

fn in_a_command(cluster: &Cluster<3>) -> usize {
    let sql = r#"SELECT name FROM hermesd.replicas JOIN hermesd.live_runs ON replica = id
                 WHERE phase = 'working' AND state LIKE '%"started"%' ORDER BY run DESC LIMIT 1"#;
    wait_for("a command to start", || {
        let name = cluster.database.sql(sql);
        cluster.replicas.iter().position(|it| name.ends_with(&format!(":{}", it.daemon.pid())))
    })
}

fn inject(cluster: &mut Cluster<3>, fault: usize, victim: usize) {
    let replica = &mut cluster.replicas[victim];
    let holds = format!(
        "SELECT count(*) FROM hermesd.replicas
         WHERE name LIKE '%:{}' AND expires_at > clock_timestamp() - interval '1 s'",
        replica.daemon.pid()
    );
    let outlast_lease =
        || wait_until("the lease to run out", || cluster.database.sql(&holds) == "0");
    match fault {
        0 => {
            replica.daemon.kill();
            outlast_lease();
            replica.daemon = replica.home.start();
        }
        1 => {
            replica.daemon.signal(Signal::SIGSTOP);
            outlast_lease();
            replica.daemon.signal(Signal::SIGCONT);
        }
        2 => {
            replica.link.cut();
            outlast_lease();
            replica.link.mend();
        }
        3 => cluster.database.restart(),
        4 => {
            replica.daemon.kill();
            replica.daemon = replica.home.start();
        }
        _ => {
            assert!(replica.daemon.stop().success());
            replica.daemon = replica.home.start();
        }
    }
    wait_until("the replica to be ready", || is_ready(&cluster.replicas[victim].api));
}

fn survive(faults: usize) {
    let yaml = "runs: {lease_seconds: 4, max_queued: 99}\n\
                gateway: {api_server: {max_concurrent_runs: 3}}\n";
    let mut cluster = Cluster::<3>::start(model(), yaml);
    let urls = cluster.apis().map(|api| api.url());
    let (done, ended) = (AtomicBool::new(false), AtomicUsize::new(0));
    let client = |number: usize| {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let random = fastrand::Rng::with_seed(number as u64);
        let (mut hopper, mut runs) =
            (Hopper { urls: &urls, random, client: http_client(), runtime }, Vec::new());
        while !done.load(Relaxed) {
            // Two at a time in one session, and a new session after six.
            let session = format!("job{number}x{}", runs.len() / 6);
            let jobs = [0, 1].map(|next| format!("{session}-{}", runs.len() + next));
            let ids = jobs.each_ref().map(|job| hopper.submit(job, &session));
            for (job, id) in jobs.into_iter().zip(ids) {
                runs.push((job, hopper.follow(&id), id));
                ended.fetch_add(1, Relaxed);
            }
        }
        runs
    };

    let mut random = fastrand::Rng::with_seed(14);
    let runs: Vec<_> = scope(|scope| {
        let clients: Vec<_> =
            (0..CLIENTS).map(|number| scope.spawn(move || client(number))).collect();
        let _ends_clients = Raise(&done);
        for round in 0..faults {
            // Paced by the work, so that it goes on however slow the machine is.
            let wanted = ended.load(Relaxed) + 1;
            let has_failed = || clients.iter().any(|it| it.is_finished());
            wait_until("a run to end", || ended.load(Relaxed) >= wanted || has_failed());
            if has_failed() {
                break;
            }
            let victim = random.usize(..3);
            // Half of the faults aim at a replica that is in the middle of a command.
            let victim = if random.bool() || round < 3 { in_a_command(&cluster) } else { victim };
            sleep(Duration::from_millis(random.u64(..100)));
            let fault = if round < 6 { round } else { random.usize(..6) };
            inject(&mut cluster, fault, victim);
            cluster.model.take_requests();
        }
        done.store(true, Relaxed);
        clients.into_iter().flat_map(|client| client.join().unwrap()).collect()
    });

    let commands = cluster.read("commands");
    let ran: BTreeSet<_> = commands.lines().collect();
    assert!(!ran.contains("overlap"), "two commands of one session ran at once");
    assert_eq!(ran.len(), commands.lines().count(), "a command ran twice");
    let mut seen = BTreeMap::<&str, usize>::new();
    for (job, events, id) in &runs {
        assert!(events.is_sorted_by(|a, b| a["seq"].as_u64() < b["seq"].as_u64()), "{events:#?}");
        let stored = cluster.replicas[0].api.events(id).frames();
        let mut stored = stored.iter().filter(|frame| frame.id.is_some());
        assert!(
            stored.all(|frame| events.contains(&frame.data)),
            "a reader missed some: {events:#?}"
        );
        let count = |text: &str| events.iter().filter(|it| it.to_string().contains(text)).count();
        // On a starved machine a renewal can reach a keeper too late, and the model is told so.
        let (unknown, terminated) = (count("outcome is unknown"), count(r#"exit_code\":143"#));
        let last = events.last().unwrap();
        if last["event"] == "run.completed" {
            let made =
                ["first", "second"].into_iter().filter(|it| ran.contains(&*format!("{job}-{it}")));
            let accounted_for = made.count() + unknown + terminated;
            assert!(accounted_for >= 2, "a command of {job} was lost: {events:#?}");
        } else {
            assert!(last["error"].as_str().unwrap().contains("resumed 3 times"), "{last}");
        }
        events.iter().for_each(|it| *seen.entry(it["event"].as_str().unwrap()).or_default() += 1);
        *seen.entry("unknown outcomes").or_default() += unknown;
        *seen.entry("terminated commands").or_default() += terminated;
    }
    let figures = cluster.database.sql(
        "SELECT count(*) FROM hermesd.runs;
         SELECT count(*) FROM hermesd.live_runs;
         SELECT sum(runs) FROM hermesd.live_counts;
         SELECT count(*) FILTER (WHERE number < earlier) FROM (
           SELECT number, lag(number) OVER (PARTITION BY m.session_id ORDER BY m.id) AS earlier
           FROM hermesd.messages m JOIN hermesd.runs r ON r.id = run_id) turns",
    );
    assert_eq!(figures, format!("{}\n0\n0\n0", runs.len()), "runs, live, counted, interleaved");
    assert!(seen.contains_key("run.resumed") && seen.contains_key("run.completed"), "{seen:?}");
    println!(
        "{faults} faults, {} runs, {} commands that ran once each: {seen:?}",
        runs.len(),
        ran.len()
    );
}

/// Sets a flag when dropped, also by a panic.
struct Raise<'a>(&'a AtomicBool);

impl Drop for Raise<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn every_run_ends_and_repeats_nothing_in_6_faults() {
    survive(6);
}

#[test]
#[ignore = "needs PostgreSQL, and takes about half an hour"]
fn opt_in_replicas_end_every_run_and_repeat_nothing_in_500_faults() {
    survive(500);
}
