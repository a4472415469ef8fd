//! The cluster that `.ci/kubernetes/run` starts, and daemons that use it.

use std::process::Command;
use std::sync::LazyLock;

use hermes_test_support::{Home, Ran, run};
use serde_json::{Value, json};

use crate::conformance::rig::{Rig, unique_sleep};

pub const IMAGE: &str = "localhost/debian:test";

/// The node's address. Asking for it keeps these tests off any cluster but their own.
pub fn node() -> String {
    std::env::var("HERMESD_TEST_NODE").expect("run this under .ci/kubernetes/run")
}

/// As the administrator. The arguments are split at spaces.
pub fn kubectl_with_input(namespace: &str, arguments: &str, input: &str) -> Ran {
    node();
    let mut kubectl = Command::new("kubectl");
    run(kubectl.args(["--namespace", namespace]).args(arguments.split(' ')), input.as_bytes())
}

#[track_caller]
pub fn kubectl(arguments: &str) -> String {
    kubectl_with_input("sandboxes", arguments, "").ok()
}

pub static TOKEN: LazyLock<String> = LazyLock::new(|| {
    kubectl_with_input("sandboxes", "apply -f -", include_str!("account.yaml")).ok();
    kubectl("wait --for=create serviceaccount/default");
    kubectl("create token hermesd").trim().to_owned()
});

pub fn kubeconfig(user: Value) -> String {
    let server = format!("https://{}:6443", node());
    let cluster = json!({"server": server, "certificate-authority": "/run/cluster/apiserver.crt"});
    let context = json!({"cluster": "test", "user": "hermesd", "namespace": "sandboxes"});
    let file = json!({
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "hermesd", "user": user}],
        "contexts": [{"name": "test", "context": context}],
        "current-context": "test",
    });
    file.to_string()
}

/// A name that no other test uses.
pub fn unique_name() -> String {
    unique_sleep().replace([' ', '.'], "-")
}

/// `settings` are more lines of the `terminal` section.
pub fn rig_with(settings: &str) -> Rig {
    rig_in(Home::new(), settings)
}

pub fn rig_in(home: Home, settings: &str) -> Rig {
    home.write(home.user_dir().join(".kube/config"), kubeconfig(json!({"token": *TOKEN})));
    Rig::new(home, &format!("  backend: kubernetes\n  kubernetes_image: {IMAGE}\n{settings}"), ())
}

/// A daemon, and the name of its instance.
pub fn named_rig() -> (Rig, String) {
    let instance = unique_name();
    (rig_with(&format!("  kubernetes_instance: {instance}\n")), instance)
}

/// An instance's objects of these kinds.
pub fn objects(kinds: &str, instance: &str) -> Vec<Value> {
    let listing = kubectl(&format!("get {kinds} -l hermesd.instance={instance} -o json"));
    serde_json::from_str::<Value>(&listing).unwrap()["items"].as_array().unwrap().clone()
}

pub fn wait_until_none(kinds: &str, instance: &str, seconds: u32) {
    for kind in kinds.split(',') {
        // It fails if one goes while it starts to wait, so the listing is what counts.
        let wait = format!("wait --for=delete {kind} -l hermesd.instance={instance}");
        kubectl_with_input("sandboxes", &format!("{wait} --timeout={seconds}s"), "");
    }
    assert_eq!(objects(kinds, instance), [Value::Null; 0]);
}

/// Offers a new directory of the node as a volume of this class, since nothing provisions any.
pub fn offer_volume(class: &str) {
    let directory = format!("/var/lib/{class}");
    run(Command::new("install").args(["-d", "-m", "777", &directory]), b"").ok();
    let volume = json!({
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {"name": class},
        "spec": {
            "storageClassName": class,
            "capacity": {"storage": "100Gi"},
            "accessModes": ["ReadWriteOnce"],
            "hostPath": {"path": directory},
        },
    });
    kubectl_with_input("default", "create -f -", &volume.to_string()).ok();
}
