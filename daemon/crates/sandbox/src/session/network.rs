//! A session's way to the network, on any backend.

use std::sync::Arc;

use hermes_egress::{Binding, Guard, Proxy, Rules, SessionNetwork, Site};

use super::{Context, Session};
use crate::backend::{Access, Environment, Sandbox};
use crate::grants::bindings;
use crate::{Error, Walls, backends};

/// A proxy that a sandbox has been connected to, and the bindings of the command that asked.
pub(super) struct Connected(Arc<Proxy>, hermes_egress::Endpoint, Vec<Binding>);

impl Connected {
    pub fn prepare_environment(&self, environment: &mut Environment) -> Result<(), Error> {
        self.0.prepare_environment(&self.1, &self.2, environment).map_err(Error::Proxy)
    }
}

impl Session {
    /// What its connections have met, and who is asked about them.
    pub fn network(&self) -> &Arc<SessionNetwork> {
        &self.holder().network
    }

    /// For the web tools and the browser, which keep to the same hosts as commands.
    pub fn guard(&self, cx: &Context) -> Guard {
        Guard::for_web_tools(
            self.rules(cx, &Walls::of(&cx.live.now(), &cx.grants)),
            self.network().clone(),
        )
    }

    /// Has the sandbox lead to the session's proxy, if the walls call for one.
    pub(super) async fn connect(
        &self,
        cx: &Context,
        sandbox: &dyn Sandbox,
        access: &mut Access,
    ) -> Result<Option<Connected>, Error> {
        // A caller's machine has its own network, and gets neither secrets nor placeholders.
        if !access.walls.needs_proxy() || access.snapshot.caller_machine().is_some() {
            return Ok(None);
        }
        let (authority, rules) = (self.pool()?.authority.clone(), || self.rules(cx, &access.walls));
        let proxy = self.proxy.get_or_init(|| Proxy::new(rules(), self.network.clone(), authority));
        proxy.follow(rules());
        access.ca_bundle = proxy.ca_bundle().await.map_err(Error::Proxy)?;
        let kind = backends::configured_or_local(&access.snapshot);
        let mut bound = bindings(&access.snapshot, kind, &cx.grants);
        bound.extend(self.trial_binding.get().cloned());
        Ok(Some(Connected(proxy.clone(), sandbox.connect(access, proxy).await?, bound)))
    }

    pub(crate) fn bind_for_check(&self, made_up: Binding) {
        let _ = self.trial_binding.set(made_up);
    }

    fn rules(&self, cx: &Context, walls: &Walls) -> Rules {
        let (declared, trial) = (cx.grants.clone(), self.trial_binding.get().cloned());
        let site = backends::configured(&cx.live.now()).map_or(Site::Cluster, |kind| kind.site);
        Rules::new(cx.live.clone()).for_tenant(walls.tenant).for_commands_in(site).with_bindings(
            move |snapshot| {
                let kind = backends::configured_or_local(snapshot);
                bindings(snapshot, kind, &declared).into_iter().chain(trial.clone()).collect()
            },
        )
    }
}
