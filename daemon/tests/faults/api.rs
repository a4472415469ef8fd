//! A blocking client of the HTTP API that expects the daemon to fail.

use std::time::Duration;

use hermes_test_support::{API_KEY, http_client, wait_for};
use reqwest::RequestBuilder;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

pub struct Api {
    pub url: String,
    client: reqwest::Client,
    runtime: Runtime,
}

#[derive(Debug)]
pub struct Reply {
    /// 0 if the connection failed; the text then says how.
    pub status: u16,
    pub headers: reqwest::header::HeaderMap,
    pub text: String,
}

impl Reply {
    /// `None` unless the daemon acknowledged the request.
    pub fn acknowledged(&self) -> Option<Value> {
        (200..300).contains(&self.status).then(|| serde_json::from_str(&self.text).unwrap())
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        let Some(body) = self.acknowledged() else { panic!("{self:?}") };
        body
    }

    #[track_caller]
    pub fn run_id(&self) -> String {
        self.json()["run_id"].as_str().unwrap().to_owned()
    }

    #[track_caller]
    pub fn assert_refused(&self, status: u16, reason: &str) {
        assert!(self.status == status && self.text.contains(reason), "{self:?}");
    }
}

impl Api {
    pub fn new(url: String) -> Self {
        Self { url, client: http_client(), runtime: Runtime::new().unwrap() }
    }

    pub fn get(&self, path: &str) -> Reply {
        self.send(self.client.get(format!("{}{path}", self.url)))
    }

    pub fn delete(&self, path: &str) -> Reply {
        self.send(self.client.delete(format!("{}{path}", self.url)))
    }

    pub fn post(&self, path: &str, body: Value) -> Reply {
        self.send(self.posting(path, body))
    }

    pub fn post_with(&self, path: &str, (name, value): (&str, &str), body: Value) -> Reply {
        self.send(self.posting(path, body).header(name, value))
    }

    pub fn start_run(&self, input: &str) -> Reply {
        self.post("/v1/runs", json!({"input": input}))
    }

    /// The key is the prompt too.
    pub fn keyed_run(&self, key: &str) -> Reply {
        self.post_with("/v1/runs", ("Idempotency-Key", key), json!({"input": key}))
    }

    pub fn run(&self, id: &str) -> Value {
        self.get(&format!("/v1/runs/{id}")).json()
    }

    #[track_caller]
    pub fn settled(&self, id: &str) -> Value {
        let is_final = |run: &Value| {
            ["completed", "failed", "cancelled", "interrupted"]
                .iter()
                .any(|it| run["status"] == *it)
        };
        wait_for("the run to settle", || Some(self.run(id)).filter(is_final))
    }

    /// Returns once the run has ended.
    pub fn events(&self, id: &str) -> Vec<Value> {
        let reply = self.get(&format!("/v1/runs/{id}/events"));
        assert_eq!(reply.status, 200, "{reply:?}");
        let data = reply.text.lines().filter_map(|line| line.strip_prefix("data: "));
        data.map(|event| serde_json::from_str(event).unwrap()).collect()
    }

    /// Hangs up as soon as a stream has begun, and returns its run's id.
    pub fn abandon(&self, path: &str, body: Value) -> String {
        let request = self.posting(path, body).bearer_auth(API_KEY);
        let response = self.runtime.block_on(async { request.send().await.unwrap() });
        response.headers()["x-hermes-run-id"].to_str().unwrap().to_owned()
    }

    fn posting(&self, path: &str, body: Value) -> RequestBuilder {
        self.client.post(format!("{}{path}", self.url)).json(&body)
    }

    fn send(&self, request: RequestBuilder) -> Reply {
        let reply = self.runtime.block_on(async {
            let response =
                request.bearer_auth(API_KEY).timeout(Duration::from_secs(90)).send().await?;
            let (status, headers) = (response.status().as_u16(), response.headers().clone());
            reqwest::Result::Ok(Reply { status, headers, text: response.text().await? })
        });
        reply.unwrap_or_else(|error| Reply {
            status: 0,
            headers: Default::default(),
            text: format!("{error:?}"),
        })
    }
}
