//! The routes, and the OpenAPI document that is made from them.

mod capabilities;
mod chat;
mod chat_stream;
mod discovery;
mod health;
mod job_object;
mod job_request;
mod jobs;
mod response_items;
mod response_object;
mod response_stream;
mod responses;
mod run_clarify;
mod run_control;
mod run_events;
mod run_files;
mod run_options;
mod runs;
mod session_chat;
mod session_messages;
mod session_stream;
mod sessions;
mod stored_response;
mod subagent_events;
mod usage;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use axum::routing::{MethodFilter, MethodRouter, on};
use axum::{Json, Router};
use http::StatusCode;
use utoipa::openapi::path::Operation;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{Content, OpenApi as Document, PathItem, Ref, ResponseBuilder};
use utoipa::{OpenApi, Path};
use utoipa_axum::PathItemExt;
use utoipa_axum::router::OpenApiRouter;

use self::capabilities::{Capabilities, Endpoint};
use super::error::ErrorEnvelope;
use super::extract::Caller;

#[derive(OpenApi)]
#[openapi(
    info(title = "hermesd", description = "Every route also exists under `/p/{profile}`."),
    components(schemas(ErrorEnvelope, jobs::JobErrorBody))
)]
struct Api;

/// One list gives the router and the document. They are built apart, since every start needs the
/// first, and few need the schemas.
macro_rules! routes {
    ($($module:ident::$handler:ident,)*) => {
        fn handlers() -> Router {
            let router = Router::new();
            $(let router = add::<pastey::paste!($module::[<__path_ $handler>])>(
                router,
                |method| on(method, $module::$handler),
            );)*
            router
        }

        /// An operation's id is its name in `/v1/capabilities`.
        fn document() -> Document {
            let routes: OpenApiRouter = OpenApiRouter::with_openapi(Api::openapi());
            routes$(.routes(utoipa_axum::routes!($module::$handler)))*.into_openapi()
        }
    };
}

routes! {
    health::health,
    health::health_v1,
    health::health_detailed,
    health::metrics,
    self::openapi,
    self::capabilities,
    discovery::models,
    discovery::model,
    discovery::model_options,
    discovery::skills,
    discovery::toolsets,
    chat::chat_completions,
    responses::responses,
    responses::response,
    responses::response_delete,
    stored_response::response_cancel,
    runs::runs,
    runs::run_list,
    runs::run_status,
    run_events::run_events,
    run_control::run_stop,
    run_control::run_steer,
    run_control::run_approval,
    run_clarify::run_clarify,
    run_files::run_diff,
    run_files::run_undo,
    run_files::run_artifacts,
    run_files::run_artifact,
    jobs::jobs,
    jobs::job_create,
    jobs::job,
    jobs::job_update,
    jobs::job_delete,
    jobs::job_pause,
    jobs::job_resume,
    jobs::job_run,
    usage::usage,
    sessions::sessions,
    sessions::session_create,
    sessions::session,
    sessions::session_update,
    sessions::session_delete,
    sessions::session_fork,
    sessions::session_model_lock,
    session_messages::session_messages,
    session_chat::session_chat,
    session_chat::session_chat_stream,
}

fn add<P: Path>(router: Router, handle: fn(MethodFilter) -> MethodRouter) -> Router {
    let methods = P::methods().into_iter().map(|method| handle(method.to_method_filter()));
    methods.fold(router, |router, handler| router.route(&P::path(), handler))
}

pub(super) fn router() -> Router {
    static ROUTER: LazyLock<Router> = LazyLock::new(|| {
        handlers()
            // OpenAPI has no way to say that an id may hold slashes.
            .route("/v1/models/{model_id}/{*rest}", axum::routing::get(discovery::model))
            .route(
                "/v1/runs/{run_id}/artifacts/{path}/{*rest}",
                axum::routing::get(run_files::run_artifact),
            )
            .method_not_allowed_fallback(async || {
                (StatusCode::METHOD_NOT_ALLOWED, "405: Method Not Allowed")
            })
            .fallback(async || (StatusCode::NOT_FOUND, "404: Not Found"))
            // Prepares the handlers now, instead of for each request.
            .with_state(())
    });
    ROUTER.clone()
}

/// Each operation of `document`, with its path and method.
fn operations(document: &mut Document) -> impl Iterator<Item = (Endpoint, &mut Operation)> {
    document.paths.paths.iter_mut().flat_map(|(path, item)| {
        let PathItem { get, post, patch, delete, .. } = item;
        let methods = [("GET", get), ("POST", post), ("PATCH", patch), ("DELETE", delete)];
        methods.into_iter().filter_map(|(method, operation)| {
            Some((Endpoint { method, path: path.clone() }, operation.as_mut()?))
        })
    })
}

/// This document.
#[utoipa::path(
    get,
    path = "/openapi.json",
    responses((status = 200, description = "OpenAPI 3.1", body = Object))
)]
async fn openapi(_: Caller) -> Json<&'static Document> {
    static DOCUMENT: LazyLock<Document> = LazyLock::new(|| {
        let mut document = document();
        let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
        document.components.get_or_insert_default().add_security_scheme("key", bearer);
        for (endpoint, operation) in operations(&mut document) {
            if health::OPEN_PATHS.contains(&endpoint.path.as_str()) {
                continue;
            }
            operation.security = Some(vec![SecurityRequirement::new("key", [""; 0])]);
            for (status, description) in [("4XX", "Refused"), ("5XX", "Failed or unavailable")] {
                let is_job = endpoint.path.starts_with("/api/jobs");
                let schema = if is_job { "JobErrorBody" } else { "ErrorEnvelope" };
                let content = Content::new(Some(Ref::from_schema_name(schema)));
                let response = ResponseBuilder::new().description(description);
                let response = response.content("application/json", content).build();
                operation.responses.responses.insert(status.to_owned(), response.into());
            }
        }
        document
    });
    Json(&DOCUMENT)
}

/// What this server can do.
#[utoipa::path(
    get,
    path = "/v1/capabilities",
    responses((status = 200, description = "Features and routes", body = Capabilities))
)]
async fn capabilities(caller: Caller) -> Json<Capabilities> {
    static ENDPOINTS: LazyLock<BTreeMap<String, Endpoint>> = LazyLock::new(|| {
        let mut document = document();
        operations(&mut document)
            .filter_map(|(endpoint, operation)| Some((operation.operation_id.take()?, endpoint)))
            .collect()
    });
    Json(Capabilities::new(&caller, ENDPOINTS.clone()))
}
