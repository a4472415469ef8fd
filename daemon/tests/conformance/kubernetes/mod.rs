//! These run under `.ci/kubernetes/run`, which starts their cluster.

mod chart;
mod cluster;
mod release;
mod replicas;
mod speed;
mod walls;

use hermes_test_support::{Signal, Step, wait_until};
use serde_json::json;

use self::cluster::{
    TOKEN, kubeconfig, kubectl, named_rig, objects, offer_volume, rig_with, wait_until_none,
};
use super::cases::sleepers;
use super::rig::{Rig, text, unique_sleep};

const TEMPLATE: &str = "terminal.kubernetes_pod_template";

fn rig() -> Rig {
    rig_with("")
}

super::conformance!(#[ignore = "needs a cluster"]);

#[test]
#[ignore = "needs a cluster"]
fn a_daemon_that_is_frozen_or_killed_loses_its_pods_and_a_live_one_keeps_them() {
    let live = rig();
    let kept = live.sh("a", "echo $HOSTNAME");

    let (frozen, frozen_instance) = named_rig();
    let sleep = unique_sleep();
    frozen.sh("a", &format!("{sleep} &"));
    frozen.daemon.signal(Signal::SIGSTOP);

    let (mut killed, killed_instance) = named_rig();
    killed.sh("a", "true");
    killed.set(TEMPLATE, "{spec: {nodeSelector: {rack: none}}}");
    killed.start("b", [Step::terminal("true")]);
    wait_until("the pod that never starts", || objects("pods", &killed_instance).len() == 2);
    killed.daemon.kill();

    wait_until_none("pods,jobs", &frozen_instance, 85);
    wait_until_none("pods,jobs", &killed_instance, 85);
    assert_eq!(sleepers(&sleep), 0);
    assert_eq!(live.sh("a", "echo $HOSTNAME"), kept);
    frozen.daemon.signal(Signal::SIGCONT);
    assert_eq!(frozen.sh("a", "echo thawed"), "thawed");
}

#[test]
#[ignore = "needs a cluster"]
fn a_pod_follows_the_settings_holds_no_secret_and_goes_with_the_daemon() {
    let (mut rig, instance) = named_rig();
    rig.set("GRANTED_TOKEN", "made-up-granted-value");
    rig.set("terminal.env_passthrough", "[GRANTED_TOKEN]");
    let probe = "echo $UID $PWD ${#GRANTED_TOKEN} $PLAIN; test ! -e /run/secrets";
    assert_eq!(rig.sh("a", probe), "1000 /workspace 21");
    let first = json!(objects("pods,jobs", &instance));
    assert!(!first.to_string().contains("made-up"), "{first}");
    assert_eq!(first[0]["metadata"]["annotations"]["hermesd.session-id"], "a");

    rig.set("terminal.container_memory", "128");
    rig.set("terminal.container_cpu", "0.5");
    rig.set("terminal.container_disk", "0");
    let template = json!({
        "metadata": {"labels": {"team": "red"}},
        "spec": {
            "securityContext": {"runAsUser": 1234, "fsGroupChangePolicy": null},
            "containers": [{"name": "sandbox", "env": [{"name": "PLAIN", "value": "fixed"}]}],
        },
    });
    rig.set(TEMPLATE, &template.to_string());
    assert_eq!(rig.sh("a", probe), "1234 /workspace 21 fixed");
    let pods = objects("pods", &instance);
    let pod = pods.iter().find(|pod| pod["metadata"]["labels"]["team"] == "red").unwrap();
    assert_eq!(pod["spec"]["securityContext"].get("fsGroupChangePolicy"), None);
    let resources = json!({
        "limits": {"cpu": "500m", "memory": "128Mi"},
        "requests": {"cpu": "100m", "memory": "128Mi"},
    });
    assert_eq!(pod["spec"]["containers"][0]["resources"], resources);

    rig.daemon.stop();
    wait_until_none("pods,jobs", &instance, 30);
}

#[test]
#[ignore = "needs a cluster"]
fn a_pod_that_cannot_start_gives_the_reason_and_is_removed() {
    let (rig, instance) = named_rig();
    let fails_with = |reason: &str| {
        let result = rig.terminal("a", "true").to_string();
        assert!(result.contains(reason), "{reason}: {result}");
        let status = rig.home.ctl(["status"]).stdout;
        assert!(status.contains(reason), "{reason}: {status}");
    };
    rig.set("MY_TOKEN", "made-up-secret-value");
    let container =
        |fields: &str| format!("{{spec: {{containers: [{{name: sandbox, {fields}}}]}}}}");
    for (template, reason) in [
        (container("image: 'localhost/none:1', imagePullPolicy: Never"), "ErrImageNeverPull"),
        (container("env: [{name: PATH, value: /none}]"), "executable file not found"),
        (container("env: [{name: A, value: '${MY_TOKEN}'}]"), "holds the value of MY_TOKEN"),
        ("{spec: {hostNetwork: true}}".into(), "violates PodSecurity"),
        ("{spec: {nodeSelecter: {rack: a}}}".into(), "spec.nodeSelecter"),
        ("{nodeSelector: {rack: a}}".into(), "`metadata` and `spec`"),
    ] {
        rig.set(TEMPLATE, &template);
        fails_with(reason);
    }
    rig.set(TEMPLATE, "{spec: {nodeSelector: {rack: none}}}");
    for (key, value, reason) in [
        ("terminal.kubernetes_start_timeout", "4", "FailedScheduling: 0/1 nodes are available"),
        ("terminal.kubernetes_runtime_class", "absent", "RuntimeClass"),
        ("terminal.kubernetes_namespace", "default", "is forbidden"),
        ("terminal.kubernetes_namespace", "../default", "lower-case letters"),
    ] {
        rig.set(key, value);
        fails_with(reason);
    }
    wait_until_none("pods,jobs", &instance, 30);
}

#[test]
#[ignore = "needs a cluster"]
fn a_volume_follows_its_session_to_another_daemon_and_goes_with_it() {
    let instance = cluster::unique_name();
    offer_volume(&instance);
    let settings = format!(
        "  kubernetes_instance: {instance}\n  kubernetes_volume_size: 1Gi\n  \
         kubernetes_storage_class: {instance}\n"
    );
    let (first, second, sleep) = (rig_with(&settings), rig_with(&settings), unique_sleep());
    first.sh("a", &format!("echo kept > note; {sleep} &"));
    assert_eq!(second.sh("a", "cat note"), "kept");
    assert_eq!((sleepers(&sleep), objects("pods", &instance).len()), (0, 1));

    second.home.ctl(["sessions", "delete", "a", "--yes"]).ok();
    wait_until_none("pods,persistentvolumeclaims", &instance, 30);
}

#[test]
#[ignore = "needs a cluster"]
fn a_deleted_pod_is_named_as_the_cause_and_replaced() {
    let (rig, sleep) = (rig(), unique_sleep());
    let pod = rig.sh("a", "kill 1; echo $HOSTNAME");
    let run = rig.start("a", [Step::terminal(&sleep), Step::text("done")]);
    wait_until("the command", || sleepers(&sleep) == 1);
    kubectl(&format!("delete pod {pod}"));
    rig.home.ctl(["runs", "wait", &run]).ok();
    let result = rig.model.last_tool_result();
    assert!(result.contains("the pod was deleted"), "{result}");
    assert_ne!(rig.sh("a", "echo $HOSTNAME"), pod);
}

#[test]
#[ignore = "needs a cluster"]
fn shells_are_used_again_but_never_run_what_a_job_left_unread() {
    let rig = rig();
    let shell = "ps -o ppid= -p $(ps -o ppid= -p $(ps -o ppid= -p $$))";
    let mut shells: Vec<_> = (0..8).map(|_| rig.sh("a", shell)).collect();
    shells.sort();
    shells.dedup();
    assert!(shells.len() <= 4, "{shells:?}");

    let waits = "until test -e go; do sleep 0.05; done";
    let job = rig.call("a", "terminal", json!({"command": waits, "background": true}));
    let act = |action: &str, data: &str| {
        let arguments = json!({"action": action, "session_id": job["session_id"], "data": data});
        rig.call("a", "process", arguments)
    };
    act("write", &"touch /workspace/ran\0".repeat(3));
    rig.sh("a", "touch go");
    assert_eq!(act("wait", "")["exit_code"], 0);

    for number in 0..6 {
        rig.call("a", "write_file", json!({"path": format!("{number}"), "content": "x"}));
    }
    let count = "ls ran 2>/dev/null; ps -eo ppid=,comm= | grep -c '^ *0 bash'";
    wait_until("the used shells to end", || {
        text(&rig.terminal("a", count)).parse().is_ok_and(|shells: u32| shells <= 6)
    });
}

#[test]
#[ignore = "needs a cluster"]
fn a_changed_kubeconfig_applies_and_its_credentials_are_never_shown() {
    let rig = rig();
    let (file, plugin) = (rig.home.user_dir().join("other"), rig.home.user_dir().join("plugin"));
    let fails_with = |reason: &str| {
        let result = rig.terminal("a", "true").to_string();
        assert!(result.contains(reason) && !result.contains("made-up"), "{reason}: {result}");
    };
    rig.set("KUBECONFIG", file.to_str().unwrap());
    fails_with("there is no kubeconfig");
    rig.home.write(&file, "users: [{name: a, user: {token: made-up-token}");
    fails_with("is not a kubeconfig");
    rig.home.write(&file, kubeconfig(json!({"token": "made-up-token"})));
    fails_with("Unauthorized");

    let version = "client.authentication.k8s.io/v1";
    rig.home.write(&file, kubeconfig(json!({"exec": {"apiVersion": version, "command": plugin}})));
    rig.home.write_script(&plugin, "#!/bin/sh\necho made-up-token; exit 3\n");
    fails_with("the credential plugin");
    let credential =
        json!({"apiVersion": version, "kind": "ExecCredential", "status": {"token": *TOKEN}});
    rig.home.write_script(&plugin, &format!("#!/bin/sh\necho '{credential}'\n"));
    assert_eq!(rig.sh("a", "echo signed in"), "signed in");
}
