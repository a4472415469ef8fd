//! Replicas on PostgreSQL whose sessions have pods.

use std::collections::BTreeSet;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::scope;
use std::time::Duration;

use hermes_test_support::{
    Database, Gate, Home, ScriptedModel, Signal, Step, wait_for, wait_until,
};
use serde_json::{Value, json};

use super::cluster::{objects, offer_volume, rig_in, unique_name};
use super::release::{Release, Service, offer_to_pods};
use crate::conformance::cases::sleepers;
use crate::conformance::rig::{text, unique_sleep};

const FLEET: Release = Release("fleet");

/// It runs the lines of the latest prompt that start with `$ `, and answers with the last result.
fn model() -> ScriptedModel {
    ScriptedModel::respond(|request| {
        let turns = request.turns();
        let is_prompt = |(role, text): &(String, String)| role == "user" && !text.starts_with('[');
        let turns = &turns[turns.iter().rposition(is_prompt).unwrap()..];
        let results: Vec<_> = turns.iter().filter(|(role, _)| role == "tool").collect();
        let mut commands = turns[0].1.lines().filter_map(|line| line.strip_prefix("$ "));
        match (commands.nth(results.len()), results.last()) {
            (Some(command), _) => Step::terminal(command),
            (None, Some((_, result))) => Step::text(result),
            (None, None) => Step::empty().and_sleep(Duration::from_millis(700)).and_text("plain"),
        }
    })
}

fn pods() -> BTreeSet<String> {
    FLEET.kubectl("get pods -o name").lines().map(str::to_owned).collect()
}

#[test]
#[ignore = "needs a cluster, buildah and PostgreSQL"]
fn two_replicas_fail_no_run_in_a_deletion_or_a_rolling_upgrade_and_leave_no_pod() {
    let (model, database) = (model(), Database::start());
    let mut values = FLEET.prepare(&model);
    let server = offer_to_pods(([127, 0, 0, 1], database.port()).into());
    let url = Database::url_at(server.port()).replace("127.0.0.1", &server.ip().to_string());
    let content = json!({"url": format!("{url}?sslmode=disable"), "soul": "Speak as a fleet."});
    FLEET.set_secret("database", content);
    offer_volume("fleet");
    values["database"] = json!({"secret": "database"});
    values["replicas"] = 2.into();
    values["stopDelaySeconds"] = 2.into();
    values["volumes"] = json!([{"name": "own", "secret": {"secretName": "database"}}]);
    values["volumeMounts"] =
        json!([{"name": "own", "subPath": "soul", "mountPath": "/var/lib/hermes/.hermes/SOUL.md"}]);
    values["settings"]["agent"] = json!({"restart_drain_timeout": 8});
    values["settings"]["terminal"]["kubernetes_volume_size"] = "1Gi".into();
    values["settings"]["terminal"]["kubernetes_storage_class"] = "fleet".into();
    FLEET.helm("install", &values).ok();
    FLEET.kubectl("rollout status deploy/agent --timeout=85s");
    assert_eq!(FLEET.hermesctl("status --json").json()["replicas"].as_array().unwrap().len(), 2);
    assert_eq!(FLEET.kubectl("get pvc -o name"), "");
    FLEET.kubectl("wait pdb/agent --for=jsonpath={.status.disruptionsAllowed}=1");

    let (service, sleep) = (FLEET.service(), unique_sleep());
    let id = service.submit("a", &format!("$ echo $UID >> note; {sleep}\n$ echo was $(cat note)."));
    wait_until("the command", || sleepers(&sleep) == 1);
    let owner = "SELECT split_part(name, ':', 1) FROM hermesd.replicas
                 JOIN hermesd.live_runs ON replica = id";
    FLEET.kubectl(&format!("delete pod {}", database.sql(owner)));
    assert!(service.output(&id).contains("was 1000."));
    assert!(model.last_request().contains("outcome is unknown"));
    assert!(model.last_request().system().contains("Speak as a fleet."));
    assert_eq!(sleepers(&sleep), 0);
    FLEET.kubectl("rollout status deploy/agent --timeout=85s");

    let (old, done) = (pods(), &AtomicBool::new(false));
    let commands = scope(|scope| {
        let client = |turn: fn(&Service, usize)| {
            scope.spawn(move || {
                let service = FLEET.service();
                (0..).take_while(|_| !done.load(Relaxed)).map(|n| turn(&service, n)).count()
            })
        };
        let commands = client(|service, n| {
            service.output(&service.submit("a", &format!("$ echo {n} >> turns; sleep 0.5")));
        });
        client(|service, n| {
            assert_eq!(service.output(&service.submit(&format!("s{n}"), "hi")), "plain")
        });
        client(|service, n| {
            let body = json!({"messages": [{"role": "user", "content": format!("hi {n}")}]});
            let reply = service.post("/v1/chat/completions", &format!("chat-{n}"), &body);
            assert_eq!(reply["choices"][0]["message"]["content"], "plain", "{reply}");
        });
        let upgrade = scope.spawn(|| {
            values["resources"] = json!({"limits": {"memory": "900Mi"}});
            FLEET.helm("upgrade", &values).ok();
            FLEET.kubectl("rollout status deploy/agent --timeout=85s");
            for pod in &old {
                wait_until("an old pod to go", || !pods().contains(pod));
            }
        });
        let upgraded = upgrade.join();
        done.store(true, Relaxed);
        upgraded.unwrap();
        commands.join().unwrap()
    });
    let each_once = "$ test -s turns && sort -nuc turns && echo each once";
    let compared = service.output(&service.submit("a", each_once));
    assert!(commands > 1 && compared.contains("each once"), "{compared}");
    assert_eq!(database.sql("SELECT DISTINCT status FROM hermesd.runs"), "completed");

    values["replicas"] = 0.into();
    FLEET.helm("upgrade", &values).ok();
    wait_until("every pod to go", || pods().is_empty() && FLEET.sandboxes().is_empty());
    FLEET.uninstall();
}

#[test]
#[ignore = "needs a cluster and PostgreSQL"]
fn a_frozen_replicas_command_ends_before_its_volume_goes_to_another() {
    let (database, instance, sleep) = (Database::start(), unique_name(), unique_sleep());
    offer_volume(&instance);
    let settings = format!(
        "  kubernetes_instance: {instance}\n  kubernetes_volume_size: 1Gi\n  \
         kubernetes_storage_class: {instance}\ncheckpoints: {{enabled: true}}\nruns: {{lease_seconds: 10}}\n"
    );
    let [first, second] = [(); 2]
        .map(|()| rig_in(Home::new().env("HERMESD_DATABASE_URL", database.url()), &settings));
    let pod = first.sh("a", "echo $HOSTNAME");

    // An undo that is asked of the other replica leaves the pod alone.
    let made = first.start("a", [Step::terminal("touch undone"), Step::text("done")]);
    second.home.ctl(["runs", "wait", &made]).ok();
    assert!(second.home.ctl(["runs", "undo", &made]).ok().contains("undone"));
    assert_eq!(first.sh("a", "ls; echo $HOSTNAME"), pod);

    let gate = Gate::new();
    second.model.push([Step::terminal("cat note").after(&gate), Step::text("done")]);
    let id = first.start("a", [Step::terminal(format!("trap '' TERM; echo ran >> note; {sleep}"))]);
    wait_until("the command", || sleepers(&sleep) == 1);
    first.daemon.signal(Signal::SIGSTOP);
    second.model.wait_for_requests(1);
    assert_eq!(sleepers(&sleep), 0);
    gate.open();
    second.home.ctl(["runs", "wait", &id]).ok();
    assert_eq!(text(&second.model.last_tool_json()), "ran");

    first.daemon.signal(Signal::SIGCONT);
    let left: [Value; 1] = wait_for("one pod", || objects("pods", &instance).try_into().ok());
    assert_ne!(left[0]["metadata"]["name"], pod);
}
