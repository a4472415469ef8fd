//! What a skill says it needs: variables, credential files and settings.

use hermes_config::hosts::HostRule;
use serde_json::Value;

use super::frontmatter::{items, text, text_at, words};

/// Each one may get a copy of `setup.help`.
const MAX_VARIABLES: usize = 100;
const MAX_HOSTS: usize = 100;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Declaration {
    pub variables: Vec<Need>,
    pub files: Vec<Need>,
    pub settings: Vec<Setting>,
    /// `setup.help`.
    pub help: Option<String>,
}

/// A variable or a credential file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Need {
    /// The variable's name, or the file's path below the home.
    pub name: String,
    /// A variable's prompt, or a file's description.
    pub prompt: String,
    pub help: Option<String>,
    pub required_for: Option<String>,
    pub optional: bool,
    /// The only hosts that a variable's value may go to, if the skill names any.
    pub hosts: Option<Vec<String>>,
}

/// A setting that is not secret, kept at `skills.config.<key>`.
#[derive(Clone, Debug, PartialEq)]
pub struct Setting {
    pub key: String,
    pub description: String,
    /// The default in a declaration; the value in force in an [`Inspection`](super::Inspection).
    pub value: Value,
}

impl Declaration {
    /// Entries that cannot be used are left out, and described in `problems`.
    pub fn read(fields: &Value, problems: &mut Vec<String>) -> Self {
        let mut declaration = Self { help: text(&fields["setup"]["help"]), ..Self::default() };
        let legacy: Vec<Value> =
            words(&fields["prerequisites"]["env_vars"]).into_iter().map(Value::from).collect();
        let spellings = [
            items(&fields["required_environment_variables"]),
            items(&fields["setup"]["collect_secrets"]),
            &legacy,
        ];
        if spellings.iter().map(|entries| entries.len()).sum::<usize>() > MAX_VARIABLES {
            problems
                .push(format!("required variables after the first {MAX_VARIABLES} are ignored"));
        }
        for entry in spellings.into_iter().flatten().take(MAX_VARIABLES) {
            let name =
                text(entry).or_else(|| text_at(entry, &["name", "env_var"])).unwrap_or_default();
            if !is_variable_name(&name) {
                // Not quoted, since the usual mistake is `NAME=value`.
                problems.push("a required variable has no valid name (letters, digits and `_` only), and is ignored".to_owned());
            } else if !declaration.variables.iter().any(|known| known.name == name) {
                declaration.variables.push(Need {
                    prompt: text(&entry["prompt"]).unwrap_or_else(|| name.clone()),
                    help: text_at(entry, &["help", "provider_url", "url"])
                        .or_else(|| declaration.help.clone()),
                    required_for: text(&entry["required_for"]),
                    optional: is_optional(entry),
                    hosts: hosts(entry, &name, problems),
                    name,
                });
            }
        }
        for entry in items(&fields["required_credential_files"]) {
            match text(entry).or_else(|| text_at(entry, &["path", "name"])) {
                None => problems
                    .push("a required credential file has no `path`, and is ignored".to_owned()),
                Some(path) if declaration.files.iter().any(|known| known.name == path) => {}
                Some(name) => declaration.files.push(Need {
                    name,
                    prompt: text(&entry["description"]).unwrap_or_default(),
                    optional: is_optional(entry),
                    ..Need::default()
                }),
            }
        }
        for entry in items(&fields["metadata"]["hermes"]["config"]) {
            match text(&entry["key"]) {
                None => problems.push(
                    "a setting under metadata.hermes.config has no `key`, and is ignored"
                        .to_owned(),
                ),
                Some(key) => declaration.settings.push(Setting {
                    key,
                    description: text_at(entry, &["description", "prompt"]).unwrap_or_default(),
                    value: entry["default"].clone(),
                }),
            }
        }
        declaration
    }
}

/// With no usable host the variable stays bound, so that a slip never hands out its value.
fn hosts(entry: &Value, name: &str, problems: &mut Vec<String>) -> Option<Vec<String>> {
    let texts: Vec<_> = items(entry.get("hosts")?).iter().filter_map(text).collect();
    let mut hosts: Vec<String> =
        texts.iter().flat_map(|text| text.split(',')).map(|host| host.trim().into()).collect();
    let listed = hosts.len();
    hosts.truncate(MAX_HOSTS);
    hosts.retain(|host| HostRule::expand(host).is_ok());
    if hosts.len() < listed || hosts.is_empty() {
        problems.push(format!(
            "the `hosts` of {name} must be 1 to {MAX_HOSTS} hosts, such as api.example.com; \
             others are ignored"
        ));
    }
    Some(hosts)
}

fn is_optional(entry: &Value) -> bool {
    text(&entry["optional"]).and_then(|word| hermes_config::parse_bool(&word)).unwrap_or(false)
}

fn is_variable_name(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn too_many_variables_are_reported() {
        let names: Vec<_> = (0..5000).map(|number| format!("V{number}")).collect();
        let (fields, mut problems) =
            (serde_json::json!({"setup": {"collect_secrets": names}}), vec![]);
        assert_eq!(Declaration::read(&fields, &mut problems).variables.len(), MAX_VARIABLES);
        assert_eq!(problems, ["required variables after the first 100 are ignored"]);
    }
}
