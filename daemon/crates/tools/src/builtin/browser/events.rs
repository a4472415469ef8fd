//! What a browser's events say: its tabs, how far each has loaded, its console and its dialogs.

use std::collections::VecDeque;

use hermes_secret::Masker;
use serde_json::{Value, json};

use super::cdp::{BROWSER, Cdp};
use crate::text::head_and_tail;

const MAX_TABS: usize = 8;
const MAX_LOG_ENTRIES: usize = 50;
const MAX_ENTRY_BYTES: usize = 1000;

pub(super) const VIEWPORT: (u32, u32) = (1280, 800);

#[derive(Default)]
pub(super) struct State {
    /// Oldest first. Actions go to the newest.
    pub tabs: Vec<Tab>,
    pub accept_dialogs: bool,
    pub dialogs: Log,
    pub messages: Log,
    pub errors: Log,
}

#[derive(Clone, Default)]
pub(super) struct Tab {
    pub session: String,
    /// Also the id of its main frame.
    pub target: String,
    pub load: Load,
    /// Goes up with each new document.
    pub document: u64,
    /// The tab shows Chromium's error page for this URL.
    pub unreachable: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Load {
    Requested,
    Started,
    Parsed,
    #[default]
    Done,
}

#[derive(Default)]
pub(super) struct Log {
    pub newest: VecDeque<Value>,
    pub total: u64,
}

impl Log {
    fn push(&mut self, entry: Value) {
        if self.newest.len() == MAX_LOG_ENTRIES {
            self.newest.pop_front();
        }
        self.newest.push_back(entry);
        self.total += 1;
    }

    pub fn take(&mut self) -> Vec<Value> {
        std::mem::take(self).newest.into()
    }
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl State {
    pub fn apply(&mut self, cdp: &Cdp, event: &Value, masker: &Masker) {
        let (session, params) = (text(&event["sessionId"]), &event["params"]);
        let short = |text: &str| head_and_tail(&masker.mask(text), MAX_ENTRY_BYTES).into_owned();
        match text(&event["method"]) {
            "Target.attachedToTarget" => self.attach(cdp, params),
            "Target.detachedFromTarget" => self.tabs.retain(|t| t.session != params["sessionId"]),
            "Inspector.targetCrashed" => cdp.close(),
            "Page.javascriptDialogOpening" => {
                let kind = text(&params["type"]);
                let accept = self.accept_dialogs || matches!(kind, "alert" | "beforeunload");
                let answer =
                    json!({"accept": accept, "promptText": text(&params["defaultPrompt"])});
                cdp.notify(session, "Page.handleJavaScriptDialog", answer);
                let message = short(text(&params["message"]));
                self.dialogs.push(json!({"type": kind, "message": message, "accepted": accept}));
            }
            "Runtime.consoleAPICalled" => {
                let parts: Vec<_> =
                    params["args"].as_array().into_iter().flatten().map(show).collect();
                self.messages
                    .push(json!({"type": params["type"], "text": short(&parts.join(" "))}));
            }
            "Log.entryAdded" => {
                let entry = &params["entry"];
                let line = format!("{} {}", text(&entry["text"]), text(&entry["url"]));
                self.messages.push(json!({"type": entry["level"], "text": short(line.trim())}));
            }
            "Runtime.exceptionThrown" => {
                self.errors
                    .push(json!({"message": short(&exception(&params["exceptionDetails"]))}));
            }
            method => {
                if let Some(tab) = self.tabs.iter_mut().find(|tab| tab.session == session) {
                    tab.follow(method, params);
                }
            }
        }
    }

    /// A new tab is paused until it is set up, so that none of its dialogs is missed.
    fn attach(&mut self, cdp: &Cdp, params: &Value) {
        let (session, target) = (text(&params["sessionId"]), &params["targetInfo"]);
        if target["type"] == "page" {
            for domain in ["Page", "Runtime", "Log", "Inspector"] {
                cdp.notify(session, &format!("{domain}.enable"), json!({}));
            }
            cdp.notify(session, "Page.setInterceptFileChooserDialog", json!({"enabled": true}));
            let (width, height) = VIEWPORT;
            let screen =
                json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
            cdp.notify(session, "Emulation.setDeviceMetricsOverride", screen);
            let load = if target["openerId"].is_null() { Load::Done } else { Load::Requested };
            let target = text(&target["targetId"]).to_owned();
            self.tabs.push(Tab { session: session.to_owned(), target, load, ..Tab::default() });
            if self.tabs.len() > MAX_TABS {
                let oldest = self.tabs.remove(0).target;
                cdp.notify(BROWSER, "Target.closeTarget", json!({"targetId": oldest}));
            }
        }
        cdp.notify(session, "Runtime.runIfWaitingForDebugger", json!({}));
    }
}

impl Tab {
    fn follow(&mut self, method: &str, params: &Value) {
        let main = params["frameId"] == self.target || params["frame"]["id"] == self.target;
        match method {
            "Page.frameRequestedNavigation" if main && self.load != Load::Started => {
                self.load = Load::Requested;
            }
            "Page.frameStartedLoading" if main => self.load = Load::Started,
            "Page.frameNavigated" if main => {
                self.load = Load::Started;
                self.document += 1;
                self.unreachable = params["frame"]["unreachableUrl"].as_str().map(str::to_owned);
            }
            "Page.domContentEventFired" if self.load == Load::Started => self.load = Load::Parsed,
            "Page.frameStoppedLoading" if main => self.load = Load::Done,
            _ => {}
        }
    }
}

/// A script's value as a console would print it.
fn show(object: &Value) -> String {
    if let Some(properties) = object["preview"]["properties"].as_array()
        && object["subtype"] != "error"
    {
        let pair = |field: &Value| format!("{}: {}", text(&field["name"]), text(&field["value"]));
        return format!("{{{}}}", properties.iter().map(pair).collect::<Vec<_>>().join(", "));
    }
    match (object.get("value"), object["description"].as_str()) {
        (Some(Value::String(text)), _) => text.clone(),
        (Some(value), _) => value.to_string(),
        (None, description) => description.unwrap_or("undefined").to_owned(),
    }
}

pub(super) fn exception(details: &Value) -> String {
    details.get("exception").map_or_else(|| text(&details["text"]).to_owned(), show)
}
