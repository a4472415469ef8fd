//! Finding a session by a client's history or by a stored response.

use crate::rig::*;

/// Alternating user and assistant messages.
fn said(texts: &[&str]) -> Vec<Message> {
    let message = |(index, text): (usize, &&str)| match index % 2 {
        0 => Message::user(*text),
        _ => Message::assistant(*text),
    };
    texts.iter().enumerate().map(message).collect()
}

fn chat(history: &[&str], text: &str) -> Submission {
    Submission {
        session: SessionChoice::ByHistory,
        history: History::Seed(said(history)),
        ..prompt(text)
    }
}

#[tokio::test]
async fn a_history_continues_its_session_whether_it_was_streamed_or_not() {
    let rig = Rig::new("").await;
    let working = || [Step::text("Looking.").and_call("todo", json!({})), Step::text("Done.")];
    rig.model.push(working());
    let session = rig.finish(chat(&[], "a")).await.session_id;
    rig.model.push(working());
    assert_eq!(rig.finish(chat(&["a", "Looking.\n\nDone."], "b")).await.session_id, session);
    assert_eq!(
        rig.finish(chat(&["a", "Looking.\n\nDone.", "b", "Done."], "c")).await.session_id,
        session
    );
    assert_eq!(
        rig.transcript(&session).await.len(),
        10,
        "tool history is kept and nothing is doubled"
    );

    let edited = rig.finish(chat(&["a", "Done."], "b again")).await.session_id;
    let fork = rig.transcript(&edited).await;
    assert_ne!(edited, session);
    assert_eq!(fork[..4], rig.transcript(&session).await[..4], "the fork has the tool history");
    assert_eq!(fork[4..], ["b again", "ok"]);
    assert_eq!(rig.finish(chat(&["a", "Done.", "b again", "ok"], "c")).await.session_id, edited);
}

#[tokio::test]
async fn a_history_joins_no_session_that_is_ambiguous_busy_or_of_another_key() {
    let rig = Rig::new("").await;
    let twins =
        [rig.finish(chat(&[], "a")).await.session_id, rig.finish(chat(&[], "a")).await.session_id];
    assert_ne!(twins[0], twins[1]);
    assert!(!twins.contains(&rig.finish(chat(&["a", "ok"], "b")).await.session_id));

    let anns = |submission| Submission { session_key: Some("ann".into()), ..submission };
    let session = rig.finish(anns(chat(&[], "z"))).await.session_id;
    assert_ne!(rig.finish(chat(&["z", "ok"], "b")).await.session_id, session);
    assert_eq!(rig.start_on(Step::hang(), anns(chat(&["z", "ok"], "b"))).await.session_id, session);
    assert_ne!(rig.finish(anns(chat(&["z", "ok"], "b"))).await.session_id, session);
}

#[tokio::test]
async fn sent_history_seeds_an_empty_session_and_replaces_only_one_that_differs() {
    let rig = Rig::new("").await;
    let send = |history, text| rig.finish(Submission { history, ..prompt_in("s", text) });
    send(History::Seed(said(&["a", "1"])), "b").await;
    rig.model.push([Step::call("todo", json!({}))]);
    send(History::Seed(said(&["ignored"])), "c").await;
    send(History::Replace(said(&["a", "1", "b", "ok", "c", "ok"])), "d").await;
    assert_eq!(rig.transcript("s").await.len(), 10);
    send(History::Replace(said(&["x", "y"])), "e").await;
    assert_eq!(rig.transcript("s").await, ["x", "y", "e", "ok"]);
    let everything = MessagePage { include_compacted: true, ..Default::default() };
    assert_eq!(rig.sessions().messages("s", everything).await.unwrap().len(), 14);
}

#[tokio::test]
async fn chained_responses_share_a_session_and_a_branch_forks_it() {
    let rig = Rig::new("").await;
    let opening = Prompt { instructions: Some("Be brief.".into()), ..Prompt::text("r1") };
    let session = rig
        .finish(Submission { work: opening.into(), ..response("r1", SessionChoice::New) })
        .await
        .session_id;
    for (id, previous) in [("r2", "r1"), ("r3", "r2"), ("r4", "r3"), ("r5", "r4")] {
        assert_eq!(rig.finish(response(id, after(previous))).await.session_id, session);
    }
    assert_eq!(rig.sessions().get(&session).await.unwrap().message_count, 10);
    assert!(rig.model.last_request().system().contains("Be brief."));

    let branch = rig.finish(response("b", after("r2"))).await;
    assert_eq!(rig.transcript(&branch.session_id).await, ["r1", "ok", "r2", "ok", "b", "ok"]);
    assert_eq!(rig.transcript(&session).await.len(), 10);
    assert_eq!(rig.sessions().messages_of_run(&branch).await.unwrap().len(), 2);
    assert_eq!(rig.refusal(response("x", after("nope"))).await.code(), Some("response_not_found"));
}

#[tokio::test]
async fn the_least_recently_used_response_goes_and_takes_its_name_along() {
    let rig = Rig::new("runs: {max_stored_responses: 2}\n").await;
    let named = |id| response(id, SessionChoice::Conversation("talk".into()));
    let session = rig.finish(named("r1")).await.session_id;
    assert_eq!(rig.finish(named("r2")).await.session_id, session);
    assert_eq!(rig.responses().get("r1").await.unwrap().envelope, json!({"id": "r1"}));
    rig.finish(response("r3", SessionChoice::New)).await;
    assert!(rig.responses().get("r2").await.is_err() && rig.responses().get("r1").await.is_ok());
    assert_ne!(rig.finish(named("r4")).await.session_id, session);
    rig.responses().delete("r4").await.unwrap();
    assert_eq!(rig.responses().delete("r4").await.unwrap_err().kind(), ErrorKind::NotFound);
}
