use hermes_test_support::{API_KEY, Home, Step, http_client};
use serde_json::{Value, json};

use super::{Agent, assert_refused};

#[test]
fn an_earlier_session_is_found_listed_and_read() {
    let agent = Agent::start();
    agent.model.push([Step::text("Boil them with sugar.")]);
    agent.home.ctl(["chat", "-Q", "-q", "What is done with quinces?"]).ok();

    let queries = [json!({"query": "quince*"}), json!({"query": "\"plums AND ("}), json!({})];
    let [found, odd, recent] = agent.calls("session_search", queries);
    assert_eq!((&found["count"], &odd["count"]), (&json!(1), &json!(0)), "{found} {odd}");
    let hit = &found["results"][0];
    assert_eq!(hit["messages"][1]["content"], "Boil them with sugar.");
    assert_eq!(recent["results"][0]["session_id"], hit["session_id"]);

    let near =
        json!({"session_id": hit["session_id"], "around_message_id": hit["match_message_id"]});
    let [read, unknown] = agent.calls("session_search", [near, json!({"session_id": "none"})]);
    assert_eq!(read["messages"][0]["content"], "What is done with quinces?");
    assert_refused(&unknown, "no session");
}

#[tokio::test]
async fn a_search_sees_only_the_sessions_of_its_own_key() {
    let home = Home::new();
    let url = home.enable_api() + "/v1/chat/completions";
    let agent = Agent::with(home, "");
    let client = http_client();
    let search = async |key: Option<&str>, said: &str, arguments: Value| {
        agent.model.push([Step::call("session_search", arguments), Step::text("done")]);
        let mut request = client.post(&url).bearer_auth(API_KEY);
        if let Some(key) = key {
            request = request.header("X-Hermes-Session-Key", key);
        }
        let body = json!({"messages": [{"role": "user", "content": said}]});
        assert_eq!(request.json(&body).send().await.unwrap().status(), 200);
        agent.model.last_tool_json()
    };
    for key in [Some("ann"), None] {
        search(key, "I grow quinces", json!({})).await;
    }
    let query = json!({"query": "quinces"});
    let own = search(Some("ann"), "go", query.clone()).await;
    assert_eq!(own["count"], 1, "{own}");
    for key in [Some("bob"), None] {
        assert_eq!(search(key, "go", query.clone()).await["count"], 0);
        let by_id = json!({"session_id": own["results"][0]["session_id"]});
        assert_refused(&search(key, "go", by_id).await, "no session");
    }
}
