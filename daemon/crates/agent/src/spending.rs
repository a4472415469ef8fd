//! Every model call of a run goes through here, so that all count against its limits.

use hermes_config::{Snapshot, keys};
use hermes_core::Cost;
use hermes_model::{Choice, Delta, ModelError, Reply, Request, Route};

use crate::compaction::{BYTES_PER_TOKEN, estimate_tokens};
use crate::{TurnContext, TurnError};

/// What the request asked for. The settings, which may change during the run, complete it.
#[derive(Clone, Copy, Default)]
pub(crate) struct AskedLimits {
    pub tokens: Option<u64>,
    pub cost: Option<Cost>,
}

impl TurnContext {
    fn cost_limit(&self, snapshot: &Snapshot) -> Option<Cost> {
        let configured = snapshot.get(&keys::agent::MAX_COST_USD).and_then(Cost::from_dollars);
        self.scope.platform.limit(self.limits.cost, configured)
    }

    /// Under a money limit, the route has only models with a price.
    pub fn route(&self, choice: &Choice) -> Result<Route, ModelError> {
        let snapshot = self.snapshot();
        let route = self.agent.models().resolve(&snapshot, choice)?;
        let route = route.in_session(&self.scope.session_id);
        if self.cost_limit(&snapshot).is_some() { route.priced_only() } else { Ok(route) }
    }

    /// Fails if the run may make no further model call.
    pub fn check_limits(&self) -> Result<(), TurnError> {
        let (snapshot, used) = (self.snapshot(), self.meter.read());
        let configured = snapshot.get(&keys::agent::MAX_TOTAL_TOKENS);
        let tokens = used.usage.total().saturating_add(used.unreported_tokens);
        if let Some(limit) = self.scope.platform.limit(self.limits.tokens, configured)
            && tokens >= limit
        {
            return Err(TurnError::OutOfTokens { limit });
        }
        match self.cost_limit(&snapshot) {
            Some(limit) if used.spent >= limit => Err(TurnError::OutOfMoney { limit }),
            Some(_) if used.has_unpriced_calls => Err(TurnError::CostUnknown),
            _ => Ok(()),
        }
    }

    /// Calls the model, and counts what that used.
    pub async fn complete(
        &self,
        route: &Route,
        request: Request<'_>,
        sink: &mut (dyn FnMut(Delta) + Send),
    ) -> Result<Reply, ModelError> {
        let mut has_begun = false;
        let mut watch = |delta| {
            match delta {
                Delta::Wasted { usage, cost } => self.meter.update(|used| used.add(usage, cost)),
                Delta::Text(_) | Delta::Reasoning(_) => has_begun = true,
                Delta::Status { .. } => {}
            }
            sink(delta);
        };
        let reply = self.agent.models().complete(route, request, &self.scope.cancel, &mut watch);
        let reply = reply.await;
        self.meter.update(|used| match &reply {
            Ok(reply) => {
                used.add(reply.usage, reply.cost);
                if reply.usage.total() == 0 {
                    used.unreported_tokens += estimate(request, reply);
                }
            }
            // A reply that broke off has no count, and a run that had only such is not free.
            Err(_) => used.has_unpriced_calls |= has_begun && used.spent == Cost::default(),
        });
        reply
    }
}

fn estimate(request: Request<'_>, reply: &Reply) -> u64 {
    let tools: usize = request.tools.iter().map(|tool| tool.description.len() * 2).sum();
    (request.system.len() + tools) as u64 / BYTES_PER_TOKEN
        + estimate_tokens(request.messages)
        + estimate_tokens(std::slice::from_ref(&reply.message))
}
