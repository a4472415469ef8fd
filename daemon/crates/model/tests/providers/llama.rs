//! All three protocols against a real llama.cpp server. `.ci/llama/run` starts one.
//!
//! Its tiny model proves the protocol and nothing else: it needs worked examples to make a call.

use hermes_model::{Delta, Finish, Message, ModelError, ToolCall};
use serde_json::json;

use crate::{Client, MODES};

fn client(mode: &str) -> Client {
    let url = std::env::var("LLAMA_URL").expect("LLAMA_URL is not set; use .ci/llama/run");
    let section = format!("default: smol, base_url: '{url}', api_mode: {mode}, max_tokens: 80");
    Client::new(&format!("model: {{{section}}}"), "")
}

fn example(word: &str) -> [Message; 4] {
    let call = ToolCall::new(word, "terminal", &json!({"command": format!("echo {word}")}));
    let result = Message::result(&call, word);
    [
        Message::user(format!("Run echo {word}")),
        Message::calling("", vec![call]),
        result,
        Message::assistant(format!("It printed {word}.")),
    ]
}

#[tokio::test]
#[ignore = "needs llama.cpp"]
async fn opt_in_a_tool_round_trip_works_in_every_protocol() {
    for mode in MODES {
        let client = client(mode);
        let mut history = ["apple", "river"].map(example).concat();
        history.push(Message::user("Run echo garden"));
        let reply = client.send(&history).await.reply().clone();
        let [call] = reply.message.tool_calls() else { panic!("{mode}: {reply:?}") };
        assert_eq!((reply.finish, call.name.as_str()), (Finish::ToolCalls, "terminal"));
        assert_eq!(call.parse_arguments().unwrap(), json!({"command": "echo garden"}));
        assert!(reply.usage.input > 100 && reply.usage.output > 10, "{mode}: {reply:?}");

        history.extend([reply.message.clone(), Message::result(call, "garden")]);
        let outcome = client.send(&history).await;
        assert_eq!(outcome.reply().finish, Finish::Stop, "{mode}");
        assert_eq!(outcome.shown(), "It printed garden.", "{mode}");
        assert!(outcome.deltas.iter().filter(|delta| matches!(delta, Delta::Text(_))).count() > 1);
    }
}

#[tokio::test]
#[ignore = "needs llama.cpp"]
async fn opt_in_health_the_model_list_and_an_overflow_are_understood() {
    for mode in MODES {
        let client = client(mode);
        assert!(client.models.health(&client.snapshot).await.ok);
        assert_eq!(
            client.models.list_models(&client.snapshot, &client.choice).await.unwrap(),
            ["smol"]
        );
        let outcome = client.send(&[Message::user("word ".repeat(9_000))]).await;
        let error = outcome.error();
        assert!(
            matches!(error, ModelError::ContextOverflow { limit: Some(4_096), .. }),
            "{error:?}"
        );
    }
}
