//! `tools`, `tool_choice` and `parallel_tool_calls` on the OpenAI routes.

use std::collections::HashSet;

use hermes_config::keys::api;
use hermes_core::{Client, RequiredCall, ToolSpec};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use utoipa::ToSchema;

use super::decode::{Deferred, flag};
use super::error::{ApiError, Result};
use super::extract::Caller;
use super::ignored::Ignored;
use super::turn_fields::ToolChoice;

const MAX_TOOLS: usize = 128;
const MAX_NAME_CHARS: usize = 64;

/// Needs `gateway.api_server.openai_fields`. Without it these are ignored, whatever their types,
/// but for `tool_choice: "none"`.
#[derive(Deserialize, ToSchema)]
pub(super) struct ToolFields {
    /// Functions that the client runs. They are offered beside the server's tools.
    #[schema(value_type = Option<Vec<ClientTool>>)]
    tools: Option<Deferred<Vec<Deferred<ClientTool>>>>,
    tool_choice: Option<ToolChoice>,
    /// With false, a reply has at most one call for the client.
    #[schema(value_type = Option<bool>)]
    parallel_tool_calls: Option<Value>,
}

/// Chat completions put the function's fields under `function`, and Responses beside `type`.
#[derive(Deserialize, ToSchema)]
struct ClientTool {
    /// Tools of other types than `function` are ignored.
    r#type: Option<String>,
    function: Option<ClientFunction>,
    #[serde(flatten)]
    own: ClientFunction,
}

#[derive(Deserialize, ToSchema)]
struct ClientFunction {
    name: Option<String>,
    description: Option<String>,
    /// A JSON Schema.
    #[schema(value_type = Option<Object>)]
    parameters: Option<Map<String, Value>>,
    /// Has no effect: arguments are not checked against the schema.
    strict: Option<bool>,
}

/// The tools that a request asks for.
#[derive(Default)]
pub(super) struct Offer {
    pub client: Client,
    /// These take the place of the configured ones.
    pub toolsets: Option<Vec<String>>,
    /// The request has tools, so its client takes every call in the reply for its own.
    pub client_runs_calls: bool,
}

impl ToolFields {
    pub fn read(self, caller: &Caller, ignored: &Ignored) -> Result<Offer> {
        if !caller.snapshot.get(&api::OPENAI_FIELDS) {
            let fields = [
                ("tools", self.tools.is_some()),
                ("tool_choice", self.tool_choice.as_ref().is_some_and(ToolChoice::is_demanding)),
                ("parallel_tool_calls", self.parallel_tool_calls.is_some()),
            ];
            fields.iter().filter(|(_, is_sent)| *is_sent).for_each(|(name, _)| ignored.add(name));
            let toolsets = self.tool_choice.and_then(ToolChoice::toolsets);
            return Ok(Offer { toolsets, ..Offer::default() });
        }
        let tools = match self.tools {
            Some(Deferred(Ok(tools))) => functions(tools, ignored)?,
            Some(Deferred(Err(problem))) => return Err(ApiError::invalid("tools", problem)),
            None => Vec::new(),
        };
        let parallel = flag(self.parallel_tool_calls.unwrap_or_default())
            .map_err(|_| ApiError::invalid("parallel_tool_calls", "must be true or false"))?;
        let mut offer = Offer {
            client_runs_calls: !tools.is_empty(),
            client: Client { tools, one_call_at_a_time: parallel == Some(false), ..<_>::default() },
            toolsets: None,
        };
        if let Some(choice) = self.tool_choice {
            offer.choose(&choice, ignored)?;
        }
        Ok(offer)
    }
}

impl Offer {
    fn choose(&mut self, choice: &ToolChoice, ignored: &Ignored) -> Result<()> {
        if choice.is("none") {
            (self.client.tools, self.toolsets) = (Vec::new(), Some(Vec::new()));
        } else if choice.is("required") {
            self.client.required_call = Some(RequiredCall::Any);
        } else if choice.is("function") {
            let name = choice.function_name();
            let name = name.ok_or_else(|| ApiError::invalid("tool_choice", "needs a `name`"))?;
            self.client.required_call = Some(RequiredCall::Named(name.to_owned()));
        } else if let Some((names, is_required)) = choice.allowed_tools() {
            if !names.iter().all(|name| self.client.has_tool(name)) {
                return Err(ApiError::invalid(
                    "tool_choice",
                    "may allow only functions of `tools`",
                ));
            }
            self.client.tools.retain(|tool| names.contains(&tool.name.as_str()));
            self.client.required_call = is_required.then_some(RequiredCall::Any);
            self.toolsets = Some(Vec::new());
        } else if !choice.is("auto") {
            ignored.add("tool_choice");
        }
        Ok(())
    }

    /// No tool at all is offered.
    pub fn is_empty(&self) -> bool {
        self.toolsets.is_some() && self.client.tools.is_empty()
    }
}

fn functions(tools: Vec<Deferred<ClientTool>>, ignored: &Ignored) -> Result<Vec<ToolSpec>> {
    if tools.len() > MAX_TOOLS {
        return Err(ApiError::invalid("tools", format!("may have at most {MAX_TOOLS} entries")));
    }
    let (mut specs, mut names, mut any_is_strict) = (Vec::new(), HashSet::new(), false);
    for (index, Deferred(tool)) in tools.into_iter().enumerate() {
        let field = format!("tools[{index}]");
        let invalid = |problem: &str| ApiError::invalid(&field, problem);
        let tool = tool.map_err(|_| {
            invalid("must be a function with `name` as a string and `parameters` as an object")
        })?;
        if tool.r#type.is_some_and(|kind| kind != "function") {
            ignored.add(&field);
            continue;
        }
        let function = tool.function.unwrap_or(tool.own);
        let name = function.name.filter(|name| is_name(name)).ok_or_else(|| {
            invalid(&format!("needs a `name` of 1 to {MAX_NAME_CHARS} letters, digits, _ or -"))
        })?;
        if !names.insert(name.clone()) {
            return Err(invalid("has the name of an earlier tool"));
        }
        // Providers refuse a schema that does not say that it is an object's.
        let mut parameters = function.parameters.unwrap_or_default();
        parameters.entry("type").or_insert("object".into());
        parameters.entry("properties").or_insert(json!({}));
        let spec = ToolSpec::new(name, function.description.unwrap_or_default(), parameters.into());
        if spec.is_too_deep() {
            return Err(invalid("has `parameters` that are nested too deeply"));
        }
        any_is_strict |= function.strict == Some(true);
        specs.push(spec);
    }
    if any_is_strict {
        ignored.add("tools.strict");
    }
    Ok(specs)
}

fn is_name(text: &str) -> bool {
    (1..=MAX_NAME_CHARS).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}
