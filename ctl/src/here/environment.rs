//! The variables that commands get on this machine. The daemon does not know our secrets and so
//! cannot mask them; whatever a command prints goes to the server and the model.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;

use crate::connect::KEY_VARIABLE;
use crate::exit::Exit;

const USUAL: &str = "PATH HOME USER LOGNAME SHELL LANG LANGUAGE TZ TMPDIR VIRTUAL_ENV CONDA_PREFIX \
    GOPATH GOROOT PYTHONPATH LD_LIBRARY_PATH PKG_CONFIG_PATH SSL_CERT_FILE SSL_CERT_DIR \
    CARGO_HOME RUSTUP_HOME JAVA_HOME";

pub struct Environment(BTreeMap<String, OsString>);

impl Environment {
    pub fn of_this_process(passed: &[String]) -> anyhow::Result<Self> {
        let key = env::var(KEY_VARIABLE).unwrap_or_default();
        let holds_key = |value: &OsString| {
            !key.trim().is_empty() && value.to_string_lossy().contains(key.trim())
        };
        let is_usual = |name: &str| {
            USUAL.split(' ').any(|usual| usual == name)
                || name.starts_with("LC_")
                || name.starts_with("XDG_")
        };
        let all =
            env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value)));
        let given: BTreeMap<_, _> = all
            .filter(|(name, value)| (is_usual(name) || passed.contains(name)) && !holds_key(value))
            .collect();
        match passed.iter().find(|name| !given.contains_key(*name)) {
            Some(name) => Err(Exit::USAGE.because(format!(
                "--pass-env takes the name of a variable that is set and does not hold \
                 {KEY_VARIABLE}; {} is not one",
                name.split('=').next().unwrap_or_default()
            ))),
            None => Ok(Self(given)),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&String, &OsString)> {
        self.0.iter()
    }
}
