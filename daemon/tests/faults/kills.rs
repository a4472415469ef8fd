use std::collections::BTreeSet;
use std::time::Duration;

use hermes_test_support::{
    API_KEY, Home, ScriptedModel, Step, http_client, processes_with, wait_until,
};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

struct Api {
    url: String,
    client: reqwest::Client,
    runtime: Runtime,
}

impl Api {
    /// `None` unless the daemon acknowledged it.
    fn send(&self, request: reqwest::RequestBuilder) -> Option<Value> {
        self.runtime.block_on(async {
            request
                .bearer_auth(API_KEY)
                .send()
                .await
                .ok()?
                .error_for_status()
                .ok()?
                .json()
                .await
                .ok()
        })
    }

    fn get(&self, path: &str) -> Value {
        self.send(self.client.get(format!("{}{path}", self.url)))
            .unwrap_or_else(|| panic!("{path} is lost"))
    }

    fn keyed_run(&self, key: &str) -> Option<Value> {
        self.send(
            self.client
                .post(format!("{}/v1/runs", self.url))
                .header("Idempotency-Key", key)
                .json(&json!({"input": key})),
        )
    }

    fn chained_response(&self, input: &str) -> Option<Value> {
        self.send(
            self.client
                .post(format!("{}/v1/responses", self.url))
                .json(&json!({"input": input, "conversation": "one"})),
        )
    }
}

/// Calls `attempt` with `PREFIX_0`, `PREFIX_1`, ... until it fails, and returns what succeeded.
fn until_refused<T>(prefix: String, attempt: impl Fn(&str) -> Option<T>) -> Vec<(String, T)> {
    let names = (0..40).map(|count| format!("{prefix}_{count}"));
    names.map_while(|name| attempt(&name).map(|reply| (name, reply))).collect()
}

fn kill_repeatedly(rounds: u32) {
    let home = Home::new();
    let left_behind = format!("sleep 6{rounds}.{}", std::process::id());
    let model = ScriptedModel::respond({
        let sleep = left_behind.clone();
        move |request| match request.ends_with_tool_result() {
            true => Step::text("done"),
            false => Step::terminal(format!(
                "echo {} >> ~/commands; setsid {sleep} &",
                request.last_user_text()
            )),
        }
    });
    home.use_model(&model);
    let api =
        Api { url: home.enable_api(), client: http_client(), runtime: Runtime::new().unwrap() };
    // A named socket keeps hermesctl from starting a daemon of its own.
    let socket = home.path().join("hermesd.sock").display().to_string();
    let set = |key: &str| {
        (home.ctl(["--socket", &socket, "config", "set", key, "written"]).code == Some(0))
            .then_some(())
    };
    let mut random = fastrand::Rng::with_seed(8);
    let mut acknowledged = 0;

    let mut daemon = home.start();
    for round in 0..rounds {
        let (runs, responses, settings, secrets) = std::thread::scope(|scope| {
            let runs =
                scope.spawn(|| until_refused(format!("run_{round}"), |key| api.keyed_run(key)));
            let responses = scope.spawn(|| {
                until_refused(format!("response_{round}"), |input| api.chained_response(input))
            });
            let settings = scope.spawn(|| until_refused(format!("_notes.n{round}"), set));
            let secrets = scope.spawn(|| until_refused(format!("MADE_UP_SECRET_{round}"), set));
            // The moment of the kill is what varies; nothing is being waited for.
            std::thread::sleep(Duration::from_millis(random.u64(..700)));
            daemon.kill();
            (
                runs.join().unwrap(),
                responses.join().unwrap(),
                settings.join().unwrap(),
                secrets.join().unwrap(),
            )
        });
        wait_until("the commands' children to end", || processes_with(&left_behind).is_empty());
        let database = rusqlite::Connection::open(home.path().join("hermesd.db")).unwrap();
        assert_eq!(
            database
                .query_row("PRAGMA integrity_check", [], |row| row.get::<_, String>(0))
                .unwrap(),
            "ok"
        );
        drop(database);

        daemon = home.start();
        home.ctl(["config", "check"]).ok();
        for (key, accepted) in &runs {
            let replay = api.keyed_run(key).unwrap();
            assert_eq!(
                (&replay["run_id"], &replay["replayed"]),
                (&accepted["run_id"], &json!(true))
            );
            assert!(
                replay["status"] == "completed" || replay["status"] == "interrupted",
                "{replay}"
            );
        }
        for (_, response) in &responses {
            assert_eq!(
                api.get(&format!("/v1/responses/{}", response["id"].as_str().unwrap()))["status"],
                "completed"
            );
        }
        for (key, ()) in settings.iter().chain(&secrets) {
            assert_eq!(home.ctl(["config", "get", key]).ok(), "written\n", "{key}");
        }
        acknowledged += runs.len() + responses.len() + settings.len() + secrets.len();
        model.take_requests();
    }

    let commands = home.read(home.user_dir().join("commands"));
    assert_eq!(
        commands.lines().count(),
        commands.lines().collect::<BTreeSet<_>>().len(),
        "a command ran twice"
    );
    assert_eq!(model.take_rejections(), [""; 0]);
    assert!(acknowledged > 0, "every kill came before the first reply");
}

#[test]
fn nothing_acknowledged_is_lost_or_repeated_in_8_kills() {
    kill_repeatedly(8);
}

#[test]
#[ignore = "takes several minutes"]
fn opt_in_nothing_acknowledged_is_lost_or_repeated_in_200_kills() {
    kill_repeatedly(200);
}
