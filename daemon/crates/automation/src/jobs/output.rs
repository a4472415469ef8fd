//! A job's results as files, where Python Hermes puts them.

use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use hermes_config::{Snapshot, keys};
use hermes_core::{Firing, Job, JobId};
use hermes_secret::Masker;
use jiff::civil::DateTime;
use tokio::task::spawn_blocking;

use super::plan::STAMP;
use super::schedule::{local, zone_of};
use super::submission::prompt_text;

fn directory(snapshot: &Snapshot, job: &JobId) -> PathBuf {
    snapshot.home().join("cron/output").join(job.as_str())
}

pub(super) async fn write(
    snapshot: &Snapshot,
    masker: Masker,
    job: &Job,
    firing: &Firing,
    answer: &str,
) -> io::Result<()> {
    let (directory, name) = (directory(snapshot, &job.id), format!("{}.md", firing.stamp));
    let keep = snapshot.get(&keys::cron::OUTPUT_RETENTION);
    let text = render(snapshot, job, firing, answer);
    spawn_blocking(move || {
        DirBuilder::new().recursive(true).mode(0o700).create(&directory)?;
        let mut file = tempfile::NamedTempFile::new_in(&directory)?;
        file.write_all(masker.mask(&text).as_bytes())?;
        file.persist(directory.join(name))?;
        if keep > 0 { prune(&directory, keep) } else { Ok(()) }
    })
    .await?
}

pub(super) async fn remove(snapshot: &Snapshot, job: &JobId) -> io::Result<()> {
    match tokio::fs::remove_dir_all(directory(snapshot, job)).await {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed,
    }
}

fn render(snapshot: &Snapshot, job: &Job, firing: &Firing, answer: &str) -> String {
    let Job { id, name, schedule, task, .. } = job;
    let at = local(firing.at, &zone_of(job, snapshot)).strftime("%Y-%m-%d %H:%M:%S").to_string();
    let mut text = format!(
        "# Cron Job: {name}\n\n**Job ID:** {id}\n**Run Time:** {at}\n**Schedule:** {schedule}\n"
    );
    text.extend(task.script.iter().map(|script| format!("**Script:** {script}\n")));
    text.extend(firing.run.iter().map(|run| format!("**Run ID:** {run}\n")));
    text += &format!("\n## Prompt\n\n{}\n", prompt_text(job, firing));
    text + &match &firing.error {
        Some(error) => format!("\n## Error\n\n{error}\n"),
        None => format!("\n## Response\n\n{answer}\n"),
    }
}

/// Deletes all but the newest results. Files of other names are the user's.
fn prune(directory: &Path, keep: usize) -> io::Result<()> {
    let is_result = |name: &String| {
        name.strip_suffix(".md").is_some_and(|stamp| DateTime::strptime(STAMP, stamp).is_ok())
    };
    let names =
        fs::read_dir(directory)?.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
    let mut names: Vec<_> = names.filter(is_result).collect();
    names.sort();
    names.iter().rev().skip(keep).try_for_each(|name| fs::remove_file(directory.join(name)))
}
