//! The operator's changes to keys and to users' secrets.

use std::time::Duration;

use hermes_access::{KeyChange, Keyring, UserSecrets};
use hermes_core::{Action, AuditEntry, Platform, Policy, Principal};
use hermes_secret::Secret;
use hermes_store::{Cleanup, Key, RunSet, Session};

use crate::selection::Selector;
use crate::{Error, ModelRequest, Result, UserRuns};

impl UserRuns {
    /// Keys are managed through the socket alone.
    pub fn keyring(&self) -> Result<&std::sync::Arc<Keyring>> {
        let problem = || "keys and users are managed through the control socket".to_owned();
        match self.identity.is_socket() {
            true => Ok(&self.runs.keyring),
            false => Err(Error::Forbidden { code: "insufficient_scope", problem: problem() }),
        }
    }

    pub async fn create_key(
        &self,
        name: &str,
        user: Option<Principal>,
        forwards_users: bool,
        settings: KeyChange,
    ) -> Result<(Key, Secret)> {
        let created = self
            .keyring()?
            .create(&self.identity.actor(), name, user, forwards_users, settings)
            .await?;
        tracing::info!(key = name, by = %self.identity.credential, "key created");
        Ok(created)
    }

    /// Runs that were accepted before keep the policy that they were accepted under, but for its budget.
    pub async fn update_key(
        &self,
        name: &str,
        edit: impl Fn(&mut KeyChange) -> Result<(), hermes_access::Error>,
    ) -> Result<Key> {
        let updated = self.keyring()?.update(&self.identity.actor(), name, edit).await?;
        tracing::info!(key = name, by = %self.identity.credential, "key updated");
        Ok(updated)
    }

    /// Why a policy's budget in dollars would refuse runs of its models, or of the configured one.
    pub fn price_refusals(&self, policy: &Policy) -> Vec<Error> {
        if policy.budget.and_then(|budget| budget.cost).is_none() {
            return Vec::new();
        }
        let snapshot = self.snapshot();
        let selector = Selector { snapshot: &snapshot, models: self.agent.models() };
        let refusal = |model: Option<String>| {
            let request = ModelRequest { model, ..ModelRequest::default() };
            let mut session = Session::new("new", Platform::ApiServer.name());
            let (choice, _) =
                selector.for_turn(&mut session, &request, Platform::ApiServer, false).ok()?;
            self.check_price(&snapshot, &choice, "model").err()
        };
        match &policy.models {
            Some(names) => names.iter().cloned().map(Some).filter_map(refusal).collect(),
            None => refusal(None).into_iter().collect(),
        }
    }

    pub async fn rotate_key(&self, name: &str, overlap: Duration) -> Result<(Key, Secret)> {
        let rotated = self.keyring()?.rotate(&self.identity.actor(), name, overlap).await?;
        tracing::info!(key = name, by = %self.identity.credential, "key rotated");
        Ok(rotated)
    }

    /// Also stops the key's live runs, and ends what its runs left running.
    pub async fn revoke_key(&self, name: &str) -> Result<Key> {
        let (runs, name) = (self.clone(), name.to_owned());
        // A task of its own, so that a caller who leaves cannot leave the runs at work.
        let revoked = tokio::spawn(async move {
            let key = runs.keyring()?.revoke(&runs.identity.actor(), &name).await?;
            tracing::info!(key = name, by = %runs.identity.credential, "key revoked");
            runs.stop_set(RunSet::OfKey(name.clone()), Key::revoked(), runs.actor()).await?;
            runs.clean_up(vec![Cleanup::JobsOfKey(name)]).await?;
            Ok(key)
        });
        revoked.await.map_err(|error| Error::Internal(error.to_string()))?
    }

    pub async fn user_secret_names(&self, user: &Principal) -> Result<Vec<String>> {
        Ok(self.user_secrets(user)?.all().await?.into_keys().collect())
    }

    /// `None` removes it. The user's next run has the change.
    pub async fn set_user_secret(
        &self,
        user: &Principal,
        name: &str,
        value: Option<Secret>,
    ) -> Result<()> {
        let secrets = self.user_secrets(user)?;
        match value {
            Some(value) => secrets.set(&self.identity.actor(), name, &value).await?,
            None => secrets.unset(&self.identity.actor(), name).await?,
        }
        tracing::info!(%user, name, by = %self.identity.credential, "a user's secret changed");
        Ok(())
    }

    /// Takes back a user's `always`. Returns whether there was one.
    pub async fn revoke_user_approval(&self, user: &Principal, category: &str) -> Result<bool> {
        self.keyring()?;
        let Some(approvals) = self.agent.shared_approvals(user) else { return Ok(false) };
        let was_listed = approvals.set(category, false).await?;
        if was_listed {
            let entry = AuditEntry::new(self.identity.actor(), Action::ApprovalRevoke, category);
            self.record(vec![entry.with("user", user.as_str())]).await;
        }
        Ok(was_listed)
    }

    fn user_secrets<'a>(&'a self, user: &'a Principal) -> Result<UserSecrets<'a>> {
        self.keyring().map(|_| UserSecrets { store: self.store.accounts(), user })
    }
}

impl From<hermes_access::Error> for Error {
    fn from(error: hermes_access::Error) -> Self {
        match error {
            hermes_access::Error::Store(error) => error.into(),
            error => Self::Access(error),
        }
    }
}
