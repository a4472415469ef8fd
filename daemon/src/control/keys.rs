//! The `Keys` service.

use std::sync::Arc;
use std::time::Duration;

use hermes_access::{Error, KeyChange, KeyState, parse_user};
use hermes_config::Snapshot;
use hermes_config::keys::{api, model};
use hermes_core::{Budget, Cost, Period, Platform, Policy, Scope, Time};
use hermes_proto::v1::{self, NameList};
use hermes_runs::UserRuns;
use hermes_sandbox::{Verdict, judge_variable};
use hermes_secret::Secret;
use hermes_store::Key;
use tonic::{Request, Response, Status};

use super::lookup::{self, Peer};
use crate::Daemon;

type Reply<T> = Result<Response<T>, Status>;

pub struct Service(pub Arc<Daemon>);

#[tonic::async_trait]
impl v1::keys_server::Keys for Service {
    async fn create(&self, request: Request<v1::KeyCreateRequest>) -> Reply<v1::KeyIssued> {
        let (peer, request) = (Peer::of(&request), request.into_inner());
        let (runs, name) = self.find(&peer, request.key).await?;
        let user = request.user.as_deref().map(parse_user).transpose().map_err(refusal)?;
        let mut change = KeyChange { policy: Policy::default(), expires_at: None };
        apply(request.settings.unwrap_or_default(), &mut change, &runs.snapshot())
            .map_err(refusal)?;
        issued(&runs, runs.create_key(&name, user, request.forwards_users, change).await)
    }

    async fn list(&self, request: Request<v1::KeyListRequest>) -> Reply<v1::KeyList> {
        let runs =
            lookup::user_runs(&self.0, &Peer::of(&request), &request.get_ref().profile).await?;
        let keys = runs.keyring().map_err(refusal)?.list().await.map_err(refusal)?;
        Ok(Response::new(v1::KeyList { keys: keys.iter().map(|key| render(key)).collect() }))
    }

    async fn get(&self, request: Request<v1::KeyReference>) -> Reply<v1::Key> {
        let (runs, name) = self.find(&Peer::of(&request), Some(request.into_inner())).await?;
        let key = runs.keyring().map_err(refusal)?.get(&name).await.map_err(refusal)?;
        Ok(Response::new(render(&key)))
    }

    async fn update(&self, request: Request<v1::KeyUpdateRequest>) -> Reply<v1::Key> {
        let (peer, request) = (Peer::of(&request), request.into_inner());
        let (runs, name) = self.find(&peer, request.key).await?;
        let (settings, snapshot) = (request.settings.unwrap_or_default(), runs.snapshot());
        let updated = runs.update_key(&name, |change| {
            request.clear.iter().try_for_each(|field| clear(field, change))?;
            apply(settings.clone(), change, &snapshot)
        });
        let key = updated.await.map_err(refusal)?;
        Ok(Response::new(v1::Key { warnings: policy_warnings(&runs, &key.policy), ..render(&key) }))
    }

    async fn rotate(&self, request: Request<v1::KeyRotateRequest>) -> Reply<v1::KeyIssued> {
        let (peer, request) = (Peer::of(&request), request.into_inner());
        let (runs, name) = self.find(&peer, request.key).await?;
        issued(&runs, runs.rotate_key(&name, Duration::from_secs(request.overlap_seconds)).await)
    }

    async fn revoke(&self, request: Request<v1::KeyReference>) -> Reply<v1::Key> {
        let (runs, name) = self.find(&Peer::of(&request), Some(request.into_inner())).await?;
        Ok(Response::new(render(&runs.revoke_key(&name).await.map_err(refusal)?)))
    }
}

impl Service {
    async fn find(
        &self,
        peer: &Peer,
        key: Option<v1::KeyReference>,
    ) -> Result<(UserRuns, String), Status> {
        let v1::KeyReference { profile, name } = key.unwrap_or_default();
        Ok((lookup::user_runs(&self.0, peer, &profile).await?, name))
    }
}

pub(super) fn refusal(error: impl Into<hermes_runs::Error>) -> Status {
    lookup::refusal(error.into())
}

fn invalid(problem: impl Into<String>) -> Error {
    Error::Invalid(problem.into())
}

fn clear(field: &str, KeyChange { policy, expires_at }: &mut KeyChange) -> Result<(), Error> {
    match field {
        "toolsets" => policy.toolsets = None,
        "models" => policy.models = None,
        "grants" => policy.grants.clear(),
        "deliver" => policy.deliver.clear(),
        "budget" => policy.budget = None,
        "max-runs" => policy.max_runs = None,
        "rate" => policy.rate = None,
        "expires" => *expires_at = None,
        _ => return Err(invalid(format!("{field:?} is not something that can be cleared"))),
    }
    Ok(())
}

fn apply(asked: v1::KeySettings, key: &mut KeyChange, snapshot: &Snapshot) -> Result<(), Error> {
    let policy = &mut key.policy;
    policy.budget = budget(&asked, policy.budget)?;
    if let Some(NameList { names }) = asked.scopes {
        let unknown = |name| invalid(format!("{name:?} is not run, read, approve or admin"));
        let scopes = names.into_iter().map(|name| Scope::parse(&name).ok_or_else(|| unknown(name)));
        policy.scopes = scopes.collect::<Result<_, _>>()?;
    }
    if let Some(NameList { names }) = asked.toolsets {
        if let Some(unknown) = hermes_agent::unknown_toolsets(snapshot, &names) {
            return Err(invalid(unknown));
        }
        policy.toolsets = Some(names);
    }
    if let Some(NameList { names }) = asked.grants {
        for name in &names {
            if let Verdict::Refused(reason) = judge_variable(snapshot, name) {
                return Err(invalid(format!("{name} cannot be granted: {reason}")));
            }
        }
        policy.grants = names;
    }
    if let Some(NameList { names }) = asked.deliver {
        policy.deliver = names;
    }
    policy.models = asked.models.map(|it| it.names).or(policy.models.take());
    policy.max_runs = asked.max_runs.or(policy.max_runs);
    policy.rate = asked.rate.or(policy.rate);
    match asked.expires_seconds {
        Some(0) => return Err(invalid("a key must last at least a second; to end it, revoke it")),
        Some(seconds) => key.expires_at = Some(Time::now() + Duration::from_secs(seconds)),
        None => {}
    }
    Ok(())
}

fn budget(asked: &v1::KeySettings, before: Option<Budget>) -> Result<Option<Budget>, Error> {
    let cost = |dollars: f64| Cost::from_dollars(dollars).ok_or("a budget is 0 dollars or more");
    let period = |word| Period::parse(word).ok_or("--per is day or month");
    let cost = asked.budget_usd.map(cost).transpose().map_err(invalid)?;
    let per = asked.per.as_deref().map(period).transpose().map_err(invalid)?;
    let cost = cost.or(before.and_then(|it| it.cost));
    let tokens = asked.budget_tokens.or(before.and_then(|it| it.tokens));
    match (cost.is_some() || tokens.is_some(), per.or(before.map(|it| it.per))) {
        (true, Some(per)) => Ok(Budget::new(cost, tokens, per)),
        (true, None) => Err(invalid("a budget needs `--per day` or `--per month`")),
        (false, Some(_)) => Err(invalid("--per needs --budget-usd or --budget-tokens")),
        (false, None) => Ok(None),
    }
}

fn issued(runs: &UserRuns, made: hermes_runs::Result<(Key, Secret)>) -> Reply<v1::KeyIssued> {
    let (key, secret) = made.map_err(refusal)?;
    let snapshot = runs.snapshot();
    let is_off = !snapshot.get(&api::ENABLED);
    let warning = "the HTTP API is off, so the key is of no use yet; `hermesctl setup` turns it on";
    let mut warnings = policy_warnings(runs, &key.policy);
    warnings.extend(is_off.then(|| warning.to_owned()));
    Ok(Response::new(v1::KeyIssued {
        key: Some(render(&key)),
        secret: secret.expose().to_owned(),
        warnings,
    }))
}

/// What will not go as the policy says.
fn policy_warnings(runs: &UserRuns, policy: &Policy) -> Vec<String> {
    let snapshot = runs.snapshot();
    let mut warnings = unknown_models(policy, &snapshot);
    let refusals = runs.price_refusals(policy).into_iter();
    warnings.extend(refusals.map(|why| format!("the key's runs will be refused: {why}")));
    for toolset in runs.agent().toolsets(&snapshot, Platform::ApiServer) {
        let name = &toolset.name;
        if !toolset.enabled && policy.toolsets.as_ref().is_some_and(|named| named.contains(name)) {
            warnings.push(format!(
                "the key does not get the {name} toolset, which is off for the HTTP API; see \
                 `hermesctl tools enable {name} --platform api_server`"
            ));
        }
    }
    warnings
}

fn unknown_models(policy: &Policy, snapshot: &Snapshot) -> Vec<String> {
    let routes = hermes_runs::model_routes(snapshot).into_iter();
    let mut known: Vec<String> = routes.flat_map(|(name, route)| [name, route.model]).collect();
    known.extend(snapshot.get(&model::DEFAULT));
    known.push(snapshot.api_model_name());
    let unknown = policy.models.iter().flatten().filter(|name| !known.contains(name));
    let warning = |name| format!("{name} is neither the configured model nor in model_routes");
    unknown.map(warning).collect()
}

fn render(key: &Key) -> v1::Key {
    let (policy, state) = (&key.policy, KeyState::of(key));
    let overlap_end = key.previous.map(|(_, end)| end);
    v1::Key {
        name: key.name.clone(),
        user: key.user.to_string(),
        state: state.as_str().to_owned(),
        forwards_users: key.forwards_users,
        scopes: policy.scopes.iter().map(|scope| scope.as_str().to_owned()).collect(),
        toolsets: policy.toolsets.clone().map(|names| NameList { names }),
        models: policy.models.clone().map(|names| NameList { names }),
        grants: policy.grants.clone(),
        deliver: policy.deliver.clone(),
        budget_usd: policy.budget.and_then(|budget| budget.cost).map(Cost::dollars),
        budget_tokens: policy.budget.and_then(|budget| budget.tokens),
        per: policy.budget.map(|budget| budget.per.as_str().to_owned()),
        max_runs: policy.max_runs,
        rate: policy.rate,
        created_at: key.created_at.seconds(),
        expires_at: key.expires_at.map(Time::seconds),
        revoked_at: key.revoked_at.map(Time::seconds),
        overlap_ends_at: overlap_end
            .filter(|end| state == KeyState::Active && *end > Time::now())
            .map(Time::seconds),
        warnings: Vec::new(),
    }
}
