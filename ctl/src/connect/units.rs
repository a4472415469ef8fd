//! Which homes the installed systemd units serve. Reads their files, so it needs no bus.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

use hermes_proto::home::{self, Home};

const SERVICE: &str = "hermesd.service";

/// Where systemd looks for units, most specific first.
const UNIT_DIRECTORIES: [&str; 5] =
    ["etc/systemd", "run/systemd", "usr/local/lib/systemd", "usr/lib/systemd", "lib/systemd"];

/// A packaged user unit is there for every user; it is this user's once one of these exists.
const SIGNS_OF_USER_UNIT: [&str; 3] =
    [SERVICE, "default.target.wants/hermesd.service", "sockets.target.wants/hermesd.socket"];

pub struct Units {
    pub filesystem_root: PathBuf,
    pub user_home: Option<PathBuf>,
    pub user_config: Option<PathBuf>,
}

impl Units {
    pub fn of_this_machine() -> Self {
        let user_home = home::user_home();
        let user_config = env::var_os("XDG_CONFIG_HOME")
            .map(PathBuf::from)
            .filter(|path| path.is_absolute())
            .or_else(|| Some(user_home.as_ref()?.join(".config")));
        Self { filesystem_root: "/".into(), user_home, user_config }
    }

    /// The home of the system unit, if one is installed and systemd runs this machine.
    pub fn system_home(&self) -> Option<PathBuf> {
        if !self.filesystem_root.join("run/systemd/system").is_dir() {
            return None;
        }
        served_home(&self.directories("system"), Path::new(home::SYSTEM).parent()?)
    }

    /// The home of the user's own unit, if they installed or enabled one.
    pub fn user_home(&self) -> Option<PathBuf> {
        let own = self.user_config.as_ref()?.join("systemd/user");
        if !SIGNS_OF_USER_UNIT.iter().any(|sign| own.join(sign).exists()) {
            return None;
        }
        let mut directories = self.directories("user");
        directories.insert(0, own);
        served_home(&directories, self.user_home.as_ref()?)
    }

    fn directories(&self, scope: &str) -> Vec<PathBuf> {
        UNIT_DIRECTORIES.iter().map(|path| self.filesystem_root.join(path).join(scope)).collect()
    }
}

fn served_home(directories: &[PathBuf], user_home: &Path) -> Option<PathBuf> {
    let unit = directories.iter().find_map(|path| fs::read_to_string(path.join(SERVICE)).ok())?;
    // A masked unit is a link to /dev/null.
    if unit.is_empty() {
        return None;
    }
    let mut drop_ins = BTreeMap::new();
    for directory in directories.iter().rev() {
        let entries = fs::read_dir(directory.join("hermesd.service.d"));
        for entry in entries.into_iter().flatten().flatten() {
            if entry.path().extension().is_some_and(|extension| extension == "conf") {
                drop_ins.insert(entry.file_name(), entry.path());
            }
        }
    }
    let texts = drop_ins.values().filter_map(|path| fs::read_to_string(path).ok());
    let named = std::iter::once(unit).chain(texts).filter_map(|text| named_home(&text)).next_back();
    let named = named.map(|path| expand_specifiers(&path, user_home).into());
    Some(Home::resolve(named, Some(user_home.to_owned())).ok()?.root)
}

fn named_home(unit: &str) -> Option<String> {
    unit.lines()
        .filter_map(|line| line.split_once('='))
        .filter(|(setting, _)| setting.trim() == "Environment")
        .filter_map(|(_, assignments)| shlex::split(assignments))
        .flatten()
        .filter_map(|assignment| Some(assignment.strip_prefix("HERMES_HOME=")?.to_owned()))
        .next_back()
}

fn expand_specifiers(path: &str, user_home: &Path) -> String {
    let user_home = user_home.to_string_lossy();
    let parts =
        path.split("%%").map(|part| part.replace("%h", &user_home).replace("%S", "/var/lib"));
    parts.collect::<Vec<_>>().join("%")
}
