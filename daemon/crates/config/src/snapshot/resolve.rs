//! Which layer sets each declared key.

use serde_json::Value;

use super::{Snapshot, Source, Variable};
use crate::keys::{self, Kind, Spec};
use crate::layers::Layer;
use crate::yaml::Document;
use crate::{Finding, FindingKind, Place, mirror, path, scalar};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    ManagedYaml,
    Yaml,
    Variable(Source),
}

/// One layer's value for a key.
#[derive(Clone)]
pub(crate) struct Candidate {
    pub origin: Origin,
    /// The path or the variable, as that layer spells it.
    pub name: String,
    pub place: Option<Place>,
    /// The place, or else the source, for people.
    pub label: String,
    pub value: Value,
}

impl From<&Variable> for Candidate {
    fn from(variable: &Variable) -> Self {
        Self {
            origin: Origin::Variable(variable.source),
            name: variable.name.clone(),
            place: variable.place.clone(),
            label: variable.origin(),
            value: variable.value.as_str().into(),
        }
    }
}

impl Candidate {
    pub fn is_blank(&self, spec: &Spec) -> bool {
        spec.is_blank(&self.value)
    }
}

impl Snapshot {
    /// What each layer holds for `spec`, strongest first.
    pub(crate) fn candidates(&self, spec: &Spec) -> Vec<Candidate> {
        let (mut managed, mut own) = (Vec::new(), Vec::new());
        for spelling in spec.spellings() {
            // `model` spells `model.default` only while it is not the section.
            let is_section = |found: &Candidate| {
                found.value.is_object()
                    && path::is_within(spec.path, &spelling)
                    && spec.path != spelling
            };
            for found in
                self.yaml_candidates(&path::declared(&spelling)).filter(|found| !is_section(found))
            {
                if found.origin == Origin::Yaml { &mut own } else { &mut managed }.push(found);
            }
        }
        let stack = spec.variable.into_iter().flat_map(|name| self.variables.stack(name));
        let (pinned, variables): (Vec<_>, Vec<_>) = stack
            .filter(|variable| variable.source != Source::Mirror)
            .map(Candidate::from)
            .partition(|found| self.is_managed(found));
        let layers = match spec.variable_wins() {
            true => [pinned, managed, variables, own],
            false => [managed, pinned, own, variables],
        };
        layers.into_iter().flatten().collect()
    }

    /// What the managed config.yaml and then the user's hold at `steps`.
    pub(crate) fn yaml_candidates(
        &self,
        steps: &[String],
    ) -> impl Iterator<Item = Candidate> + use<> {
        let found = |origin, file: &Layer<Document>, tree| {
            let written = path::get(&file.content.tree, steps)?;
            let value =
                path::get(tree, steps).filter(|_| origin == Origin::Yaml || !written.is_null())?;
            let place = file.place(file.content.line(steps));
            let (name, label) = (path::display(steps), place.to_string());
            Some(Candidate { origin, name, place: Some(place), label, value: value.clone() })
        };
        let managed = found(Origin::ManagedYaml, &self.layers.managed_yaml, &self.tree);
        managed.into_iter().chain(found(Origin::Yaml, &self.layers.yaml, &self.own_tree))
    }

    pub(crate) fn is_managed(&self, candidate: &Candidate) -> bool {
        let managed = [&self.layers.managed_yaml.path, &self.layers.managed_dotenv.path];
        candidate.place.as_ref().is_some_and(|place| managed.contains(&&place.file))
    }

    pub(super) fn resolve_settings(&mut self) {
        for spec in keys::all() {
            if let Some(winner) = self.resolve(spec) {
                self.settings.insert(spec.path, winner);
            }
        }
        let api_key = self.candidates(&keys::api::KEY.spec);
        let by_variable = api_key.iter().any(|found| {
            matches!(found.origin, Origin::Variable(_)) && !found.is_blank(&keys::api::KEY.spec)
        });
        if by_variable {
            self.settings.entry(keys::api::ENABLED.path()).or_insert(true.into());
        }
        if self.is_set(&keys::storage::DATABASE_URL) {
            self.settings.entry(keys::storage::ON_RESTART.path()).or_insert("resume".into());
        }
        self.check_sections();
        self.export_twins();
    }

    /// `terminal: docker` sets nothing, and should not pass in silence.
    fn check_sections(&mut self) {
        let entries = self.tree.as_object().into_iter().flatten();
        let misshapen = entries.filter(|(name, value)| {
            !value.is_object() && !scalar::is_empty(value) && keys::is_section(name)
        });
        let misshapen = misshapen
            .filter_map(|(name, _)| self.yaml_candidates(std::slice::from_ref(name)).next());
        for found in misshapen.collect::<Vec<_>>() {
            let refuses =
                keys::all().any(|spec| spec.strict && path::is_within(spec.path, &found.name));
            self.report(&found, &format!("{} must be a map of settings", found.name), refuses);
        }
    }

    fn report(&mut self, found: &Candidate, flaw: &str, strict: bool) {
        // An administrator's slip must not hand the key to the user.
        let refuses = strict || self.is_managed(found);
        let outcome = if refuses { "runs are refused until it is mended" } else { "it is ignored" };
        let kind = FindingKind::UnusableValue { cause: flaw.to_owned() };
        let finding = Finding { kind, ..Finding::error(format!("{flaw}; {outcome}")) }
            .at(found.place.clone());
        if refuses {
            self.refusal.get_or_insert_with(|| finding.clone());
        }
        self.findings.push(finding);
    }

    fn resolve(&mut self, spec: &'static Spec) -> Option<Value> {
        for found in self.candidates(spec).into_iter().filter(|found| !found.is_blank(spec)) {
            if let Some(value) = spec.accept(&found.value) {
                self.check_entries(spec, &found, &value);
                return Some(value);
            }
            let shown = super::secrets::brief(&found.name, &found.value);
            let flaw = format!("{} is {shown}, but must be {}", found.name, spec.allowed());
            if spec.lenient {
                self.findings.push(Finding::warning(flaw).at(found.place));
                return Some(scalar::python_text(&found.value).into());
            }
            self.report(&found, &flaw, spec.strict);
            if spec.strict && spec.kind == Kind::Text {
                return Some(scalar::python_text(&found.value).into());
            }
        }
        None
    }

    fn check_entries(&mut self, spec: &Spec, holder: &Candidate, value: &Value) {
        for (step, entry, kind) in spec.misshapen(value) {
            let mut steps = path::declared(&holder.name);
            steps.push(step);
            let name = path::display(&steps);
            let shown = super::secrets::brief(&name, entry);
            let found = self.yaml_candidates(&steps).next();
            let flaw = format!("{name} is {shown}, but must be {}", kind.describe());
            self.report(found.as_ref().unwrap_or(holder), &flaw, spec.strict);
        }
        for bad in (spec.bad_fields)(value) {
            let steps = [path::declared(&holder.name), bad.steps].concat();
            let found = self.yaml_candidates(&steps).next();
            let flaw = format!("{} makes its entry unusable: {}", path::display(&steps), bad.cause);
            self.report(found.as_ref().unwrap_or(holder), &flaw, spec.strict);
        }
    }

    /// Gives each `TERMINAL_*` variable the value that its key has in config.yaml.
    fn export_twins(&mut self) {
        for spec in keys::all().filter(|spec| spec.has_twin()) {
            let strongest = self.candidates(spec).into_iter().find(|found| !found.is_blank(spec));
            let in_yaml = strongest.filter(|found| !matches!(found.origin, Origin::Variable(_)));
            if let Some((name, found)) = spec.variable.zip(in_yaml) {
                let value = self.setting(spec).cloned().unwrap_or_else(|| spec.default_value());
                self.export(name, &value, found.place);
            }
        }
        for twin in mirror::twins().filter(|twin| keys::for_variable(&twin.variable).is_none()) {
            let written = self.yaml_candidates(&path::declared(&twin.key())).next();
            let pinned = self.layers.managed_dotenv.content.last(&twin.variable).is_some();
            if let Some(found) = written.filter(|found| !found.value.is_null() && !pinned) {
                self.export(&twin.variable, &found.value, found.place);
            }
        }
    }

    fn export(&mut self, name: &str, value: &Value, place: Option<Place>) {
        let text = if value.is_null() { String::new() } else { scalar::variable_text(value) };
        self.variables.push(Variable::new(name, &text, Source::Mirror, place));
    }
}
