//! The machine's home directories, none of which a command may see whole.

use std::path::{Path, PathBuf};

use hermes_config::Snapshot;

use crate::paths;

/// The ids of people, as opposed to those of services.
const PEOPLE: std::ops::Range<u32> = 1000..60_000;

/// Paths are free of symlinks.
pub(super) struct Homes {
    /// The user's.
    pub own: PathBuf,
    pub all: Vec<PathBuf>,
    /// The profile's home, and the root that holds all profiles.
    hermes: [PathBuf; 2],
}

/// The homes that the settings name.
pub(crate) struct Places {
    user: PathBuf,
    hermes: [PathBuf; 2],
}

impl Places {
    pub fn of(snapshot: &Snapshot) -> Self {
        let hermes = [snapshot.home(), snapshot.root()].map(PathBuf::from);
        Self { user: paths::user_home(snapshot), hermes }
    }
}

impl Homes {
    pub fn of(snapshot: &Snapshot) -> Self {
        Self::around(Places::of(snapshot))
    }

    pub fn around(places: Places) -> Self {
        let real = |path: PathBuf| path.canonicalize().unwrap_or(path);
        let accounts = std::fs::read_to_string("/etc/passwd").unwrap_or_default();
        let of_people = accounts.lines().filter_map(|line| {
            let mut fields = line.split(':');
            let (id, home) = (fields.nth(2)?.parse().ok()?, Path::new(fields.nth(2)?));
            // `lie_in` knows those without a look at each.
            (PEOPLE.contains(&id) && home.parent() != Some("/home".as_ref())).then_some(home)
        });
        let own = real(places.user);
        let of_account = paths::account().map(|account| account.dir.as_path());
        let others = of_people.chain(of_account).chain(["/root".as_ref()]);
        let others = others.filter_map(|home| home.canonicalize().ok());
        let all = others.chain([own.clone()]).filter(|home| home.parent().is_some()).collect();
        Self { own, all, hermes: places.hermes.map(real) }
    }

    /// Whether `path` is a home, or lies above one.
    pub fn lie_in(&self, path: &Path) -> bool {
        let holds_homes = |place: &Path| ["/home", "/var/home"].iter().any(|it| place == *it);
        self.all.iter().chain(&self.hermes).any(|home| home.starts_with(path))
            || holds_homes(path)
            // Homebrew's is nobody's home.
            || path.parent().is_some_and(holds_homes) && !path.ends_with("linuxbrew")
    }

    /// Why `path` cannot be shown to a command, as it stands after the path's name.
    pub fn objection(&self, path: &Path) -> Option<&'static str> {
        let is_private = self.hermes.iter().any(|home| path.starts_with(home))
            && !path.starts_with(self.hermes[0].join(paths::WORKSPACE));
        if self.lie_in(path) {
            Some("is a home directory or lies above one")
        } else if is_private {
            Some("lies in the Hermes home, outside its `workspace`")
        } else if path.starts_with("/proc") || ["/dev", "/run", "/sys"].iter().any(|it| path == *it)
        {
            Some("gives control of the machine")
        } else {
            None
        }
    }
}
