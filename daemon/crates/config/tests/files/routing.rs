//! Which file a key goes to, and what is said about it.

use hermes_config::{Author, SetOptions, Source};

use crate::home::{ENV, Home, YAML, assert_has, lines};

const TO_ENV: SetOptions = SetOptions { force: false, env: true, append: false };

#[tokio::test]
async fn each_name_goes_to_its_file() {
    let home = Home::with("terminal:\n  env_passthrough: [Region]\n", "KNOWN=1\n").await;
    let variables = "FAL_KEY FIRECRAWL_API_URL X_API_KEY X_TOKEN FOO_SECRET TERMINAL_SSH_HOST TERMINAL_TIMEOUT \
        API_SERVER_KEY API_SERVER_PORT MY_CUSTOM_KEY KEY_OF_MINE KNOWN Region";
    for name in variables.split(' ') {
        let outcome = home.set(name, "8").await;
        assert_eq!(outcome.lines, [format!("✓ Set {name} in {}", home.path(ENV).display())]);
        assert_eq!(home.get(name), "8");
    }
    for name in ["OPENROUTER_API_URL", "model.api_key", "token_count", "secret_santa", "timezone"] {
        assert_eq!(home.set(name, "x").await.file, home.path(YAML), "{name}");
    }
    home.set("openai_api_key", "lower").await;
    home.set("DATABASE_URL", "postgres://me:pw@db/app").await;
    home.set_with("PLAIN", "1", TO_ENV).await;
    assert!(
        home.read(ENV)
            .ends_with("OPENAI_API_KEY=lower\nDATABASE_URL=postgres://me:pw@db/app\nPLAIN=1\n")
    );
}

#[tokio::test]
async fn bad_names_and_loader_variables_stay_out_of_dotenv() {
    let home = Home::with("", "").await;
    assert_has(home.refused("my-x_token", "8").await, "not a variable name");
    for name in ["PATH", "LD_PRELOAD", "HERMES_HOME"] {
        assert!(home.profile.set_with(name, "x", TO_ENV, "tester").await.is_err());
    }
    assert_has(lines(&home.set("PATH", "/x").await.warnings), "does not reach commands");
    assert_eq!((home.now().var("PATH"), home.read(ENV).as_str()), (Some("/usr/bin:/bin"), ""));
}

#[tokio::test]
async fn a_top_level_scalar_is_a_variable() {
    let home =
        Home::with("GREETING: hi ${WHO}\nLOUD: yes\nmodel: m\nmemory: x\n", "WHO=you\n").await;
    let now = home.now();
    let scalars = now.vars().filter(|variable| variable.source == Source::ConfigScalar);
    let scalars: Vec<_> =
        scalars.map(|variable| format!("{}={}", variable.name, variable.value)).collect();
    assert_eq!(scalars, ["GREETING=hi you", "LOUD=True"]);
}

#[tokio::test]
async fn a_credential_that_python_put_in_config_yaml_moves_or_goes() {
    let home = Home::with("A_SECRET: old\nB_SECRET: old\nc: 1\n", "").await;
    assert_eq!(home.get("A_SECRET"), "old");
    home.set("A_SECRET", "new").await;
    home.unset("B_SECRET").await;
    assert_eq!([home.get("A_SECRET"), home.read(YAML)], ["new", "c: 1\n"]);
}

#[tokio::test]
async fn rotating_a_key_updates_its_copies() {
    let home = Home::with(
        "model:\n  default: m\n  api_key: old-key\ncustom_providers:\n- api_key: other\n",
        "X_API_KEY=old-key\n",
    )
    .await;
    home.set("X_API_KEY", "new-key").await;
    assert_eq!(
        [home.get("model.api_key"), home.get("custom_providers.0.api_key")],
        ["new-key", "other"]
    );
    home.unset("X_API_KEY").await;
    assert!(home.now().value("model.api_key").is_none());
}

#[tokio::test]
async fn keys_that_hermesd_does_not_read_are_saved_with_a_notice() {
    let home = Home::with("", "").await;
    for (key, notice) in [
        ("terminal.timeuot", "Did you mean: terminal.timeout\n"),
        ("termnal.timeout", "Did you mean: terminal.timeout\n"),
        ("model.provder", "Did you mean: model.provider\n"),
        ("Terminal.Timeout", "Did you mean: terminal.timeout\n"),
        ("providers.p.base_ulr", "Did you mean: providers.p.base_url\n"),
        ("fallback_model.provder", "Did you mean: fallback_model.provider\n"),
        ("VERSION", "but Hermes may not read it.\n"),
        ("zzz.qqq", "but Hermes may not read it.\n"),
        ("display.compact", "hermesd does not read — it was saved anyway.\n"),
        ("platform_toolsets.telegram", "hermesd does not read — it was saved anyway.\n"),
    ] {
        let said = lines(&home.set(key, "[a]").await.lines);
        assert!(said.starts_with("✓ Set") && said.ends_with(notice), "{said}");
    }
    for key in [
        "terminal.docker_env.FOO",
        "terminal.ssh_host",
        "providers.p.name",
        "providers.p.baseUrl",
        "providers.p.extra_body.seed",
        "platforms.api_server.port",
    ] {
        assert_eq!(home.set(key, "1").await.lines.len(), 1, "{key}");
    }
}

#[tokio::test]
async fn a_dry_run_shows_the_diff_and_writes_nothing() {
    let home = Home::with("terminal:\n  timeout: 30\n", "A_TOKEN=made-up-old-token\n").await;
    let author = Author { dry_run: true, ..Author::default() };
    let diff = home.profile.set("terminal.timeout", "5", author.clone()).await.unwrap().diff;
    assert_has(&diff, "config.yaml\n-terminal.timeout: 30\n+terminal.timeout: 5\n");
    assert_has(&diff, ".env\n+TERMINAL_TIMEOUT=5\n");
    let diff = home.profile.set("A_TOKEN", "short", author).await.unwrap().diff;
    assert_has(&diff, "-A_TOKEN=made...oken\n+A_TOKEN=***\n");
    assert_eq!(
        [home.read(YAML), home.read(ENV)],
        ["terminal:\n  timeout: 30\n", "A_TOKEN=made-up-old-token\n"]
    );
}

#[tokio::test]
async fn a_key_or_grant_that_cannot_work_is_saved_with_a_warning() {
    let home = Home::with("", "").await;
    for (key, value, warning) in [
        ("API_SERVER_KEY", "short", "fewer than 16 characters"),
        ("API_SERVER_KEY", "your_api_key_here", "placeholder"),
        (
            "terminal.env_passthrough",
            "[OPENAI_API_KEY]",
            "lists OPENAI_API_KEY, but commands never",
        ),
    ] {
        assert_has(lines(&home.set(key, value).await.warnings), warning);
    }
    assert_has(lines(&home.now().check()), "config.yaml:2: terminal.env_passthrough lists");
}
