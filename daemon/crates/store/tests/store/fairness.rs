//! Sharing the queue between users.

use crate::rig::*;
use crate::runs::claimed;

/// A run's owner is the first letter of its id.
async fn submit(
    store: &dyn Store,
    id: &str,
    session: &str,
    limits: Limits,
) -> Result<Option<Claim>> {
    let owner = Principal::new(id[..1].to_owned());
    let exists = store.session(&owner, SessionName::Id(session.into())).await?.is_some();
    let mut admission = Admission { limits, ..admission(id, session) };
    admission.origin = if exists { admission.origin } else { Origin::New };
    store.admit(&owner, admission).await
}

/// Ends the run at work, and gives its place to the next.
async fn next(store: &dyn Store, working: &mut Claim, limits: Limits) -> String {
    store.finish(&working.lease, finish(working)).await.unwrap();
    *working = claimed(store, limits).await.remove(0);
    working.run.id.to_string()
}

const ONE_PLACE: Limits = Limits { concurrent: 1, queued: 99 };

#[tokio::test]
async fn users_take_turns_and_each_keeps_their_own_order() {
    for has_one_session in [false, true] {
        let (_home, store) = open().await;
        let mut started = Vec::new();
        for id in ["a0", "a1", "a2", "a3", "a4", "a5", "b1", "b2", "c1"] {
            let session = if has_one_session { &id[..1] } else { id };
            started.extend(submit(store, id, session, ONE_PLACE).await.unwrap());
        }
        let mut order = Vec::new();
        for _ in 0..8 {
            order.push(next(store, &mut started[0], ONE_PLACE).await);
        }
        let expected = match has_one_session {
            false => "a1 b1 c1 a2 b2 a3 a4 a5",
            true => "a1 b1 a2 c1 b2 a3 a4 a5",
        };
        assert_eq!(order.join(" "), expected);
    }
}

#[tokio::test]
async fn a_stream_of_newcomers_does_not_starve_a_long_queue() {
    let (_home, store) = open().await;
    let mut working = submit(store, "a0", "a0", ONE_PLACE).await.unwrap().unwrap();
    for id in ["a1", "a2", "a3"] {
        submit(store, id, id, ONE_PLACE).await.unwrap();
    }
    let mut order = Vec::new();
    for id in "b c d e f g h i j k l m".split(' ') {
        submit(store, id, id, ONE_PLACE).await.unwrap();
        order.push(next(store, &mut working, ONE_PLACE).await);
    }
    assert!(order.contains(&"a3".to_owned()), "{order:?}");
}

#[tokio::test]
async fn a_full_queue_has_room_for_another_users_first_run_up_to_twice_its_size() {
    let (_home, store) = open().await;
    let (limits, mut admitted) = (Limits { concurrent: 1, queued: 2 }, Vec::new());
    for id in ["a0", "a1", "a2", "a3", "b1", "b2", "c1", "d1"] {
        match submit(store, id, id, limits).await {
            Ok(_) => admitted.push(id),
            Err(error) => assert_eq!(error, Refusal::AtCapacity.into()),
        }
    }
    assert_eq!(admitted, ["a0", "a1", "a2", "b1", "c1"]);
}
