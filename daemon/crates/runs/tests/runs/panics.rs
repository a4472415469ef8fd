//! No input is known to make a run panic, so the log that it writes to is made to.

use std::fmt::Debug;

use hermes_test_support::processes_with;
use tracing::Subscriber;
use tracing::field::Field;
use tracing_subscriber::layer::{Context, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;

use crate::rig::*;

const TRAP: &str = "tool_whose_log_line_panics";

struct Trap;

impl<S: Subscriber> tracing_subscriber::Layer<S> for Trap {
    fn on_event(&self, event: &tracing::Event<'_>, _: Context<'_, S>) {
        event.record(&mut |field: &Field, value: &dyn Debug| {
            assert!(field.name() != "tool" || !format!("{value:?}").contains(TRAP), "private text");
        });
    }
}

#[tokio::test]
async fn a_panic_fails_its_run_ends_its_processes_and_spares_the_others() {
    tracing_subscriber::registry().with(Trap).init();
    tracing::callsite::rebuild_interest_cache();
    let rig = Rig::new("").await;
    let (trap, bystanders) = (Gate::new(), Gate::new());
    let other = rig.start_on(Step::text("fine").after(&bystanders), prompt("hi")).await;
    let sleep = format!("sleep 71.{}", std::process::id());
    rig.model.push([
        Step::call("terminal", json!({"command": sleep, "background": true})),
        Step::call(TRAP, json!({})).after(&trap),
    ]);
    let doomed = rig.start(prompt_in("s", "first")).await;
    let queued = rig.start(prompt_in("s", "second")).await;
    until(async || !processes_with(&sleep).is_empty()).await;
    trap.open();

    let failed = rig.settled(&doomed).await;
    let ending = failed.ending.as_ref().unwrap();
    assert_eq!(
        (failed.status, ending.exit_reason().unwrap()),
        (Status::Failed, "internal_panic".into())
    );
    assert!(!ending.error().unwrap().contains("private text"));
    assert_eq!(processes_with(&sleep), [0; 0]);
    bystanders.open();
    for run in [other, queued] {
        assert_eq!(rig.settled(&run).await.status, Status::Completed);
    }
    assert_eq!(rig.after_crash("").await.get(&doomed.id).await.unwrap(), failed);
}
