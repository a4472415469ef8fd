//! Has the cluster itself delete a pod whose daemon is gone, frozen or cut off.
//!
//! The pod's owner is a Job that runs nothing. The daemon keeps moving the Job's deadline; once
//! that passes, Kubernetes deletes the Job and so the pod. Nothing else built into Kubernetes
//! expires, and this needs no later daemon, no running pod, and nothing that a command can reach.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::api::{Api, Kind};
use crate::Error;

const LEASE: Duration = Duration::from_secs(60);
const RENEW_EVERY: Duration = Duration::from_secs(15);

/// The Job for a pod. Its template is never used, but policies may judge it as they do the pod.
pub(super) fn job(pod: &Value) -> Value {
    let metadata = &pod["metadata"];
    json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": metadata["name"], "labels": metadata["labels"]},
        "spec": {
            "parallelism": 0,
            "activeDeadlineSeconds": LEASE.as_secs(),
            "ttlSecondsAfterFinished": 0,
            "template": {"metadata": {"labels": metadata["labels"]}, "spec": pod["spec"]},
        },
    })
}

/// Deletes its pod when dropped.
pub(super) struct Lease {
    api: Api,
    name: String,
    /// `None` once it has ended.
    renewals: parking_lot::Mutex<Option<AbortOnDropHandle<()>>>,
}

impl Lease {
    /// Creates the Job, and then the pod, which is called `name`.
    pub async fn create(api: &Api, name: &str, mut pod: Value) -> Result<Self, Error> {
        let renewals = AbortOnDropHandle::new(tokio::spawn(renew(api.clone(), name.to_owned())));
        let lease =
            Self { api: api.clone(), name: name.to_owned(), renewals: Some(renewals).into() };
        let uid = api.create(Kind::Job, &job(&pod)).await?.metadata.uid;
        // Not as its controller, or the Job would disown a pod that it did not make.
        pod["metadata"]["ownerReferences"] =
            json!([{"apiVersion": "batch/v1", "kind": "Job", "name": name, "uid": uid}]);
        api.create(Kind::Pod, &pod).await?;
        Ok(lease)
    }

    pub async fn end(&self) {
        if self.renewals.lock().take().is_some() {
            delete(self.api.clone(), self.name.clone()).await;
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let (Some(_), Ok(runtime)) =
            (self.renewals.get_mut().take(), tokio::runtime::Handle::try_current())
        {
            runtime.spawn(delete(self.api.clone(), self.name.clone()));
        }
    }
}

async fn renew(api: Api, name: String) {
    let started = Instant::now();
    loop {
        tokio::time::sleep(RENEW_EVERY).await;
        let deadline = (started.elapsed() + LEASE).as_secs();
        match api
            .patch(Kind::Job, &name, &json!({"spec": {"activeDeadlineSeconds": deadline}}))
            .await
        {
            Ok(_) => {}
            Err(error) if error.is_not_found() => return,
            Err(error) => tracing::warn!("the pod {name} ends soon unless this passes: {error}"),
        }
    }
}

async fn delete(api: Api, name: String) {
    let (pod, job) = tokio::join!(api.delete(Kind::Pod, &name), api.delete(Kind::Job, &name));
    if let Err(error) = pod.and(job) {
        tracing::warn!("the pod {name} is left to expire: {error}");
    }
}
