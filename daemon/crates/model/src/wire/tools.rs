//! Which of a request's tools a provider is offered. One tool that it refuses would fail them all.

use std::borrow::Cow;

use hermes_core::{RequiredCall, ToolSpec};
use serde::Serialize;
use serde_json::Value;

use super::{Tuning, schema};

const MAX_PARAMETER_NAME: usize = 64;

/// A tool as it is sent.
#[derive(Serialize)]
pub(super) struct Function<'a> {
    pub name: &'a str,
    pub description: &'a str,
    pub parameters: Cow<'a, Value>,
}

#[derive(Clone, Copy, PartialEq)]
enum Reason {
    ParameterName,
    Refused,
    TooMany(usize),
}

pub(crate) struct Tools<'a> {
    pub offered: Vec<&'a ToolSpec>,
    left_out: Vec<(&'a str, Reason)>,
}

impl<'a> Tools<'a> {
    /// Over a limit the last tools go, since the client's and hermesd's own come first.
    pub fn select(specs: &'a [ToolSpec], tuning: &Tuning) -> Self {
        let (mut offered, mut left_out) = (Vec::new(), Vec::new());
        for spec in specs {
            let reason = if tuning.refused_tools.contains(&spec.name) {
                Some(Reason::Refused)
            } else if tuning.plain_parameter_names && !has_plain_names(&spec.parameters) {
                Some(Reason::ParameterName)
            } else {
                tuning.max_tools.filter(|&limit| offered.len() >= limit).map(Reason::TooMany)
            };
            match reason {
                Some(reason) => left_out.push((spec.name.as_str(), reason)),
                None => offered.push(spec),
            }
        }
        Self { offered, left_out }
    }

    /// Names the tools that are left out, and why. It follows the model's name.
    pub fn notice(&self) -> Option<String> {
        let groups = self.left_out.chunk_by(|a, b| a.1 == b.1).map(|group| {
            let names: Vec<_> = group.iter().map(|(name, _)| *name).collect();
            let why = match group[0].1 {
                Reason::ParameterName => "a parameter's name is not allowed there".to_owned(),
                Reason::Refused => "it refused the schema".to_owned(),
                Reason::TooMany(limit) => format!("it takes at most {limit} tools"),
            };
            format!("{} ({why})", names.join(", "))
        });
        let groups: Vec<_> = groups.collect();
        (!groups.is_empty()).then(|| format!("is not offered {}", groups.join("; ")))
    }

    pub(super) fn functions(&self, tuning: &Tuning) -> Vec<Function<'a>> {
        let function = |spec: &&'a ToolSpec| Function {
            name: &spec.name,
            description: &spec.description,
            parameters: match tuning.simple_schemas {
                true => Cow::Owned(schema::simplify(&spec.parameters)),
                false => Cow::Borrowed(&*spec.parameters),
            },
        };
        self.offered.iter().map(function).collect()
    }
}

/// What stands in for `tool_choice` where that is refused.
pub(super) fn ask_for(call: &RequiredCall) -> String {
    match call {
        RequiredCall::Any => "[Reply with a tool call, not with text.]".to_owned(),
        RequiredCall::Named(name) => format!("[Reply with a call to `{name}`, not with text.]"),
    }
}

/// Anthropic's pattern for a tool's own parameters is `^[a-zA-Z0-9_.-]{1,64}$`.
fn has_plain_names(schema: &Value) -> bool {
    let mut names = schema["properties"].as_object().into_iter().flat_map(|map| map.keys());
    names.all(|name| {
        (1..=MAX_PARAMETER_NAME).contains(&name.len())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
    })
}
