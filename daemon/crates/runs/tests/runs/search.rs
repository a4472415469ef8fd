//! The `session_search` tool.

use serde_json::Value;

use crate::rig::*;

fn of(key: Option<&str>, submission: Submission) -> Submission {
    Submission { session_key: key.map(Into::into), ..submission }
}

async fn search(rig: &Rig, submission: Submission, arguments: Value) -> Value {
    rig.model.push([Step::call("session_search", arguments)]);
    rig.finish(submission).await;
    rig.model.last_tool_json()
}

fn sessions(result: &Value) -> Vec<&str> {
    result["results"]
        .as_array()
        .unwrap()
        .iter()
        .map(|hit| hit["session_id"].as_str().unwrap())
        .collect()
}

#[tokio::test]
async fn search_sees_the_sessions_of_its_key_and_no_others() {
    let rig = Rig::new("").await;
    for (key, id) in [(Some("ann"), "ann"), (Some("bob"), "bob"), (None, "keyless")] {
        rig.finish(of(key, prompt_in(id, "the launch is on Friday"))).await;
    }
    let (launch, ann) = (|| json!({"query": "launch"}), || of(Some("ann"), prompt("when is it?")));
    assert_eq!(sessions(&search(&rig, ann(), json!({})).await), ["ann"]);
    let found = search(&rig, ann(), launch()).await;
    assert_eq!(sessions(&found), ["ann"]);
    assert!(found["results"][0]["snippet"].as_str().unwrap().contains(">>>launch<<<"));

    let around =
        json!({"session_id": "ann", "around_message_id": found["results"][0]["match_message_id"]});
    for arguments in [around, json!({"session_id": "ann"})] {
        assert_eq!(search(&rig, ann(), arguments).await["messages"][1]["content"], "ok");
    }
    for arguments in [
        json!({"session_id": "bob"}),
        json!({"session_id": "bob", "query": "launch"}),
        json!({"session_id": "ann", "around_message_id": 3}),
        json!({"query": "launch", "profile": "work"}),
    ] {
        assert_eq!(search(&rig, ann(), arguments).await["success"], false);
    }

    let terminal = Submission { platform: Platform::Cli, ..prompt("hi") };
    assert_eq!(sessions(&search(&rig, terminal, launch()).await), ["keyless"]);
    assert_eq!(sessions(&search(&rig, prompt("the launch?"), launch()).await), [""; 0]);
    assert_eq!(sessions(&search(&rig, prompt_in("keyless", "hi"), launch()).await), ["keyless"]);
}
