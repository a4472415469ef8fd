//! A profile's browsers. Each belongs to one task, which does its actions in turn and ends it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use hermes_config::{Live, keys};
use hermes_core::{RunId, SessionId};
use hermes_egress::{Guard, parse_url};
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::args::{Action, Navigate};
use super::cdp::CdpError;
use super::chromium::{Chromium, Finder, Profiles};
use super::page::Page;
use super::snapshot::Refs;
use crate::ToolScope;
use crate::tool::{ToolError, ToolOutput};

const START_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Pool {
    pub finder: Finder,
    profiles: Profiles,
    sessions: Mutex<HashMap<SessionId, Handle>>,
}

#[derive(Clone)]
struct Handle {
    requests: mpsc::Sender<Request>,
    last_run: RunId,
    closing: CancellationToken,
    closed: CancellationToken,
}

struct Request {
    action: Action,
    guard: Guard,
    reply: oneshot::Sender<Result<ToolOutput, ToolError>>,
}

impl Pool {
    pub async fn perform(
        self: &Arc<Self>,
        scope: &ToolScope,
        guard: Guard,
        action: Action,
    ) -> Result<ToolOutput, ToolError> {
        let may_start = matches!(action, Action::Navigate(_));
        if let Action::Navigate(Navigate { url }) = &action {
            guard.check_page(&parse_url(url)?).await?;
        }
        // A person is asked about a page that the model opens, not about all that it loads.
        let guard = guard.without_asking();
        let ending = self.sessions.lock().get(&scope.session_id).cloned();
        if let Some(handle) = ending.filter(|handle| handle.closing.is_cancelled()) {
            handle.closed.cancelled().await;
        }
        let requests = self.requests(scope, &guard, may_start)?;
        let (reply, answer) = oneshot::channel();
        let request = Request { action, guard, reply };
        requests.send(request).await.map_err(|_| CdpError::Closed)?;
        answer.await.map_err(|_| CdpError::Closed)?
    }

    /// Ends the browsers that `chosen` picks by their session and last run, and waits for that.
    pub async fn close(&self, chosen: impl Fn(&str, &str) -> bool) {
        let mut closed = Vec::new();
        for (session, handle) in self.sessions.lock().iter() {
            if chosen(session, &handle.last_run) {
                handle.closing.cancel();
                closed.push(handle.closed.clone().cancelled_owned());
            }
        }
        join_all(closed).await;
    }

    fn requests(
        self: &Arc<Self>,
        scope: &ToolScope,
        guard: &Guard,
        may_start: bool,
    ) -> Result<mpsc::Sender<Request>, ToolError> {
        let mut sessions = self.sessions.lock();
        sessions.retain(|_, handle| !handle.closed.is_cancelled());
        if let Some(handle) = sessions.get_mut(&scope.session_id) {
            handle.last_run.clone_from(&scope.run_id);
            return Ok(handle.requests.clone());
        }
        if !may_start {
            return Err(ToolError::new(
                "no page is open, or the browser closed while idle; call browser_navigate",
            ));
        }
        let limit = scope.live.now().get(&keys::web::BROWSER_MAX_SESSIONS);
        if sessions.len() >= limit {
            return Err(ToolError::new(format!(
                "all {limit} browsers are in use (browser.max_sessions); try again later"
            )));
        }
        let (requests, queue) = mpsc::channel(1);
        let (closing, closed) = (CancellationToken::new(), CancellationToken::new());
        let handle =
            Handle { requests: requests.clone(), last_run: scope.run_id.clone(), closing, closed };
        let (pool, guard) = (self.clone(), guard.clone());
        let (closing, closed) = (handle.closing.clone(), handle.closed.clone().drop_guard());
        tokio::spawn(async move {
            pool.run_browser(guard, queue, closing).await;
            drop(closed);
        });
        sessions.insert(scope.session_id.clone(), handle);
        Ok(requests)
    }

    async fn run_browser(
        &self,
        guard: Guard,
        mut queue: mpsc::Receiver<Request>,
        closing: CancellationToken,
    ) {
        let live = guard.live().clone();
        let failure = match self.launch(&live).await {
            Ok(mut chromium) => {
                let work = async {
                    let page = Page::open(&mut chromium.child, guard);
                    let page = timeout(START_TIMEOUT, page).await.ok()?.ok()?;
                    serve(&page, live, &mut queue, &closing).await;
                    Some(())
                };
                let failed = closing.run_until_cancelled(work).await == Some(None);
                closing.cancel();
                let complaint = chromium.end().await;
                failed.then(|| explain(&complaint))
            }
            Err(error) => Some(error.to_string()),
        };
        closing.cancel();
        queue.close();
        if let Some(failure) = failure
            && let Some(request) = queue.recv().await
        {
            let error = ToolError::new(format!("Chromium did not start: {failure}"));
            let _ = request.reply.send(Err(error));
        }
    }

    async fn launch(&self, live: &Live) -> Result<Chromium, ToolError> {
        let snapshot = live.now();
        let program = self.finder.find(&snapshot).ok_or_else(|| ToolError::new("not on PATH"))?;
        Chromium::start(&program, self.profiles.create(snapshot.home()).await?, &snapshot).await
    }
}

fn explain(complaint: &str) -> String {
    match complaint {
        "" => "it did not answer".to_owned(),
        _ if complaint.contains("sandbox") || complaint.contains("namespace") => format!(
            "{complaint} (the operator can install chromium-sandbox, or set browser.no_sandbox)"
        ),
        _ => complaint.to_owned(),
    }
}

/// Returns when the browser is idle, has ended or has stopped answering.
async fn serve(
    page: &Page,
    mut live: Live,
    queue: &mut mpsc::Receiver<Request>,
    closing: &CancellationToken,
) {
    let mut refs = Refs::default();
    loop {
        let idle = Duration::from_secs(live.now().get(&keys::web::BROWSER_INACTIVITY_TIMEOUT));
        let request = tokio::select! {
            request = timeout(idle, queue.recv()) => request,
            () = page.cdp.closed() => return,
        };
        let Ok(Some(request)) = request else { return };
        live = request.guard.live().clone();
        page.proxy.begin(request.guard);
        let settings = live.now();
        let limit = Duration::from_secs(settings.get(&keys::web::BROWSER_COMMAND_TIMEOUT));
        let result = match timeout(limit, request.action.perform(page, &mut refs, &settings)).await
        {
            Ok(result) => result,
            Err(_) => {
                let outcome = if page.recover().await {
                    "Loading was stopped; browser_snapshot shows what there is"
                } else {
                    closing.cancel();
                    "The page hung, so the browser was closed"
                };
                Err(ToolError::new(format!(
                    "not done within {limit:?} (browser.command_timeout). {outcome}"
                )))
            }
        };
        let _ = request.reply.send(result);
    }
}
