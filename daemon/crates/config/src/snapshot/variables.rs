//! Stacks the sources of variables in order of precedence.

use std::collections::BTreeMap;
use std::fmt;

use super::expand;
use crate::dotenv::{self, DotEnv};
use crate::layers::{FetchedSecret, Layer, Layers, Rank};
use crate::yaml::Document;
use crate::{DEFAULT_PROFILE, Finding, Place, Severity, keys, scalar, text};

const API_PREFIX: &str = "API_SERVER_";

/// Where a variable's value comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// The environment of the daemon, or of the caller.
    Inherited,
    DotEnv,
    /// A top-level scalar in config.yaml, the user's or the managed one.
    ConfigScalar,
    /// A `terminal.*` key.
    Mirror,
    /// The `secrets:` block or a systemd credential.
    SecretSource,
    /// The managed `.env`.
    Managed,
}

#[derive(Clone)]
pub struct Variable {
    pub name: String,
    pub value: String,
    pub source: Source,
    /// The line that sets it.
    pub place: Option<Place>,
    /// The secret source that supplied it.
    pub(crate) supplier: Option<&'static str>,
    /// It is in the service's environment, but not in the caller's.
    pub(crate) service_only: bool,
}

impl Variable {
    pub(super) fn new(name: &str, value: &str, source: Source, place: Option<Place>) -> Self {
        Self {
            name: name.into(),
            value: value.into(),
            source,
            place,
            supplier: None,
            service_only: false,
        }
    }

    /// Its source, for people.
    pub(crate) fn origin(&self) -> String {
        match (&self.place, self.supplier) {
            (Some(place), _) => place.to_string(),
            (None, Some(supplier)) => supplier.to_owned(),
            (None, None) if self.service_only => "the service's environment".to_owned(),
            (None, None) => "the inherited environment".to_owned(),
        }
    }
}

impl fmt::Debug for Variable {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Variable({}, {:?})", self.name, self.source)
    }
}

/// Each name's values, weakest first.
#[derive(Clone, Default)]
pub(crate) struct Variables(BTreeMap<String, Vec<Variable>>);

impl Variables {
    pub(super) fn gather(layers: &Layers, findings: &mut Vec<Finding>) -> Self {
        let mut variables = Self::default();
        variables.add_fetched(layers, |_, secret| match secret.rank {
            Rank::Overrides => false,
            Rank::FillsGap => true,
            Rank::Yields => layers.dotenv.content.last(&secret.name).is_none(),
        });
        variables.add_file(&layers.op_dotenv, Source::SecretSource, layers, findings);
        variables.add_inherited(layers);
        variables.add_file(&layers.dotenv, Source::DotEnv, layers, findings);
        variables.add_fetched(layers, |so_far, secret| {
            secret.rank == Rank::Overrides
                || secret.rank == Rank::FillsGap && so_far.value(&secret.name) == Some("")
        });
        let mut managed = Self::default();
        for entry in &layers.managed_dotenv.content.entries {
            let value = entry.value(|name| managed.value(name).or(variables.value(name)));
            let place = Some(layers.managed_dotenv.place(entry.line));
            managed.push(Variable::new(
                &entry.name,
                &value.unwrap_or_default(),
                Source::Managed,
                place,
            ));
        }
        let lookup = |name: &str| managed.value(name).or(variables.value(name));
        let (own, pinned) =
            (scalars(&layers.yaml, &lookup), scalars(&layers.managed_yaml, &lookup));
        for scalar in own {
            let stack = variables.0.entry(scalar.name.clone()).or_default();
            stack.insert(if scalar.name.starts_with(API_PREFIX) { 0 } else { stack.len() }, scalar);
        }
        pinned
            .into_iter()
            .chain(managed.0.into_values().flatten())
            .for_each(|pin| variables.push(pin));
        variables
    }

    fn add_inherited(&mut self, layers: &Layers) {
        let service = layers.service.iter().flat_map(|service| service.iter());
        let behind = service.filter(|(name, _)| !layers.inherited.contains_key(*name));
        for (name, value) in behind.chain(layers.inherited.iter()) {
            if is_shared(layers, name) {
                let service_only = !layers.inherited.contains_key(name);
                self.push(Variable {
                    service_only,
                    ..Variable::new(name, value, Source::Inherited, None)
                });
            }
        }
    }

    fn add_fetched(&mut self, layers: &Layers, wanted: impl Fn(&Self, &FetchedSecret) -> bool) {
        let credentials =
            layers.credentials.secrets.iter().filter(|secret| is_shared(layers, &secret.name));
        let secrets = layers.fetched.secrets.iter().chain(credentials);
        for secret in secrets.filter(|secret| wanted(self, secret)).collect::<Vec<_>>() {
            let variable =
                Variable::new(&secret.name, secret.value.expose(), Source::SecretSource, None);
            self.push(Variable { supplier: Some(secret.supplier), ..variable });
        }
    }

    fn add_file(
        &mut self,
        file: &Layer<DotEnv>,
        source: Source,
        layers: &Layers,
        findings: &mut Vec<Finding>,
    ) {
        findings.extend(
            file.content.warnings.iter().map(|flaw| flaw.in_file(&file.path, Severity::Warning)),
        );
        let mut bytes_left = 2 * text::MAX_BYTES;
        for entry in file.content.entries.iter().filter(|entry| !layers.mirrored.owns(entry)) {
            let place = file.place(entry.line);
            let Some(value) =
                entry.value(|name| self.value(name)).filter(|value| value.len() <= bytes_left)
            else {
                let cause =
                    "references expand to more than the limit of 8 MiB; the rest is skipped";
                return findings.push(Finding::error(cause).at(place));
            };
            bytes_left -= value.len();
            self.push(Variable::new(&entry.name, &value, source, Some(place)));
        }
    }

    pub(super) fn push(&mut self, variable: Variable) {
        self.0.entry(variable.name.clone()).or_default().push(variable);
    }

    /// Every value that `name` is given, strongest first.
    pub fn stack(&self, name: &str) -> impl Iterator<Item = &Variable> + use<'_> {
        self.0.get(name).into_iter().flatten().rev()
    }

    pub fn winner(&self, name: &str) -> Option<&Variable> {
        self.stack(name).next()
    }

    pub fn value(&self, name: &str) -> Option<&str> {
        self.winner(name).map(|variable| variable.value.as_str())
    }

    pub fn winners(&self) -> impl Iterator<Item = &Variable> {
        self.0.values().filter_map(|stack| stack.last())
    }

    /// Winners and losers alike.
    pub fn all(&self) -> impl Iterator<Item = &Variable> {
        self.0.values().flatten()
    }
}

/// One daemon's environment serves every profile, and they must not share a port or a key.
fn is_shared(layers: &Layers, name: &str) -> bool {
    layers.profile == DEFAULT_PROFILE || !name.starts_with(API_PREFIX)
}

/// Whether a top-level scalar of this name becomes a variable.
pub(crate) fn is_exported(name: &str) -> bool {
    dotenv::is_name(name)
        && !dotenv::is_loader_name(name)
        && keys::find(name).is_none()
        && !keys::is_section(name)
        && keys::python::kind(name).is_none()
}

fn scalars<'v>(file: &Layer<Document>, lookup: &dyn Fn(&str) -> Option<&'v str>) -> Vec<Variable> {
    let entries = file.content.tree.as_object().into_iter().flatten();
    let mut expander = expand::Expander::new(lookup);
    entries
        .filter(|(name, value)| scalar::text(value).is_some() && is_exported(name))
        .map(|(name, value)| {
            let place = file.place(file.content.line(std::slice::from_ref(name)));
            let value = expander.text(&scalar::variable_text(value), &mut |_| {});
            Variable::new(name, &value, Source::ConfigScalar, Some(place))
        })
        .collect()
}
