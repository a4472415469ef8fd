//! A profile as one caller sees it.
//!
//! The store and the workers know a session as `USER/NAME`, unless it is the owner's. A caller
//! knows their own by the name alone, and an admin knows the others' as `USER/NAME`.

use std::ops::Deref;
use std::sync::Arc;

use hermes_access::{AuthError, Authenticated, ConsoleLogins, UserSecrets};
use hermes_config::{Live, Snapshot, User};
use hermes_core::{Identity, Platform, Principal, Run, Scope, SessionId, TraceContext};
use hermes_secret::{Masker, Secret};
use hermes_store::Session;
use http::HeaderMap;

use crate::{Error, Result, Runs, Runtime};

/// A door's only way to runs, sessions and responses. The door checks the caller's scopes.
#[derive(Clone)]
pub struct UserRuns {
    pub(crate) runs: Arc<Runs>,
    pub(crate) identity: Identity,
    /// Whose runs and sessions are listed. `None` is everyone's.
    listed: Option<Principal>,
    pub(crate) trace: Option<TraceContext>,
}

impl Deref for UserRuns {
    type Target = Arc<Runs>;

    fn deref(&self) -> &Arc<Runs> {
        &self.runs
    }
}

impl Runtime {
    /// The caller of a request to the profile that has these settings.
    pub async fn authenticate(
        self: &Arc<Self>,
        snapshot: &Arc<Snapshot>,
        headers: &HeaderMap,
    ) -> Result<Authenticated, AuthError> {
        let keyring = async {
            let runs = self.profile(Some(snapshot.profile())).await;
            runs.map(|runs| runs.keyring.clone()).map_err(|error| {
                tracing::warn!("keys cannot be checked: {error}");
                AuthError::Unavailable("Keys cannot be checked now. Try again shortly.".into())
            })
        };
        self.authenticator.authenticate(snapshot, headers, keyring).await
    }

    /// Who is logged in to a profile's console.
    pub fn logins<'a>(&'a self, runs: &'a Runs) -> ConsoleLogins<'a> {
        ConsoleLogins {
            authenticator: &self.authenticator,
            store: runs.store.accounts(),
            keyring: &runs.keyring,
            snapshot: runs.profile.snapshot(),
        }
    }
}

impl Runs {
    pub fn as_user(self: &Arc<Self>, identity: Identity) -> UserRuns {
        let listed = (!identity.has(Scope::Admin)).then(|| identity.principal.clone());
        UserRuns { runs: self.clone(), identity, listed, trace: None }
    }

    /// Masks the profile's secrets and the user's own.
    pub async fn masker_of(&self, user: &Principal) -> Result<Masker> {
        let secrets = UserSecrets { store: self.store.accounts(), user }.all().await?;
        let masker = self.profile.snapshot().masker().clone();
        if secrets.is_empty() {
            return Ok(masker);
        }
        Ok(masker.with(secrets.values().map(Secret::expose)))
    }

    /// `live` under the policy of a key or a token, and with its user's secrets.
    pub(crate) async fn settings_for(&self, identity: &Identity, live: Live) -> Result<Live> {
        if !identity.is_restricted() {
            return Ok(live);
        }
        let Identity { principal, policy, .. } = identity.clone();
        let secrets = UserSecrets { store: self.store.accounts(), user: &principal }.all().await?;
        Ok(live.for_user(User { principal, policy, secrets }))
    }
}

impl UserRuns {
    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    /// The runs that are submitted join this trace.
    pub fn in_trace(self, trace: Option<TraceContext>) -> Self {
        Self { trace, ..self }
    }

    /// Only the socket may ask for more than the settings of the API allow.
    pub fn platform(&self) -> Platform {
        if self.identity.is_socket() { Platform::Cli } else { Platform::ApiServer }
    }

    /// The settings under the caller's policy. For their secrets, see [`Runs::masker_of`].
    pub fn snapshot(&self) -> Arc<Snapshot> {
        let (live, Identity { principal, policy, .. }) =
            (self.profile.live(None), self.identity.clone());
        match self.identity.is_restricted() {
            true => live.for_user(User { principal, policy, secrets: Default::default() }).now(),
            false => live.now(),
        }
    }

    /// Narrows the lists to one user's runs and sessions. An empty name is the caller's.
    pub fn listing(self, user: Option<&str>) -> Result<Self> {
        let user = match user {
            None => return Ok(self),
            Some("") => self.principal().clone(),
            Some(name) => hermes_access::parse_user(name)?,
        };
        if !self.identity.sees(&user) {
            return Err(Error::MissingScope(Scope::Admin));
        }
        Ok(Self { listed: Some(user), ..self })
    }

    pub(crate) fn principal(&self) -> &Principal {
        &self.identity.principal
    }

    /// The principal for a list, and whether it has everyone's rows.
    pub(crate) fn listed(&self) -> (&Principal, bool) {
        (self.listed.as_ref().unwrap_or(self.principal()), self.listed.is_none())
    }

    /// Whose session the caller means by `name`, and its stored id.
    pub(crate) fn stored_id(&self, name: &str) -> (Principal, SessionId) {
        let named = SessionId::from(name);
        let (owner, name) = match self.identity.has(Scope::Admin) && named.name() != name {
            true => (named.owner(), named.name()),
            false => (self.principal().clone(), name),
        };
        let id = SessionId::of(&owner, name);
        (owner, id)
    }

    pub(crate) fn shown_id(&self, stored: &SessionId) -> SessionId {
        match stored.owner() {
            owner if owner == *self.principal() => stored.name().into(),
            owner => format!("{owner}/{}", stored.name()).into(),
        }
    }

    pub(crate) fn shown(&self, mut run: Run) -> Run {
        if run.ending.is_none() {
            run.shutdown_requested_at = self.activity.draining_since();
        }
        Run { session_id: self.shown_id(&run.session_id), ..run }
    }

    pub(crate) fn shown_session(&self, session: Session) -> Session {
        let parent_id = session.parent_id.as_ref().map(|id| self.shown_id(id));
        Session { id: self.shown_id(&session.id), parent_id, ..session }
    }
}
