//! One entry of `mcp_servers`.

use std::collections::BTreeMap;
use std::time::Duration;

use hermes_config::Snapshot;
use hermes_secret::Secret;
use serde_json::Value;
use url::Url;

/// With `XDG_*`, all that a stdio server inherits.
const BASE_VARIABLES: &[&str] =
    &["PATH", "HOME", "USER", "LANG", "LC_ALL", "TERM", "SHELL", "TMPDIR"];

const KNOWN_KEYS: &[&str] = &[
    "command",
    "args",
    "env",
    "cwd",
    "url",
    "headers",
    "transport",
    "type",
    "enabled",
    "timeout",
    "connect_timeout",
    "tools",
    "supports_parallel_tool_calls",
];

const MAX_SECONDS: f64 = 86_400.0;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Settings {
    pub transport: Transport,
    pub call_timeout: Duration,
    pub connect_timeout: Duration,
    pub include: Vec<String>,
    pub exclude: Vec<String>,
    pub resources: bool,
    pub prompts: bool,
    pub parallel: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Transport {
    Stdio { command: String, args: Vec<Secret>, env: BTreeMap<String, Secret>, cwd: Option<String> },
    Http { url: Secret, headers: BTreeMap<String, Secret> },
}

impl Settings {
    /// `None` if the server is switched off. The error says what to change.
    pub fn read(entry: &Value, snapshot: &Snapshot) -> Result<Option<Self>, String> {
        if !flag(entry, "enabled", true)? {
            return Ok(None);
        }
        let tools = &entry["tools"];
        if !tools.is_null() && !tools.is_object() {
            return Err("`tools` must be a map; put the names under `tools.include`".into());
        }
        Ok(Some(Self {
            transport: Transport::read(entry, snapshot)?,
            call_timeout: seconds(entry, "timeout", 300.0)?,
            connect_timeout: seconds(entry, "connect_timeout", 60.0)?,
            include: list(tools, "include")?,
            exclude: list(tools, "exclude")?,
            resources: flag(tools, "resources", true)?,
            prompts: flag(tools, "prompts", true)?,
            parallel: flag(entry, "supports_parallel_tool_calls", false)?,
        }))
    }

    /// Whether the filters let `method` be used; for a call, of the tool named `tool`.
    pub fn allows(&self, method: &str, tool: &str) -> bool {
        let names = |list: &[String]| list.iter().any(|name| name == tool);
        match method.split('/').next() {
            Some("resources") => self.resources,
            Some("prompts") => self.prompts,
            _ if self.include.is_empty() => !names(&self.exclude),
            _ => names(&self.include),
        }
    }
}

/// The keys of an entry that have no effect.
pub(super) fn ignored_keys(entry: &Value) -> Vec<String> {
    let keys = entry.as_object().into_iter().flatten().map(|(key, _)| key);
    keys.filter(|key| !KNOWN_KEYS.contains(&key.as_str())).cloned().collect()
}

impl Transport {
    fn read(entry: &Value, snapshot: &Snapshot) -> Result<Self, String> {
        if let Some(url) = url(entry) {
            if entry["transport"] == "sse" || entry["type"] == "sse" {
                return Err("the older SSE transport is not supported; use the server's streamable HTTP address".into());
            }
            if entry["auth"] == "oauth" {
                return Err("OAuth is not supported; put a token in `headers.Authorization`".into());
            }
            if !Url::parse(&url).is_ok_and(|url| matches!(url.scheme(), "http" | "https")) {
                return Err("`url` must start with http:// or https://".into());
            }
            return Ok(Self::Http { url: Secret::new(url), headers: map(entry, "headers")? });
        }
        let command = text(&entry["command"]).ok_or("it needs a `command` or a `url`")?;
        let base = snapshot.vars().filter(|variable| {
            BASE_VARIABLES.contains(&variable.name.as_str()) || variable.name.starts_with("XDG_")
        });
        let mut env: BTreeMap<_, _> =
            base.map(|v| (v.name.clone(), Secret::new(v.value.as_str()))).collect();
        env.extend(map(entry, "env")?);
        let args = list(entry, "args")?.into_iter().map(Secret::new).collect();
        let expand = |path: String| match (path.strip_prefix('~'), snapshot.var("HOME")) {
            (Some(rest), Some(home)) if rest.is_empty() || rest.starts_with('/') => {
                format!("{home}{rest}")
            }
            _ => path,
        };
        Ok(Self::Stdio {
            command: expand(command),
            args,
            env,
            cwd: text(&entry["cwd"]).map(expand),
        })
    }
}

/// The entry's address, if it is an HTTP server.
pub(super) fn url(entry: &Value) -> Option<String> {
    text(&entry["url"]).filter(|url| !url.is_empty())
}

/// YAML makes numbers and booleans of what users mean as text, such as a port in `args`.
fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

fn flag(section: &Value, key: &str, default: bool) -> Result<bool, String> {
    match text(&section[key]).map(|text| text.to_ascii_lowercase()).as_deref() {
        None if section[key].is_null() => Ok(default),
        Some("true" | "yes" | "on" | "1") => Ok(true),
        Some("false" | "no" | "off" | "0") => Ok(false),
        _ => Err(format!("`{key}` must be true or false")),
    }
}

fn seconds(section: &Value, key: &str, default: f64) -> Result<Duration, String> {
    let given = if section[key].is_null() {
        Some(default)
    } else {
        text(&section[key]).and_then(|t| t.parse().ok())
    };
    let usable = given.filter(|seconds| *seconds > 0.0 && *seconds <= MAX_SECONDS);
    usable
        .map(Duration::from_secs_f64)
        .ok_or_else(|| format!("`{key}` must be a number of seconds, up to {MAX_SECONDS}"))
}

fn list(section: &Value, key: &str) -> Result<Vec<String>, String> {
    let items = match &section[key] {
        Value::Null => &[],
        Value::Array(items) => items.as_slice(),
        one => std::slice::from_ref(one),
    };
    items
        .iter()
        .map(text)
        .collect::<Option<_>>()
        .ok_or_else(|| format!("`{key}` must be a list of strings"))
}

fn map(section: &Value, key: &str) -> Result<BTreeMap<String, Secret>, String> {
    let entries = match &section[key] {
        Value::Null => Some(BTreeMap::new()),
        Value::Object(entries) => entries
            .iter()
            .map(|(name, value)| Some((name.clone(), Secret::new(text(value)?))))
            .collect(),
        _ => None,
    };
    entries.ok_or_else(|| format!("`{key}` must map names to strings"))
}
