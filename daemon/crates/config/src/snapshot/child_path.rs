//! The `PATH` of the programs that hermesd starts on its own machine.

use super::Snapshot;

/// Stands in where no `PATH` is set.
pub const SYSTEM_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// Where Hermes installs programs, below the home.
const PROGRAM_DIRECTORIES: [&str; 2] = ["node/bin", "bin"];

impl Snapshot {
    /// The live `PATH`, followed by the home's program directories.
    pub fn child_path(&self) -> String {
        self.with_home_programs(self.var("PATH").unwrap_or_default())
    }

    /// `path`, followed by the home's program directories. They come last, so they shadow nothing.
    pub fn with_home_programs(&self, path: &str) -> String {
        let path = if path.is_empty() { SYSTEM_PATH } else { path };
        let directories = PROGRAM_DIRECTORIES.map(|name| self.home().join(name));
        // It fails for a home with a colon in its path, which no PATH can name.
        match std::env::join_paths(directories).ok().and_then(|own| own.into_string().ok()) {
            Some(own) if !path.ends_with(&own) => format!("{path}:{own}"),
            _ => path.to_owned(),
        }
    }
}
