//! The live environment: every layer applied, as one immutable value.

mod api;
mod auxiliary;
mod budgets;
mod caller_machine;
mod chat_flags;
mod child_path;
mod delivery;
mod document;
mod drift;
mod effects;
mod expand;
mod found_secrets;
mod resolve;
mod run;
mod secrets;
mod traces;
mod user;
mod variables;
mod weak_secrets;
mod webhooks;

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use hermes_secret::{Issued, Masker};
use serde_json::Value;

pub use child_path::SYSTEM_PATH;
pub(crate) use expand::references;
use found_secrets::Secrets;
pub(crate) use resolve::{Candidate, Origin};
pub use run::{CallerMachine, ChatFlags, User};
pub(crate) use secrets::{brief, is_secret_at, names_secret};
use variables::Variables;
pub(crate) use variables::is_exported;
pub use variables::{Source, Variable};

use crate::keys::{self, Key, Setting, Spec};
use crate::layers::{File, Layers};
use crate::{DEFAULT_PROFILE, Environment, Finding, Severity, path, scalar};

/// A profile's settings and variables at one moment.
pub struct Snapshot {
    version: u64,
    pub(crate) layers: Layers,
    /// config.yaml under the managed one, with references filled in.
    pub(crate) tree: Arc<Value>,
    /// The user's config.yaml alone, likewise.
    own_tree: Arc<Value>,
    pub(crate) variables: Variables,
    /// The declared keys that some layer sets.
    settings: HashMap<&'static str, Value>,
    pub(crate) findings: Vec<Finding>,
    refusal: Option<Finding>,
    drift: OnceLock<Vec<Finding>>,
    secrets: OnceLock<Secrets>,
    user: Option<Arc<User>>,
    caller_machine: Option<Arc<CallerMachine>>,
    chat_flags: ChatFlags,
}

impl Snapshot {
    /// A snapshot of the default profile that reads no file.
    pub fn from_text(
        home: impl Into<PathBuf>,
        yaml: &str,
        dotenv: &str,
        inherited: Environment,
    ) -> Self {
        let home = home.into();
        let mut layers = Layers::empty(DEFAULT_PROFILE, &home, &home, Arc::new(inherited));
        layers.update(File::Yaml, Ok(yaml));
        layers.update(File::DotEnv, Ok(dotenv));
        Self::new(1, layers)
    }

    pub(crate) fn new(version: u64, layers: Layers) -> Self {
        let files = [&layers.dotenv.error, &layers.op_dotenv.error];
        let errors = [&layers.managed_yaml.error, &layers.managed_dotenv.error, &layers.yaml.error];
        let mut findings: Vec<_> = errors.into_iter().chain(files).flatten().cloned().collect();
        let refusal =
            layers.managed_error().or(layers.yaml.never_good()).or(layers.dotenv.never_good());
        let variables = Variables::gather(&layers, &mut findings);
        let own_tree = document::expand(&layers.yaml, &variables, &mut findings);
        let mut tree = own_tree.clone();
        let managed = document::expand(&layers.managed_yaml, &variables, &mut findings);
        if !scalar::is_empty(&managed) {
            merge(Arc::make_mut(&mut tree), Arc::unwrap_or_clone(managed));
        }
        findings
            .extend(layers.fetched.findings.iter().chain(&layers.credentials.findings).cloned());
        let mut snapshot = Self {
            version,
            refusal: refusal.cloned(),
            layers,
            tree,
            own_tree,
            variables,
            settings: HashMap::new(),
            findings,
            drift: OnceLock::new(),
            secrets: OnceLock::new(),
            user: None,
            caller_machine: None,
            chat_flags: ChatFlags::default(),
        };
        snapshot.resolve_settings();
        snapshot
    }

    /// The same files over a caller's environment.
    pub(crate) fn for_caller(self: &Arc<Self>, environment: &Arc<Environment>) -> Arc<Self> {
        if *environment == self.layers.inherited {
            return self.clone();
        }
        Arc::new(Self::new(
            self.version,
            Layers { inherited: environment.clone(), ..self.layers.clone() },
        ))
    }

    /// Rises with each change. Callers with their own environments share a version.
    pub fn version(&self) -> u64 {
        self.version
    }

    pub fn profile(&self) -> &str {
        &self.layers.profile
    }

    pub fn home(&self) -> &Path {
        &self.layers.home
    }

    /// The home of the default profile, which holds the others.
    pub fn root(&self) -> &Path {
        &self.layers.root
    }

    pub fn config_file(&self) -> &Path {
        &self.layers.yaml.path
    }

    pub fn env_file(&self) -> &Path {
        &self.layers.dotenv.path
    }

    /// The administrator's directory, whether or not it exists.
    pub fn managed_directory(&self) -> &Path {
        self.layers.managed_yaml.path.parent().unwrap_or(Path::new("/"))
    }

    /// The first error: a broken file, an unusable value or a failing secret source.
    pub fn problem(&self) -> Option<&Finding> {
        self.refusal
            .iter()
            .chain(&self.findings)
            .find(|finding| finding.severity == Severity::Error)
    }

    /// Why no run may start: there are no settings that can safely stand in for the broken ones.
    pub fn refuses_runs(&self) -> Option<&Finding> {
        self.refusal.as_ref()
    }

    /// The findings that `before` did not have, wherever in the file they stood.
    pub(crate) fn findings_since<'s>(&'s self, before: &Self) -> Vec<&'s Finding> {
        let old: HashSet<_> = before.findings.iter().map(|finding| &finding.message).collect();
        self.findings.iter().filter(|finding| !old.contains(&finding.message)).collect()
    }

    /// A setting, with every layer applied and its default filled in.
    pub fn get<T: Setting>(&self, key: &Key<T>) -> T {
        match self.settings.get(key.spec.path) {
            Some(value) => T::from_value(value),
            None => T::from_value(&key.spec.default_value()),
        }
    }

    /// Whether a layer sets it.
    pub fn is_set<T>(&self, key: &Key<T>) -> bool {
        self.setting(&key.spec).is_some()
    }

    pub(crate) fn setting(&self, spec: &Spec) -> Option<&Value> {
        self.settings.get(spec.path)
    }

    /// What the YAML files hold at a dotted path, merged and expanded. It has no defaults.
    pub fn value(&self, key: &str) -> Option<&Value> {
        // A declared list or map may be written as text, and is read as `config get` shows it.
        let declared = keys::find(key).filter(|spec| spec.entries.is_some());
        declared
            .and_then(|spec| self.setting(spec))
            .or_else(|| path::get(&self.tree, &path::resolve(&self.tree, &path::parse(key).ok()?)))
    }

    /// A variable's value. Behind a caller's environment, the service's own still answers.
    pub fn var(&self, name: &str) -> Option<&str> {
        self.variables.value(name)
    }

    /// The inherited environment's value, even where another layer overrides it.
    pub fn inherited(&self, name: &str) -> Option<&str> {
        self.layers.inherited.get(name).map(String::as_str)
    }

    /// Every variable, by name.
    pub fn vars(&self) -> impl Iterator<Item = &Variable> {
        self.variables.winners().filter(|variable| !variable.service_only)
    }

    /// Knows every secret in any layer.
    pub fn masker(&self) -> &Masker {
        &self.secrets().masker
    }

    /// Takes the credentials that are in no layer, so that they are masked and never granted.
    pub fn issued(&self) -> &Issued {
        &self.layers.issued
    }

    /// Whether a variable is one of hermesd's own credentials, by its name or by its value.
    pub fn is_infrastructure(&self, name: &str) -> bool {
        self.secrets().is_infrastructure(name, self.var(name))
    }
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Snapshot({}, version {})", self.profile(), self.version)
    }
}

/// Lays `over` on `base`, leaf by leaf. A list is one leaf, and a null is absent.
fn merge(base: &mut Value, over: Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            for (name, value) in over.into_iter().filter(|(_, value)| !value.is_null()) {
                merge(base.entry(name).or_insert(Value::Null), value);
            }
        }
        (base, over) => *base = over,
    }
}
