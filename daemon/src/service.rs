//! The daemon's life: start, serve, reload, drain.

use std::collections::BTreeMap;
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use hermes_config::{Config, keys};
use hermes_proto::home::Home;
use hermes_runs::{Runs, Runtime};
use hermes_store::StoreError;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::http::Listeners;
use crate::lock::{HomeLock, Mode};
use crate::logging::{self, Destination};
use crate::sockets::{self, HomeSocket};
use crate::{Daemon, control, memory, systemd};

/// How long an on-demand daemon stays for a script's next command.
const LINGER: Duration = Duration::from_secs(2);

/// How long callers that connected before a takeover get to submit. A refusal sends them on to the
/// service, but after a lost connection they cannot know that their run was not accepted.
const LAST_CALL: Duration = Duration::from_secs(2);

/// Clients that waited for the start are answered first. A run that comes sooner opens what it needs.
const WARM_UP_AFTER: Duration = Duration::from_millis(20);

const OPEN_AGAIN_AFTER: Duration = Duration::from_secs(1);

/// How long clients get to read a run's last events once the runs have ended.
const FAREWELL: Duration = Duration::from_secs(2);

/// Time that a stop needs besides the drain, to end processes and containers.
const CLEAN_UP: Duration = Duration::from_secs(30);

/// Each waiting run holds two connections, so the usual soft limit of 1,024 is too low.
const OPEN_FILES: u64 = 65_536;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A restart would fail in the same way.
    #[error("{0:#}")]
    Unusable(anyhow::Error),
    #[error("cannot start: {0}")]
    Io(#[from] std::io::Error),
    #[error("{} was replaced by another directory; start hermesd again to serve that", .0.display())]
    Replaced(std::path::PathBuf),
}

/// Serves until told to stop, or until idle if started on demand.
pub fn run(mode: Mode, log_level: tracing::Level) -> Result<(), Error> {
    let activated = sockets::activated().map_err(Error::Unusable)?;
    let root = create_home().map_err(Error::Unusable)?;
    if mode == Mode::OnDemand {
        // Leaves the caller's terminal. It fails, harmlessly, when started from a shell by hand.
        let _ = nix::unistd::setsid();
    }
    let logs = logging::start(mode, &root, log_level).map_err(Error::Unusable)?;
    if let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE) {
        let _ = setrlimit(Resource::RLIMIT_NOFILE, soft.max(hard.min(OPEN_FILES)), hard);
    }
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .thread_keep_alive(memory::THREAD_KEEP_ALIVE)
        .enable_all()
        .build()?;
    if mode == Mode::Service {
        runtime.spawn_blocking(crate::http::prepare_routes);
    }
    let result = runtime.block_on(serve(mode, &root, activated, logs));
    // A name lookup that hangs on a blocking thread must not hold up the exit.
    runtime.shutdown_background();
    result
}

fn create_home() -> anyhow::Result<std::path::PathBuf> {
    let root = Home::from_environment()?.root;
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&root).with_context(|| {
        format!(
            "cannot create {}; set HERMES_HOME to a directory that this user can write",
            root.display()
        )
    })?;
    Ok(root)
}

async fn serve(
    mode: Mode,
    root: &Path,
    mut listeners: Vec<UnixListener>,
    logs: Destination,
) -> Result<(), Error> {
    // Before the lock: its holder may be signalled from then on.
    let mut signals = Signals::new()?;
    let lock = tokio::select! {
        lock = HomeLock::acquire(root, mode) => lock.map_err(Error::Unusable)?,
        () = signals.stop.received() => None,
    };
    let Some(lock) = lock else { return Ok(()) };
    let socket = HomeSocket::bind(root, &mut listeners).map_err(Error::Unusable)?;
    hermes_process::adopt_orphans();

    let config = match mode {
        Mode::Service => Config::open(root.to_owned(), inherited_environment()).await,
        Mode::OnDemand => Config::open_on_demand(root.to_owned(), inherited_environment()).await,
    };
    let config = config.map_err(|error| Error::Unusable(error.into()))?;
    let daemon = Arc::new(Daemon {
        runtime: Runtime::new(config.clone()),
        config,
        listeners: Listeners::new(),
        on_demand: mode == Mode::OnDemand,
        started_at: jiff::Timestamp::now().as_duration().as_secs_f64(),
        logs,
        clients: Default::default(),
    });

    let started = match mode {
        Mode::Service => hermes_automation::Mode::Service,
        Mode::OnDemand => hermes_automation::Mode::OnDemand,
    };
    hermes_automation::install(&daemon.runtime, started);

    let close_doors = CancellationToken::new();
    let mut doors = JoinSet::new();
    for listener in listeners {
        listener.set_nonblocking(true)?;
        let listener = tokio::net::UnixListener::from_std(listener)?;
        doors.spawn(control::serve(listener, daemon.clone(), close_doors.clone()));
    }
    if !daemon.on_demand {
        let (config, runtime) = (daemon.config.clone(), daemon.runtime.clone());
        let remote = control::Remote::new(daemon.clone());
        doors.spawn(daemon.listeners.clone().run(config, runtime, remote, close_doors.clone()));
        daemon.listeners.settled().await;
    }
    tokio::spawn(systemd::feed_watchdog());
    tokio::spawn(memory::release_when_calm(daemon.runtime.active()));
    tracing::info!("hermesd is ready: version {}, home {}", hermes_proto::VERSION, root.display());
    systemd::ready(&status_line(&daemon));
    if !daemon.on_demand {
        for name in daemon.config.profiles().borrow().keys() {
            tokio::spawn(warm_up(daemon.runtime.clone(), name.clone()));
        }
    }

    let mut ending = Ok(());
    tokio::select! {
        () = signals.stop.received() => {}
        () = lock.until_replaced(&daemon.config) => ending = Err(Error::Replaced(root.to_owned())),
        () = reload_on(&mut signals.reload, &daemon) => {}
        () = report_status(&daemon), if systemd::is_listening() => {}
        () = until_idle(&daemon), if daemon.on_demand => {}
        () = until_taken_over(&mut signals.takeover, &daemon), if daemon.on_demand => {}
    }
    drain(&daemon, &mut signals.stop).await;
    drop(socket);
    close_doors.cancel();
    let _ = timeout(FAREWELL, doors.join_all()).await;
    daemon.runtime.close().await;
    tracing::info!("hermesd has stopped");
    // While the home is still locked, so that the next daemon's lines come after these.
    let _ = tokio::task::spawn_blocking(logging::flush).await;
    ending
}

/// Variables that are not UTF-8 cannot be settings, and are left out.
fn inherited_environment() -> BTreeMap<String, String> {
    let variables = std::env::vars_os();
    variables
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .collect()
}

/// Settles what a crash left, containers included, and connects MCP servers, before a run needs it.
async fn warm_up(runtime: Arc<Runtime>, profile: String) {
    sleep(WARM_UP_AFTER).await;
    match open_when_reachable(&runtime, &profile).await {
        Ok(runs) => {
            let files = hermes_import::waiting_files(&runs).await.unwrap_or_default().join(", ");
            if !files.is_empty() {
                tracing::info!(profile, "`hermesctl import` brings in Python Hermes's {files}");
            }
            let (agent, snapshot) = (runs.agent(), runs.profile().snapshot());
            let (health, ()) =
                tokio::join!(agent.sandboxes().health(&snapshot), agent.mcp().connect(false));
            if !health.ok {
                tracing::warn!(profile, "{}", health.detail);
            }
        }
        Err(_) if runtime.is_draining() => {}
        Err(error) => tracing::error!(profile, "{error}"),
    }
}

/// Stored runs must go on without a request to wake them, also if PostgreSQL starts after hermesd.
async fn open_when_reachable(
    runtime: &Arc<Runtime>,
    profile: &str,
) -> hermes_runs::Result<Arc<Runs>> {
    let mut said = None;
    loop {
        match runtime.profile(Some(profile)).await {
            Err(hermes_runs::Error::Store(
                error @ (StoreError::Unreachable(_) | StoreError::Unusable(_)),
            )) => {
                if said.replace(error.clone()).as_ref() != Some(&error) {
                    tracing::error!(profile, "{error}");
                }
                sleep(OPEN_AGAIN_AFTER).await;
            }
            outcome => return outcome,
        }
    }
}

async fn reload_on(hangups: &mut Signal, daemon: &Daemon) {
    while hangups.recv().await.is_some() {
        systemd::reloading();
        daemon.config.reload().await;
        tracing::info!("reloaded the settings");
        systemd::ready(&status_line(daemon));
    }
}

fn status_line(daemon: &Daemon) -> String {
    let runs = *daemon.runtime.active().borrow();
    let profiles = daemon.config.profiles().borrow().clone();
    let broken =
        profiles.values().find_map(|profile| Some(profile.snapshot().problem()?.to_string()));
    match broken {
        Some(problem) => format!("Degraded: {}", problem.replace('\n', " ")),
        None => format!("Serving; live runs: {runs}"),
    }
}

/// Keeps `systemctl status` current, with at most one update a second.
async fn report_status(daemon: &Daemon) {
    let mut active = daemon.runtime.active();
    let mut profiles = daemon.config.profiles();
    loop {
        let mut changes = JoinSet::new();
        for profile in profiles.borrow_and_update().values() {
            let mut snapshots = profile.subscribe();
            snapshots.mark_unchanged();
            changes.spawn(async move { snapshots.changed().await });
        }
        systemd::status(&status_line(daemon));
        sleep(Duration::from_secs(1)).await;
        tokio::select! {
            _ = active.changed() => {}
            _ = profiles.changed() => {}
            Some(_) = changes.join_next() => {}
        }
    }
}

async fn until_idle(daemon: &Daemon) {
    let (mut clients, mut runs) = (daemon.clients.subscribe(), daemon.runtime.active());
    loop {
        let idle = *clients.borrow_and_update() + *runs.borrow_and_update() == 0;
        tokio::select! {
            () = sleep(LINGER), if idle => return,
            _ = clients.changed() => {}
            _ = runs.changed() => {}
        }
    }
}

async fn until_taken_over(requests: &mut Signal, daemon: &Daemon) {
    requests.recv().await;
    tracing::info!("a service is taking over; finishing the live runs and accepting no more");
    daemon.runtime.refuse_new();
    let _ = timeout(LAST_CALL, daemon.clients.subscribe().wait_for(|clients| *clients == 0)).await;
    let _ = daemon.runtime.active().wait_for(|runs| *runs == 0).await;
}

/// Lets the live runs finish. Another stop signal ends them at once.
async fn drain(daemon: &Daemon, stop: &mut StopSignals) {
    daemon.runtime.refuse_new();
    let mut active = daemon.runtime.active();
    let runs = *active.borrow();
    systemd::stopping(&format!("Stopping; live runs: {runs}"));
    if runs > 0 {
        let profiles = daemon.config.profiles().borrow().clone();
        let limits = profiles
            .values()
            .map(|profile| profile.snapshot().get(&keys::agent::RESTART_DRAIN_TIMEOUT));
        let limit = Duration::from_secs(limits.max().unwrap_or_default());
        tracing::info!("stopping; waiting up to {} s for {runs} live run(s)", limit.as_secs());
        systemd::extend_timeout(limit.saturating_add(CLEAN_UP));
        tokio::select! {
            _ = timeout(limit, active.wait_for(|runs| *runs == 0)) => {}
            () = stop.received() => {}
        }
    }
    daemon.runtime.interrupt().await;
}

struct Signals {
    stop: StopSignals,
    reload: Signal,
    takeover: Signal,
}

struct StopSignals {
    terminate: Signal,
    interrupt: Signal,
}

impl Signals {
    fn new() -> std::io::Result<Self> {
        let stop = StopSignals {
            terminate: signal(SignalKind::terminate())?,
            interrupt: signal(SignalKind::interrupt())?,
        };
        // Handled, a write past the limit on file size is an error instead of the daemon's death.
        drop(signal(SignalKind::from_raw(nix::sys::signal::SIGXFSZ as i32))?);
        Ok(Self {
            stop,
            reload: signal(SignalKind::hangup())?,
            takeover: signal(SignalKind::user_defined1())?,
        })
    }
}

impl StopSignals {
    async fn received(&mut self) {
        tokio::select! {
            _ = self.terminate.recv() => {}
            _ = self.interrupt.recv() => {}
        }
    }
}
