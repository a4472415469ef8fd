//! Telling other replicas that something has changed. The tables are the truth: a replica that
//! hears nothing, as behind a pooler, only looks more often.
//!
//! Hints are sent apart from the writes, since NOTIFY makes commits wait for each other.

use std::future::poll_fn;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::time::{sleep, timeout};
use tokio_postgres::AsyncMessage;

use super::handle::Shared;
use super::values::params;
use crate::Result;

/// Changes within this time share one hint, and hints within it one look.
const GAP: Duration = Duration::from_millis(5);
const LOOK_EVERY: Duration = Duration::from_secs(1);
const LOOK_UNHINTED_EVERY: Duration = Duration::from_millis(50);
/// Each renewal of a lease sends a hint, so after this much silence hints are not arriving.
const SILENCE: Duration = Duration::from_millis(2500);
/// After this much, the connection is replaced.
const LONG_SILENCE: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(super) struct Hints {
    /// Whether there is another replica. With none, no hint is sent or listened for.
    has_others: watch::Sender<bool>,
    unsent: Notify,
    received: Notify,
    heard_at: Mutex<Option<Instant>>,
}

impl Hints {
    pub fn send(&self) {
        if *self.has_others.borrow() {
            self.unsent.notify_one();
        }
    }

    /// As if a hint had come.
    pub fn wake(&self) {
        self.received.notify_one();
    }

    pub fn note_others(&self, has_others: bool) {
        self.has_others
            .send_if_modified(|known| std::mem::replace(known, has_others) != has_others);
        self.send();
    }

    pub async fn until_worth_looking(&self) {
        sleep(GAP).await;
        let hears = self.heard_at.lock().is_some_and(|at| at.elapsed() < SILENCE);
        let is_unhinted = *self.has_others.borrow() && !hears;
        let limit = if is_unhinted { LOOK_UNHINTED_EVERY } else { LOOK_EVERY };
        let _ = timeout(limit, self.received.notified()).await;
    }
}

impl Shared {
    pub async fn keep_hinting(&self) {
        loop {
            self.hints.unsent.notified().await;
            let _ = self.hint().await;
            sleep(GAP).await;
        }
    }

    /// It names its sender, who ignores it.
    pub async fn hint(&self) -> Result<()> {
        let (loan, sender) = (self.pool.take().await?, self.membership.id().unwrap_or_default());
        let values = params![self.pool.schema.name(), sender];
        loan.db.execute("SELECT TRUE FROM pg_notify($1, $2::text)", values).await?;
        loan.give_back();
        Ok(())
    }

    pub async fn keep_listening(&self) {
        let mut has_others = self.hints.has_others.subscribe();
        loop {
            let _ = has_others.wait_for(|others| *others).await;
            if let Err(error) = self.listen().await {
                tracing::debug!("cannot listen for other replicas: {error}");
            }
            sleep(LOOK_EVERY).await;
        }
    }

    async fn listen(&self) -> Result<()> {
        let address = &self.pool.address;
        let connect = timeout(LONG_SILENCE, address.config.connect(address.tls.clone()));
        let (client, mut connection) = connect.await.map_err(|_| super::db::silent())??;
        let receive = async {
            while let Ok(Some(Ok(message))) =
                timeout(LONG_SILENCE, poll_fn(|cx| connection.poll_message(cx))).await
            {
                if let AsyncMessage::Notification(hint) = message {
                    *self.hints.heard_at.lock() = Some(Instant::now());
                    if hint.payload().parse().ok() != self.membership.id() {
                        self.hints.wake();
                    }
                }
            }
        };
        let listen = format!("LISTEN \"{}\"", self.pool.schema.name());
        tokio::select! {
            () = receive => Ok(()),
            Err(error) = client.batch_execute(&listen) => Err(error.into()),
        }
    }
}
