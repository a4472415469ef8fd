//! The `TERMINAL_*` lines in `.env` that follow `terminal.*`, for Python Hermes and scripts.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::dotenv::{DotEnv, Entry};
use crate::state;

/// The keys under `terminal` that Python Hermes mirrors, whether or not hermesd reads them.
const MIRRORED: &str = "backend modal_mode cwd timeout lifetime_seconds docker_image modal_image \
    daytona_image singularity_image docker_forward_env docker_volumes docker_extra_args docker_env \
    ssh_host ssh_user ssh_key ssh_port container_cpu container_memory container_disk \
    container_persistent docker_network persistent_shell docker_persist_across_processes \
    docker_orphan_reaper docker_mount_cwd_to_workspace docker_run_as_host_user sandbox_dir \
    degraded_mode temp_dir vercel_runtime docker_shm_size docker_shared_container_key \
    docker_snap_compat";

/// A key under `terminal` and its variable.
pub(crate) struct Twin {
    pub leaf: &'static str,
    pub variable: String,
}

impl Twin {
    pub fn value<'t>(&self, tree: &'t Value) -> Option<&'t Value> {
        tree.get("terminal")?.get(self.leaf).filter(|value| !value.is_null())
    }

    pub fn key(&self) -> String {
        format!("terminal.{}", self.leaf)
    }
}

pub(crate) fn twins() -> impl Iterator<Item = Twin> {
    MIRRORED.split(' ').map(|leaf| {
        let suffix = if leaf == "backend" { "ENV".to_owned() } else { leaf.to_ascii_uppercase() };
        Twin { leaf, variable: format!("TERMINAL_{suffix}") }
    })
}

/// The mirror lines that hermesd wrote. They are copies, so they never count as a setting.
///
/// Values are kept as digests, since `TERMINAL_DOCKER_ENV` may hold a secret.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Record {
    lines: BTreeMap<String, Vec<String>>,
}

impl state::Stored for Record {
    const FILE: &str = "mirror.json";
    const VERSION: u32 = 1;
}

impl Record {
    /// Notes a line that is about to replace `present`, which stays ours until the write lands.
    pub fn claim(&mut self, name: &str, value: &str, present: Option<&Entry>) {
        let present =
            present.filter(|entry| self.owns(entry)).map(|entry| digest(&entry.template()));
        self.lines.insert(name.to_owned(), present.into_iter().chain([digest(value)]).collect());
    }

    pub fn release(&mut self, name: &str) {
        self.lines.remove(name);
    }

    /// Forgets all but the lines that `file` holds.
    pub fn keep_present(&mut self, file: &DotEnv) {
        self.lines.retain(|name, known| {
            let present = file.entries.iter().filter(|entry| entry.name == *name);
            let present: Vec<_> = present.map(|entry| digest(&entry.template())).collect();
            known.retain(|digest| present.contains(digest));
            !known.is_empty()
        });
    }

    pub fn owns(&self, entry: &Entry) -> bool {
        self.lines.get(&entry.name).is_some_and(|known| known.contains(&digest(&entry.template())))
    }
}

pub(crate) fn digest(value: &str) -> String {
    hex::encode(&Sha256::digest(value)[..8])
}
