use futures_util::TryStreamExt;

use crate::rig::*;

fn text_of(events: &[Event]) -> String {
    let pieces = events.iter().filter_map(|event| match &event.kind {
        EventKind::Agent(AgentEvent::Text { text } | AgentEvent::Output { text }) => {
            Some(text.as_str())
        }
        _ => None,
    });
    pieces.collect()
}

#[tokio::test]
async fn early_slow_late_and_resuming_readers_all_get_the_same_events() {
    let rig = Rig::new("").await;
    let gate = Gate::new();
    let chunks: Vec<String> = (0..2000).map(|number| format!("{number:0>200}é")).collect();
    let step = Step::chunks(chunks.clone()).and_wait(&gate).and_text("end");
    let run = rig.start_on(step, prompt("hi")).await;
    let slow = rig.events(&run.id, None).await.unwrap();
    let ahead = rig.events(&run.id, Some(u64::MAX)).await.unwrap();
    let (early, ()) = tokio::join!(rig.all_events(&run, None), async {
        // The gate holds the run until its first events have been stored and have left memory.
        until(async || {
            let crashed = rig.after_crash("").await;
            crashed.all_events(&run, None).await.len() > 1000
        })
        .await;
        gate.open();
    });

    assert_eq!(text_of(&early), chunks.concat() + "end");
    assert!(early.iter().map(|event| event.seq).eq(0..early.len() as u64));
    assert_eq!(early.last().unwrap().kind.name(), "run.completed");
    assert!(slow.try_collect::<Vec<_>>().await.unwrap() == early);
    assert!(ahead.try_collect::<Vec<_>>().await.unwrap().is_empty());
    assert!(rig.all_events(&run, None).await == early);
    assert!(rig.all_events(&run, Some(9)).await == early[10..]);
    assert!(rig.all_events(&run, Some(early.len() as u64 - 1)).await.is_empty());
}

#[tokio::test]
async fn a_command_run_gives_its_output_and_exit_code() {
    let rig = Rig::new("").await;
    let run = rig.finish(command("echo out; exit 3")).await;
    assert_eq!(text_of(&rig.all_events(&run, None).await).trim(), "out");
    assert_eq!(run.status, Status::Failed);
    assert_eq!(run.ending.unwrap().reason, Reason::Exited { code: 3, timed_out: false });
    assert!(rig.sessions().list(SessionFilter::default()).await.unwrap().is_empty());
}

#[tokio::test]
async fn a_flood_reaches_its_caller_whole_and_is_stored_in_part() {
    const BYTES: usize = 6 << 20;
    let rig = Rig::new("").await;
    let flood = || command(&format!("yes '{}' | head -c {BYTES}", ". ".repeat(40)));
    let accepted =
        rig.submit(Submission { attachment: Attachment::Turn, ..flood() }).await.unwrap();
    // The caller falls behind until the output that is not stored has begun.
    rig.event_named(&accepted.run, "run.status").await;
    let seen: Vec<Event> = patiently(accepted.events.try_collect()).await.unwrap();
    assert_eq!(text_of(&seen).len(), BYTES);

    let unwatched = rig.finish(flood()).await;
    assert_eq!(unwatched.status, Status::Completed);
    let stored = rig.after_crash("").await.all_events(&unwatched, None).await;
    assert!((3 << 20..=4 << 20).contains(&text_of(&stored).len()));
    assert_eq!(stored.last().unwrap().kind.name(), "run.completed");
}

#[tokio::test]
async fn a_provider_failure_is_a_failed_run() {
    let rig = Rig::new("").await;
    rig.model.push([Step::error(401, "bad key")]);
    let run = rig.finish(prompt("hi")).await;
    let ending = run.ending.unwrap();
    assert_eq!(
        (run.status, run.last_event, ending.text.as_str()),
        (Status::Failed, Some("run.failed"), "")
    );
    assert_eq!(ending.exit_reason().unwrap(), "provider_auth_failed");
}
