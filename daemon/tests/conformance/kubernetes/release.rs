//! The image, and a release of the chart called `agent`.

use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::process::Command;
use std::sync::Once;
use std::time::Duration;
use std::{fs, io, thread};

use hermes_test_support::{
    API_KEY, Ran, ScriptedModel, checkout, http_client, program, run, wait_for,
};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use super::cluster::{IMAGE, kubectl_with_input, node};

pub const OUR_IMAGE: &str = "localhost/hermesd:test";

/// By its namespace.
#[derive(Clone, Copy)]
pub struct Release(pub &'static str);

impl Release {
    /// Makes all that an installation needs, and returns values for it.
    pub fn prepare(self, model: &ScriptedModel) -> Value {
        static BUILT: Once = Once::new();
        BUILT.call_once(build_image);
        self.kubectl(&format!("create namespace {}", self.0));
        self.kubectl(&format!(
            "label namespace {} pod-security.kubernetes.io/enforce=restricted",
            self.0
        ));
        self.set_keys("");
        json!({
            "image": OUR_IMAGE,
            "secret": "keys",
            "settings": {
                "model": {
                    "provider": "custom",
                    "base_url": format!("http://{}/v1", offer_to_pods(model.address())),
                    "default": ScriptedModel::NAME,
                    "api_key": "${MODEL_KEY}",
                },
                "terminal": {"kubernetes_image": IMAGE},
            },
        })
    }

    #[track_caller]
    pub fn kubectl(self, arguments: &str) -> String {
        kubectl_with_input(self.0, arguments, "").ok()
    }

    pub fn hermesctl(self, arguments: &str) -> Ran {
        let exec = format!("exec deploy/agent -c hermesd -- hermesctl {arguments}");
        kubectl_with_input(self.0, &exec, "")
    }

    pub fn helm(self, verb: &str, values: &Value) -> Ran {
        let mut helm = Command::new("helm");
        helm.args(verb.split(' ')).arg("agent").arg(checkout().join("packaging/helm/hermesd"));
        run(helm.args(["--namespace", self.0, "--values", "-"]), values.to_string().as_bytes())
    }

    pub fn uninstall(self) {
        run(Command::new("helm").args(["uninstall", "agent", "--namespace", self.0]), b"").ok();
    }

    pub fn set_keys(self, more: &str) {
        let keys = format!("API_SERVER_KEY={API_KEY}\nMODEL_KEY={}\n{more}", ScriptedModel::KEY);
        self.set_secret("keys", json!({".env": keys}));
    }

    pub fn set_secret(self, name: &str, content: Value) {
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": content});
        kubectl_with_input(self.0, "apply -f -", &secret.to_string()).ok();
    }

    /// The names of the sessions' pods and their Jobs.
    pub fn sandboxes(self) -> String {
        kubectl_with_input(&format!("{}-agent-sandboxes", self.0), "get pods,jobs -o name", "").ok()
    }

    pub fn service(self) -> Service {
        let address = self.kubectl("get service agent -o jsonpath={.spec.clusterIP}");
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        Service { url: format!("http://{address}:8642"), client: http_client(), runtime }
    }
}

/// A client of the release's Service, which keeps its connection.
pub struct Service {
    url: String,
    client: reqwest::Client,
    runtime: Runtime,
}

impl Service {
    /// Tries again if the connection fails or the reply is 503, as OpenAI's clients do.
    pub fn post(&self, path: &str, key: &str, body: &Value) -> Value {
        let url = format!("{}{path}", self.url);
        self.send(|| self.client.post(&url).header("Idempotency-Key", key).json(body))
    }

    /// Returns the run's id.
    pub fn submit(&self, session: &str, input: &str) -> String {
        let body = json!({"input": input, "session_id": session});
        let reply = self.post("/v1/runs", &format!("{:x}", fastrand::u64(..)), &body);
        reply["run_id"].as_str().unwrap().to_owned()
    }

    /// The output of a run that must complete.
    pub fn output(&self, id: &str) -> String {
        let run = wait_for("the run to end", || {
            let run = self.send(|| self.client.get(format!("{}/v1/runs/{id}", self.url)));
            Some(run).filter(|run| run["status"] != "queued" && run["status"] != "running")
        });
        assert_eq!(run["status"], "completed", "{run}");
        run["output"].as_str().unwrap().to_owned()
    }

    fn send(&self, request: impl Fn() -> reqwest::RequestBuilder) -> Value {
        let (status, body) = wait_for("the Service", || {
            self.runtime.block_on(async {
                let request = request().bearer_auth(API_KEY).timeout(Duration::from_secs(30));
                let reply = request.send().await.ok().filter(|reply| reply.status() != 503)?;
                Some((reply.status(), reply.json::<Value>().await.ok()?))
            })
        });
        assert!(status.is_success(), "{status}: {body}");
        body
    }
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
pub fn offer_to_pods(server: SocketAddr) -> SocketAddr {
    let listener = TcpListener::bind((node(), 0)).unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        for near in listener.incoming().flatten() {
            let Ok(far) = TcpStream::connect(server) else { return };
            let copies = (near.try_clone().unwrap(), far.try_clone().unwrap());
            for (mut from, mut to) in [copies, (far, near)] {
                thread::spawn(move || {
                    let _ = to.set_nodelay(true);
                    let _ = io::copy(&mut from, &mut to);
                    to.shutdown(Shutdown::Write)
                });
            }
        }
    });
    address
}
