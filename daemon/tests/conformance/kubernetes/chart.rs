//! The Containerfile and the Helm chart, installed on the cluster with SQLite.

use hermes_test_support::{ScriptedModel, Step, wait_until};
use serde_json::json;

use super::cluster::offer_volume;
use super::release::{OUR_IMAGE, Release};
use crate::conformance::cases::sleepers;
use crate::conformance::rig::{text, unique_sleep};

const TEAM: Release = Release("team");

fn submit(model: &ScriptedModel, command: &str) -> String {
    model.push([Step::terminal(command), Step::text("done")]);
    TEAM.service().submit("a", "go")
}

fn output_of(model: &ScriptedModel, command: &str) -> String {
    TEAM.hermesctl(&format!("runs wait {}", submit(model, command))).ok();
    text(&model.last_tool_json()).to_owned()
}

#[test]
#[ignore = "needs a cluster, and buildah"]
fn a_release_runs_commands_in_pods_follows_its_settings_and_leaves_no_pod() {
    let model = ScriptedModel::start([]);
    let mut values = TEAM.prepare(&model);
    offer_volume("home");
    values["storage"] = json!({"className": "home"});
    values["settings"]["terminal"]["env_passthrough"] = json!(["MY_TOKEN"]);
    values["settings"]["agent"] = json!({"restart_drain_timeout": 1});
    TEAM.helm("install", &values).ok();
    TEAM.kubectl("rollout status deploy/agent --timeout=85s");
    let probe = "echo $UID ${HOSTNAME%%-*} ${#MY_TOKEN}";
    assert_eq!(output_of(&model, probe), "1000 hermesd 0");
    let report = TEAM.hermesctl("doctor").ok();
    assert!(!report.contains("lets other users in"), "{report}");

    for (key, source) in [("terminal.timeout", "configmap/agent"), ("MY_TOKEN", "secret/keys")] {
        let refusal = TEAM.hermesctl(&format!("config set {key} 12345678")).exits(1).stderr;
        assert!(refusal.contains(source), "{refusal}");
    }
    let identity = "get pods -o jsonpath={..uid}{..restartCount}";
    let before = TEAM.kubectl(identity);
    TEAM.set_keys("MY_TOKEN=made-up-value\n");
    values["settings"]["terminal"]["timeout"] = 77.into();
    TEAM.helm("upgrade", &values).ok();
    wait_until("the new setting and key", || {
        TEAM.hermesctl("config get terminal.timeout").ok().trim() == "77"
            && TEAM.hermesctl("config get MY_TOKEN").code == Some(0)
    });
    assert_eq!(output_of(&model, probe), "1000 hermesd 13");
    assert_eq!(TEAM.kubectl(identity), before);
    let log = TEAM.kubectl("logs deploy/agent -c hermesd");
    assert!(!log.contains("not updated"), "{log}");

    let sleep = unique_sleep();
    let cut_short = submit(&model, &sleep);
    wait_until("the command", || sleepers(&sleep) == 1);
    TEAM.kubectl("delete pod -l app.kubernetes.io/name=hermesd");
    assert_eq!(sleepers(&sleep), 0);
    wait_until("the session's pod to go", || TEAM.sandboxes().is_empty());
    TEAM.kubectl("rollout status deploy/agent --timeout=85s");
    let stored = TEAM.hermesctl(&format!("runs show {cut_short}")).stdout;
    assert!(stored.contains("interrupted"), "{stored}");

    TEAM.uninstall();
    assert_eq!(TEAM.kubectl("get pvc -o name").trim(), "persistentvolumeclaim/agent");
}

#[test]
#[ignore = "needs helm"]
fn values_that_cannot_work_are_refused() {
    for (name, value, reason) in [
        ("image", json!(""), "set `image`"),
        ("secret", json!(""), "set `secret`"),
        ("replicas", json!(2), "SQLite"),
        ("replica", json!(1), "'replica' not allowed"),
        ("sandboxes", json!({"namespace": "team"}), "opens its Secrets"),
        ("settings", json!({"terminal": {"backend": "local"}}), "remove settings.terminal.backend"),
    ] {
        let mut values = json!({"image": OUR_IMAGE, "secret": "keys"});
        values[name] = value;
        let refusal = TEAM.helm("template", &values).exits(1).stderr;
        assert!(refusal.contains(reason), "{refusal}");
    }
}
