//! The newest tab of a browser: going places, and waiting for them to load.

use std::time::Duration;

use hermes_egress::Guard;
use hermes_process::Child;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::timeout;
use url::Url;

use super::cdp::{BROWSER, Cdp, CdpError};
use super::events::{Load, State, Tab, exception, text};
use super::proxy::Proxy;
use crate::text::one_line;
use crate::tool::ToolError;

/// How long a page gets to react to input before it counts as having done nothing.
const REACTION: Duration = Duration::from_millis(150);
/// How long to wait for a requested load to start, and for a parsed page's images.
const LOAD_GRACE: Duration = Duration::from_secs(3);
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);

/// A command's method and parameters.
pub(super) type Command = (&'static str, Value);

pub(super) struct Page {
    pub cdp: Cdp,
    pub state: watch::Sender<State>,
    pub proxy: Proxy,
    context: Value,
}

impl Page {
    /// Pages live in a context of their own, which keeps cookies and caches in memory only.
    pub async fn open(chromium: &mut Child, guard: Guard) -> Result<Self, ToolError> {
        let pipes = chromium.take_stdin().zip(chromium.take_stdout());
        let (input, output) = pipes.ok_or(CdpError::Closed)?;
        let state = watch::Sender::new(State::default());
        let (seen, live) = (state.clone(), guard.live().clone());
        let cdp = Cdp::connect(input, output, move |cdp, event| {
            seen.send_modify(|state| state.apply(cdp, event, live.now().masker()));
        });
        let proxy = Proxy::start(guard).await?;
        let network = json!({"proxyServer": proxy.url(), "proxyBypassList": "<-loopback>"});
        let mut made = cdp.call(BROWSER, "Target.createBrowserContext", network).await?;
        let context = made["browserContextId"].take();
        let downloads = json!({"behavior": "deny", "browserContextId": context});
        cdp.call(BROWSER, "Browser.setDownloadBehavior", downloads).await?;
        let attach = json!({"autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true});
        cdp.call(BROWSER, "Target.setAutoAttach", attach).await?;
        let page = Self { cdp, state, proxy, context };
        page.new_tab().await?;
        Ok(page)
    }

    async fn new_tab(&self) -> Result<(), ToolError> {
        let blank = json!({"url": "about:blank", "browserContextId": self.context});
        let made = self.cdp.call(BROWSER, "Target.createTarget", blank).await?;
        self.until(|state| state.tabs.iter().any(|tab| tab.target == made["targetId"])).await?;
        self.evaluate("0").await.map(drop)
    }

    pub fn tab(&self) -> Result<Tab, ToolError> {
        let newest = self.state.borrow().tabs.last().cloned();
        newest.ok_or_else(|| ToolError::new("the page has closed; call browser_navigate"))
    }

    pub async fn call(&self, method: &str, params: Value) -> Result<Value, ToolError> {
        let session = self.tab()?.session;
        tokio::select! {
            biased;
            reply = self.cdp.call(&session, method, params) => Ok(reply?),
            // A tab that closes leaves its calls unanswered.
            _ = self.until(|state| state.tabs.iter().all(|tab| tab.session != session)) => {
                Err(ToolError::new("the tab has closed"))
            }
        }
    }

    pub async fn navigate(&self, url: &Url) -> Result<(), ToolError> {
        if self.tab().is_err() {
            self.new_tab().await?;
        }
        let started = self.call("Page.navigate", json!({"url": url.as_str()})).await?;
        let loaded = self.settle().await;
        match text(&started["errorText"]) {
            "" => loaded,
            _ if started["isDownload"] == true => {
                Err(ToolError::new("that URL is a download, and the browser saves no files"))
            }
            code => Err(ToolError::new(match self.proxy.last_failure() {
                Some(reason) if code.contains("SOCKS") => reason,
                _ => format!("the page did not load: {code}"),
            })),
        }
    }

    /// At the start of a tab that another opened, back is that other tab.
    pub async fn back(&self) -> Result<(), ToolError> {
        let history = self.call("Page.getNavigationHistory", json!({})).await?;
        let index = history["currentIndex"].as_u64().and_then(|index| index.checked_sub(1));
        let earlier = index.map(|index| &history["entries"][index as usize]);
        if let Some(entry) = earlier.filter(|entry| entry["url"] != "about:blank") {
            self.call("Page.navigateToHistoryEntry", json!({"entryId": entry["id"]})).await?;
        } else if self.state.borrow().tabs.len() > 1 {
            let target = self.tab()?.target;
            self.cdp.call(BROWSER, "Target.closeTarget", json!({"targetId": target})).await?;
            self.until(|state| state.tabs.iter().all(|tab| tab.target != target)).await?;
        } else {
            return Err(ToolError::new("there is no earlier page"));
        }
        self.settle().await
    }

    /// Sends input, and waits for any load that it starts.
    pub async fn interact(&self, commands: Vec<Command>) -> Result<(), ToolError> {
        let session = self.tab()?.session;
        for (method, params) in commands {
            tokio::select! {
                biased;
                // The input has opened a tab, or closed this one.
                _ = self.until(|s| s.tabs.last().is_none_or(|tab| tab.session != session)) => break,
                reply = self.cdp.call(&session, method, params) => drop(reply?),
            }
        }
        self.settle().await
    }

    async fn settle(&self) -> Result<(), ToolError> {
        tokio::time::sleep(REACTION).await;
        // Once this is answered, or lost with its document, the page's earlier events have come.
        let _ = self.evaluate("0").await;
        loop {
            let load = self.tab()?.load;
            let moved = self.until(|state| state.tabs.last().is_none_or(|tab| tab.load != load));
            match load {
                Load::Started => moved.await?,
                Load::Requested | Load::Parsed => match timeout(LOAD_GRACE, moved).await {
                    Ok(moved) => moved?,
                    Err(_) => break self.stop_waiting(),
                },
                Load::Done => break,
            }
        }
        let Some(url) = self.tab()?.unreachable else { return Ok(()) };
        let reason = self.proxy.last_failure().map(|why| format!(": {why}")).unwrap_or_default();
        Err(ToolError::new(format!("{} did not load{reason}", one_line(&url, 200))))
    }

    /// So that a page that never finishes delays only one action.
    fn stop_waiting(&self) {
        self.state.send_modify(|state| state.tabs.iter_mut().for_each(|tab| tab.load = Load::Done));
    }

    /// After a timeout: stops the load, and says whether the tab answers again.
    pub async fn recover(&self) -> bool {
        self.stop_waiting();
        let probe = async {
            let _ = self.call("Page.stopLoading", json!({})).await;
            self.evaluate("0").await
        };
        matches!(timeout(PROBE_TIMEOUT, probe).await, Ok(Ok(_)))
    }

    /// The URL and the title.
    pub async fn location(&self) -> Result<(String, String), ToolError> {
        let target = json!({"targetId": self.tab()?.target});
        let info = &self.cdp.call(BROWSER, "Target.getTargetInfo", target).await?["targetInfo"];
        Ok((text(&info["url"]).to_owned(), text(&info["title"]).to_owned()))
    }

    pub async fn evaluate(&self, expression: &str) -> Result<Value, ToolError> {
        let params = json!({"expression": expression, "returnByValue": true, "awaitPromise": true});
        script_result(self.call("Runtime.evaluate", params).await?)
    }

    async fn until(&self, holds: impl FnMut(&State) -> bool) -> Result<(), CdpError> {
        let mut state = self.state.subscribe();
        tokio::select! {
            _ = state.wait_for(holds) => Ok(()),
            () = self.cdp.closed() => Err(CdpError::Closed),
        }
    }
}

pub(super) fn script_result(mut reply: Value) -> Result<Value, ToolError> {
    match reply.get("exceptionDetails") {
        Some(details) => Err(ToolError::new(exception(details))),
        None => Ok(reply["result"].take()),
    }
}
