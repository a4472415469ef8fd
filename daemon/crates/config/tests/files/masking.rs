//! What counts as a secret in a snapshot, and where it is hidden.

use crate::home::{Home, assert_has, parsed};

const YAML: &str = "\
model: {default: model-4-20250101-large, api_key: made-up-model-key, base_url: 'http://me:made-up-url-pw@host/v1'}
providers: {p: {key_env: ODD_NAME}, q: {api_key: '${OTHER}'}}
mcp_servers:
  g:
    env: {GITHUB_TOKEN: made-up-github, PAT: madeup0123456789pat, LEVEL: verbose-logging}
    headers: {Authorization: Bearer made-up-bearer}
    args: [--token, '${A_TOKEN}', --api-key, made-up-argument-1, --secret=made-up-argument-2]
  h: {url: 'https://host/mcp?v=model-4-20250101-large&apiKey=made-up-in-query-3'}
terminal: {docker_env: {DB_PASSWORD: made-up-db-pw}, ssh_key: /home/me/.ssh/id}
";
const DOTENV: &str = "A_TOKEN=made-up-first\nA_TOKEN=made-up-second\nODD_NAME=made-up-odd\nOTHER=made-up-other\nCOPY=made-up-model-key\n";
const SECRETS: &str = "made-up-model-key made-up-url-pw made-up-github madeup0123456789pat made-up-bearer made-up-db-pw \
    made-up-first made-up-second made-up-odd made-up-other made-up-argument-1 made-up-argument-2 \
    made-up-in-query-3";

#[test]
fn the_masker_knows_every_secret_and_no_ordinary_setting() {
    let now = parsed(YAML, DOTENV);
    for secret in SECRETS.split(' ') {
        assert!(now.masker().knows(secret), "{secret}");
    }
    let ordinary = "model-4-20250101-large verbose-logging /home/me/.ssh/id";
    assert_eq!(now.masker().mask(ordinary), ordinary);
    assert_eq!(
        ["ODD_NAME", "OTHER", "COPY", "A_TOKEN"].map(|name| now.is_infrastructure(name)),
        [true, true, true, false]
    );
}

#[test]
fn no_view_shows_a_secret() {
    let now = parsed(YAML, DOTENV);
    let overview = now.overview(true).unwrap();
    let mut shown = overview.yaml + &overview.json;
    shown.extend(now.shown_variables().into_iter().map(|variable| variable.value));
    for key in ["model", "mcp_servers", "providers", "terminal", "terminal.docker_env"] {
        let reading = now.read(key, true).unwrap();
        shown.extend([reading.text, reading.json]);
    }
    for key in ["model.api_key", "A_TOKEN", "providers.q.api_key", "terminal.docker_env", "COPY"] {
        let explanation = now.explain(key, |name| now.var(name).map(Into::into)).unwrap();
        shown.extend(
            explanation.layers.into_iter().map(|layer| layer.value).chain(explanation.command),
        );
        shown.push_str(&now.read(key, false).unwrap().text);
    }
    for secret in SECRETS.split(' ') {
        assert!(!shown.contains(secret), "{secret} in {shown}");
    }
    assert_has(&shown, "http://me:***@host/v1");
    assert_eq!(now.read("model.api_key", true).unwrap().text, "made-up-model-key");
}

#[tokio::test]
async fn echoes_are_masked_by_the_name_of_the_leaf() {
    let home = Home::with("", "").await;
    for (key, value, echo) in [
        ("model.api_key", "sk-live-demosecret", "sk-l...cret"),
        ("model.api_key", "${MY_KEY}", "${MY_KEY}"),
        ("model.password", "12345678", "***"),
        ("mcp_servers.g.env.GITHUB_TOKEN", "ghp_demo1234567890", "ghp_...7890"),
        ("a.b", "{token: abc, n: 1}", "{'token': '***', 'n': 1}"),
        ("a.token_count", "5", "5"),
        ("secret_santa", "bob", "bob"),
    ] {
        assert_has(&home.set(key, value).await.lines[0], &format!("{key} = {echo} in "));
    }
}

#[test]
fn a_token_in_the_url_of_an_endpoint_is_a_secret() {
    for (rest, token) in [
        ("/services/T1/", "madeup0123456789path"),
        ("/services/T1/", "MadeUpWithoutAnyDigitAtAll"),
        ("/in?v=1&sig=", "madeup0123456789query"),
        ("?token=", "quince-medlar"),
    ] {
        let endpoint = format!("{{url: 'https://host{rest}{token}', events: [run.failed]}}");
        let now = parsed(&format!("hooks: {{outbound: [{endpoint}]}}\n"), "");
        let overview = now.overview(true).unwrap();
        let shown = overview.yaml + &overview.json + &now.read("hooks", true).unwrap().text;
        assert!(now.masker().knows(token) && !shown.contains(token), "{token} in {shown}");
    }
    let plain = "https://host/hermes-notifications?format=complete";
    let now =
        parsed(&format!("hooks: {{outbound: [{{url: '{plain}', events: [run.failed]}}]}}\n"), "");
    assert_has(&now.read("hooks", true).unwrap().text, plain);
}

#[test]
fn the_secrets_of_issuers_and_endpoints_are_hermesds_own() {
    let yaml = "\
oidc: {issuers: {a: {url: 'https://id.example', audience: x, rules: [], client_secret: '${LOGIN}'}}}
hooks: {outbound: [{url: 'https://${PLACE}/in', events: [run.failed], secret: '${SIGNING}'}]}
";
    let now = parsed(yaml, "LOGIN=made-up-first\nSIGNING=made-up-second\nPLACE=ops.example\n");
    let are_own = ["LOGIN", "SIGNING", "PLACE"].map(|name| now.is_infrastructure(name));
    assert_eq!(are_own, [true, true, false]);
}
