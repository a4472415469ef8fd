//! What each profile has running.

use hermes_proto::v1::ProfileActivity;
use hermes_runs::Runs;

use crate::Daemon;

pub fn of(runs: &Runs) -> ProfileActivity {
    ProfileActivity {
        profile: runs.profile().name().to_owned(),
        live_runs: runs.live_count(),
        background_jobs: runs.agent().sandboxes().background_jobs().len() as u64,
    }
}

/// The profiles other than `profile` that have anything running.
pub fn elsewhere(daemon: &Daemon, profile: &str) -> Vec<ProfileActivity> {
    let all = daemon.runtime.opened().into_iter().map(|runs| of(&runs));
    all.filter(|it| it.profile != profile && it.live_runs + it.background_jobs > 0).collect()
}

pub fn jobs_of_run(runs: &Runs, run_id: &str) -> u64 {
    let jobs = runs.agent().sandboxes().background_jobs();
    jobs.iter().filter(|job| job.run_id == run_id).count() as u64
}
