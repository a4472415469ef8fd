//! Precedence, references and `explain`.

use hermes_config::keys::{api, model, terminal};
use hermes_config::{Config, Environment, Snapshot};

use crate::home::{Closed, ENV, Home, YAML, assert_has, lines, parsed};

fn environment(pairs: &[(&str, &str)]) -> Environment {
    pairs.iter().map(|(name, value)| ((*name).into(), (*value).into())).collect()
}

#[test]
fn yaml_beats_dotenv_beats_the_inherited_environment() {
    let timeout = |yaml, dotenv| {
        Snapshot::from_text("/home", yaml, dotenv, environment(&[("TERMINAL_TIMEOUT", "3")]))
            .get(&terminal::TIMEOUT)
    };
    assert_eq!(
        [
            timeout("terminal: {timeout: 1}", "TERMINAL_TIMEOUT=2"),
            timeout("", "TERMINAL_TIMEOUT=2"),
            timeout("", "")
        ],
        [1, 2, 3]
    );
}

#[test]
fn the_api_servers_variables_beat_every_yaml_spelling() {
    let port = |yaml, dotenv| parsed(yaml, dotenv).get(&api::PORT);
    assert_eq!(port("api_server: {port: 1}\nAPI_SERVER_PORT: 2", "API_SERVER_PORT=3"), 3);
    assert_eq!(port("api_server: {port: 1}\nAPI_SERVER_PORT: 2", ""), 2);
    assert_eq!(port("api_server: {port: 1}\ngateway: {api_server: {port: 4}}", ""), 1);
    assert_eq!(port("platforms: {api_server: {port: 5, extra: {port: 6}}}", ""), 6);
    assert_eq!(port("gateway: {platforms: {api_server: {port: 7}}}", ""), 7);
    let key = "API_SERVER_KEY=made-up-key-of-some-length";
    assert!(parsed("", key).get(&api::ENABLED));
    assert!(!parsed("api_server: {enabled: false}", key).get(&api::ENABLED));
}

#[tokio::test]
async fn set_and_get_warn_when_dotenv_overrides_the_port() {
    let home = Home::with("", "API_SERVER_PORT=8642\n").await;
    let warning = "gateway.api_server.port = 8644 loses to API_SERVER_PORT = 8642 in ";
    assert_has(lines(&home.set("gateway.api_server.port", "8644").await.warnings), warning);
    let reading = home.now().read("gateway.api_server.port", false).unwrap();
    assert_eq!(reading.text, "8642");
    assert_has(lines(&reading.warnings), warning);
}

#[test]
fn references_are_filled_in_once_and_unknown_ones_stay_with_one_warning() {
    let now = parsed(
        "t:\n  a: ${A}/${env:A}/${ A }/$A/${E}/${N}\n  b: ['${NO}', '${NO}', '${vault:x}', '${A:-d}']\n",
        "A=a\nE=\nN='${A}'\n",
    );
    assert_eq!(now.value("t.a").unwrap(), "a/a/a/$A//${A}");
    assert_eq!(
        now.read("t.b", false).unwrap().json,
        r#"["${NO}", "${NO}", "${vault:x}", "${A:-d}"]"#
    );
    assert_eq!(lines(&now.check()).matches("${NO} stays as written").count(), 1);
    assert_has(lines(&now.read("t.b.2", false).unwrap().warnings), "${vault:x} stays");
}

#[tokio::test]
async fn references_follow_dotenv_and_the_template_stays_on_disk() {
    let home = Home::with("model:\n  base_url: http://${H}/v1\n", "H=one\n").await;
    home.write(ENV, "H=two\n");
    home.until(|now| now.get(&model::BASE_URL).unwrap() == "http://two/v1").await;
    home.set("model.default", "m").await;
    assert_has(home.read(YAML), "http://${H}/v1");
}

#[tokio::test]
async fn a_reload_keeps_the_services_own_variables_and_drops_deleted_ones() {
    let home = Closed::new().env("OWN_TOKEN", "own").file(ENV, "A=1\nB=1\n").open().await;
    home.write(ENV, "A=1\n");
    home.config.reload().await;
    assert_eq!((home.now().var("OWN_TOKEN"), home.now().var("B")), (Some("own"), None));
}

#[tokio::test]
async fn a_callers_environment_replaces_the_inherited_one() {
    let home = Closed::new()
        .env("OWN", "own")
        .env("H", "service")
        .file(YAML, "a: {b: '${H}'}\n")
        .open()
        .await;
    let live = home.profile.live(Some(environment(&[("H", "caller")])));
    assert_eq!(live.now().vars().map(|variable| &variable.name).collect::<Vec<_>>(), ["H"]);
    assert_eq!(
        (live.now().var("OWN"), live.now().value("a.b").unwrap().as_str()),
        (Some("own"), Some("caller"))
    );
    assert_has(home.now().differs_from(&live.now(), "a.b").unwrap(), "own runs get service");
    home.set("terminal.timeout", "9").await;
    assert_eq!(live.now().get(&terminal::TIMEOUT), 9);

    let closed = home.close();
    let first = environment(&[
        ("OWN", "own"),
        ("HERMES_MANAGED_DIR", closed.path("none").to_str().unwrap()),
    ]);
    let on_demand = Config::open_on_demand(closed.path(""), first).await.unwrap();
    assert_eq!(
        on_demand.profile(None).unwrap().live(Some(Environment::new())).now().var("OWN"),
        None
    );
}

#[test]
fn explain_lists_each_layer_with_its_line() {
    let now =
        parsed("# c\nterminal:\n  timeout: 777\n", "TERMINAL_TIMEOUT=777\nTERMINAL_TIMEOUT=1\n");
    let explanation =
        now.explain("TERMINAL_TIMEOUT", |name| now.var(name).map(Into::into)).unwrap();
    let layers = explanation.layers.iter().map(|layer| {
        (
            layer.layer,
            layer.place.as_ref().and_then(|place| place.line),
            &*layer.value,
            layer.verdict,
        )
    });
    assert_eq!(
        layers.collect::<Vec<_>>(),
        [
            ("config.yaml", Some(3), "777", "wins"),
            (".env", Some(2), "1", "loses"),
            (".env", Some(1), "777", "agrees"),
            ("default", None, "180", "loses")
        ]
    );
    assert_has(
        explanation.command.unwrap(),
        "runs under terminal.timeout = 777 and gets TERMINAL_TIMEOUT=777",
    );
}
