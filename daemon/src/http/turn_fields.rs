//! The request fields that several routes share: the choice of model and of tools.

use hermes_runs::ModelRequest;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use utoipa::ToSchema;

use super::body::Payload;
use super::decode::{self, Deferred, flag};
use super::error::Result;

const EFFORTS: [&str; 8] = ["none", "minimal", "low", "medium", "high", "xhigh", "max", "ultra"];

#[derive(Deserialize, ToSchema)]
pub(super) struct ModelFields {
    /// The alias, a name from `model_routes`, or a provider's model.
    model: Option<String>,
    provider: Option<String>,
    #[serde(default, deserialize_with = "decode::object")]
    model_options: Option<ModelOptions>,
    /// Short for `model_options.reasoning_effort`.
    reasoning_effort: Option<String>,
    /// Short for `model_options.service_tier`.
    service_tier: Option<String>,
}

/// With `none`, no tool is offered or run. `auto` is the default. `required`, `function` and
/// `allowed_tools` need chat completions or Responses, and `gateway.api_server.openai_fields`.
#[derive(Deserialize, ToSchema)]
#[serde(untagged)]
pub(super) enum ToolChoice {
    Plain(String),
    Wrapped {
        r#type: String,
        /// Responses has the details beside `type`, and chat completions under the type's name.
        #[serde(flatten)]
        own: Box<ChoiceDetails>,
        #[schema(value_type = Option<ChoiceDetails>)]
        function: Option<Deferred<Box<ChoiceDetails>>>,
        #[schema(value_type = Option<ChoiceDetails>)]
        allowed_tools: Option<Deferred<Box<ChoiceDetails>>>,
    },
    #[schema(value_type = Value)]
    Other(IgnoredAny),
}

#[derive(Deserialize, ToSchema)]
pub(super) struct ChoiceDetails {
    /// Of the function.
    name: Option<String>,
    /// `auto` or `required`, among the allowed tools.
    mode: Option<String>,
    /// The allowed tools, written as in `tools`.
    #[schema(value_type = Option<Vec<Object>>)]
    tools: Option<Vec<Value>>,
}

impl ToolChoice {
    pub fn is(&self, word: &str) -> bool {
        let (Self::Plain(mode) | Self::Wrapped { r#type: mode, .. }) = self else { return false };
        mode.trim().eq_ignore_ascii_case(word)
    }

    /// Whether it asks for more than every route can do.
    pub fn is_demanding(&self) -> bool {
        !self.is("none") && !self.is("auto")
    }

    fn details(&self) -> Option<&ChoiceDetails> {
        let Self::Wrapped { own, function, allowed_tools, .. } = self else { return None };
        match function.as_ref().or(allowed_tools.as_ref()) {
            Some(Deferred(nested)) => nested.as_deref().ok(),
            None => Some(own),
        }
    }

    pub fn function_name(&self) -> Option<&str> {
        self.details()?.name.as_deref()
    }

    /// Their names, and whether one of them must be called.
    pub fn allowed_tools(&self) -> Option<(Vec<&str>, bool)> {
        let details = self.details().filter(|_| self.is("allowed_tools"))?;
        let tools = details.tools.iter().flatten();
        let names = tools.filter_map(|it| it["function"]["name"].as_str().or(it["name"].as_str()));
        Some((names.collect(), details.mode.as_deref() == Some("required")))
    }

    /// The toolsets that take the place of the configured ones.
    pub fn toolsets(self) -> Option<Vec<String>> {
        self.is("none").then(Vec::new)
    }
}

/// The fields of a turn whose values have no effect.
pub(super) fn ineffective(model: &ModelFields, tools: Option<&ToolChoice>) -> Vec<&'static str> {
    let mut fields = model.ineffective();
    fields.extend(tools.filter(|it| it.is_demanding()).map(|_| "tool_choice"));
    fields
}

#[derive(Default, Deserialize, ToSchema)]
struct ModelOptions {
    /// `none`, `minimal`, `low`, `medium`, `high`, `xhigh`, `max` or `ultra`; others are ignored.
    reasoning_effort: Option<String>,
    #[serde(default, deserialize_with = "decode::object")]
    reasoning: Option<ReasoningOptions>,
    service_tier: Option<String>,
    /// Short for the tier `priority`.
    #[serde(default, deserialize_with = "flag")]
    fast: Option<bool>,
}

#[derive(Default, Deserialize, ToSchema)]
pub(super) struct ReasoningOptions {
    #[serde(default, deserialize_with = "flag")]
    enabled: Option<bool>,
    effort: Option<String>,
}

impl ReasoningOptions {
    pub fn has_unknown_effort(&self) -> bool {
        is_unknown_effort(self.effort.as_ref())
    }
}

fn known_effort(word: &str) -> Option<String> {
    Some(word.trim().to_lowercase()).filter(|word| EFFORTS.contains(&word.as_str()))
}

fn is_unknown_effort(word: Option<&String>) -> bool {
    word.is_some_and(|word| known_effort(word).is_none())
}

impl Payload for ModelFields {
    /// For the types that these are flattened into, which hides from serde which one was wrong.
    fn check(body: &Value) -> Result<()> {
        const NAMES: [&str; 5] =
            ["model", "provider", "model_options", "reasoning_effort", "service_tier"];
        let own = NAMES.iter().filter_map(|name| Some((*name, body.get(name)?.clone())));
        decode::decode::<Self>(own.collect()).map(drop)
    }

    fn ineffective(&self) -> Vec<&'static str> {
        let options = self.model_options.as_ref();
        let reasoning = options.and_then(|options| options.reasoning.as_ref());
        let efforts = [
            ("reasoning_effort", self.reasoning_effort.as_ref()),
            ("model_options.reasoning_effort", options.and_then(|it| it.reasoning_effort.as_ref())),
            ("model_options.reasoning.effort", reasoning.and_then(|it| it.effort.as_ref())),
        ];
        efforts.into_iter().filter(|(_, word)| is_unknown_effort(*word)).map(|it| it.0).collect()
    }
}

impl ModelFields {
    /// Falls back on `reasoning` where `model_options` names no effort.
    pub fn or_reasoning(mut self, reasoning: Option<ReasoningOptions>) -> Self {
        let options = self.model_options.get_or_insert_default();
        if options.reasoning.is_none() && options.reasoning_effort.is_none() {
            options.reasoning = reasoning;
        }
        self
    }
}

impl From<ModelFields> for ModelRequest {
    fn from(fields: ModelFields) -> Self {
        let options = fields.model_options.unwrap_or_default();
        let reasoning = options.reasoning.unwrap_or_default();
        let disabled = (reasoning.enabled == Some(false)).then(|| "none".to_owned());
        let effort =
            disabled.or(reasoning.effort).or(options.reasoning_effort).or(fields.reasoning_effort);
        let fast = (options.fast == Some(true)).then(|| "priority".to_owned());
        Self {
            model: present(fields.model),
            provider: present(fields.provider),
            reasoning_effort: effort.as_deref().and_then(known_effort),
            service_tier: present(options.service_tier).or(fast).or(present(fields.service_tier)),
            ..Self::default()
        }
    }
}

/// A blank field counts as absent.
pub(super) fn present(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.trim().is_empty())
}
