//! Leases, the queue, signals and events.

use futures_util::future::join_all;

use crate::rig::*;

pub const ALL: ClaimRequest = ClaimRequest {
    limits: Limits { concurrent: 0, queued: 0 },
    batch: 99,
    draining: false,
    only_stopped: false,
};

pub async fn admit(
    store: &dyn Store,
    id: &str,
    session: &str,
    limits: Limits,
) -> Result<Option<Claim>> {
    create(store, session, None).await;
    let mut admission = Admission { limits, ..admission(id, session) };
    admission.run.on_restart = OnRestart::Resume;
    store.admit(OWNER, admission).await
}

pub async fn claimed(store: &dyn Store, limits: Limits) -> Vec<Claim> {
    store.claim(ClaimRequest { limits, ..ALL }).await.unwrap().runs
}

pub fn ids(claims: &[Claim]) -> Vec<&str> {
    claims.iter().map(|claim| claim.run.id.as_str()).collect()
}

#[tokio::test]
async fn a_lease_that_was_taken_over_writes_nothing() {
    let (_home, store) = open().await;
    let old = admit(store, "r", "s", ALL.limits).await.unwrap().unwrap();
    let events = vec![text_event(0, "seen")];
    store.commit(&old.lease, Commit { events, ..Commit::default() }).await.unwrap();
    store.recover().await.unwrap();
    let new = claimed(store, ALL.limits).await.remove(0);
    assert!(new.resumed && new.resumptions == 1 && new.next_seq >= 1_000_000, "{new:?}");

    let step = Some(Step { messages: vec![Message::user("stale")], ..Step::default() });
    let lost = Some(StoreError::Refused(Refusal::LeaseLost));
    assert_eq!(store.commit(&old.lease, Commit { step, ..Commit::default() }).await.err(), lost);
    assert_eq!(store.finish(&old.lease, finish(&old)).await.err(), lost);
    assert_eq!(store.release(&old.lease, Vec::new(), false).await.err(), lost);
    assert_eq!(texts(store, "s").await, [""; 0]);

    store.recover().await.unwrap();
    let next = claimed(store, ALL.limits).await.remove(0);
    assert!(
        next.next_seq >= new.next_seq + 1_000_000,
        "numbers that were never stored are skipped"
    );
}

#[tokio::test]
async fn places_go_to_the_oldest_runs_whose_sessions_are_free() {
    let (_home, store) = open().await;
    let limits = Limits { concurrent: 2, queued: 3 };
    let mut started = Vec::new();
    for (id, session) in [("a1", "a"), ("a2", "a"), ("b", "b"), ("c", "c"), ("d", "d")] {
        started.extend(admit(store, id, session, limits).await.unwrap());
    }
    assert_eq!(ids(&started), ["a1", "b"]);
    let refused = admit(store, "e", "e", limits).await;
    assert_eq!(refused.err(), Some(Refusal::AtCapacity.into()));
    assert_eq!(ids(&claimed(store, limits).await), [""; 0]);

    store.finish(&started[1].lease, finish(&started[1])).await.unwrap();
    assert!(admit(store, "e", "e", limits).await.unwrap().is_none(), "it jumped the queue");
    assert_eq!(ids(&claimed(store, limits).await), ["c"]);
    store.finish(&started[0].lease, finish(&started[0])).await.unwrap();
    assert_eq!(ids(&claimed(store, limits).await), ["a2"]);

    store.signal(OWNER, "e", Signal::Stop(Reason::Stopped), None).await.unwrap();
    assert_eq!(ids(&claimed(store, limits).await), ["e"], "a stop needs no place");
    assert_eq!(store.counts().total(), 4);
}

#[tokio::test]
async fn an_ending_that_has_missed_a_signal_is_not_stored() {
    let (_home, store) = open().await;
    let claim = admit(store, "r", "s", ALL.limits).await.unwrap().unwrap();
    store.signal(OWNER, "r", Signal::Steer("late".into()), None).await.unwrap();
    let Finished::Signalled(inbox) = store.finish(&claim.lease, finish(&claim)).await.unwrap()
    else {
        panic!("the steering was lost")
    };
    assert_eq!(inbox.steering.after(0), Some("late"));
    store
        .finish(&claim.lease, Finish { revision: inbox.revision, ..finish(&claim) })
        .await
        .unwrap();
    assert_eq!(store.run(OWNER, "r").await.unwrap().unwrap().status, Status::Completed);
}

#[tokio::test]
async fn pieces_of_text_come_back_as_they_were_from_any_number_on() {
    let (_home, store) = open().await;
    let claim = admit(store, "r", "s", ALL.limits).await.unwrap().unwrap();
    let events: Vec<_> =
        (0..1300).map(|seq| text_event(seq, ["é", "", "word "][seq as usize % 3])).collect();
    for stored in [&events[..700], &events[..]] {
        store
            .commit(&claim.lease, Commit { events: stored.to_vec(), ..Commit::default() })
            .await
            .unwrap();
    }
    for from in [0, 1, 511, 512, 700, 1299, 1300] {
        let mut read = Vec::new();
        loop {
            let page = store.events(OWNER, "r", (from + read.len()) as u64).await.unwrap();
            if page.is_empty() {
                break;
            }
            read.extend(page);
        }
        assert!(read.iter().eq(events[from..].iter().map(|event| &**event)), "from {from}");
    }
}

#[tokio::test]
async fn a_principal_sees_and_changes_nothing_of_anothers() {
    let (_home, store) = open().await;
    say(store, "s", None, &["private"]).await;
    let key = || Some(IdempotencyKey { key: "k".into(), fingerprint: vec![1], taken_from: None });
    let claim = store.admit(OWNER, Admission { key: key(), ..admission("r", "s") }).await.unwrap();
    let events = vec![text_event(0, "private")];
    store.commit(&claim.unwrap().lease, Commit { events, ..Commit::default() }).await.unwrap();

    let other = &Principal::new("other".into());
    assert!(store.run(other, "r").await.unwrap().is_none());
    assert!(store.run_with_key(other, "k").await.unwrap().is_none());
    assert!(
        store.runs(other, RunFilter { limit: 9, ..Default::default() }).await.unwrap().is_empty()
    );
    assert!(store.events(other, "r", 0).await.unwrap().is_empty());
    assert!(store.signal(other, "r", Signal::Stop(Reason::Stopped), None).await.is_err());
    assert!(
        store.stop_runs(RunSet::Of(other.clone()), Reason::Stopped, None).await.unwrap().is_empty()
    );
    assert!(store.sessions(other, SessionFilter::all(9)).await.unwrap().is_empty());
    assert!(store.messages(other, "s", MessagePage::default().into()).await.is_err());
    assert!(store.change_session(other, "s", SessionChange::default()).await.is_err());
    assert!(store.admit(other, admission("joins", "s")).await.is_err());
    let fork = Fork { parent: "s".into(), ..Fork::default() };
    assert!(store.create_session(other, Session::new("copy", "cli"), Some(fork)).await.is_err());
    let query = SearchQuery { text: "private".into(), limit: 9, ..Default::default() };
    assert!(store.search(other, SearchScope::Key(None), query).await.unwrap().is_empty());

    let own = Admission { key: key(), origin: Origin::New, ..admission("own", "own") };
    assert!(store.admit(other, own).await.unwrap().is_some(), "the key is free for them");
}

#[tokio::test]
async fn a_runs_files_need_its_lease_are_its_owners_and_go_with_it() {
    let (_home, store) = open().await;
    let claim = admit(store, "r", "s", ALL.limits).await.unwrap().unwrap();
    let file = RunFile::Artifact("diff".into());
    let piece =
        |bytes: &[u8]| vec![FilePiece { file: file.clone(), number: 0, bytes: bytes.into() }];
    for bytes in [&b"first"[..], b"\0\xff"] {
        store.save_files(&claim.lease, piece(bytes)).await.unwrap();
    }
    store.finish(&claim.lease, finish(&claim)).await.unwrap();
    let late = store.save_files(&claim.lease, piece(b"late")).await;
    assert_eq!(late, Err(Refusal::LeaseLost.into()));

    assert_eq!(store.file_piece(OWNER, "r", &file, 0).await, Ok(Some(vec![0, 255])));
    let stranger = Principal::new("stranger".into());
    for (owner, file, number) in
        [(OWNER, &file, 1), (OWNER, &RunFile::Diff, 0), (&stranger, &file, 0)]
    {
        assert_eq!(store.file_piece(owner, "r", file, number).await, Ok(None));
    }
    store.expire_runs(Time::now() + std::time::Duration::from_secs(1), false).await.unwrap();
    admit(store, "r", "s", ALL.limits).await.unwrap();
    assert_eq!(store.file_piece(OWNER, "r", &file, 0).await, Ok(None));
}

#[tokio::test]
async fn racing_admissions_agree_on_the_limit_the_key_and_the_order() {
    let (_home, store) = open().await;
    let limits = Limits { concurrent: 3, queued: 2 };
    let new = |id: String| Admission { limits, origin: Origin::New, ..admission(&id, &id) };
    let outcomes = join_all((0..12).map(|n| store.admit(OWNER, new(format!("r{n}"))))).await;
    assert_eq!(outcomes.iter().flatten().count(), 5, "{outcomes:?}");
    assert_eq!(outcomes.iter().flatten().flatten().count(), 3);
    assert_eq!(store.sessions(OWNER, SessionFilter::all(99)).await.unwrap().len(), 5);

    let key = Some(IdempotencyKey { key: "k".into(), fingerprint: vec![1], taken_from: None });
    let keyed = |n| Admission { key: key.clone(), limits: ALL.limits, ..new(format!("k{n}")) };
    let outcomes = join_all((0..8).map(|n| store.admit(OWNER, keyed(n)))).await;
    let refusals: Vec<_> = outcomes.into_iter().filter_map(Result::err).collect();
    assert_eq!(refusals, vec![StoreError::from(Refusal::Stale); 7]);

    create(store, "s", None).await;
    let outcomes = join_all((0..8).map(|n| store.admit(OWNER, admission(&format!("s{n}"), "s"))));
    assert_eq!(outcomes.await.into_iter().filter_map(Result::unwrap).count(), 1);
    assert_eq!(store.counts().in_phase(Phase::Behind), 7);
}

#[tokio::test]
async fn runs_are_listed_by_each_filter_and_expire_unless_a_response_keeps_them() {
    let (_home, store) = open().await;
    create(store, "s", None).await;
    for id in ["a1", "a2", "b1"] {
        let response = Response {
            id: format!("resp_{id}"),
            run_id: id.into(),
            session_id: "s".into(),
            conversation: Some("talk".into()),
            last_message: None,
            instructions: None,
            envelope: id.into(),
        };
        let admission = Admission { response: Some((response, 1)), ..admission(id, "s") };
        let claim = store.admit(OWNER, admission).await.unwrap().unwrap();
        store.finish(&claim.lease, finish(&claim)).await.unwrap();
    }
    admit(store, "live", "t", ALL.limits).await.unwrap();
    let listed = async |change: fn(&mut RunFilter)| {
        let mut filter = RunFilter { limit: 9, ..RunFilter::default() };
        change(&mut filter);
        let runs = store.runs(OWNER, filter).await.unwrap();
        runs.iter().map(|run| run.id.as_str()).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(listed(|_| ()).await, "live b1 a2 a1");
    assert_eq!(listed(|it| it.live = true).await, "live");
    assert_eq!(listed(|it| it.status = Some(Status::Running)).await, "live");
    assert_eq!(listed(|it| it.status = Some(Status::Completed)).await, "b1 a2 a1");
    assert_eq!(listed(|it| it.session_id = Some("t".into())).await, "live");
    assert_eq!(listed(|it| it.id_prefix = Some("a".into())).await, "a1 a2");
    assert_eq!(listed(|it| (it.after, it.limit) = (Some("b1".into()), 1)).await, "a2");

    assert_eq!(store.expire_runs(Time::now(), false).await, Ok(None));
    assert_eq!(listed(|_| ()).await, "live b1");
    let latest = store.response(OWNER, ResponseName::Conversation("talk".into())).await.unwrap();
    assert!(latest.is_some_and(|it| it.envelope == "b1" && it.last_message.is_some()));
}

#[tokio::test]
async fn a_listed_run_has_no_answer_and_no_receipt() {
    let (_home, store) = open().await;
    let claim = admit(store, "r", "s", ALL.limits).await.unwrap().unwrap();
    let mut end = finish(&claim);
    let ending = end.run.ending.as_mut().unwrap();
    (ending.text, ending.receipt) = ("done".into(), Some(Box::default()));
    store.finish(&claim.lease, end).await.unwrap();

    let whole = store.run(OWNER, "r").await.unwrap().unwrap().ending.unwrap();
    assert_eq!((whole.text.as_str(), whole.receipt.is_some()), ("done", true));
    let mut runs = store.runs(OWNER, RunFilter { limit: 9, ..Default::default() }).await.unwrap();
    let listed = runs.remove(0).ending.unwrap();
    assert_eq!((listed.text.as_str(), listed.receipt.is_some()), ("", false));
}

#[tokio::test]
async fn a_run_with_no_worker_is_signalled_when_its_budget_or_its_approval_runs_out() {
    let (_home, store) = open().await;
    let asking = admit(store, "asking", "s", ALL.limits).await.unwrap().unwrap();
    let (request_id, requested_at) = ("q".to_owned(), Time::now());
    let ask = PendingApproval {
        request_id,
        request: approval_request(),
        requested_at,
        timeout: 0,
        asked_by: None,
    };
    store.commit(&asking.lease, Commit { ask: Some(ask), ..Commit::default() }).await.unwrap();
    store.release(&asking.lease, Vec::new(), true).await.unwrap();
    let budget = Some(std::time::Duration::ZERO);
    store.admit(OWNER, Admission { budget, ..admission("late", "s") }).await.unwrap();

    let claims = claimed(store, ALL.limits).await;
    assert_eq!(ids(&claims), ["late", "asking"]);
    assert_eq!(claims[0].inbox.stop, Some(Reason::OutOfTime { seconds: 0.0 }));
    assert_eq!(claims[1].inbox.approvals[0].answer, Some(ApprovalAnswer::TimedOut));
    assert!(claims[1].worked_before && !claims[1].resumed);
}

fn approval_request() -> ApprovalRequest {
    ApprovalRequest {
        command: "true".into(),
        description: String::new(),
        pattern_keys: vec!["k".into()],
        allow_session: true,
        allow_permanent: true,
        smart_denied: false,
    }
}
