use crate::rig::*;

const ROUTES: &str = "gateway:
  api_server:
    model_routes:
      cheap: {model: tiny, provider: custom, base_url: 'MODEL_URL'}
      private: {model: mine, api_key: made-up-route-key}
      dropped: {provider: custom}
";

fn request(model: &str, provider: Option<&str>) -> ModelRequest {
    ModelRequest {
        model: Some(model.into()),
        provider: provider.map(Into::into),
        ..Default::default()
    }
}

fn asking(model: ModelRequest) -> Submission {
    Submission::new(Platform::ApiServer, Prompt { model, ..Prompt::text("hi") })
}

/// The model that the provider was asked for, and why.
async fn served(rig: &Rig, submission: Submission) -> (String, RouteSource) {
    let run = rig.finish(submission).await;
    assert_eq!(run.status, Status::Completed, "{:?}", run.ending);
    assert_eq!(rig.model.last_request().body["model"], run.selection.runtime.model);
    (run.selection.runtime.model, run.selection.source)
}

#[tokio::test]
async fn requests_routes_and_the_alias_choose_in_order() {
    let rig = Rig::new(ROUTES).await;
    let generic = |model, provider| {
        asking(ModelRequest { from_generic_client: true, ..request(model, provider) })
    };
    let configured = served(&rig, prompt("hi")).await;
    assert_eq!(configured.1, RouteSource::Global);
    for ignored in [
        generic("gpt", None),
        asking(request("hermes-agent", None)),
        asking(request("default", None)),
    ] {
        assert_eq!(served(&rig, ignored).await, configured);
    }
    for honoured in [generic("gpt", Some("custom")), asking(request("gpt", None))] {
        assert_eq!(served(&rig, honoured).await, ("gpt".into(), RouteSource::RawRequest));
    }
    assert_eq!(
        served(&rig, generic("cheap", None)).await,
        ("tiny".into(), RouteSource::ModelRoutes)
    );
    for (route, provider) in [("cheap", "elsewhere"), ("private", "custom")] {
        assert_eq!(rig.refusal(generic(route, Some(provider))).await.kind(), ErrorKind::Invalid);
    }
    assert!(model_routes(&rig.profile().snapshot()).keys().eq(["cheap", "private"]));

    rig.configure("gateway: {api_server: {direct_model_requests: true}}\n").await;
    assert_eq!(served(&rig, generic("gpt", None)).await.0, "gpt");
}

#[tokio::test]
async fn a_sessions_model_beats_the_request_and_a_lock_beats_all() {
    let rig = Rig::new("").await;
    let new =
        NewSession { id: Some("s".into()), model: request("stored", None), ..Default::default() };
    rig.sessions().create(Platform::ApiServer, new).await.unwrap();
    let turn = |platform| Submission {
        session: SessionChoice::Existing("s".into()),
        platform,
        ..asking(request("asked", None))
    };
    assert_eq!(
        served(&rig, turn(Platform::ApiServer)).await,
        ("stored".into(), RouteSource::SessionModel)
    );
    assert_eq!(served(&rig, turn(Platform::Cli)).await.0, "asked");

    assert_eq!(
        rig.sessions().lock_model("s", ModelRequest::default()).await.unwrap_err().code(),
        Some("missing_model")
    );
    let unknown = rig.sessions().lock_model("s", request("m", Some("no-such-provider"))).await;
    assert_eq!(unknown.unwrap_err().code(), Some("model_lock_unavailable"));
    rig.sessions().lock_model("s", request("custom::held", None)).await.unwrap();
    for submission in [turn(Platform::Cli), prompt_in("s", "hi")] {
        assert_eq!(served(&rig, submission).await, ("held".into(), RouteSource::SessionModelLock));
    }
}
