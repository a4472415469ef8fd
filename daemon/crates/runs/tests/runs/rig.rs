use std::fs;
use std::ops::Deref;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt};
use hermes_config::Config;
pub use hermes_model::Message;
pub use hermes_runs::*;
pub use hermes_test_support::{Gate, ScriptedModel, Step};
pub use serde_json::json;
use tempfile::TempDir;

/// A runtime on a throwaway home. It stands for the default profile's [`Runs`].
pub struct Rig {
    pub model: ScriptedModel,
    pub runtime: Arc<Runtime>,
    runs: UserRuns,
    config: Config,
    directory: TempDir,
}

impl Deref for Rig {
    type Target = UserRuns;

    fn deref(&self) -> &UserRuns {
        &self.runs
    }
}

impl Rig {
    /// The model answers "ok" once the pushed steps are used up.
    pub async fn new(yaml: &str) -> Self {
        Self::open(Self::directory(), yaml).await
    }

    pub fn directory() -> TempDir {
        let directory = TempDir::new().unwrap();
        fs::create_dir(directory.path().join("home")).unwrap();
        directory
    }

    pub async fn open(directory: TempDir, yaml: &str) -> Self {
        let model = ScriptedModel::always(Step::text("ok"));
        let home = directory.path().join("home");
        fs::write(
            home.join("config.yaml"),
            model.config() + &yaml.replace("MODEL_URL", &model.url()),
        )
        .unwrap();
        let user_home = directory.path().to_str().unwrap();
        let inherited = [("PATH", "/usr/bin:/bin"), ("HOME", user_home)];
        let inherited = inherited.map(|(name, value)| (name.to_owned(), value.to_owned()));
        let config = Config::open(home, inherited.into()).await.unwrap();
        let runtime = Runtime::new(config.clone());
        Self {
            model,
            runs: runtime.profile(None).await.unwrap().as_user(Identity::socket(0)),
            runtime,
            config,
            directory,
        }
    }

    /// What a daemon would find if this one were killed now.
    pub async fn after_crash(&self, yaml: &str) -> Self {
        let directory = Self::directory();
        self.backup_database(directory.path().join("home/hermesd.db")).await.unwrap();
        Self::open(directory, yaml).await
    }

    pub async fn configure(&self, yaml: &str) {
        fs::write(self.path("home/config.yaml"), self.model.config() + yaml).unwrap();
        self.config.reload().await;
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub async fn start(&self, submission: Submission) -> Run {
        self.submit(submission).await.unwrap().run
    }

    /// Starts a run, and returns once the model has its request and is answering with `step`.
    pub async fn start_on(&self, step: Step, submission: Submission) -> Run {
        let before = self.model.request_count();
        self.model.push([step]);
        let run = self.start(submission).await;
        self.model.requested(before + 1).await;
        run
    }

    pub async fn finish(&self, submission: Submission) -> Run {
        self.settled(&self.start(submission).await).await
    }

    pub async fn settled(&self, run: &Run) -> Run {
        patiently(self.wait(&run.id)).await.unwrap()
    }

    pub async fn refusal(&self, submission: Submission) -> Error {
        self.submit(submission).await.err().unwrap()
    }

    pub async fn all_events(&self, run: &Run, after: Option<u64>) -> Vec<Event> {
        patiently(self.events(&run.id, after).await.unwrap().try_collect()).await.unwrap()
    }

    pub async fn event_named(&self, run: &Run, name: &str) -> EventKind {
        let mut events = self.events(&run.id, None).await.unwrap();
        loop {
            let event = patiently(events.next()).await.expect(name).unwrap();
            if event.kind.name() == name {
                return event.kind;
            }
        }
    }

    pub async fn transcript(&self, session_id: &str) -> Vec<String> {
        let messages = self.sessions().messages(session_id, MessagePage::default()).await.unwrap();
        messages.iter().map(|stored| stored.message.text()).collect()
    }
}

pub fn prompt(text: &str) -> Submission {
    Submission::new(Platform::ApiServer, Prompt::text(text))
}

pub fn prompt_in(session_id: &str, text: &str) -> Submission {
    Submission { session: SessionChoice::Named(session_id.into()), ..prompt(text) }
}

pub fn command(script: &str) -> Submission {
    let work = Work::Command { script: script.into(), timeout: None };
    Submission { approvals: ApprovalPolicy::Yolo, ..Submission::new(Platform::Cli, work) }
}

pub fn keyed(key: &str, text: &str) -> Submission {
    let idempotency =
        Idempotency { key: key.into(), fingerprint: text.into(), lifetime: IDEMPOTENCY_LIFETIME };
    Submission { idempotency: Some(idempotency), ..prompt(text) }
}

/// A stored response `id` whose prompt is its id.
pub fn response(id: &str, session: SessionChoice) -> Submission {
    let response = Some(NewResponse { id: id.into(), envelope: json!({"id": id}) });
    Submission { session, response, ..prompt(id) }
}

pub fn after(id: &str) -> SessionChoice {
    SessionChoice::AfterResponse { id: id.into(), required: true }
}

/// Reads on to the end of the run.
pub async fn ending(events: Events) -> Ending {
    let last = patiently(events.try_collect::<Vec<_>>()).await.unwrap().pop();
    let Some(Event { kind: EventKind::Finished(ending), .. }) = last else { panic!("{last:?}") };
    ending
}

pub async fn patiently<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(90), future).await.expect("timed out")
}

pub async fn until(mut condition: impl AsyncFnMut() -> bool) {
    patiently(async {
        while !condition().await {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    })
    .await;
}
