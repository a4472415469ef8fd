//! What the runs of one profile share: models, sandboxes, skills and tools.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::future::join_all;
use hermes_config::{Profile, Snapshot};
use hermes_core::{Platform, Principal, RunId, ToolSpec};
use hermes_model::Models;
use hermes_sandbox::{Sandboxes, Session};
use hermes_store::{Documents, Store};
use hermes_tools::skills::Skills;
use hermes_tools::toolbox::{self, Selection, Toolbox};
use hermes_tools::{Honcho, Tool};
use hermes_workspace::Workspaces;
use parking_lot::Mutex;

use crate::Erased;
use crate::{Mcp, SharedApprovals, Toolset};

pub struct Agent {
    profile: Arc<Profile>,
    pub(crate) store: Arc<dyn Store>,
    workspaces: Erased<Workspaces>,
    models: Erased<Models>,
    sandboxes: Erased<Arc<Sandboxes>>,
    skills: Erased<Skills>,
    mcp: Erased<Arc<Mcp>>,
    pub(crate) honcho: Erased<Arc<Honcho>>,
    built_in: Vec<Arc<dyn Tool>>,
    /// The tools of the crates above this one.
    added: Mutex<Vec<Arc<dyn Tool>>>,
    /// What the model was last offered.
    specs: Mutex<Arc<[ToolSpec]>>,
    /// A session that nothing holds is cleaned up as idle, which one that awaits an answer is not.
    parked: Erased<Mutex<HashMap<RunId, Arc<Session>>>>,
}

impl Agent {
    /// Starts nothing: sandboxes, servers and connections come with their first use.
    pub fn new(profile: Arc<Profile>, store: Arc<dyn Store>) -> Arc<Self> {
        let honcho = Honcho::new();
        Arc::new(Self {
            models: Models::new().into(),
            sandboxes: Sandboxes::new(profile.clone()).into(),
            skills: Skills::new(profile.clone(), store.clone()).into(),
            mcp: Mcp::new(profile.clone()).into(),
            built_in: [hermes_tools::built_in(store.clone()), honcho.tools()].concat(),
            honcho: honcho.into(),
            workspaces: Workspaces::new(profile.home(), store.clone()).into(),
            store,
            added: Mutex::default(),
            specs: Mutex::default(),
            parked: Erased::default(),
            profile,
        })
    }

    pub fn profile(&self) -> &Arc<Profile> {
        &self.profile
    }

    pub fn models(&self) -> &Models {
        &self.models
    }

    pub fn sandboxes(&self) -> &Arc<Sandboxes> {
        &self.sandboxes
    }

    pub fn workspaces(&self) -> &Workspaces {
        &self.workspaces
    }

    pub fn skills(&self) -> &Skills {
        &self.skills
    }

    pub fn mcp(&self) -> &Arc<Mcp> {
        &self.mcp
    }

    /// Adds a tool that keeps nothing for a run or a session.
    pub fn add_tool(&self, tool: Arc<dyn Tool>) {
        self.added.lock().push(tool);
    }

    pub fn toolsets(&self, snapshot: &Snapshot, platform: Platform) -> Vec<Toolset> {
        self.toolsets_of(&Selection::new(snapshot, platform, None), snapshot)
    }

    pub fn toolsets_of(&self, selection: &Selection, snapshot: &Snapshot) -> Vec<Toolset> {
        toolbox::describe(&self.all_tools(), selection, snapshot)
    }

    /// Whether a turn that asks for `requested` gets a tool of the built-in `toolset`.
    pub fn offers_toolset(
        &self,
        snapshot: &Snapshot,
        platform: Platform,
        requested: Option<&[String]>,
        toolset: &str,
    ) -> bool {
        let selection = Selection::new(snapshot, platform, requested);
        Toolbox::choose(&self.built_in, &selection, snapshot).has_toolset(toolset)
    }

    /// Most runs offer the same tools as the run before, and need no copy of their own.
    pub(crate) fn share_specs<'a>(
        &self,
        specs: impl Iterator<Item = &'a ToolSpec> + Clone,
    ) -> Arc<[ToolSpec]> {
        let mut last = self.specs.lock();
        if !specs.clone().eq(last.iter()) {
            *last = specs.cloned().collect();
        }
        last.clone()
    }

    pub(crate) fn hold(&self, run_id: RunId, sandbox: Arc<Session>) {
        self.parked.lock().insert(run_id, sandbox);
    }

    /// The runs for which a sandbox is kept.
    pub fn parked_runs(&self) -> Vec<RunId> {
        self.parked.lock().keys().cloned().collect()
    }

    /// `None` where `always` goes to `command_allowlist`.
    pub fn shared_approvals<'a>(&'a self, owner: &'a Principal) -> Option<SharedApprovals<'a>> {
        Documents::of(&*self.store, owner).map(SharedApprovals)
    }

    /// Gives up the sandbox that was kept for a run while it was parked.
    pub fn let_go(&self, run_id: &str) {
        self.parked.lock().remove(run_id);
    }

    /// Ends every process that a run started.
    pub async fn release_run(&self, run_id: &str) {
        let tools = join_all(self.built_in.iter().map(|tool| tool.release_run(run_id)));
        tokio::join!(self.sandboxes.stop_run(run_id), tools);
    }

    /// Ends a session's processes and gives up its sandbox.
    pub async fn end_session(&self, session_id: &str) {
        let tools = join_all(self.built_in.iter().map(|tool| tool.end_session(session_id)));
        tokio::join!(self.sandboxes.end_session(session_id), tools);
    }

    pub async fn shutdown(&self) {
        let tools = join_all(self.built_in.iter().map(|tool| tool.shutdown()));
        tokio::join!(self.sandboxes.shutdown(), self.mcp.shutdown(), self.honcho.shutdown(), tools);
    }

    pub(crate) fn all_tools(&self) -> Vec<Arc<dyn Tool>> {
        [self.built_in.clone(), self.added.lock().clone(), self.mcp.tools()].concat()
    }
}
