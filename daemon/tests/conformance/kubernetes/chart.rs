//! The Containerfile and the Helm chart, installed on the cluster.

use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::process::Command;
use std::{fs, io, thread};

use hermes_test_support::{
    API_KEY, Ran, ScriptedModel, Step, checkout, http_client, program, run, wait_until,
};
use serde_json::{Value, json};

use super::cluster::{IMAGE, kubectl_with_input, node, offer_volume};
use crate::conformance::cases::sleepers;
use crate::conformance::rig::unique_sleep;

const OUR_IMAGE: &str = "localhost/hermesd:test";
const SANDBOXES: &str = "team-agent-sandboxes";

#[track_caller]
fn kubectl(arguments: &str) -> String {
    kubectl_with_input("team", arguments, "").ok()
}

fn hermesctl(arguments: &str) -> Ran {
    kubectl_with_input(
        "team",
        &format!("exec deploy/agent -c hermesd -- hermesctl {arguments}"),
        "",
    )
}

fn helm(verb: &str, values: &Value) -> Ran {
    let mut helm = Command::new("helm");
    helm.args(verb.split(' ')).arg("agent").arg(checkout().join("packaging/helm/hermesd"));
    run(helm.args(["--namespace", "team", "--values", "-"]), values.to_string().as_bytes())
}

/// Builds the Containerfile's last stage around the programs under test, and gives it to the node.
fn build_image() {
    // In memory, under `.ci/kubernetes/run`.
    node();
    let scratch = tempfile::tempdir_in("/var/lib").unwrap();
    let step = |line: &str| {
        let mut bash = Command::new("bash");
        bash.args(["-euc", line]).current_dir(scratch.path()).env("CHECKOUT", checkout());
        run(bash.env("BUILT", program("hermesd").parent().unwrap()), b"").ok();
    };
    let buildah = "buildah --root $PWD/storage --runroot $PWD/run --storage-driver overlay";
    fs::create_dir(scratch.path().join("programs")).unwrap();
    step("for name in hermesd hermesctl; do strip -o programs/$name \"$BUILT\"/$name; done");
    step("cp /etc/ssl/certs/ca-certificates.crt programs");
    step(&format!("ctr images export base.tar {IMAGE}; {buildah} pull docker-archive:base.tar"));
    step(&format!(
        "{buildah} build --isolation chroot --pull-never --build-arg RUNTIME={IMAGE} \
         --build-context programs=programs -f \"$CHECKOUT\"/packaging/Containerfile -t {OUR_IMAGE} programs"
    ));
    step(&format!("{buildah} push {OUR_IMAGE} docker-archive:ours.tar:{OUR_IMAGE}"));
    step("ctr images import ours.tar");
}

/// Passes connections on from an address that pods can reach.
fn offer_to_pods(server: SocketAddr) -> SocketAddr {
    let listener = TcpListener::bind((node(), 0)).unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        for near in listener.incoming().flatten() {
            let Ok(far) = TcpStream::connect(server) else { return };
            let copies = (near.try_clone().unwrap(), far.try_clone().unwrap());
            for (mut from, mut to) in [copies, (far, near)] {
                thread::spawn(move || {
                    let _ = io::copy(&mut from, &mut to);
                    to.shutdown(Shutdown::Write)
                });
            }
        }
    });
    address
}

fn set_keys(more: &str) {
    let keys = format!("API_SERVER_KEY={API_KEY}\nMODEL_KEY={}\n{more}", ScriptedModel::KEY);
    let secret = json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "keys"},
        "stringData": {".env": keys},
    });
    kubectl_with_input("team", "apply -f -", &secret.to_string()).ok();
}

/// Submits a run through the Service, which takes a moment to learn of a new pod.
fn submit(model: &ScriptedModel, command: &str) -> String {
    model.push([Step::terminal(command), Step::text("done")]);
    let service = kubectl("get service agent -o jsonpath={.spec.clusterIP}");
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let reply: Value = hermes_test_support::wait_for("the Service", || {
        runtime.block_on(async {
            let request = http_client().post(format!("http://{service}:8642/v1/runs"));
            let request = request.json(&json!({"input": "go", "session_id": "a"}));
            request.bearer_auth(API_KEY).send().await.ok()?.json().await.ok()
        })
    });
    reply["run_id"].as_str().unwrap_or_else(|| panic!("{reply}")).to_owned()
}

fn output_of(model: &ScriptedModel, command: &str) -> String {
    hermesctl(&format!("runs wait {}", submit(model, command))).ok();
    crate::conformance::rig::text(&model.last_tool_json()).to_owned()
}

#[test]
#[ignore = "needs a cluster, and buildah"]
fn a_release_runs_commands_in_pods_follows_its_settings_and_leaves_no_pod() {
    build_image();
    offer_volume("home");
    kubectl("create namespace team");
    kubectl("label namespace team pod-security.kubernetes.io/enforce=restricted");
    set_keys("");
    let model = ScriptedModel::start([]);
    let mut values = json!({
        "image": OUR_IMAGE,
        "secret": "keys",
        "storage": {"className": "home"},
        "settings": {
            "model": {
                "provider": "custom",
                "base_url": format!("http://{}/v1", offer_to_pods(model.address())),
                "default": ScriptedModel::NAME,
                "api_key": "${MODEL_KEY}",
            },
            "terminal": {"kubernetes_image": IMAGE, "env_passthrough": ["MY_TOKEN"]},
            "agent": {"restart_drain_timeout": 1},
        },
    });
    helm("install", &values).ok();
    kubectl("rollout status deploy/agent --timeout=85s");
    let probe = "echo $UID ${HOSTNAME%%-*} ${#MY_TOKEN}";
    assert_eq!(output_of(&model, probe), "1000 hermesd 0");
    let report = hermesctl("doctor").ok();
    assert!(!report.contains("lets other users in"), "{report}");

    for (key, source) in [("terminal.timeout", "configmap/agent"), ("MY_TOKEN", "secret/keys")] {
        let refusal = hermesctl(&format!("config set {key} 12345678")).exits(1).stderr;
        assert!(refusal.contains(source), "{refusal}");
    }
    let identity = "get pods -o jsonpath={..uid}{..restartCount}";
    let before = kubectl(identity);
    set_keys("MY_TOKEN=made-up-value\n");
    values["settings"]["terminal"]["timeout"] = 77.into();
    helm("upgrade", &values).ok();
    wait_until("the new setting and key", || {
        hermesctl("config get terminal.timeout").ok().trim() == "77"
            && hermesctl("config get MY_TOKEN").code == Some(0)
    });
    assert_eq!(output_of(&model, probe), "1000 hermesd 13");
    assert_eq!(kubectl(identity), before);
    let log = kubectl("logs deploy/agent -c hermesd");
    assert!(!log.contains("not updated"), "{log}");

    let sleep = unique_sleep();
    let cut_short = submit(&model, &sleep);
    wait_until("the command", || sleepers(&sleep) == 1);
    kubectl("delete pod -l app.kubernetes.io/name=hermesd");
    assert_eq!(sleepers(&sleep), 0);
    let sandboxes = || kubectl_with_input(SANDBOXES, "get pods,jobs -o name", "").ok();
    wait_until("the session's pod to go", || sandboxes().is_empty());
    kubectl("rollout status deploy/agent --timeout=85s");
    let stored = hermesctl(&format!("runs show {cut_short}")).stdout;
    assert!(stored.contains("interrupted"), "{stored}");

    run(Command::new("helm").args(["uninstall", "agent", "--namespace", "team"]), b"").ok();
    assert_eq!(kubectl("get pvc -o name").trim(), "persistentvolumeclaim/agent");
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
        let refusal = helm("template", &values).exits(1).stderr;
        assert!(refusal.contains(reason), "{refusal}");
    }
}
