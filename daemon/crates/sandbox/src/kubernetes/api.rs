//! The Kubernetes API in one namespace, as far as hermesd uses it.
//!
//! Objects go out as JSON, and the server checks every field. Generated types would drop a
//! template's misspelt or newer fields without a word.

use std::time::Duration;

use futures_util::{Stream, StreamExt};
use http::Method;
use kube::Client;
use kube::api::{AttachParams, WatchEvent};
use kube::client::AuthError;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;

use super::kind::NAME;
use super::stream;
use crate::Error;
use crate::remote::{Channel, unavailable};

pub(super) const CONTAINER: &str = "sandbox";

const REQUEST_LIMIT: Duration = Duration::from_secs(15);

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Pod,
    Job,
    Claim,
    Event,
}

impl Kind {
    fn plural(self) -> &'static str {
        match self {
            Self::Pod => "pods",
            Self::Job => "jobs",
            Self::Claim => "persistentvolumeclaims",
            Self::Event => "events",
        }
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Metadata {
    pub name: String,
    pub uid: String,
    pub resource_version: String,
    pub deletion_timestamp: Option<IgnoredAny>,
}

/// Any object, by its metadata alone.
#[derive(Deserialize)]
pub(super) struct Object {
    pub metadata: Metadata,
}

#[derive(Deserialize)]
struct List<T> {
    items: Vec<T>,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot {action}: {reason}")]
pub(super) struct ApiError {
    action: String,
    reason: String,
    /// The HTTP status, if the server answered.
    code: Option<u16>,
}

impl ApiError {
    pub fn is_not_found(&self) -> bool {
        self.code == Some(404)
    }
}

impl From<ApiError> for Error {
    fn from(error: ApiError) -> Self {
        unavailable(NAME, error)
    }
}

/// The server's own words, or else the first cause. Never what a credential plugin printed.
pub(super) fn describe(error: &kube::Error) -> String {
    match error {
        kube::Error::Api(status) => status.message.clone(),
        kube::Error::Auth(AuthError::AuthExecRun { cmd, out }) => {
            format!("the credential plugin {cmd} failed ({}); run it to see why", out.status)
        }
        kube::Error::Auth(AuthError::AuthExecParse(_)) => {
            "the credential plugin did not print an ExecCredential".to_owned()
        }
        kube::Error::Service(cause) => {
            let cause: &(dyn std::error::Error + 'static) = &**cause;
            let first = std::iter::successors(Some(cause), |cause| cause.source()).last();
            format!("the API server cannot be reached ({})", first.unwrap_or(cause))
        }
        other => other.to_string(),
    }
}

/// Sends a request within the time limit.
async fn attempt<T>(
    action: String,
    request: impl Future<Output = Result<T, kube::Error>>,
) -> Result<T, ApiError> {
    let (reason, code) = match tokio::time::timeout(REQUEST_LIMIT, request).await {
        Ok(Ok(answer)) => return Ok(answer),
        Ok(Err(kube::Error::Api(status))) => (status.message, Some(status.code)),
        Ok(Err(error)) => (describe(&error), None),
        Err(_) => (format!("the API server was silent for {} s", REQUEST_LIMIT.as_secs()), None),
    };
    Err(ApiError { action, reason, code })
}

#[derive(Clone)]
pub(super) struct Api {
    client: Client,
    namespace: String,
}

impl Api {
    pub fn new(client: Client, namespace: &str) -> Self {
        Self { client, namespace: namespace.to_owned() }
    }

    fn path(&self, kind: Kind) -> String {
        let group = if matches!(kind, Kind::Job) { "apis/batch" } else { "api" };
        format!("/{group}/v1/namespaces/{}/{}", self.namespace, kind.plural())
    }

    fn request(
        &self,
        method: Method,
        kind: Kind,
        rest: &str,
        body: Option<&Value>,
    ) -> Result<http::Request<Vec<u8>>, kube::Error> {
        let format = if method == Method::PATCH { "merge-patch+json" } else { "json" };
        http::Request::builder()
            .method(method)
            .uri(self.path(kind) + rest)
            .header(http::header::CONTENT_TYPE, format!("application/{format}"))
            .header(http::header::USER_AGENT, concat!("hermesd/", env!("CARGO_PKG_VERSION")))
            .body(body.map(|body| body.to_string().into_bytes()).unwrap_or_default())
            .map_err(kube::Error::HttpError)
    }

    async fn call<T: DeserializeOwned>(
        &self,
        (verb, method): (&str, Method),
        kind: Kind,
        rest: &str,
        body: Option<&Value>,
    ) -> Result<T, ApiError> {
        let send = async { self.client.request(self.request(method, kind, rest, body)?).await };
        attempt(format!("{verb} {} in {}", kind.plural(), self.namespace), send).await
    }

    pub async fn create(&self, kind: Kind, object: &Value) -> Result<Object, ApiError> {
        self.call(("create", Method::POST), kind, "?fieldValidation=Strict", Some(object)).await
    }

    pub async fn dry_run(&self, kind: Kind, object: &Value) -> Result<Object, ApiError> {
        let query = "?fieldValidation=Strict&dryRun=All";
        self.call(("create", Method::POST), kind, query, Some(object)).await
    }

    pub async fn get<T: DeserializeOwned>(
        &self,
        kind: Kind,
        name: &str,
    ) -> Result<Option<T>, ApiError> {
        match self.call(("get", Method::GET), kind, &format!("/{name}"), None).await {
            Err(error) if error.is_not_found() => Ok(None),
            found => found.map(Some),
        }
    }

    pub async fn list<T: DeserializeOwned>(
        &self,
        kind: Kind,
        query: &str,
    ) -> Result<Vec<T>, ApiError> {
        let list: List<T> =
            self.call(("list", Method::GET), kind, &format!("?{query}"), None).await?;
        Ok(list.items)
    }

    pub async fn patch(&self, kind: Kind, name: &str, patch: &Value) -> Result<Object, ApiError> {
        self.call(("patch", Method::PATCH), kind, &format!("/{name}"), Some(patch)).await
    }

    /// What the object owns goes too. It is no error if it is gone already.
    pub async fn delete(&self, kind: Kind, name: &str) -> Result<(), ApiError> {
        let rest = format!("/{name}?propagationPolicy=Background");
        match self.call::<IgnoredAny>(("delete", Method::DELETE), kind, &rest, None).await {
            Err(error) if !error.is_not_found() => Err(error),
            _ => Ok(()),
        }
    }

    /// An object's states after the given one. An item is `None` when the object is deleted or the
    /// watch fails.
    pub async fn watch<T: Clone + DeserializeOwned>(
        &self,
        kind: Kind,
        known: &Metadata,
    ) -> Result<impl Stream<Item = Option<T>> + use<T>, ApiError> {
        let Metadata { name, resource_version: version, .. } = known;
        let query =
            format!("?watch=true&fieldSelector=metadata.name%3D{name}&resourceVersion={version}");
        let send = async {
            self.client.request_events(self.request(Method::GET, kind, &query, None)?).await
        };
        let events =
            attempt(format!("watch {} in {}", kind.plural(), self.namespace), send).await?;
        Ok(events.map(|event| match event {
            Ok(WatchEvent::Added(object) | WatchEvent::Modified(object)) => Some(object),
            _ => None,
        }))
    }

    /// The streams of the first process in a session's pod.
    pub async fn attach(&self, pod: &str) -> Result<Channel, ApiError> {
        let pods = kube::core::Request::new(self.path(Kind::Pod));
        self.connect(format!("attach to the pod {pod}"), pods.attach(pod, &streams())).await
    }

    pub async fn exec(&self, pod: &str, command: &[&str]) -> Result<Channel, ApiError> {
        let pods = kube::core::Request::new(self.path(Kind::Pod));
        let request = pods.exec(pod, command.iter().copied(), &streams());
        self.connect(format!("start a shell in the pod {pod}"), request).await
    }

    async fn connect(
        &self,
        action: String,
        request: Result<http::Request<Vec<u8>>, kube::core::request::Error>,
    ) -> Result<Channel, ApiError> {
        let send = async { self.client.connect(request.map_err(kube::Error::BuildRequest)?).await };
        let connection = attempt(action.clone(), send).await?;
        if !connection.supports_stream_close() {
            let reason = "the cluster cannot close a command's stdin; it needs Kubernetes 1.30";
            return Err(ApiError { action, reason: reason.to_owned(), code: None });
        }
        Ok(stream::channel(connection))
    }
}

fn streams() -> AttachParams {
    AttachParams::default().container(CONTAINER).stdin(true)
}
