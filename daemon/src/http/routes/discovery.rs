//! Lists of what a profile offers: models, skills and toolsets.

use std::sync::LazyLock;

use axum::Json;
use hermes_config::keys;
use hermes_runs::{Platform, model_routes};
use http::StatusCode;
use serde::Serialize;
use utoipa::ToSchema;

use crate::http::error::{ApiError, Result};
use crate::http::extract::{Caller, Id, Query};
use crate::http::text::clip;

#[derive(Serialize, ToSchema)]
pub struct ModelList {
    object: &'static str,
    data: Vec<ModelObject>,
}

#[derive(Serialize, ToSchema)]
pub struct ModelObject {
    id: String,
    object: &'static str,
    created: i64,
    owned_by: &'static str,
    /// Always empty.
    permission: Vec<String>,
    /// The provider's model that a route stands for.
    root: String,
    parent: Option<String>,
}

fn model_objects(caller: &Caller) -> Vec<ModelObject> {
    static CREATED: LazyLock<i64> = LazyLock::new(|| jiff::Timestamp::now().as_second());
    let entry = |id, root, parent| ModelObject {
        id,
        object: "model",
        created: *CREATED,
        owned_by: "hermes",
        permission: Vec::new(),
        root,
        parent,
    };
    let alias = caller.alias();
    let mut data = vec![entry(alias.clone(), alias.clone(), None)];
    let routes = model_routes(&caller.snapshot).into_iter().filter(|(name, _)| *name != alias);
    data.extend(routes.map(|(name, route)| entry(name, route.model, Some(alias.clone()))));
    if let Some(allowed) = &caller.identity.policy.models {
        let default = caller.snapshot.get(&keys::model::DEFAULT);
        data.retain(|model| {
            let real = if model.parent.is_some() { Some(&model.root) } else { default.as_ref() };
            allowed.iter().any(|name| *name == model.id || Some(name) == real)
        });
    }
    data
}

/// The alias and the model routes. `/api/model/options` has the providers' own models.
#[utoipa::path(
    get,
    path = "/v1/models",
    responses((status = 200, description = "An OpenAI model list", body = ModelList))
)]
pub async fn models(caller: Caller) -> Json<ModelList> {
    Json(ModelList { object: "list", data: model_objects(&caller) })
}

/// One entry of `/v1/models`. Its id may hold slashes.
#[utoipa::path(
    get,
    path = "/v1/models/{model_id}",
    params(("model_id" = String, Path)),
    responses((status = 200, description = "The model", body = ModelObject))
)]
pub async fn model(caller: Caller, Id(id): Id) -> Result<Json<ModelObject>> {
    let found = model_objects(&caller).into_iter().find(|model| model.id == id);
    found.map(Json).ok_or_else(|| {
        let message = format!("There is no model {:?}. `/v1/models` lists them.", clip(&id, 80));
        ApiError::new(StatusCode::NOT_FOUND, message).code("model_not_found").param("model")
    })
}

#[derive(Serialize, ToSchema)]
pub struct ProviderList {
    providers: Vec<ProviderObject>,
    /// The current choice. Empty where there is none.
    model: String,
    provider: String,
}

#[derive(Serialize, ToSchema)]
struct ProviderObject {
    /// What `provider` is set to.
    slug: String,
    name: String,
    is_current: bool,
    is_user_defined: bool,
    models: Vec<String>,
    total_models: usize,
    /// `built-in` or `user-config`.
    source: &'static str,
    /// It has the key and address that it needs.
    authenticated: bool,
    auth_type: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    warning: Option<String>,
}

/// Providers and their models.
#[utoipa::path(
    get,
    path = "/api/model/options",
    params(
        ("refresh" = Option<bool>, Query, description = "Ask the providers again"),
        (
            "include_unconfigured" = Option<bool>,
            Query,
            description = "List providers that have no key; true by default"
        ),
    ),
    responses((
        status = 200,
        description = "The providers, and the current choice",
        body = ProviderList,
    ))
)]
pub async fn model_options(caller: Caller, query: Query) -> Result<Json<ProviderList>> {
    let runs = caller.runs().await?;
    let mut options =
        runs.agent().models().options(&caller.snapshot, query.flag("refresh") == Some(true)).await;
    if query.flag("include_unconfigured") == Some(false) {
        options.providers.retain(|provider| provider.authenticated || provider.is_current);
    }
    if let Some(allowed) = &caller.identity.policy.models {
        for provider in &mut options.providers {
            provider.models.retain(|model| allowed.contains(model));
            provider.total_models = provider.models.len();
        }
    }
    let providers = options.providers.into_iter().map(|provider| ProviderObject {
        slug: provider.slug,
        name: provider.name,
        is_current: provider.is_current,
        is_user_defined: provider.is_user_defined,
        models: provider.models,
        total_models: provider.total_models,
        source: provider.source,
        authenticated: provider.authenticated,
        auth_type: provider.auth_type,
        warning: provider.warning,
    });
    let providers = providers.collect();
    Ok(Json(ProviderList { providers, model: options.model, provider: options.provider }))
}

#[derive(Serialize, ToSchema)]
pub struct SkillList {
    object: &'static str,
    data: Vec<SkillObject>,
}

#[derive(Serialize, ToSchema)]
struct SkillObject {
    name: String,
    description: String,
    category: Option<String>,
}

/// The skills that the agent can load.
#[utoipa::path(
    get,
    path = "/v1/skills",
    responses((status = 200, description = "A list", body = SkillList))
)]
pub async fn skills(caller: Caller) -> Result<Json<SkillList>> {
    let skills =
        caller.runs().await?.agent().skills().list(&caller.snapshot, Platform::ApiServer).await;
    let data = skills.iter().map(|skill| SkillObject {
        name: skill.name.clone(),
        description: skill.description.clone(),
        category: skill.category.clone(),
    });
    Ok(Json(SkillList { object: "list", data: data.collect() }))
}

#[derive(Serialize, ToSchema)]
pub struct ToolsetList {
    object: &'static str,
    platform: &'static str,
    data: Vec<ToolsetObject>,
}

#[derive(Serialize, ToSchema)]
struct ToolsetObject {
    name: String,
    label: String,
    description: String,
    /// API runs get it.
    enabled: bool,
    /// At least one of its tools can work here.
    configured: bool,
    tools: Vec<String>,
}

/// The toolsets, and which of them API runs get.
#[utoipa::path(
    get,
    path = "/v1/toolsets",
    responses((status = 200, description = "A list", body = ToolsetList))
)]
pub async fn toolsets(caller: Caller) -> Result<Json<ToolsetList>> {
    let runs = caller.runs().await?;
    let mut toolsets = runs.agent().toolsets(&runs.snapshot(), Platform::ApiServer);
    toolsets.retain(|toolset| toolset.enabled || !caller.identity.is_restricted());
    let data = toolsets.into_iter().map(|toolset| ToolsetObject {
        name: toolset.name,
        label: toolset.label,
        description: toolset.description,
        enabled: toolset.enabled,
        configured: toolset.configured,
        tools: toolset.tools,
    });
    let platform = Platform::ApiServer.name();
    Ok(Json(ToolsetList { object: "list", platform, data: data.collect() }))
}
