//! A keeper that holds a deadline.
#![cfg(test)]

use std::time::{Duration, Instant};

use hermes_process::{Spawn, spawn};
use tokio::sync::watch;

hermes_process::helper_in_tests!();

#[tokio::test]
async fn a_program_ends_at_its_deadline_and_none_starts_after_it() {
    let (deadline, held) = watch::channel(Instant::now() + Duration::from_secs(3600));
    let sleep = || Spawn::new("/bin/sleep").arg("3600").deadline(Some(held.clone()));
    let child = spawn(sleep()).await.unwrap();
    deadline.send_replace(Instant::now());
    assert_eq!(child.wait().await.code(), None);
    assert!(spawn(sleep()).await.is_err());
}
