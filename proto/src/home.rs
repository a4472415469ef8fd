//! Which Hermes home is meant.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, io};

use nix::unistd::{User, geteuid};

/// The variable that names a home.
pub const VARIABLE: &str = "HERMES_HOME";

/// The home of the system unit, whose user's `~` is `/var/lib/hermes`.
pub const SYSTEM: &str = "/var/lib/hermes/.hermes";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("this user has no home directory; set HERMES_HOME to the directory to use")]
    NoUserHome,
    #[error("HERMES_HOME is relative, and the current directory is unusable ({0})")]
    Relative(io::Error),
}

/// A home, split into the root that one daemon serves and the profile within it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Home {
    /// Holds the lock, the socket and the `default` profile.
    pub root: PathBuf,
    /// `NAME`, when the home is `ROOT/profiles/NAME`.
    pub profile: Option<String>,
    /// Whether `$HERMES_HOME` chose it.
    pub explicit: bool,
}

impl Home {
    /// `$HERMES_HOME`, else `~/.hermes`.
    pub fn from_environment() -> Result<Self, Error> {
        Self::resolve(env::var_os(VARIABLE), user_home())
    }

    /// The home for a given value of `$HERMES_HOME` and a given `~`.
    pub fn resolve(variable: Option<OsString>, user_home: Option<PathBuf>) -> Result<Self, Error> {
        let Some(named) = variable.filter(|value| !value.is_empty()).map(PathBuf::from) else {
            let root = user_home.ok_or(Error::NoUserHome)?.join(".hermes");
            return Ok(Self { root, profile: None, explicit: false });
        };
        // Unit files and quoted assignments leave a tilde as it is.
        let expanded = match named.strip_prefix("~") {
            Ok(rest) => user_home.ok_or(Error::NoUserHome)?.join(rest),
            Err(_) => named,
        };
        let absolute = std::path::absolute(expanded).map_err(Error::Relative)?;
        let path: PathBuf = absolute.components().collect();
        Ok(match split_profile(&path) {
            Some((root, name)) => {
                Self { root: root.to_owned(), profile: Some(name.to_owned()), explicit: true }
            }
            None => Self { root: path, profile: None, explicit: true },
        })
    }
}

/// `$HOME`, else the directory in the user database.
pub fn user_home() -> Option<PathBuf> {
    let from_variable = env::var_os("HOME").filter(|value| !value.is_empty()).map(PathBuf::from);
    from_variable.or_else(|| Some(User::from_uid(geteuid()).ok()??.dir))
}

/// The log of a daemon that was started on demand.
pub fn log_file(root: &Path) -> PathBuf {
    root.join("logs/hermesd.log")
}

fn split_profile(path: &Path) -> Option<(&Path, &str)> {
    let parent = path.parent().filter(|parent| parent.ends_with("profiles"))?;
    Some((parent.parent()?, path.file_name()?.to_str()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolve(variable: Option<&str>) -> (String, Option<String>, bool) {
        let home = Home::resolve(variable.map(Into::into), Some("/home/u".into())).unwrap();
        (home.root.display().to_string(), home.profile, home.explicit)
    }

    #[test]
    fn an_unset_or_empty_variable_means_the_users_own_home() {
        assert_eq!(resolve(None), ("/home/u/.hermes".into(), None, false));
        assert_eq!(resolve(Some("")), resolve(None));
    }

    #[test]
    fn a_profile_home_is_served_from_its_root() {
        let expected = ("/srv/h".into(), Some("work".into()), true);
        assert_eq!(resolve(Some("/srv/h/profiles/work/")), expected);
    }

    #[test]
    fn other_spellings_become_absolute() {
        assert_eq!(resolve(Some("~/h")).0, "/home/u/h");
        assert_eq!(resolve(Some("/srv//h/./")).0, "/srv/h");
        assert_eq!(Path::new(&resolve(Some("h")).0), env::current_dir().unwrap().join("h"));
    }
}
