//! Waits for a pod to run, and finds Kubernetes' own words for why one does not.

use std::pin::pin;
use std::time::Duration;

use futures_util::StreamExt;
use serde::Deserialize;
use tokio::time::{sleep, timeout};

use super::api::{Api, CONTAINER, Kind, Metadata};
use super::kind::NAME;
use crate::Error;
use crate::remote::unavailable;

pub(super) const POLL: Duration = Duration::from_millis(250);
/// How long a node may take to report that a container has ended.
const REPORT_LIMIT: Duration = Duration::from_secs(5);

/// A container that waits for any other reason is stuck.
const ON_ITS_WAY: [&str; 3] = ["", "ContainerCreating", "PodInitializing"];
const DELETED: &str = "the pod was deleted";

#[derive(Clone, Deserialize)]
struct Pod {
    metadata: Metadata,
    #[serde(default)]
    status: Status,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    phase: String,
    reason: String,
    message: String,
    init_container_statuses: Vec<ContainerStatus>,
    container_statuses: Vec<ContainerStatus>,
}

#[derive(Clone, Deserialize)]
struct ContainerStatus {
    name: String,
    #[serde(default)]
    state: State,
}

#[derive(Clone, Default, Deserialize)]
struct State {
    waiting: Option<Cause>,
    running: Option<Cause>,
    terminated: Option<Cause>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Cause {
    reason: String,
    message: String,
    exit_code: i32,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event {
    r#type: String,
    reason: String,
    message: String,
}

fn words(reason: &str, message: &str) -> String {
    if message.is_empty() { reason.to_owned() } else { format!("{reason}: {}", message.trim()) }
}

impl Pod {
    fn is_running(&self) -> bool {
        let mut containers = self.status.container_statuses.iter();
        containers.any(|container| container.name == CONTAINER && container.state.running.is_some())
    }

    /// Why it has ended or will not start.
    fn failure(&self) -> Option<String> {
        let Status { phase, reason, message, .. } = &self.status;
        if !reason.is_empty() && phase == "Failed" {
            return Some(words(reason, message));
        }
        if self.metadata.deletion_timestamp.is_some() {
            return Some(DELETED.to_owned());
        }
        let containers = &self.status.container_statuses;
        let mut all = self.status.init_container_statuses.iter().chain(containers);
        let cause = all.find_map(|ContainerStatus { name, state }| {
            let stuck = state.waiting.as_ref().filter(|wait| !ON_ITS_WAY.contains(&&*wait.reason));
            let ended = state.terminated.as_ref();
            stuck.or(ended.filter(|end| name == CONTAINER || end.exit_code != 0))
        });
        cause.map(|cause| words(&cause.reason, &cause.message))
    }
}

/// The caller limits the time.
pub(super) async fn running(api: &Api, name: &str) -> Result<(), Error> {
    let failed = |why: &str| unavailable(NAME, format!("the pod {name} cannot start: {why}"));
    let outcome = |pod: &Pod| match pod.failure() {
        Some(why) => Some(Err(failed(&why))),
        None => pod.is_running().then_some(Ok(())),
    };
    loop {
        let pod: Pod = api.get(Kind::Pod, name).await?.ok_or_else(|| failed(DELETED))?;
        if let Some(outcome) = outcome(&pod) {
            return outcome;
        }
        let mut changes = pin!(api.watch::<Pod>(Kind::Pod, &pod.metadata).await?);
        while let Some(Some(pod)) = changes.next().await {
            if let Some(outcome) = outcome(&pod) {
                return outcome;
            }
        }
        sleep(POLL).await;
    }
}

/// The latest warning about a pod that is still waiting, or else the latest event.
pub(super) async fn cause_of_delay(api: &Api, name: &str) -> String {
    let query = format!("fieldSelector=involvedObject.kind%3DPod,involvedObject.name%3D{name}");
    match api.list::<Event>(Kind::Event, &query).await {
        Ok(events) => {
            let warning = events.iter().rfind(|event| event.r#type == "Warning");
            match warning.or(events.last()) {
                Some(event) => words(&event.reason, &event.message),
                None => "Kubernetes gives no reason".to_owned(),
            }
        }
        Err(error) => error.to_string(),
    }
}

/// Nothing, if the pod seems to run still.
pub(super) async fn cause_of_end(api: &Api, name: &str) -> Option<String> {
    let ask = async {
        loop {
            match api.get::<Pod>(Kind::Pod, name).await.ok()?.map(|pod| pod.failure()) {
                None => return Some(DELETED.to_owned()),
                Some(None) => sleep(POLL).await,
                Some(cause) => return cause,
            }
        }
    };
    timeout(REPORT_LIMIT, ask).await.ok()?
}
