//! OAuth for servers with `auth: oauth`. rmcp speaks the protocol; this keeps its logins on disk.

mod files;
mod login;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use hermes_config::Snapshot;
use hermes_config::keys::mcp::OAuth;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationMetadata, CredentialRefreshGuard,
    CredentialStore, OAuthClientConfig, OAuthHttpClient, OAuthHttpClientFuture, OAuthHttpRequest,
    StoredCredentials,
};
use url::Url;

use self::files::Registration;
pub(super) use self::files::{LoginFiles, namesake};
pub use self::login::McpLogin;
use crate::builtin::web::fetch::read_body;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
const AUTH_METHODS: &str = "token_endpoint_auth_methods_supported";

/// Supplies the tokens of the stored login, and renews them. The error says what to do.
pub(super) async fn resume(
    server: &str,
    url: &Url,
    settings: &OAuth,
    snapshot: &Snapshot,
) -> Result<AuthorizationManager, String> {
    let log_in = |cause: &str| format!("{cause}; run `hermesctl mcp login {server}`");
    let files = LoginFiles::new(snapshot, server);
    let (own, own_url) = (files.clone(), url.clone());
    let stored =
        blocking(move || Ok((own.tokens(&own_url)?, own.registration()?, own.metadata()?)));
    let (tokens, registration, metadata) =
        stored.await.map_err(|error| log_in(&error.to_string()))?;
    if tokens.is_none() {
        return Err(log_in("it needs a login"));
    }
    let mut manager = manager(url, snapshot).await?;
    let metadata = match metadata {
        Some(metadata) => metadata,
        None => manager.resolve_metadata().await.map_err(describe)?.metadata,
    };
    let mut client = registration.or_else(|| configured_client(settings)).unwrap_or_default();
    // A secret that was rotated in the settings needs no new login.
    if let Some(configured) =
        configured_client(settings).filter(|it| it.client_id == client.client_id)
    {
        client.client_secret = configured.client_secret.or(client.client_secret);
    }
    let issuer = metadata.issuer.clone().unwrap_or_else(|| metadata.token_endpoint.clone());
    configure(&mut manager, metadata, &client, url.as_str()).map_err(describe)?;
    manager.set_credential_store(Store {
        files,
        url: url.clone(),
        client_id: client.client_id,
        issuer,
    });
    Ok(manager)
}

async fn manager(url: &Url, snapshot: &Snapshot) -> Result<AuthorizationManager, String> {
    let client = hermes_model::http_client_with(snapshot, |it| it.timeout(REQUEST_TIMEOUT)).await;
    let client = Arc::new(Http(client.map_err(|error| error.to_string())?));
    AuthorizationManager::new_with_oauth_http_client(url.clone(), client).await.map_err(describe)
}

fn configured_client(settings: &OAuth) -> Option<Registration> {
    Some(Registration {
        client_id: settings.client_id.clone()?,
        client_secret: settings.client_secret.as_ref().map(|secret| secret.expose().to_owned()),
        ..Registration::default()
    })
}

fn configure(
    manager: &mut AuthorizationManager,
    mut metadata: AuthorizationMetadata,
    client: &Registration,
    redirect_uri: &str,
) -> Result<(), AuthError> {
    // rmcp chooses among the server's methods, but a client must use the one that it registered.
    if let Some(method) = &client.token_endpoint_auth_method {
        metadata.additional_fields.insert(AUTH_METHODS.to_owned(), vec![method.clone()].into());
    }
    manager.set_metadata(metadata);
    let mut config = OAuthClientConfig::new(&client.client_id, redirect_uri);
    config.client_secret = client.client_secret.clone();
    manager.configure_client(config)
}

/// Never with the server's address, which may hold a token.
fn describe(error: AuthError) -> String {
    match error {
        AuthError::DiscoveryRequestFailed { source, .. } => {
            format!("its OAuth settings cannot be fetched: {source}")
        }
        other => other.to_string(),
    }
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    tokio::task::spawn_blocking(work).await?
}

/// rmcp's own client would not use the profile's proxies and certificates.
struct Http(reqwest::Client);

impl OAuthHttpClient for Http {
    fn execute(&self, request: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        Box::pin(async move {
            let sent = self.0.execute(request.request.try_into()?).await;
            let response = sent.map_err(hermes_model::describe_http_error)?;
            let mut reply = http::Response::new(Vec::new());
            (*reply.status_mut(), *reply.headers_mut()) =
                (response.status(), response.headers().clone());
            // A server that needs no login may answer a probe with a stream that never ends.
            let kind = response.headers().get(http::header::CONTENT_TYPE);
            if !kind.is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream")) {
                *reply.body_mut() = read_body(response).await.map_err(|error| error.to_string())?.0;
            }
            Ok(reply)
        })
    }
}

/// Reads the files for each request, so a token that another program renewed is taken up.
#[derive(Clone)]
struct Store {
    files: LoginFiles,
    url: Url,
    client_id: String,
    issuer: String,
}

impl Store {
    async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(Self) -> io::Result<T> + Send + 'static,
    ) -> Result<T, AuthError> {
        let store = self.clone();
        let done = blocking(move || work(store)).await;
        done.map_err(|error| AuthError::CredentialStoreError(error.to_string()))
    }
}

#[async_trait]
impl CredentialStore for Store {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        let tokens = self.with(|store| store.files.tokens(&store.url)).await?;
        Ok(tokens.map(|tokens| {
            let (client, received_at) = (self.client_id.clone(), Some(tokens.received_at));
            StoredCredentials::new(client, Some(tokens.response), Vec::new(), received_at)
                .with_issuer(Some(self.issuer.clone()))
        }))
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        let Some(tokens) = credentials.token_response else { return Ok(()) };
        self.with(move |store| store.files.save_tokens(&store.url, &tokens)).await
    }

    async fn clear(&self) -> Result<(), AuthError> {
        self.with(|store| store.files.remove().map(drop)).await
    }

    async fn acquire_refresh_guard(&self) -> Result<Option<CredentialRefreshGuard>, AuthError> {
        Ok(Some(CredentialRefreshGuard::new(self.with(|store| store.files.lock()).await?)))
    }
}
