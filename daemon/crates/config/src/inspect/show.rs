//! `config show` and `env`.

use crate::{Result, Snapshot, Source, Variable, changes, path, scalar, yaml};

/// What `config show` prints.
pub struct Overview {
    /// The settings in force, as YAML and as JSON.
    pub yaml: String,
    pub json: String,
    /// The variables that `.env`, the managed `.env` and the secret sources set.
    pub variables: Vec<ShownVariable>,
    pub managed_keys: Vec<String>,
    pub managed_variables: Vec<String>,
}

pub struct ShownVariable {
    pub name: String,
    pub value: String,
    pub source: &'static str,
    /// The file and line, or the secret source.
    pub origin: String,
}

impl Source {
    pub(crate) fn label(self) -> &'static str {
        match self {
            Self::Inherited => "inherited",
            Self::DotEnv => ".env",
            Self::ConfigScalar | Self::Mirror => "config.yaml",
            Self::SecretSource => "secret source",
            Self::Managed => "managed",
        }
    }
}

impl Snapshot {
    pub fn overview(&self, with_defaults: bool) -> Result<Overview> {
        self.require_content()?;
        let layers = &self.layers;
        let tree = self.masked(&[], &self.tree_in_force(with_defaults));
        let pinned = changes::between(&serde_json::json!({}), &layers.managed_yaml.content.tree);
        let mut managed_keys: Vec<_> = pinned.iter().map(|leaf| path::display(&leaf.at)).collect();
        managed_keys.sort();
        let from = |sources: &'static [Source]| {
            self.vars().filter(move |variable| sources.contains(&variable.source))
        };
        Ok(Overview {
            yaml: yaml::block(&tree),
            json: scalar::spaced_json(&tree),
            variables: from(&[Source::DotEnv, Source::Managed, Source::SecretSource])
                .map(|variable| self.shown_variable(variable))
                .collect(),
            managed_keys,
            managed_variables: from(&[Source::Managed])
                .map(|variable| variable.name.clone())
                .collect(),
        })
    }

    /// The live environment.
    pub fn shown_variables(&self) -> Vec<ShownVariable> {
        self.vars().map(|variable| self.shown_variable(variable)).collect()
    }

    fn shown_variable(&self, variable: &Variable) -> ShownVariable {
        let value =
            self.masked(std::slice::from_ref(&variable.name), &variable.value.as_str().into());
        ShownVariable {
            name: variable.name.clone(),
            value: scalar::python_text(&value),
            source: if self.is_managed(&variable.into()) {
                "managed"
            } else {
                variable.source.label()
            },
            origin: if variable.source == Source::Inherited {
                String::new()
            } else {
                variable.origin()
            },
        }
    }
}
