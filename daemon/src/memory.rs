//! Giving back the memory that a burst of work leaves behind.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::sleep;

/// How long a blocking thread waits for more work. They are woken in turn, so with tokio's ten
/// seconds a trickle of work keeps every thread of a burst, each with its own cache of freed memory.
pub const THREAD_KEEP_ALIVE: Duration = Duration::from_millis(100);

/// Longer than a thread's wait, and than most pauses between a client's requests.
const CALM: Duration = Duration::from_secs(2);

/// Releases freed memory each time the number of `active` runs has stopped changing.
pub async fn release_when_calm(mut active: watch::Receiver<usize>) {
    while active.changed().await.is_ok() {
        sleep(CALM).await;
        if active.has_changed().is_ok_and(|is_busy| !is_busy) {
            let _ = tokio::task::spawn_blocking(hermes_process::release_freed_memory).await;
        }
    }
}
