//! Health, model lists and context lengths.

use hermes_model::Choice;
use hermes_secret::Secret;
use hermes_test_support::{ScriptedModel, Step};
use serde_json::json;

use crate::{Client, scripted};

impl Client {
    async fn fault(&self) -> Option<String> {
        let health = self.models.health(&self.snapshot).await;
        assert_eq!(health.ok, health.detail.is_none());
        health.detail
    }
}

#[tokio::test]
async fn the_probe_is_free_and_cached() {
    let (model, client) = scripted([], "");
    assert_eq!(tokio::join!(client.fault(), client.fault()), (None, None));
    assert_eq!((model.listings().len(), model.request_count()), (1, 0));
}

#[tokio::test]
async fn the_probe_sees_a_dead_provider_but_needs_no_model_list() {
    for (status, fault) in
        [(404, None), (403, None), (401, Some("refuses the key")), (502, Some("is failing"))]
    {
        let (model, client) = scripted([], "");
        model.set_listing(Step::error(status, "private words"));
        let seen = client.fault().await;
        assert_eq!(seen.is_some(), fault.is_some(), "{status}");
        assert!(
            seen.zip(fault)
                .is_none_or(|(seen, fault)| seen.contains(fault) && !seen.contains("private"))
        );
    }
    // Bound, so that no one else gets the port, but not listening.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let yaml =
        format!("model: {{default: m, base_url: 'http://{}/v1'}}", closed.local_addr().unwrap());
    assert_eq!(Client::new(&yaml, "").fault().await.unwrap(), "the provider cannot be reached");
    assert!(Client::new("", "").fault().await.unwrap().contains("no model is set"));
}

#[tokio::test]
async fn health_follows_the_latest_call() {
    let steps = [Step::error(400, "bad request"), Step::error(500, "down"), Step::text("ok")];
    let (_model, client) = scripted(steps, "agent:\n  api_max_retries: 0\n");
    for fault in [None, Some("the provider is failing"), None] {
        client.ask().await;
        assert_eq!(client.fault().await.as_deref(), fault);
    }
}

#[tokio::test]
async fn options_list_the_models_of_providers_that_are_set_up() {
    let (model, other) = (ScriptedModel::start([]), ScriptedModel::start([]));
    other.set_listing(Step::error(500, "private words"));
    let entry = format!("providers:\n  box: {{base_url: '{}', models: [declared]}}\n", other.url());
    let client = Client::new(&(model.config() + &entry), "");
    let options = json!(client.models.options(&client.snapshot, false).await);
    assert_eq!((&options["provider"], &options["model"]), (&json!("custom"), &json!("scripted")));
    let rows = options["providers"].as_array().unwrap();
    assert_eq!(
        (&rows[0]["is_current"], &rows[0]["models"]),
        (&json!(true), &json!(["scripted", "scripted-large"]))
    );
    assert_eq!(
        (&rows[1]["slug"], &rows[1]["models"]),
        (&json!("custom:box"), &json!(["declared"]))
    );
    assert_eq!(rows[1]["warning"], "cannot list its models (provider_unavailable)");
    assert!(rows.len() > 20 && rows[2..].iter().all(|row| row["authenticated"] == false));

    for (refresh, listings) in [(false, 1), (true, 2)] {
        client.models.options(&client.snapshot, refresh).await;
        assert_eq!(model.listings().len(), listings);
    }
}

#[tokio::test]
async fn models_can_be_listed_before_anything_is_set() {
    let (model, client) = (ScriptedModel::start([]), Client::new("", ""));
    let choice = Choice {
        base_url: Some(model.url()),
        api_key: Some(Secret::new("typed")),
        ..Choice::default()
    };
    let listed = client.models.list_models(&client.snapshot, &choice).await;
    assert_eq!(listed.unwrap(), ["scripted", "scripted-large"]);
    assert_eq!(model.listings()[0].header("authorization"), Some("Bearer typed"));
}

#[tokio::test]
async fn the_context_length_is_the_configured_one_or_else_the_listed_one() {
    for (more, expected, listings) in [("", 32_768, 1), ("  context_length: 9000\n", 9_000, 0)] {
        let (model, client) = scripted([], more);
        model.set_listing(Step::http(
            200,
            json!({"data": [{"id": "scripted", "max_model_len": 32_768}]}).to_string(),
        ));
        let route = client.models.resolve(&client.snapshot, &client.choice).unwrap();
        for _ in 0..2 {
            assert_eq!(client.models.context_length(&route).await, expected);
        }
        assert_eq!(model.listings().len(), listings);
    }
}
