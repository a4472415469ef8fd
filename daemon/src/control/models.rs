//! The `Models` service.

use std::sync::Arc;
use std::time::Duration;

use hermes_config::Snapshot;
use hermes_model::{Choice, Message, ModelError, Models};
use hermes_proto::v1;
use hermes_secret::Secret;
use tokio_util::sync::CancellationToken;
use tonic::{Request, Response, Status};

use super::lookup::{self, Peer};
use crate::Daemon;

const TEST_PROMPT: &str = "This is a connection test. Answer with the one word: ready";
const TEST_LIMIT: Duration = Duration::from_secs(120);

type Reply<T> = Result<Response<T>, Status>;

pub struct Service(pub Arc<Daemon>);

#[tonic::async_trait]
impl v1::models_server::Models for Service {
    async fn providers(
        &self,
        request: Request<v1::ProviderListRequest>,
    ) -> Reply<v1::ProviderList> {
        let runs = lookup::runs(&self.0, &request.get_ref().profile).await?;
        let options = runs.agent().models().options(&runs.profile().snapshot(), false).await;
        let providers = options.providers.into_iter().map(|option| v1::Provider {
            id: option.slug,
            name: option.name,
            key_variable: option.key_variable.map(str::to_owned),
            ready: option.authenticated,
            current: option.is_current,
            needs_key: option.needs_key,
            needs_url: option.needs_url,
        });
        Ok(Response::new(v1::ProviderList { providers: providers.collect() }))
    }

    async fn resolve(&self, request: Request<v1::ModelRequest>) -> Reply<v1::ModelResolved> {
        let (models, snapshot, choice) = self.parse(request).await?;
        let runtime = models.resolve(&snapshot, &choice).map_err(failure)?.runtime();
        Ok(Response::new(v1::ModelResolved { provider: runtime.provider, model: runtime.model }))
    }

    async fn list(&self, request: Request<v1::ModelRequest>) -> Reply<v1::ModelList> {
        let (models, snapshot, choice) = self.parse(request).await?;
        let models = models.list_models(&snapshot, &choice).await.map_err(failure)?;
        Ok(Response::new(v1::ModelList { models }))
    }

    async fn test(&self, request: Request<v1::ModelRequest>) -> Reply<v1::ModelTestResult> {
        let (models, snapshot, choice) = self.parse(request).await?;
        let route =
            models.resolve(&snapshot, &Choice { no_fallback: true, ..choice }).map_err(failure)?;
        let messages = [Message::user(TEST_PROMPT)];
        let request = hermes_model::Request { messages: &messages, ..Default::default() };
        let (never_cancelled, mut ignore) = (CancellationToken::new(), |_| {});
        let call = models.complete(&route, request, &never_cancelled, &mut ignore);
        let late = |_| {
            Status::deadline_exceeded(format!(
                "the model did not answer within {} s",
                TEST_LIMIT.as_secs()
            ))
        };
        let reply = tokio::time::timeout(TEST_LIMIT, call).await.map_err(late)?.map_err(failure)?;
        Ok(Response::new(v1::ModelTestResult { reply: reply.message.text() }))
    }
}

impl Service {
    async fn parse(
        &self,
        request: Request<v1::ModelRequest>,
    ) -> Result<(Models, Arc<Snapshot>, Choice), Status> {
        let peer = Peer::of(&request);
        let request = request.into_inner();
        let runs = lookup::runs(&self.0, &request.profile).await?;
        let snapshot = runs.profile().live(lookup::caller_environment(&peer, request.caller)).now();
        if let Some(finding) = snapshot.refuses_runs() {
            return Err(lookup::refusal(hermes_runs::Error::BrokenConfig {
                finding: finding.to_string(),
            }));
        }
        let v1::ModelChoice { model, provider, base_url, api_key } =
            request.choice.unwrap_or_default();
        let choice = Choice {
            model,
            provider,
            base_url,
            api_key: api_key.map(Secret::new),
            ..Choice::default()
        };
        Ok((runs.agent().models().clone(), snapshot, choice))
    }
}

fn failure(error: ModelError) -> Status {
    let message = lookup::bounded(error.to_string());
    match error {
        ModelError::Auth(_) => Status::unauthenticated(message),
        _ => Status::failed_precondition(message),
    }
}
