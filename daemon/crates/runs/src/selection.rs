//! Which model a run gets: the session's, a route's, the request's or the configured one.

use std::collections::BTreeMap;

use hermes_config::{Snapshot, keys};
use hermes_core::{ModelChoice, Platform, RouteSource, Selection};
use hermes_model::{Choice, Models, Runtime};
use hermes_secret::Secret;
use hermes_store::{Session, StoreError};
use serde::{Deserialize, Serialize};

use crate::{Error, Result, ids};

/// The model fields of a request. The serde form is what a session stores.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ModelRequest {
    pub model: Option<String>,
    pub provider: Option<String>,
    pub reasoning_effort: Option<String>,
    pub service_tier: Option<String>,
    /// From an OpenAI-shaped route, where clients send any name: a model with neither provider
    /// nor route counts only under `direct_model_requests`.
    #[serde(skip)]
    pub from_generic_client: bool,
    /// Holds the session to this model from now on, with no fallback.
    pub lock: bool,
}

/// An entry of `model_routes`.
#[derive(Clone, Debug)]
pub struct ModelRoute {
    pub model: String,
    provider: Option<String>,
    base_url: Option<String>,
    api_key: Option<Secret>,
}

/// The configured routes by name. An entry with no model is not one.
pub fn model_routes(snapshot: &Snapshot) -> BTreeMap<String, ModelRoute> {
    let routes = snapshot.get(&keys::api::MODEL_ROUTES).into_iter().filter_map(|(name, entry)| {
        let route = ModelRoute {
            model: present(entry.model.as_deref())?,
            provider: present(entry.provider.as_deref()),
            base_url: present(entry.base_url.as_deref()),
            api_key: entry.api_key.map(|key| Secret::new(key.expose().trim())),
        };
        Some((name, route))
    });
    routes.collect()
}

fn present(text: Option<&str>) -> Option<String> {
    text.map(str::trim).filter(|text| !text.is_empty()).map(str::to_owned)
}

/// Chooses models under one snapshot of the settings.
pub(crate) struct Selector<'a> {
    pub snapshot: &'a Snapshot,
    pub models: &'a Models,
}

impl Selector<'_> {
    /// The model for one turn. `resumed` says that the caller named an existing session.
    pub fn for_turn(
        &self,
        session: &mut Session,
        request: &ModelRequest,
        platform: Platform,
        resumed: bool,
    ) -> Result<(ModelChoice, Selection)> {
        let stored = stored_request(session)?;
        let names_nothing =
            present(request.model.as_deref()).is_none() && request.provider.is_none();
        if request.lock && !(stored.lock && names_nothing) {
            return self.store_on(session, request.clone());
        }
        // A person who passes --model means it; API clients repeat a default with every request.
        let yields = platform == Platform::Cli && !names_nothing;
        if !stored.lock && (stored.model.is_none() || !resumed || yields) {
            self.check_provider(request)?;
            return self.route(request);
        }
        self.as_stored(&ModelRequest {
            reasoning_effort: request.reasoning_effort.clone().or(stored.reasoning_effort),
            service_tier: request.service_tier.clone().or(stored.service_tier),
            ..stored
        })
    }

    /// Makes `request` the session's own choice.
    pub fn store_on(
        &self,
        session: &mut Session,
        mut request: ModelRequest,
    ) -> Result<(ModelChoice, Selection)> {
        request.from_generic_client = false;
        if let Some((provider, model)) =
            request.model.clone().as_deref().and_then(|m| m.split_once("::"))
        {
            request.provider = request.provider.or(present(Some(provider)));
            request.model = present(Some(model));
        }
        if request.lock && present(request.model.as_deref()).is_none() {
            return Err(Error::coded("model", "missing_model", "is required for a model lock"));
        }
        // A lock has its own error, for every reason that the model cannot be used.
        if !request.lock {
            self.check_provider(&request)?;
        }
        let (choice, selection) = self.as_stored(&request)?;
        if request.lock {
            let route =
                self.models.resolve(self.snapshot, &with_credentials(self.snapshot, &choice)?);
            let runtime =
                route.map_err(|error| Error::ModelLockUnavailable(error.to_string()))?.runtime();
            // The alias follows the configuration, and a lock must not.
            if choice.model.is_none() {
                request.model = Some(runtime.model.clone());
            }
        } else if choice.model.is_none() {
            return Ok((choice, selection));
        }
        session.model = request.model.clone();
        session.model_config = serde_json::to_value(request)?;
        Ok((choice, selection))
    }

    /// Refuses a provider that does not exist. One that merely lacks its key fails the run.
    fn check_provider(&self, request: &ModelRequest) -> Result<()> {
        let named = present(request.provider.as_deref()).map(|name| ("provider", name));
        let in_model = || Some(("model", self.split_model(request)?.0.to_owned()));
        let Some((field, name)) = named.or_else(in_model) else { return Ok(()) };
        hermes_model::check_provider(self.snapshot, &name).map_err(|error| {
            Error::coded(field, "unknown_provider", format!("cannot be used: {error}"))
        })
    }

    /// The two parts of `model: "@provider:model"`.
    fn split_model<'r>(&self, request: &'r ModelRequest) -> Option<(&'r str, &'r str)> {
        let name = request.model.as_deref()?.trim();
        let (provider, model) = hermes_model::split_provider(self.snapshot, name)?;
        // Beside a `provider` field, or where a bare name does not count, it may be just a name.
        let may_be_a_name = request.provider.is_some() || request.from_generic_client;
        let is_meant =
            !may_be_a_name || hermes_model::check_provider(self.snapshot, provider).is_ok();
        (is_meant && !model_routes(self.snapshot).contains_key(name)).then_some((provider, model))
    }

    fn as_stored(&self, request: &ModelRequest) -> Result<(ModelChoice, Selection)> {
        let (choice, selection) = self.route(request)?;
        let source =
            if request.lock { RouteSource::SessionModelLock } else { RouteSource::SessionModel };
        Ok((ModelChoice { no_fallback: request.lock, ..choice }, Selection { source, ..selection }))
    }

    fn route(&self, request: &ModelRequest) -> Result<(ModelChoice, Selection)> {
        let (requested_model, requested_provider) =
            (present(request.model.as_deref()), present(request.provider.as_deref()));
        requested_model.iter().try_for_each(|name| ids::check_label("model", name))?;
        requested_provider.iter().try_for_each(|name| ids::check_label("provider", name))?;
        let (prefix, model) = match self.split_model(request) {
            Some((provider, model)) => (present(Some(provider)), present(Some(model))),
            None => (None, requested_model.clone()),
        };
        let provider = requested_provider.clone().or(prefix).filter(|name| name != "auto");
        let mut choice = ModelChoice {
            reasoning_effort: request.reasoning_effort.clone(),
            service_tier: request.service_tier.clone(),
            ..ModelChoice::default()
        };
        let route =
            requested_model.as_ref().and_then(|name| model_routes(self.snapshot).remove(name));
        let source = if let Some(route) = route {
            check_route(&route, provider.as_deref())?;
            choice.model = Some(route.model);
            choice.provider = route.provider.or(provider);
            choice.route = requested_model.clone();
            RouteSource::ModelRoutes
        } else {
            let alias = self.snapshot.api_model_name();
            let counts = provider.is_some()
                || !request.from_generic_client
                || self.snapshot.get(&keys::api::DIRECT_MODEL_REQUESTS);
            let is_alias = |name: &str| name == alias || name == "default";
            choice.model = model.filter(|name| counts && !is_alias(name));
            choice.provider = provider;
            if choice.model.is_some() || choice.provider.is_some() {
                RouteSource::RawRequest
            } else {
                RouteSource::Global
            }
        };
        // A model that is not set up fails the run, which then says what to do.
        let runtime =
            match self.models.resolve(self.snapshot, &with_credentials(self.snapshot, &choice)?) {
                Ok(route) => route.runtime(),
                Err(_) => Runtime {
                    provider: choice.provider.clone().unwrap_or_default(),
                    model: choice.model.clone().unwrap_or_default(),
                },
            };
        Ok((choice, Selection { source, runtime, requested_model, requested_provider }))
    }
}

/// Adds the route's address and key as they are now. A stored run holds only the route's name.
pub(crate) fn with_credentials(snapshot: &Snapshot, stored: &ModelChoice) -> Result<Choice> {
    let ModelChoice { model, provider, route, reasoning_effort, service_tier, no_fallback } =
        stored.clone();
    let mut choice = Choice {
        model,
        provider,
        reasoning_effort,
        service_tier,
        no_fallback,
        ..Choice::default()
    };
    if let Some(name) = route {
        let problem = || format!("{name:?} is no longer in model_routes; start the run again");
        let route = model_routes(snapshot).remove(&name);
        let route = route.ok_or_else(|| Error::coded("model", "model_route_removed", problem()))?;
        // The key belongs with the entry's provider, which may have changed too.
        check_route(&route, choice.provider.as_deref())?;
        (choice.base_url, choice.api_key) = (route.base_url, route.api_key);
    }
    Ok(choice)
}

fn stored_request(session: &Session) -> Result<ModelRequest, StoreError> {
    let stored = Option::<ModelRequest>::deserialize(&session.model_config);
    let what = || format!("the model of session {}", session.id);
    Ok(stored.map_err(|cause| StoreError::unreadable(what(), cause))?.unwrap_or_default())
}

/// A route's credentials are never sent to a provider that the client picked.
fn check_route(route: &ModelRoute, asked: Option<&str>) -> Result<()> {
    let Some(asked) = asked else { return Ok(()) };
    let agrees = match &route.provider {
        Some(provider) => provider.eq_ignore_ascii_case(asked),
        None => route.api_key.is_none() && route.base_url.is_none(),
    };
    if agrees {
        return Ok(());
    }
    Err(Error::invalid(
        "provider",
        "conflicts with this model's entry in model_routes; leave it out",
    ))
}
