//! hermesd against a real llama.cpp server. `.ci/llama/run` starts one.

use hermes_test_support::{API_KEY, Home, ScriptedModel, Step, http_client};
use serde_json::{Value, json};

const SESSION: &str = "llama";

/// Runs one turn of the session, and returns the pieces of its answer.
async fn turn(api: &str, prompt: &str) -> Vec<String> {
    let body = json!({"stream": true, "messages": [{"role": "user", "content": prompt}]});
    let request = http_client().post(format!("{api}/v1/chat/completions")).bearer_auth(API_KEY);
    let response = request.header("X-Hermes-Session-Id", SESSION).json(&body).send().await;
    let stream = response.expect("a response").text().await.expect("its body");
    assert!(stream.contains("\"finish_reason\":\"stop\""), "{stream}");
    let data = stream.lines().filter_map(|line| line.strip_prefix("data: "));
    let chunks = data.filter_map(|data| serde_json::from_str::<Value>(data).ok());
    chunks
        .filter_map(|chunk| chunk["choices"][0]["delta"]["content"].as_str().map(str::to_owned))
        .collect()
}

#[tokio::test]
#[ignore = "needs llama.cpp"]
async fn opt_in_a_terminal_call_is_executed_and_its_answer_streamed() {
    let url = std::env::var("LLAMA_URL").expect("LLAMA_URL is not set; use .ci/llama/run");
    let teacher = ScriptedModel::start([]);
    let home = Home::new();
    home.use_model(&teacher);
    home.append(
        "config.yaml",
        "platform_toolsets:\n  api_server: [terminal]\nagent:\n  max_turns: 3\n",
    );
    let api = home.enable_api();
    let _daemon = home.start();

    // The tiny model makes a call only after worked examples, so a script opens the session.
    for word in ["apple", "river"] {
        teacher.push([
            Step::terminal(format!("echo {word}")),
            Step::text(format!("It printed {word}.")),
        ]);
        turn(&api, &format!("Run echo {word}")).await;
    }
    for (key, value) in
        [("model.base_url", url.as_str()), ("model.default", "smol"), ("model.max_tokens", "80")]
    {
        home.ctl(["config", "set", key, value]).ok();
    }

    let pieces = turn(&api, "Run echo garden").await;
    assert_eq!(pieces.concat(), "It printed garden.");
    assert!(pieces.len() > 2, "{pieces:?}");

    let request = http_client().get(format!("{api}/api/sessions/{SESSION}/messages"));
    let listed: Value = request.bearer_auth(API_KEY).send().await.unwrap().json().await.unwrap();
    let mut results = listed["data"].as_array().unwrap().iter().filter(|it| it["role"] == "tool");
    let result: Value =
        serde_json::from_str(results.nth(2).unwrap()["content"].as_str().unwrap()).unwrap();
    assert_eq!(
        (result["output"].as_str().map(str::trim), &result["exit_code"]),
        (Some("garden"), &json!(0))
    );
}
