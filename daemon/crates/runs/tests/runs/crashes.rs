//! An accepted run is never lost or run twice: scripted runs are crashed before and after each
//! operation of the store in turn, and their client goes on with the next daemon.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use futures_util::StreamExt;
use hermes_config::Config;
use hermes_store::Store;
use hermes_test_support::Recorded;
use parking_lot::Mutex;

use crate::failing_store::{Failing, Fuse};
use crate::rig::*;

/// One run, and what its client does to it.
#[derive(Clone)]
struct Script {
    name: &'static str,
    on_restart: OnRestart,
    /// Of the run, one reply after another. Each is a list of calls.
    replies: fn(&Path) -> Vec<Step>,
    /// The lines that its commands write, in order.
    lines: &'static [&'static str],
    steers: bool,
    stops: bool,
}

/// What the client has been told. It outlives the daemon.
#[derive(Default)]
struct Told {
    runs: Vec<RunId>,
    events: Vec<Vec<Event>>,
    steered: bool,
    stopped: bool,
}

fn note(directory: &Path, line: &str) -> String {
    format!("echo {line} >> {}/done", directory.display())
}

/// The reply depends only on the request, as a call may be made twice.
fn reply(scripts: &[Script], directory: &Path, request: &Recorded) -> Step {
    let messages = request.body["messages"].as_array().unwrap();
    let script_of = |message: &serde_json::Value| {
        let text = message["content"].to_string();
        scripts.iter().rfind(|script| message["role"] == "user" && text.contains(script.name))
    };
    let prompt = messages.iter().rposition(|message| script_of(message).is_some()).unwrap();
    let step = messages[prompt..].iter().filter(|message| message["role"] == "assistant").count();
    let replies = (script_of(&messages[prompt]).unwrap().replies)(directory);
    replies.into_iter().nth(step).unwrap_or_else(|| Step::chunks(["all ", "done"]))
}

/// Submits the runs to one session, then follows each to its end. It can be begun again anywhere.
async fn client(runs: &UserRuns, scripts: &[Script], told: &Mutex<Told>) {
    for (index, script) in scripts.iter().enumerate() {
        let submission = Submission {
            session: SessionChoice::Named("s".into()),
            approvals: ApprovalPolicy::Ask,
            on_restart: Some(script.on_restart),
            ..keyed(script.name, script.name)
        };
        let id = runs.submit(submission).await.unwrap().run.id;
        let mut told = told.lock();
        match told.runs.get(index) {
            Some(accepted) => assert_eq!(id, *accepted, "an accepted run was lost"),
            None => {
                told.runs.push(id);
                told.events.push(Vec::new());
            }
        }
    }
    for (index, script) in scripts.iter().enumerate() {
        let (id, last) = {
            let told = told.lock();
            (told.runs[index].clone(), told.events[index].last().cloned())
        };
        if matches!(last, Some(Event { kind: EventKind::Finished(_), .. })) {
            continue;
        }
        let mut events = runs.events(&id, last.map(|event| event.seq)).await.unwrap();
        // A request that was seen before the crash may still be waiting.
        let mut waiting = runs.get(&id).await.unwrap().approval;
        loop {
            if let Some(approval) = waiting.take() {
                if script.stops {
                    let stopping = runs.stop(&id).await.unwrap().status == Status::Stopping;
                    told.lock().stopped |= stopping;
                } else {
                    let _ = runs
                        .approve(&id, ApprovalChoice::Once, Some(&approval.request_id), false)
                        .await;
                }
            }
            let Some(event) = events.next().await else { break };
            let event = event.unwrap();
            told.lock().events[index].push(event.clone());
            match event.kind {
                EventKind::ApprovalRequested(approval) => waiting = Some(approval),
                EventKind::Agent(AgentEvent::ToolStarted { .. })
                    if script.steers && !told.lock().steered =>
                {
                    let accepted = runs.steer(&id, "turn left").await.is_ok();
                    told.lock().steered |= accepted;
                }
                _ => {}
            }
        }
    }
}

/// Runs `work` on a daemon of its own, until it is done or the fuse blows. Dropping the runtime
/// then ends every task where it stands, as a kill would.
fn daemon<T>(
    directory: &Path,
    fuse: &Arc<Fuse>,
    work: impl AsyncFnOnce(&UserRuns) -> T,
) -> Option<T> {
    let opened = Arc::new(Mutex::new(None::<Arc<dyn Store>>));
    let wrap = Box::new({
        let (opened, fuse) = (opened.clone(), fuse.clone());
        move |store: Arc<dyn Store>| -> Arc<dyn Store> {
            *opened.lock() = Some(store.clone());
            Arc::new(Failing(store, fuse.clone()))
        }
    });
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let outcome = runtime().block_on(async {
        let inherited = [("PATH", "/usr/bin:/bin"), ("HOME", directory.to_str().unwrap())];
        let inherited = inherited.map(|(name, value)| (name.to_owned(), value.to_owned()));
        let config =
            Config::open_on_demand(directory.join("home"), inherited.into()).await.unwrap();
        let runtime = Runtime::wrapping_stores(config, wrap);
        let worked = async {
            work(&runtime.profile(None).await.unwrap().as_user(Identity::socket(0))).await
        };
        patiently(fuse.blown.run_until_cancelled(worked)).await
    });
    let store = opened.lock().take().unwrap();
    runtime().block_on(store.close());
    outcome
}

/// Returns false once the runs ended before moment `at` came.
fn crash_at(at: usize, scripts: &[Script], endings: &mut BTreeSet<String>) -> bool {
    let directory = Rig::directory();
    let path = directory.path();
    let model = ScriptedModel::respond({
        let (scripts, path) = (scripts.to_vec(), path.to_owned());
        move |request| reply(&scripts, &path, request)
    });
    let settings =
        "terminal: {confine: 'off'}\nplatform_toolsets: {api_server: [terminal, file]}\n";
    std::fs::write(path.join("home/config.yaml"), model.config() + settings).unwrap();

    let (told, fuse) = (Mutex::default(), Arc::new(Fuse { at, ..Fuse::default() }));
    daemon(path, &fuse, async |runs| client(runs, scripts, &told).await);
    let ended = daemon(path, &Arc::default(), async |runs| {
        client(runs, scripts, &told).await;
        assert_eq!(
            runs.list(RunFilter { limit: 9, ..Default::default() }).await.unwrap().len(),
            scripts.len()
        );
        let (ids, mut ended) = (told.lock().runs.clone(), Vec::new());
        for id in ids {
            let run = runs.wait(&id).await.unwrap();
            let said = runs.sessions().messages_of_run(&run).await.unwrap();
            ended.push((run, said.iter().map(|stored| stored.message.text()).collect::<Vec<_>>()));
        }
        ended
    });

    let done = std::fs::read_to_string(path.join("done")).unwrap_or_default();
    let (mut done, told) = (done.lines().peekable(), told.into_inner());
    for ((script, (run, said)), events) in scripts.iter().zip(ended.unwrap()).zip(&told.events) {
        let place = format!("{} at moment {at}: {run:#?}\n{said:#?}", script.name);
        let unknown = said.iter().filter(|text| text.contains("outcome is unknown")).count();
        let ran = script.lines.iter().filter(|line| done.next_if_eq(*line).is_some()).count();
        match (script.on_restart, script.stops) {
            (OnRestart::Resume, false) => {
                assert_eq!(run.status, Status::Completed, "{place}");
                assert!(unknown <= 1 && ran + unknown >= script.lines.len(), "{place}");
                let (replies, ending) =
                    ((script.replies)(path).len() as u64 + 1, run.ending.as_ref().unwrap());
                assert_eq!(
                    (ending.text.as_str(), ending.usage.input),
                    ("all done", 10 * replies),
                    "{place}"
                );
                let kept =
                    said.iter().chain(&ending.pending_steer).any(|text| text.contains("turn left"));
                assert!(kept || !(script.steers && told.steered), "steering was lost: {place}");
            }
            (OnRestart::Resume, true) => assert_eq!(run.status, Status::Cancelled, "{place}"),
            (OnRestart::Interrupt, _) if told.stopped => {
                assert_eq!(run.status, Status::Cancelled, "{place}")
            }
            (OnRestart::Interrupt, _) => assert_ne!(run.status, Status::Failed, "{place}"),
        }
        assert!(events.is_sorted_by(|a, b| a.seq < b.seq), "a number came twice: {place}");
        assert_eq!(
            events.last().unwrap().kind,
            EventKind::Finished(run.ending.unwrap()),
            "{place}"
        );
        let requests = events.iter().filter_map(|event| match &event.kind {
            EventKind::ApprovalRequested(approval) => Some(&approval.request_id),
            _ => None,
        });
        assert!(requests.collect::<BTreeSet<_>>().len() <= 1, "a request changed its id: {place}");
        endings.insert(format!(
            "{}{}",
            run.status,
            if unknown > 0 { " with an unknown outcome" } else { "" }
        ));
    }
    assert_eq!(done.next(), None, "at moment {at} a command ran twice, out of order or unapproved");
    fuse.passed.load(SeqCst) >= at
}

/// Returns the different ways in which the runs ended.
fn crash_everywhere(scripts: &[Script]) -> Vec<String> {
    let mut endings = BTreeSet::new();
    let moments = (1..).take_while(|at| crash_at(*at, scripts, &mut endings)).count();
    assert!(moments > 20, "only {moments} moments");
    endings.into_iter().collect()
}

const TWO_COMMANDS_AND_A_READ: Script = Script {
    name: "job-one",
    on_restart: OnRestart::Resume,
    replies: |at| {
        let read = json!({"path": at.join("done")});
        let second = json!({"command": note(at, "two")});
        vec![
            Step::terminal(note(at, "one"))
                .and_call("read_file", read)
                .and_call("terminal", second),
        ]
    },
    lines: &["one", "two"],
    steers: true,
    stops: false,
};

/// Its command is flagged by its text, and only writes a line.
const FLAGGED: Script = Script {
    name: "job-flagged",
    replies: |at| vec![Step::terminal(note(at, "flagged") + "; dd if=/dev/null of=/dev/null")],
    lines: &["flagged"],
    steers: false,
    ..TWO_COMMANDS_AND_A_READ
};

#[test]
fn resumable_runs_end_in_order_and_repeat_no_command() {
    let queued = Script { name: "job-queued", replies: |_| Vec::new(), lines: &[], ..FLAGGED };
    let endings = crash_everywhere(&[TWO_COMMANDS_AND_A_READ, queued]);
    assert_eq!(endings, ["completed", "completed with an unknown outcome"]);
}

#[test]
fn an_approval_is_asked_under_one_id_and_runs_its_command_once() {
    assert_eq!(crash_everywhere(&[FLAGGED]), ["completed", "completed with an unknown outcome"]);
}

#[test]
fn a_stop_stays_a_stop_and_its_command_never_runs() {
    let stopped = Script { stops: true, lines: &[], ..FLAGGED };
    assert_eq!(crash_everywhere(&[stopped]), ["cancelled"]);
}

#[test]
fn a_run_that_cannot_resume_is_kept_and_not_run_again() {
    let plain =
        Script { on_restart: OnRestart::Interrupt, steers: false, ..TWO_COMMANDS_AND_A_READ };
    assert_eq!(crash_everywhere(&[plain]), ["completed", "interrupted"]);
}
