//! Settings that choose a provider, or say how it is reached.

use hermes_test_support::{Home, ScriptedModel, Step};
use serde_json::json;

use super::{answer, home_with, next_answer};

#[test]
fn a_key_and_a_name_are_enough_for_each_provider() {
    let providers = [
        ("kilocode", "KILOCODE", "KILOCODE"),
        ("minimax-cn", "MINIMAX_CN", "MINIMAX_CN"),
        ("xiaomi", "XIAOMI", "XIAOMI"),
        ("stepfun", "STEPFUN", "STEPFUN"),
        ("kimi-coding-cn", "KIMI_CN", "KIMI_CN"),
        ("alibaba-coding-plan", "ALIBABA_CODING_PLAN", "ALIBABA_CODING_PLAN"),
        ("arcee", "ARCEEAI", "ARCEE"),
        ("gmi", "GMI", "GMI"),
        ("novita", "NOVITA", "NOVITA"),
        ("upstage", "UPSTAGE", "UPSTAGE"),
        ("tencent-tokenhub", "TOKENHUB", "TOKENHUB"),
    ];
    let (home, model) = (Home::new(), ScriptedModel::always(Step::text("ok")));
    for (name, key, url) in providers {
        let lines = format!("{key}_API_KEY=made-up-{name}\n{url}_BASE_URL={}\n", model.url());
        home.append(".env", &lines);
    }
    let _daemon = home.start();
    for (name, ..) in providers {
        home.ctl(["chat", "-Q", "--provider", name, "--model", "m", "-q", "go"]).ok();
        let key = format!("Bearer made-up-{name}");
        assert_eq!(model.last_request().header("authorization"), Some(key.as_str()));
    }
}

#[test]
fn provider_routing_reaches_openrouter_and_no_one_else() {
    let routing = "provider_routing: {data_collection: deny, only: [a, b], sort: Price}\n\
        providers: {openrouter: {extra_body: {provider: {order: [b]}}}}\n";
    let model = ScriptedModel::always(Step::text("ok"));
    answer(&home_with("openrouter", &model, routing));
    let expected =
        json!({"data_collection": "deny", "only": ["a", "b"], "sort": "price", "order": ["b"]});
    assert_eq!(model.last_request().body["provider"], expected);
    answer(&home_with("groq", &model, routing));
    assert_eq!(model.last_request().body.get("provider"), None);
}

#[test]
fn opencode_gets_one_id_for_each_session() {
    let model = ScriptedModel::always(Step::text("ok"));
    let home = home_with("opencode-go", &model, "");
    for turn in [answer, next_answer, answer] {
        turn(&home);
    }
    let id = |at: usize| model.requests()[at].header("x-opencode-session").unwrap().to_owned();
    assert!(id(0) == id(1) && id(1) != id(2));
}

#[test]
fn no_proxy_spares_a_server_that_is_given_by_address() {
    let [model, proxy] = ["direct", "proxied"].map(|text| ScriptedModel::always(Step::text(text)));
    let home = home_with("custom", &model, "");
    home.write(".env", format!("HTTP_PROXY=http://{}\n", proxy.address()));
    let _daemon = home.start();
    let address = model.address().to_string();
    for (list, expected) in [("*", "direct"), (&address, "direct"), ("127.0.0.1:1", "proxied")] {
        home.ctl(["config", "set", "NO_PROXY", list]).ok();
        assert_eq!(answer(&home), expected, "{list}");
    }
}

#[test]
fn prompt_caching_can_be_turned_off() {
    let model = ScriptedModel::always(Step::text("ok"));
    answer(&home_with("anthropic", &model, "prompt_caching: {cache_ttl: false}\n"));
    assert!(!model.last_request().contains("cache_control"));
}
