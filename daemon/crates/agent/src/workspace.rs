//! A run's workspace: set up before the model is called, recorded before the first change, and
//! closed at the end.

use std::collections::BTreeMap;
use std::sync::Arc;

use hermes_config::{Live, Snapshot, User, keys};
use hermes_core::{
    InputFile, Part, Platform, Principal, Reason, Recording, Run, RunId, SessionId, Workspace,
    WorkspaceState, Worktree,
};
use hermes_sandbox::{Capabilities, Context, Declared, Directories, SessionSpec};
use hermes_store::{Lease, StoreError};
use hermes_workspace::{Error, Place, Placement, Site, Undone};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::journal::Journal;
use crate::turn::Exit;
use crate::{Agent, Conclusion, DIRECTORIES_STATE, TurnContext, TurnError, prompt};

pub(crate) const WORKTREE_STATE: &str = "worktree";
pub(crate) const GRANTS_STATE: &str = "grants";

async fn site(cx: &TurnContext) -> Result<Site, StoreError> {
    let (sandbox, skills) = (cx.sandbox.clone(), cx.agent.skills().clone());
    Ok(Site { context: cx.sandbox_context().await?, sandbox, skills })
}

fn failed(what: &'static str) -> impl Fn(Error) -> TurnError {
    move |error| TurnError::Setup(format!("{what}: {error}"))
}

fn warn(cx: &TurnContext, journal: &mut Journal, text: String) {
    journal.state.receipt.warnings.push(cx.snapshot().masker().mask(&text).into_owned());
}

/// Over HTTP a request cannot turn off what the operator has turned on.
fn recording(asked: Option<bool>, platform: Platform, snapshot: &Snapshot) -> Recording {
    let may_refuse = asked == Some(false) && platform.may_widen();
    let by_setting = snapshot.get(&keys::workspace::CHECKPOINTS) && !may_refuse;
    match asked == Some(true) {
        required if required || by_setting => Recording::Due { required },
        _ => Recording::Off,
    }
}

/// Sets up the workspace of a turn that has not begun. Returns what the model must be told.
pub(crate) async fn open(
    cx: &TurnContext,
    journal: &mut Journal,
    asked: Workspace,
) -> Result<Option<Part>, TurnError> {
    let (snapshot, platform) = (cx.snapshot(), cx.scope.platform);
    let is_child = cx.scope.parent.is_some();
    let by_setting = journal.messages().is_empty()
        && match is_child {
            true => snapshot.get(&keys::delegation::WORKTREE_ISOLATION),
            false => snapshot.get(&keys::workspace::WORKTREE) && platform == Platform::Cli,
        };
    // It works where its parent does, under the parent's checkpoint. A worktree writes to the
    // repository, which a child that cannot reach files must not bring about.
    let reaches_files =
        || ["file", "terminal", "code_execution"].iter().any(|it| cx.tools.has_toolset(it));
    if is_child && !((asked.worktree || by_setting) && reaches_files()) {
        return Ok(None);
    }
    let (worktree, is_new) = match find_worktree(cx, asked.worktree || by_setting).await {
        Err(TurnError::Setup(problem)) if by_setting && !asked.worktree => {
            warn(cx, journal, problem);
            (None, false)
        }
        found => found?,
    };
    let mut recording = recording(asked.checkpoint, platform, &snapshot);
    if worktree.is_some() && recording == Recording::Off {
        recording = Recording::Due { required: false };
    }
    let has_files = !(asked.files.is_empty() && asked.artifacts.is_empty());
    if recording == Recording::Off && !has_files {
        return Ok(None);
    }
    let directory = match &worktree {
        Some(worktree) => Some(worktree.directory()),
        None if has_files => {
            Some(site(cx).await?.directory().await.map_err(failed("cannot find the workspace"))?)
        }
        None => None,
    };
    let session_key = cx.scope.session_key.clone();
    // After a restart there may be one, with the checkpoint from before files were replaced.
    journal.state.workspace.get_or_insert(Box::new(WorkspaceState {
        session_key,
        directory: directory.clone(),
        recording,
        artifacts: asked.artifacts,
        worktree: worktree.clone(),
    }));

    let mut notes = Vec::new();
    if let Some(worktree) = worktree {
        enter_worktree(cx, journal, &worktree).await?;
        if is_new || journal.messages().is_empty() {
            notes.push(format!(
                "[You work in {}, a git worktree of your own on the branch {}. Make your changes \
                 and commits there, and leave {} alone.]",
                worktree.directory(),
                worktree.branch,
                worktree.checkout,
            ));
        }
    }
    if let Some(directory) = directory.filter(|_| !asked.files.is_empty()) {
        let paths = place_files(cx, journal, &directory, asked.files).await?;
        notes.push(format!("[These files came with this message:\n{}\n]", paths.join("\n")));
    }
    Ok((!notes.is_empty()).then(|| Part::Text(notes.join("\n"))))
}

/// A bare command joins its session's worktree, and takes no checkpoint.
pub(crate) async fn open_for_command(
    cx: &TurnContext,
    journal: &mut Journal,
) -> Result<(), TurnError> {
    let (Some(worktree), _) = find_worktree(cx, false).await? else { return Ok(()) };
    journal.state.workspace = Some(Box::new(WorkspaceState {
        session_key: cx.scope.session_key.clone(),
        worktree: Some(worktree.clone()),
        ..WorkspaceState::default()
    }));
    enter_worktree(cx, journal, &worktree).await
}

/// The worktree that the run works in, and whether it is a new one. A session keeps its worktree
/// until a run names a directory outside the repository.
async fn find_worktree(
    cx: &TurnContext,
    wanted: bool,
) -> Result<(Option<Worktree>, bool), TurnError> {
    let mut known: Option<Worktree> = cx.state(WORKTREE_STATE).await?;
    cx.sandbox.set_worktree(&cx.snapshot(), known.as_ref().map(|it| it.path.clone().into()));
    if known.is_none() && !wanted {
        return Ok((None, false));
    }
    let (site, fail) = (site(cx).await?, failed("cannot make a worktree"));
    let workspaces = cx.agent.workspaces();
    if let Some(worktree) = &mut known {
        let has_left = worktree.file_system != site.file_system()
            || (cx.scope.cwd.is_some()
                && !workspaces.follow(&site, worktree).await.map_err(&fail)?);
        if has_left {
            known = None;
            cx.sandbox.set_worktree(&cx.snapshot(), None);
            cx.set_state(WORKTREE_STATE, &known).await?;
        } else if workspaces.is_left_behind(&site, worktree).await.map_err(&fail)? {
            worktree.replica = None;
            cx.set_state(WORKTREE_STATE, worktree).await?;
            return Err(TurnError::Setup(format!(
                "the session's worktree {} was on another replica, and is not here. The next run \
                 makes it again, from the branch {} if this replica has that",
                worktree.path, worktree.branch
            )));
        }
    }
    let from = match known {
        Some(mut own) if own.session == cx.scope.session_id => {
            workspaces.renew_base(&site, &mut own).await.map_err(&fail)?;
            own.replica = workspaces.replica(&site);
            return Ok((Some(own), false));
        }
        Some(of_parent) => {
            cx.sandbox.move_to(&cx.snapshot(), of_parent.origin.into());
            of_parent.branch
        }
        None if wanted => String::new(),
        None => return Ok((None, false)),
    };
    let planned = workspaces.plan_worktree(&site, cx.scope.session_id.clone(), &from);
    Ok((Some(planned.await.map_err(fail)?), true))
}

async fn enter_worktree(
    cx: &TurnContext,
    journal: &mut Journal,
    worktree: &Worktree,
) -> Result<(), TurnError> {
    // Stored first, so that the run's end finds one that is half made.
    cx.set_state(WORKTREE_STATE, worktree).await?;
    journal.commit().await?;
    let (site, snapshot) = (site(cx).await?, cx.snapshot());
    let made = cx.agent.workspaces().make_worktree(&site, worktree).await;
    made.map_err(failed("cannot make a worktree"))?;
    cx.sandbox.set_worktree(&snapshot, Some(worktree.path.clone().into()));
    let now = cx.sandbox.cwd(&snapshot).unwrap_or_default();
    if Place::of(&now.to_string_lossy(), worktree) != Place::Inside {
        cx.sandbox.move_to(&snapshot, worktree.directory().into());
    }
    Ok(cx.save_directories().await?)
}

/// New files are no change of the run's. Those that replace one are, so that undo brings it back.
async fn place_files(
    cx: &TurnContext,
    journal: &mut Journal,
    directory: &str,
    files: Vec<InputFile>,
) -> Result<Vec<String>, TurnError> {
    let (site, fail) = (site(cx).await?, failed("cannot put `files` into the workspace"));
    let mut placement = Placement::plan(&site, directory, files).await.map_err(&fail)?;
    placement.write_new(&site).await.map_err(&fail)?;
    if placement.replaces_files() {
        take_checkpoint(cx, journal).await?;
        if let Some(Recording::Begun(checkpoint)) =
            journal.state.workspace.as_ref().map(|state| &state.recording)
        {
            let lost = cx.agent.workspaces().unrecorded(checkpoint, placement.replaced()).await;
            for path in lost.map_err(&fail)? {
                let text = format!("`files` replaced {path}, which undo cannot bring back");
                warn(cx, journal, text);
            }
        }
        journal.commit().await?;
        placement.write_the_rest(&site).await.map_err(&fail)?;
    }
    Ok(placement.paths)
}

/// Takes the run's checkpoint if it is due. The caller stores the step before anything changes.
pub(crate) async fn before_change(cx: &TurnContext, journal: &mut Journal) -> Result<(), Exit> {
    Box::pin(take_checkpoint(cx, journal)).await.map_err(|error| {
        Exit::Ended(if cx.scope.cancel.is_cancelled() { Reason::Stopped } else { error.into() })
    })
}

async fn take_checkpoint(cx: &TurnContext, journal: &mut Journal) -> Result<(), TurnError> {
    let Some(state) = journal.state.workspace.as_deref_mut() else { return Ok(()) };
    let Recording::Due { required } = state.recording else { return Ok(()) };
    let (site, owner, receipt) =
        (site(cx).await?, cx.scope.owner.clone(), &mut journal.state.receipt);
    let chosen = prompt::chosen_directory(cx).await?.filter(|_| state.worktree.is_none());
    let workspaces = cx.agent.workspaces();
    match workspaces.take_checkpoint(&site, owner, state, chosen.as_deref(), receipt).await {
        Ok(checkpoint) => {
            let root = checkpoint.root.clone();
            state.recording = Recording::Begun(checkpoint);
            if let (Some(chosen), Some(now)) = (chosen, cx.sandbox.cwd(&cx.snapshot()))
                && !now.starts_with(chosen)
                && !now.starts_with(&root)
            {
                let now = now.display();
                warn(cx, journal, format!("the session is in {now}, but only {root} is recorded"));
            }
        }
        Err(error) if required || cx.scope.cancel.is_cancelled() => {
            return Err(failed("cannot take a checkpoint")(error));
        }
        Err(error) => {
            state.recording = Recording::Off;
            warn(
                cx,
                journal,
                format!("no checkpoint was taken, so this run cannot be undone: {error}"),
            );
        }
    }
    Ok(())
}

impl Agent {
    /// Completes the receipt in the last step, however the run ended. No stop cuts it short, only
    /// `give_up`.
    pub async fn close_workspace(
        &self,
        lease: &Lease,
        live: Live,
        conclusion: &mut Conclusion,
        give_up: impl Future<Output = ()>,
    ) {
        let Conclusion { step, directories, .. } = conclusion;
        let Some(state) = step.state.workspace.take() else { return };
        let receipt = &mut step.state.receipt;
        let is_untouched = state.worktree.is_none() && state.artifacts.is_empty();
        if is_untouched && matches!(state.recording, Recording::Due { .. }) {
            receipt.changed_files = Some(Vec::new());
            return;
        }
        let sandbox = (
            state.session_key.clone(),
            self.last_state(lease, &step.session_state, DIRECTORIES_STATE).await,
            self.last_state(lease, &step.session_state, GRANTS_STATE).await,
        );
        let site = self.site(&lease.run, &lease.session, sandbox, live).await;
        self.workspaces().close(&site, lease, &state, receipt, give_up).await;
        if let Some(removed) = state.worktree.filter(|_| receipt.worktree.is_none()) {
            if removed.replica.is_some() {
                let record = serde_json::to_value(Worktree { replica: None, ..removed.clone() });
                step.session_state.extend(record.map(|it| (WORKTREE_STATE.into(), it)));
            }
            site.sandbox.set_worktree(&site.context.live.now(), None);
            site.sandbox.move_to(&site.context.live.now(), removed.origin.into());
            *directories = serde_json::to_value(site.sandbox.directories()).ok();
            step.session_state.extend(directories.clone().map(|it| (DIRECTORIES_STATE.into(), it)));
        }
    }

    /// Puts back the files that a run which has ended changed.
    pub async fn undo(
        self: &Arc<Self>,
        owner: &Principal,
        run: &Run,
        force: bool,
    ) -> Result<Undone, Error> {
        let Some(undo) = self.workspaces().undo_of(owner, &run.id).await? else {
            return Ok(Undone::Restored(Vec::new()));
        };
        let mut live = self.profile().live(None);
        if !owner.is_owner() {
            live = live.for_user(User::without_grants(owner.clone()));
        }
        let (key, directories, grants) = undo.sandbox();
        let on_host = Capabilities::of(&live.now()).runs_on_host;
        let Some(apart) = directories.reaching(undo.root()).filter(|_| on_host) else {
            // Only the session's sandbox has the files. The session stays where it is now.
            let now = self.store.session_state(owner, &run.session_id, DIRECTORIES_STATE).await;
            let now = now.ok().flatten().and_then(|value| serde_json::from_value(value).ok());
            let sandbox = (key, now.unwrap_or(directories), grants);
            let site = self.site(&run.id, &run.session_id, sandbox, live).await;
            return self.workspaces().undo(&site, undo, force).await;
        };
        let name = format!("undo_{:032x}", fastrand::u128(..));
        let (agent, id) = (self.clone(), SessionId::of(&run.session_id.owner(), &name));
        let site = self.site(&run.id, &id, (key, apart, grants), live).await;
        // A task of its own, so that a caller who leaves cannot leave the sandbox behind.
        let undone = tokio::spawn(async move {
            let undone = agent.workspaces().undo(&site, undo, force).await;
            agent.sandboxes().end_session(&id).await;
            undone
        });
        undone.await?
    }

    /// Damage to the session must not cost a run its checkpoint.
    async fn last_state<T: DeserializeOwned + Default>(
        &self,
        lease: &Lease,
        unstored: &BTreeMap<String, Value>,
        key: &str,
    ) -> T {
        let value = match unstored.get(key) {
            Some(value) => Some(value.clone()),
            None => {
                self.store.session_state(&lease.owner, &lease.session, key).await.ok().flatten()
            }
        };
        value.and_then(|value| serde_json::from_value(value).ok()).unwrap_or_default()
    }

    async fn site(
        &self,
        run: &RunId,
        session: &SessionId,
        (key, directories, grants): (Option<String>, Directories, Declared),
        live: Live,
    ) -> Site {
        let sandbox = self.sandboxes().session(SessionSpec { id: session.clone(), key, cwd: None });
        sandbox.restore(directories);
        let linked_skills = self.skills().catalog(&live.now()).await.linked.clone();
        let (run_id, cancel) = (run.clone(), CancellationToken::new());
        let context = Context { live, run_id, grants, linked_skills, cancel };
        Site { sandbox, context, skills: self.skills().clone() }
    }
}
