//! The Modal backend: a sandbox for each session, through a Python bridge to Modal's own SDK.

mod bridge;
mod names;
mod saved;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use hermes_config::Snapshot;
use hermes_config::keys::terminal;
use hermes_egress::Site;
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::RwLock;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use self::bridge::{Bridge, Client, Connection, Execs};
use self::names::NAME;
use self::saved::Saved;
use crate::Error;
use crate::backend::{Access, Backend, Health, Isolation, Launch, Sandbox, SessionInfo, Starting};
use crate::kind::{BackendKind, Environment, FileSystem};
use crate::remote::{
    CONTAINER_HOME, FileSync, Machine, PathFrom, Setup, Transport, asks_for_disk_limit,
    login_variables, unavailable,
};

/// The longest that Modal allows.
const LIFETIME: Duration = Duration::from_secs(24 * 3600);
/// An older sandbox is replaced at its next command, while its files can still be saved.
const RETIREMENT_AGE: Duration = Duration::from_secs(23 * 3600);
/// Covers building the image and waiting for capacity.
const CREATE_LIMIT: Duration = Duration::from_secs(600);
/// Longer than the 55 s that the SDK gives a snapshot.
const ANSWER_LIMIT: Duration = Duration::from_secs(70);
const TERMINATE_LIMIT: Duration = Duration::from_secs(15);
/// Bounds on the seconds that a sandbox outlasts its last heartbeat.
const SHORTEST_LEASE: u64 = 10;
const LONGEST_LEASE: u64 = 60;
/// How soon a health check starts Python again after it failed.
const PROBE_GAP: Duration = Duration::from_secs(10);

pub(crate) static KIND: BackendKind = BackendKind {
    name: NAME,
    copied_home: Some(CONTAINER_HOME),
    home_is_workspace: false,
    site: Site::Cluster,
    own_machine: true,
    own_files: true,
    is_counted: true,
    checks_limits: false,
    gets_grants: true,
    forwarded_variables: |_| Vec::new(),
    environment: |_, _| Environment::new(),
    // Modal saves them only when it releases the sandbox.
    keeps_files: |_, _| false,
    file_system: |_| FileSystem::Sandbox,
};

#[derive(Default)]
pub(crate) struct Modal {
    bridge: tokio::sync::Mutex<Weak<Bridge>>,
    probe: tokio::sync::Mutex<Option<Probe>>,
    /// Why the latest sandbox could not be made.
    failure: Mutex<Option<(SandboxSpec, String)>>,
    lost_files: LostFiles,
    /// By record. Held for reading while a snapshot is taken, so that a new sandbox can await it.
    saving: Mutex<HashMap<PathBuf, Weak<RwLock<()>>>>,
}

/// Whether Python, the SDK and a token were there.
struct Probe {
    client: Client,
    at: Instant,
    problem: Option<String>,
}

/// The latest failure to save or restore files, until some are saved.
#[derive(Clone, Default)]
struct LostFiles(Arc<Mutex<Option<String>>>);

impl LostFiles {
    fn report(&self, text: String) {
        tracing::warn!("{text}");
        *self.0.lock() = Some(text);
    }
}

/// The settings that a sandbox is made from.
#[derive(Clone, PartialEq)]
struct SandboxSpec {
    client: Client,
    image: String,
    cpu: f64,
    memory: u64,
    persistent: bool,
}

impl SandboxSpec {
    fn read(snapshot: &Snapshot) -> Result<Self, Error> {
        if snapshot.get(&terminal::MODAL_MODE) == terminal::ModalMode::Managed {
            let reason = "terminal.modal_mode `managed` is not supported; \
                set it to `direct` to use your own Modal account";
            return Err(unavailable(NAME, reason));
        }
        Ok(Self {
            client: Client::read(snapshot),
            image: snapshot.get(&terminal::MODAL_IMAGE),
            cpu: snapshot.get(&terminal::CONTAINER_CPU),
            memory: snapshot.get(&terminal::CONTAINER_MEMORY),
            persistent: snapshot.get(&terminal::CONTAINER_PERSISTENT),
        })
    }
}

impl Modal {
    async fn bridge(&self, snapshot: &Snapshot, client: &Client) -> Result<Arc<Bridge>, Error> {
        let mut known = self.bridge.lock().await;
        if let Some(bridge) = known.upgrade().filter(|bridge| bridge.serves(client)) {
            return Ok(bridge);
        }
        let bridge = Arc::new(Bridge::start(snapshot).await?);
        *known = Arc::downgrade(&bridge);
        Ok(bridge)
    }

    fn saving(&self, record: &Path) -> Arc<RwLock<()>> {
        let mut locks = self.saving.lock();
        locks.retain(|_, lock| lock.strong_count() > 0);
        let lock = locks.get(record).and_then(Weak::upgrade).unwrap_or_default();
        locks.insert(record.to_owned(), Arc::downgrade(&lock));
        lock
    }

    async fn create(
        &self,
        snapshot: &Snapshot,
        spec: SandboxSpec,
        session_info: &SessionInfo,
    ) -> Result<ModalSandbox, Error> {
        let bridge = self.bridge(snapshot, &spec.client).await?;
        let saved = Saved::new(snapshot.home(), session_info.session_key.as_deref(), &spec.image);
        let saving = self.saving(&saved.path);
        let mut start_from = None;
        if spec.persistent {
            let (_settled, saved) = (saving.write().await, saved.clone());
            start_from = spawn_blocking(move || saved.load()).await??;
        }

        let born = Instant::now();
        let lease = snapshot.get(&terminal::LIFETIME_SECONDS).clamp(SHORTEST_LEASE, LONGEST_LEASE);
        let request = json!({
            "do": "create", "image": spec.image, "snapshot": start_from, "private": CONTAINER_HOME,
            "cpu": spec.cpu, "memory": spec.memory, "lease": lease, "lifetime": LIFETIME.as_secs(),
            "create_seconds": CREATE_LIMIT.as_secs(),
        });
        let (connection, created) = bridge.call(request).await?;
        let unrestored = start_from.zip(created.restore_error).map(|(id, error)| {
            self.lost_files.report(format!(
                "Modal's snapshot {id} could not be restored ({error}), \
                 so a sandbox started from terminal.modal_image without the saved files"
            ));
            id
        });

        let execs = Execs { bridge, sandbox: created.id };
        let lifeline = timeout(ANSWER_LIMIT, execs.open()).await.map_err(|_| late())??;
        let setup =
            Setup { backend: NAME, start_directory: "/root", scratch_directory: CONTAINER_HOME };
        let mut machine = Machine::connect(setup, lifeline, Box::new(execs)).await?;
        machine.environment = login_variables(&machine, PathFrom::Image).await;
        machine.environment.insert("HERMES_HOME".to_owned(), CONTAINER_HOME.to_owned());
        Ok(ModalSandbox {
            spec,
            born,
            machine,
            files: FileSync::new(CONTAINER_HOME, Vec::new()),
            connection: Mutex::new(Some(connection)),
            saved,
            saving,
            unrestored,
            lost_files: self.lost_files.clone(),
        })
    }

    /// Asks nothing of Modal's service.
    async fn obstacle(&self, snapshot: &Snapshot) -> Option<String> {
        let spec = match SandboxSpec::read(snapshot) {
            Ok(spec) => spec,
            Err(error) => return Some(error.to_string()),
        };
        let mut probe = self.probe.lock().await;
        let holds = |probe: &Probe| {
            probe.client == spec.client
                && (probe.problem.is_none() || probe.at.elapsed() < PROBE_GAP)
        };
        if !probe.as_ref().is_some_and(holds) {
            let problem = self.bridge(snapshot, &spec.client).await.err().map(|e| e.to_string());
            *probe = Some(Probe { client: spec.client.clone(), at: Instant::now(), problem });
        }
        let failure = self.failure.lock().clone().filter(|(failed, _)| *failed == spec);
        probe.as_ref()?.problem.clone().or(failure.map(|(_, reason)| reason))
    }
}

fn late() -> Error {
    unavailable(NAME, "Modal did not answer in time")
}

#[async_trait]
impl Backend for Modal {
    async fn open(
        &self,
        snapshot: &Arc<Snapshot>,
        session_info: &SessionInfo,
    ) -> Result<Arc<dyn Sandbox>, Error> {
        let spec = SandboxSpec::read(snapshot)?;
        let rented = self.create(snapshot, spec.clone(), session_info).await;
        *self.failure.lock() = rented.as_ref().err().map(|error| (spec, error.to_string()));
        Ok(Arc::new(rented?))
    }

    async fn health(&self, snapshot: &Snapshot) -> Health {
        let mut problems = Vec::from_iter(self.obstacle(snapshot).await);
        problems.extend(self.lost_files.0.lock().clone());
        if asks_for_disk_limit(snapshot) {
            problems.push("Modal cannot apply terminal.container_disk; unset it".to_owned());
        }
        Health {
            backend: NAME.to_owned(),
            ok: problems.is_empty(),
            confinement: "cloud sandbox",
            detail: problems.join("; "),
        }
    }

    async fn isolation(&self, _snapshot: &Snapshot) -> Isolation {
        Isolation::Isolated
    }

    fn saves_on_release(&self, snapshot: &Snapshot) -> bool {
        snapshot.get(&terminal::CONTAINER_PERSISTENT)
    }
}

/// A sandbox on Modal.
struct ModalSandbox {
    spec: SandboxSpec,
    born: Instant,
    machine: Machine,
    files: FileSync,
    /// The sandbox ends when this closes.
    connection: Mutex<Option<Connection>>,
    saved: Saved,
    saving: Arc<RwLock<()>>,
    /// The snapshot that it should have started from, and did not.
    unrestored: Option<String>,
    lost_files: LostFiles,
}

impl ModalSandbox {
    /// The bridge takes no snapshot unless it could remove [`CONTAINER_HOME`] first.
    async fn save(&self, connection: &mut Connection) -> Result<(), String> {
        let taken = timeout(ANSWER_LIMIT, connection.ask(json!({"do": "snapshot"}))).await;
        let id = taken.unwrap_or_else(|_| Err(late())).map_err(|error| error.to_string())?.id;
        let (saved, unrestored) = (self.saved.clone(), self.unrestored.clone());
        let store = move || {
            let stored = saved.store(id.clone(), unrestored);
            stored.map_err(|error| format!("cannot note {id} in {}: {error}", saved.path.display()))
        };
        spawn_blocking(store).await.map_err(|error| error.to_string())?
    }
}

#[async_trait]
impl Sandbox for ModalSandbox {
    fn is_current(&self, snapshot: &Snapshot, _: &SessionInfo) -> bool {
        self.machine.is_connected()
            && self.born.elapsed() < RETIREMENT_AGE
            && SandboxSpec::read(snapshot).is_ok_and(|spec| spec == self.spec)
    }

    async fn sync(&self, access: &Access) -> Result<(), Error> {
        self.files.sync(&self.machine, access).await
    }

    fn locate(&self, _: &Snapshot, name: &Path) -> Option<PathBuf> {
        self.files.locate(name)
    }

    async fn start(&self, access: &Access, launch: Launch) -> Result<Starting, Error> {
        self.machine.start(access, launch).await
    }

    async fn release(&self) {
        let Some(mut connection) = self.connection.lock().take() else { return };
        let saving = self.saving.read().await;
        self.machine.close().await;
        if self.spec.persistent {
            match self.save(&mut connection).await {
                Ok(()) => *self.lost_files.0.lock() = None,
                Err(reason) => self
                    .lost_files
                    .report(format!("a Modal sandbox's files were not saved: {reason}")),
            }
        }
        drop(saving);
        let _ = timeout(TERMINATE_LIMIT, connection.close()).await;
    }
}
