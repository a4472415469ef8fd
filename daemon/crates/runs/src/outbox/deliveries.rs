//! A caller's way to the outbox: sending a message, and listing and resending deliveries.

use std::collections::BTreeMap;
use std::time::Duration;

use hermes_core::{
    Action, AuditEntry, Delivery, DeliveryId, DeliveryState, Principal, Target, Time,
};
use hermes_secret::Masker;
use hermes_store::DeliveryFilter;
use tokio::time::timeout;

use super::{ID_PREFIX, delivery_id, masked_start};
use crate::{Error, Result, Runs, UserRuns, ids};

const MAX_TARGETS: usize = 32;
/// How soon a caller learns of a try that another replica has made.
const RECHECK: Duration = Duration::from_millis(250);
/// The metrics are most wanted when the store does not answer.
const COUNT_PATIENCE: Duration = Duration::from_millis(250);

/// A message that no run has to write.
#[derive(Clone, Debug)]
pub struct Notification {
    /// As in [`hermes_core::Deliver::source`].
    pub source: String,
    pub targets: Vec<Target>,
    /// Markdown. It is masked, and cut to [`Delivery::MAX_MESSAGE_BYTES`].
    pub text: String,
    /// Of one source's messages with the same key, a target gets only the first.
    pub key: Option<String>,
    /// With zero it is tried once.
    pub retry_for: Duration,
}

impl Notification {
    pub(super) fn deliveries(self, owner: &Principal) -> Vec<Delivery> {
        let Self { source, targets, text, key, retry_for } = self;
        let (key, now) = (key.unwrap_or_else(ids::request_id), Time::now());
        let delivery = |target: &Target| {
            let id = delivery_id(&[owner.as_str(), &source, &key, &target.to_string()]);
            Delivery {
                owner: Some(owner.clone()),
                source: source.clone(),
                // The same for all, which shows that they are one message.
                created_at: now,
                retry_until: now + retry_for,
                ..Delivery::new(id, target, Delivery::MESSAGE, text.clone())
            }
        };
        targets.iter().map(delivery).collect()
    }
}

pub(super) fn message_text(masker: &Masker, text: &str) -> String {
    match masked_start(masker, text, Delivery::MAX_MESSAGE_BYTES) {
        (start, true) => format!("{start}\n\n(The message was too long, and is cut here.)"),
        (whole, false) => whole,
    }
}

impl UserRuns {
    /// The bots are the operator's, so other users send only where their policy says.
    pub fn may_deliver(&self, targets: &[Target]) -> Result<()> {
        if targets.len() > MAX_TARGETS {
            return Err(Error::invalid(
                "deliver",
                format!("names more than {MAX_TARGETS} targets"),
            ));
        }
        let allowed = &self.identity.policy.deliver;
        for target in targets {
            // A target that does not read back would make the stored run unreadable.
            Target::for_message(&target.to_string())
                .map_err(|error| Error::invalid("deliver", format!("is wrong: {error}")))?;
            if !self.principal().is_owner() && !allowed.iter().any(|it| target.matches(it)) {
                let problem = format!(
                    "this key or token may not send to {target}; the operator can allow that with \
                     `hermesctl keys update NAME --deliver`, or `deliver` in an OIDC rule"
                );
                return Err(Error::Forbidden { code: "delivery_not_allowed", problem });
            }
        }
        Ok(())
    }

    /// Puts a message into the outbox. Returns one id for each target.
    pub async fn send(&self, notification: Notification) -> Result<Vec<DeliveryId>> {
        self.may_deliver(&notification.targets)?;
        if notification.text.trim().is_empty() {
            return Err(Error::invalid("message", "is empty"));
        }
        let settings = self.settings_for(&self.identity, self.profile.live(None)).await?;
        let text = message_text(settings.now().masker(), &notification.text);
        let targets: Vec<_> = notification.targets.iter().map(Target::to_string).collect();
        let audit =
            AuditEntry::new(self.identity.actor(), Action::DeliverySend, &notification.source)
                .with("to", &targets.join(","));
        let deliveries = Notification { text, ..notification }.deliveries(self.principal());
        let ids = deliveries.iter().map(|it| it.id.clone()).collect();
        self.outbox.enqueue(deliveries, Some(audit)).await?;
        Ok(ids)
    }

    /// Returns them once each has been tried.
    pub async fn until_tried(&self, ids: &[DeliveryId]) -> Result<Vec<Delivery>> {
        let mut tried = Vec::new();
        while let Some(id) = ids.get(tried.len()) {
            let (changed, is_closed) =
                (self.outbox.tried.notified(), self.outbox.closed.is_cancelled());
            let delivery = self.delivery(id).await?;
            if delivery.state != DeliveryState::Waiting || delivery.error.is_some() {
                tried.push(delivery);
            } else if is_closed {
                return Err(Error::DeliveryPostponed);
            } else {
                let _ = timeout(RECHECK, changed).await;
            }
        }
        Ok(tried)
    }

    /// Newest first. Only the socket sees other users' and the endpoints', but an admin sees those
    /// of a job that it names as the source.
    pub async fn deliveries(&self, filter: DeliveryFilter) -> Result<Vec<Delivery>> {
        let is_wide = self.identity.is_socket() || filter.source.is_some();
        let owner = if is_wide { self.listed_owner() } else { Some(self.principal()) };
        let filter = DeliveryFilter { owner: owner.cloned(), ..filter };
        Ok(self.outbox.store().deliveries(filter).await?)
    }

    /// The one whose id starts with `prefix`, with or without `dlv_`. It has its body.
    pub async fn delivery(&self, prefix: &str) -> Result<Delivery> {
        let digits = prefix.strip_prefix(ID_PREFIX).unwrap_or(prefix);
        let id_prefix = Some(format!("{ID_PREFIX}{digits}"));
        let filter =
            DeliveryFilter { id_prefix, with_bodies: true, limit: 2, ..Default::default() };
        let matches = if digits.is_empty() { Vec::new() } else { self.deliveries(filter).await? };
        let found = ids::only(matches, prefix, "delivery")?;
        found.ok_or_else(|| Error::DeliveryNotFound(prefix.to_owned()))
    }

    /// Tries it again now and for another day, under the same id, which it returns.
    pub async fn resend(&self, prefix: &str) -> Result<DeliveryId> {
        let Delivery { id, target, owner, .. } = self.delivery(prefix).await?;
        // The policy may have been narrowed since.
        if let (Some(_), Ok(target)) = (owner, target.parse()) {
            self.may_deliver(&[target])?;
        }
        let audit = AuditEntry::new(self.identity.actor(), Action::DeliveryResend, id.as_str());
        self.outbox.store().resend(&id, audit.with("to", &target)).await?;
        self.outbox.added.notify_one();
        Ok(id)
    }

    /// By source, why its newest message has not arrived.
    pub async fn delivery_errors(&self) -> Result<BTreeMap<String, String>> {
        Ok(self.outbox.store().delivery_errors(self.listed_owner()).await?)
    }

    fn listed_owner(&self) -> Option<&Principal> {
        let (owner, everyone) = self.listed();
        (!everyone).then_some(owner)
    }
}

impl Runs {
    /// Brings the gauge of [`Runs::metrics`] up to date.
    pub async fn count_waiting_deliveries(&self) {
        if let Ok(Ok(count)) = timeout(COUNT_PATIENCE, self.outbox.store().count_waiting()).await {
            self.metrics.waiting_deliveries.set(count as i64);
        }
    }
}
