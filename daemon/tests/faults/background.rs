//! Responses in the background, across hang-ups and restarts.

use hermes_test_support::{Gate, Step, wait_for, wait_until};
use serde_json::{Value, json};

use super::resume::Rig;

const ON: &str = "gateway: {api_server: {openai_fields: true}}\n";
const RESPONSES: &str = "/v1/responses";

/// The response's path, and its run's id.
fn start(rig: &Rig) -> (String, String) {
    let reply = rig.api.post(RESPONSES, json!({"input": "go", "background": true}));
    let response = reply.json();
    assert_eq!((&response["background"], &response["output"]), (&json!(true), &json!([])));
    assert!(!reply.headers.contains_key("x-hermes-ignored"));
    let run = reply.headers["x-hermes-run-id"].to_str().unwrap().to_owned();
    (format!("{RESPONSES}/{}", response["id"].as_str().unwrap()), run)
}

fn frames(rig: &Rig, path: &str, after: &str) -> Vec<Value> {
    let text = rig.api.get(&format!("{path}?stream=true&starting_after={after}")).text;
    let data = text.lines().filter_map(|line| line.strip_prefix("data: "));
    data.map(|frame| serde_json::from_str(frame).unwrap()).collect()
}

#[test]
fn a_background_response_is_polled_and_its_stream_is_rejoined_anywhere() {
    let (rig, gate) = (Rig::new(ON), Gate::new());
    rig.model.push([Step::terminal("echo hi").after(&gate), Step::chunks(["PO", "NG"])]);
    let (path, _) = start(&rig);
    assert_eq!(rig.api.get(&path).json()["status"], "in_progress");
    gate.open();

    let whole = frames(&rig, &path, "");
    let done = rig.api.get(&path).json();
    assert_eq!(done["output"][2]["content"][0]["text"], "PONG");
    assert_eq!(whole.last().unwrap()["response"], done);
    for (index, frame) in whole.iter().enumerate() {
        assert_eq!(frame["sequence_number"], index);
        assert_eq!(frames(&rig, &path, &index.to_string()), whole[index + 1..]);
    }
    rig.api
        .get(&format!("{path}?stream=true&starting_after=x"))
        .assert_refused(400, "starting_after");
}

#[test]
fn hanging_up_leaves_it_running_and_cancelling_stops_it() {
    let (rig, gate) = (Rig::new(ON), Gate::new());
    rig.model.push([Step::text("late").after(&gate), Step::hang()]);
    let left =
        rig.api.abandon(RESPONSES, json!({"input": "a", "background": true, "stream": true}));
    rig.model.wait_for_requests(1);
    let (path, run) = start(&rig);
    rig.model.wait_for_requests(2);
    for _ in 0..2 {
        assert_eq!(
            rig.api.post(&format!("{path}/cancel"), json!({})).json()["status"],
            "cancelled"
        );
    }
    assert_eq!(rig.api.run(&run)["status"], "cancelled");
    assert_eq!(frames(&rig, &path, "").last().unwrap()["response"]["status"], "cancelled");
    gate.open();
    assert_eq!(rig.api.settled(&left)["output"], "late");
}

#[test]
fn after_a_crash_a_client_misses_nothing_and_void_text_is_not_in_the_output() {
    for (setting, last) in [("resume", "response.completed"), ("interrupt", "response.incomplete")]
    {
        let mut rig = Rig::new(&format!("{ON}runs: {{on_restart: {setting}}}\n"));
        rig.model.push([Step::text("void").and_hang(), Step::text("real")]);
        let (path, run) = start(&rig);
        wait_until("the text", || rig.api.run(&run)["last_event"] == "message.delta");
        rig.crash();

        // The client may have seen frames that were never stored.
        let rest = frames(&rig, &path, "500");
        assert_eq!(rest.last().unwrap()["type"], last);
        assert!(rest[0]["sequence_number"].as_u64().unwrap() > 500);
        if setting == "resume" {
            assert!(rest.iter().any(|frame| frame["delta"] == "real"));
            let done = wait_for("the end", || {
                Some(rig.api.get(&path).json()).filter(|it| it["status"] == "completed")
            });
            assert_eq!(done["output"].as_array().unwrap().len(), 1);
            assert_eq!(done["output"][0]["content"][0]["text"], "real");
        }
    }
}

#[test]
fn without_the_setting_the_field_has_no_effect_and_says_so() {
    let rig = Rig::new("");
    for sent in [json!(true), json!([1])] {
        let reply = rig.api.post(RESPONSES, json!({"input": "go", "background": sent}));
        assert_eq!(reply.headers["x-hermes-ignored"], "background");
        let response = reply.json();
        assert_eq!((&response["status"], response.get("background")), (&json!("completed"), None));
        let path = format!("{RESPONSES}/{}", response["id"].as_str().unwrap());
        assert_eq!(rig.api.get(&format!("{path}?stream=true")).json(), response);
        rig.api.post(&format!("{path}/cancel"), json!({})).assert_refused(400, "openai_fields");
    }
}

#[test]
fn a_background_response_that_could_not_be_read_again_is_refused() {
    let rig = Rig::new(ON);
    let create = |body| rig.api.post(RESPONSES, body);
    create(json!({"input": "go", "background": true, "store": false}))
        .assert_refused(400, "`store`");
    create(json!({"input": "go", "background": [1]})).assert_refused(400, "`background`");
    let id = create(json!({"input": "go"})).json()["id"].take();
    let path = format!("{RESPONSES}/{}?stream=true", id.as_str().unwrap());
    rig.api.get(&path).assert_refused(400, "background: true");
}
