//! The pod and the claim that the settings call for.

use hermes_config::keys::terminal;
use hermes_config::{Key, Snapshot};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::api::CONTAINER;
use super::client::Cluster;
use super::kind::{KIND, NAME};
use super::template;
use crate::remote::{BOOTSTRAP, home_id, unavailable};
use crate::{Declared, Error, Walls};

/// Where commands start, and their `HOME`.
pub(super) const WORKSPACE: &str = "/workspace";

const SESSION_LABEL: &str = "hermesd.session";
const USER: u32 = 1000;

/// The most that a pod reserves. Sessions mostly wait, and a limit alone would reserve all of it.
const REQUESTED_MILLICPUS: u64 = 100;
const REQUESTED_MEGABYTES: u64 = 256;

/// The same for all of a profile's sessions. A pod is replaced when its spec changes.
#[derive(Clone, PartialEq)]
pub(super) struct PodSpec {
    pub cluster: Cluster,
    instance: String,
    profile: String,
    /// Our defaults with the template merged in.
    pod: Value,
    /// The `spec` of each session's claim.
    claim: Option<Value>,
}

impl PodSpec {
    pub fn new(snapshot: &Snapshot) -> Result<Self, Error> {
        let template = snapshot.get(&terminal::KUBERNETES_POD_TEMPLATE);
        template::check(snapshot, &template).map_err(|reason| {
            unavailable(NAME, format!("{} {reason}", terminal::KUBERNETES_POD_TEMPLATE.path()))
        })?;
        let walls = Walls::on(snapshot, &KIND, &Declared::default());
        if walls.tenant && template::may_share(&template) {
            let reason = "terminal.kubernetes_pod_template may share files or rights between \
                pods, so only the owner's commands can run in them";
            return Err(unavailable(NAME, reason));
        }
        let mut pod = defaults(snapshot, &walls);
        template::merge(&mut pod, template);
        if walls.files.is_some() {
            template::merge(&mut pod, file_wall());
        }
        let size = snapshot.get(&terminal::KUBERNETES_VOLUME_SIZE);
        let claim = size.filter(|_| snapshot.get(&terminal::CONTAINER_PERSISTENT)).map(|size| {
            json!({
                "accessModes": ["ReadWriteOnce"],
                "resources": {"requests": {"storage": size}},
                "storageClassName": snapshot.get(&terminal::KUBERNETES_STORAGE_CLASS),
            })
        });
        let instance = dns_label(snapshot, &terminal::KUBERNETES_INSTANCE)?;
        Ok(Self {
            cluster: Cluster::new(snapshot, dns_label(snapshot, &terminal::KUBERNETES_NAMESPACE)?),
            instance: instance.unwrap_or_else(|| home_id(snapshot)),
            profile: snapshot.profile().to_owned(),
            pod,
            claim,
        })
    }

    pub fn has_volume(&self) -> bool {
        self.claim.is_some()
    }

    /// A session's id need not be a valid label, and other instances may use the same one.
    fn session_hash(&self, session_id: &str) -> String {
        let digest = Sha256::digest(format!("{}/{}/{session_id}", self.instance, self.profile));
        hex::encode(&digest[..16])
    }

    /// The query that lists a session's pods.
    pub fn selector(&self, session_id: &str) -> String {
        format!("labelSelector={SESSION_LABEL}%3D{}", self.session_hash(session_id))
    }

    pub fn claim_name(&self, session_id: &str) -> String {
        format!("hermesd-{}", self.session_hash(session_id))
    }

    fn metadata(&self, name: &str, session_id: &str) -> Value {
        json!({
            "name": name,
            "labels": {
                "app.kubernetes.io/managed-by": "hermesd",
                "hermesd.instance": self.instance,
                SESSION_LABEL: self.session_hash(session_id),
            },
            "annotations": {"hermesd.profile": self.profile, "hermesd.session-id": session_id},
        })
    }

    pub fn claim(&self, session_id: &str) -> Option<Value> {
        Some(json!({
            "apiVersion": "v1",
            "kind": "PersistentVolumeClaim",
            "metadata": self.metadata(&self.claim_name(session_id), session_id),
            "spec": self.claim.as_ref()?,
        }))
    }

    /// What is added here is what the backend depends on, so it wins over the template.
    pub fn pod(&self, name: &str, session_id: &str) -> Value {
        let mut pod = self.pod.clone();
        let keeper = json!({
            "name": CONTAINER,
            // Ignoring SIGTERM keeps a command's `kill 1` or `pkill bash` from ending the pod.
            // The keeper drops its stderr, and containerd closes stdin once either output closes.
            "command": ["bash", "-c", format!("trap '' TERM; exec 9>&2; {BOOTSTRAP}")],
            "stdin": true,
            "stdinOnce": true,
            "tty": false,
        });
        let own = json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": self.metadata(name, session_id),
            "spec": {"restartPolicy": "Never", "containers": [keeper]},
        });
        template::merge(&mut pod, own);
        if self.has_volume() {
            let claim = json!({"claimName": self.claim_name(session_id)});
            let volume =
                json!({"name": "workspace", "emptyDir": null, "persistentVolumeClaim": claim});
            template::merge(&mut pod, json!({"spec": {"volumes": [volume]}}));
        }
        pod
    }
}

/// A pod that meets the `restricted` standard and has no token.
fn defaults(snapshot: &Snapshot, walls: &Walls) -> Value {
    let container = json!({
        "name": CONTAINER,
        "image": snapshot.get(&terminal::KUBERNETES_IMAGE),
        "env": [{"name": "HOME", "value": WORKSPACE}],
        "resources": resources(snapshot, walls),
        "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "volumeMounts": [
            {"name": "workspace", "mountPath": WORKSPACE},
            {"name": "hermesd", "mountPath": "/hermesd"},
        ],
    });
    json!({"spec": {
        "automountServiceAccountToken": false,
        "enableServiceLinks": false,
        "runtimeClassName": snapshot.get(&terminal::KUBERNETES_RUNTIME_CLASS),
        "terminationGracePeriodSeconds": 1,
        "securityContext": {
            "runAsNonRoot": true,
            "runAsUser": USER,
            "runAsGroup": USER,
            "fsGroup": USER,
            "fsGroupChangePolicy": "OnRootMismatch",
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "containers": [container],
        "volumes": [
            {"name": "workspace", "emptyDir": {}},
            {"name": "hermesd", "emptyDir": {"medium": "Memory"}},
        ],
    }})
}

/// A pod has none of the host's files, so this only leaves its image as it is.
fn file_wall() -> Value {
    let container = json!({
        "name": CONTAINER,
        "securityContext": {"readOnlyRootFilesystem": true},
        "volumeMounts": [{"name": "tmp", "mountPath": "/tmp"}],
    });
    json!({"spec": {"containers": [container], "volumes": [{"name": "tmp", "emptyDir": {}}]}})
}

fn resources(snapshot: &Snapshot, walls: &Walls) -> Value {
    let limits = [Some(snapshot.get(&terminal::CONTAINER_MEMORY)), walls.limits.memory_mb];
    let memory = limits.into_iter().flatten().filter(|limit| *limit > 0).min().unwrap_or(0);
    let millicpus = (snapshot.get(&terminal::CONTAINER_CPU) * 1000.0).ceil() as u64;
    let mut resources = json!({});
    for (name, limit, request, unit) in [
        ("cpu", millicpus, REQUESTED_MILLICPUS, "m"),
        ("memory", memory, REQUESTED_MEGABYTES, "Mi"),
        ("ephemeral-storage", snapshot.get(&terminal::CONTAINER_DISK), REQUESTED_MEGABYTES, "Mi"),
    ] {
        if limit > 0 {
            resources["limits"][name] = format!("{limit}{unit}").into();
            resources["requests"][name] = format!("{}{unit}", request.min(limit)).into();
        }
    }
    resources
}

/// A setting that becomes part of a path or a label.
fn dns_label(snapshot: &Snapshot, key: &Key<Option<String>>) -> Result<Option<String>, Error> {
    let is_allowed = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
    match snapshot.get(key) {
        Some(name) if name.len() > 63 || !name.bytes().all(is_allowed) => Err(unavailable(
            NAME,
            format!("{} must be at most 63 lower-case letters, digits and hyphens", key.path()),
        )),
        name => Ok(name),
    }
}
