//! `kill -9` at seeded moments, under keyed runs, chained responses and writes to both files.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread::{scope, sleep};
use std::time::Duration;

use hermes_test_support::{Daemon, Home, ScriptedModel, Step, processes_with, wait_until};
use serde_json::{Value, json};

use super::api::Api;
use super::machine::{assert_sound, descendants};

/// What one client was told in one round.
struct Told<T> {
    acknowledged: Vec<(String, T)>,
    /// The request that the kill cut short.
    unanswered: String,
}

struct Trial {
    home: Home,
    api: Api,
    /// Kills are paced by turns: settings are so much quicker that no turn would ever finish.
    turns: AtomicUsize,
}

impl Trial {
    /// Calls `attempt` with `PREFIX_0`, `PREFIX_1`, ... until it fails.
    fn until_refused<T>(&self, prefix: String, attempt: impl Fn(&str) -> Option<T>) -> Told<T> {
        let mut acknowledged = Vec::new();
        loop {
            let name = format!("{prefix}_{}", acknowledged.len());
            let Some(reply) = attempt(&name) else {
                return Told { acknowledged, unanswered: name };
            };
            acknowledged.push((name, reply));
        }
    }

    /// Each waits for the one before, so that the others get their share of a small machine.
    fn keyed_runs(&self, round: u32) -> Told<String> {
        self.until_refused(format!("run_{round}"), |key| {
            let id = self.api.keyed_run(key).acknowledged()?["run_id"].as_str()?.to_owned();
            self.api.get(&format!("/v1/runs/{id}/events"));
            self.turns.fetch_add(1, Relaxed);
            Some(id)
        })
    }

    /// A conversation goes on across five kills.
    fn responses(&self, round: u32) -> Told<Value> {
        self.until_refused(format!("response_{round}"), |input| {
            let body = json!({"input": input, "conversation": format!("chain_{}", round / 5)});
            let response = self.api.post("/v1/responses", body).acknowledged()?;
            self.turns.fetch_add(1, Relaxed);
            Some(response)
        })
    }

    fn settings(&self, prefix: String) -> Told<()> {
        // A named socket keeps hermesctl from starting a daemon of its own.
        let socket = self.home.path().join("hermesd.sock").display().to_string();
        self.until_refused(prefix, |key| {
            let set = self.home.ctl(["--socket", &socket, "config", "set", key, "written"]);
            (set.code == Some(0)).then_some(())
        })
    }

    fn commands(&self) -> Vec<String> {
        self.home.read(self.home.user_dir().join("commands")).lines().map(Into::into).collect()
    }

    fn assert_runs_kept(&self, runs: &Told<String>) {
        for (key, id) in &runs.acknowledged {
            let replay = self.api.keyed_run(key).json();
            assert_eq!((&replay["run_id"], &replay["replayed"]), (&json!(id), &json!(true)));
            let status = replay["status"].as_str().unwrap();
            let has_run = self.commands().contains(key);
            assert!(status == "interrupted" || (status == "completed" && has_run), "{replay}");
            assert_eq!(self.api.events(id).pop().unwrap()["event"], format!("run.{status}"));
        }
        // As a client would. If the first request was committed, this one must start nothing.
        self.api.settled(&self.api.keyed_run(&runs.unanswered).run_id());
    }

    fn assert_responses_kept(&self, responses: &Told<Value>) {
        for (_, response) in &responses.acknowledged {
            let stored =
                self.api.get(&format!("/v1/responses/{}", response["id"].as_str().unwrap()));
            assert_eq!(&stored.json(), response);
        }
    }
}

fn kill_repeatedly(rounds: u32) {
    let left_behind = format!("sleep 6{rounds}.{}", std::process::id());
    let model = ScriptedModel::respond({
        let left_behind = left_behind.clone();
        move |request| {
            // A prompt that a kill left unanswered may be joined to the next.
            let prompt = request.last_user_text();
            let name = prompt.split_whitespace().last().unwrap();
            match request.ends_with_tool_result() {
                true => Step::text("done"),
                false => {
                    Step::terminal(format!("echo {name} >> ~/commands; setsid {left_behind} &"))
                }
            }
        }
    });
    let home = Home::new();
    home.use_model(&model);
    let trial = Trial { api: Api::new(home.enable_api()), home, turns: 0.into() };
    let (home, mut random) = (&trial.home, fastrand::Rng::with_seed(9));
    let (mut all_runs, mut all_responses, mut all_settings) = (Vec::new(), 0, Vec::new());

    let mut daemon = home.start();
    for round in 0..rounds {
        let enough = trial.turns.load(Relaxed) + random.usize(..6);
        let (runs, responses, settings, children) = scope(|scope| {
            let runs = scope.spawn(|| trial.keyed_runs(round));
            let responses = scope.spawn(|| trial.responses(round));
            let settings = [format!("_notes.n{round}"), format!("MADE_UP_SECRET_{round}")]
                .map(|prefix| scope.spawn(|| trial.settings(prefix)));
            wait_until("turns", || trial.turns.load(Relaxed) >= enough);
            // The moment of the kill is what varies; nothing is being waited for.
            sleep(Duration::from_micros(random.u64(..80_000)));
            let children = descendants(&daemon);
            let early = runs.is_finished()
                || responses.is_finished()
                || settings.iter().any(|writer| writer.is_finished());
            daemon.kill();
            assert!(!early, "a request failed before the kill");
            let settings = settings.map(|writer| writer.join().unwrap());
            (runs.join().unwrap(), responses.join().unwrap(), settings, children)
        });
        wait_until("every child to end", || {
            !children.iter().any(|child| child.is_running())
                && processes_with(&left_behind).is_empty()
        });
        if round % 3 == 0 {
            let mut recovering = Daemon::spawn(home.command("hermesd"));
            sleep(Duration::from_micros(random.u64(..60_000)));
            recovering.kill();
        }

        daemon = home.start();
        home.ctl(["config", "check"]).ok();
        trial.assert_runs_kept(&runs);
        trial.assert_responses_kept(&responses);
        assert_sound(home);
        for (key, ()) in settings.into_iter().flat_map(|told| told.acknowledged) {
            assert_eq!(home.ctl(["config", "get", &key]).ok(), "written\n", "{key}");
            all_settings.push(key);
        }
        all_runs.extend(runs.acknowledged.into_iter().map(|(_, id)| id));
        all_responses += responses.acknowledged.len();
        model.take_requests();
    }

    let files = home.read("config.yaml") + &home.read(".env");
    for key in &all_settings {
        let name = key.trim_start_matches("_notes.");
        assert!(
            files.contains(&format!("{name}:")) || files.contains(&format!("{name}=")),
            "{key}"
        );
    }
    let interrupted =
        all_runs.iter().filter(|id| trial.api.run(id)["status"] == "interrupted").count();
    let commands = trial.commands();
    assert_eq!(commands.len(), BTreeSet::from_iter(&commands).len(), "a command ran twice");
    assert!(interrupted > 0 && !commands.is_empty(), "no kill came in the middle of the work");
    assert!(interrupted < all_runs.len() && all_responses > 0, "no kill came after finished work");
    println!(
        "{rounds} kills: {} runs ({interrupted} interrupted), {all_responses} responses and {} \
         settings were acknowledged and kept; {} commands ran, each once",
        all_runs.len(),
        all_settings.len(),
        commands.len()
    );
}

#[test]
fn nothing_acknowledged_is_lost_or_repeated_in_10_kills() {
    kill_repeatedly(10);
}

#[test]
#[ignore = "takes several minutes"]
fn opt_in_nothing_acknowledged_is_lost_or_repeated_in_200_kills() {
    kill_repeatedly(200);
}
