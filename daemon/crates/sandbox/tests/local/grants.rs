use std::fs;
use std::os::unix::fs::symlink;

use hermes_sandbox::{Verdict, judge_file, judge_variable, withheld_variables};
use hermes_secret::MASK;

use crate::{Rig, write};

async fn is_set(rig: &Rig, name: &str) -> bool {
    rig.succeeds(&format!("[ -n \"${name}\" ]")).await
}

#[tokio::test]
async fn a_command_gets_settings_and_no_ungranted_secret() {
    let mut rig = Rig::new("", "").await;
    rig.inherited = vec![
        ("EDITOR", "vi"),
        ("SSH_AUTH_SOCK", "/agent"),
        ("MY_TOKEN", "made-up"),
        ("DATABASE_URL", "pg://me:made-up@db/x"),
        ("ODD_NAME", "custom-provider-made-up"),
        ("ALIAS", "dotenv-made-up-1"),
        ("NOTIFY_SOCKET", "/notify"),
    ];
    rig.configure(
        "SCALAR: 1\nproviders: {mine: {key_env: ODD_NAME}}\nterminal: {timeout: 50, docker_env: {A: b}}",
        "EDITOR=ed\nPLAIN=value\nA_KEY=dotenv-made-up-1\nTZ=UTC\nHTTPS_PROXY=http://me:made-up@proxy",
    );
    for name in "EDITOR SSH_AUTH_SOCK SCALAR TZ HTTPS_PROXY TERMINAL_TIMEOUT HERMES_HOME".split(' ')
    {
        assert!(is_set(&rig, name).await, "{name} is missing");
    }
    let withheld = "MY_TOKEN DATABASE_URL ODD_NAME ALIAS NOTIFY_SOCKET PLAIN A_KEY \
        TERMINAL_DOCKER_ENV HERMESD_COMMAND";
    for name in withheld.split(' ') {
        assert!(!is_set(&rig, name).await, "{name} got through");
    }
    assert_eq!(rig.output("echo $EDITOR").await, "vi\n");
    assert_eq!(withheld_variables(&rig.cx.live.now()), ["A_KEY", "PLAIN"]);
}

#[tokio::test]
async fn a_grant_follows_its_value_and_never_enters_the_shell_state() {
    let mut rig = Rig::new("", "").await;
    rig.cx.grants.variables.insert("TENOR".into());
    assert!(!is_set(&rig, "TENOR").await);
    rig.configure("", "TENOR=first-made-up");
    let output = rig.output("echo $TENOR; export COPY=\"Bearer $TENOR\" TENOR").await;
    assert!(output.starts_with(MASK) && output.contains("COPY holds a secret"), "{output}");
    rig.configure("", "TENOR=second-made-up");
    assert!(rig.succeeds("[[ $TENOR == second* && -z $COPY ]]").await);
    assert!(!rig.succeeds("grep -qs \"$TENOR\" /proc/$$/cmdline").await);
    rig.configure("", "");
    assert!(!is_set(&rig, "TENOR").await);
}

#[tokio::test]
async fn a_secret_is_masked_across_reads_colours_and_the_cut() {
    let yaml = "terminal: {env_passthrough: [V]}\ntool_output: {max_bytes: 100}";
    let rig = Rig::new(yaml, "V=qqqq-made-up-zzzz").await;
    assert_eq!(rig.output("printf ${V:0:6}; sleep .1; printf '\\033[1m%s' ${V:6}").await, MASK);
    let cut = rig.output("printf '%35s%s%500s%s%55s' '' $V '' $V ''").await;
    assert!(!cut.contains("qqqq") && !cut.contains("zzzz"), "{cut}");
}

#[tokio::test]
async fn infrastructure_is_refused_under_any_name() {
    let mut rig = Rig::new("", "").await;
    let dotenv = "OPENAI_API_KEY=provider-made-up\nCOPY=provider-made-up\nHF_TOKEN=hub-made-up";
    let passthrough = "terminal: {env_passthrough: [OPENAI_API_KEY, COPY, HF_TOKEN, 'a; b']}";
    rig.configure(passthrough, dotenv);
    for name in ["OPENAI_API_KEY", "COPY", "a; b"] {
        assert!(matches!(judge_variable(&rig.cx.live.now(), name), Verdict::Refused(_)), "{name}");
    }
    assert!(rig.succeeds("[[ -z $OPENAI_API_KEY$COPY && -n $HF_TOKEN ]]").await);
    rig.configure(&format!("{passthrough}\nmodel: {{provider: huggingface}}"), dotenv);
    assert!(!is_set(&rig, "HF_TOKEN").await);
}

#[tokio::test]
#[ignore = "needs user namespaces"]
async fn credential_paths_stay_in_the_home_and_off_its_own_files() {
    let mut rig = Rig::new("", "A_KEY=dotenv-made-up").await;
    write(&rig.user.join("outside"), "x");
    write(&rig.home.join("profiles/other/token.json"), "x");
    write(&rig.home.join("oauth/token.json"), "x");
    symlink(rig.user.join("outside"), rig.home.join("out")).unwrap();
    symlink(".env", rig.home.join("innocent")).unwrap();
    symlink("nowhere", rig.home.join("dangling")).unwrap();
    let refused = ".env ./.env oauth/../.env .env.bak project/.envrc config.yaml config.yaml.bak \
        auth.json hermesd.db hermesd.db-wal state.db notes.sqlite skill-trust.json mcp-tokens/a \
        profiles/other/token.json ../outside /etc/passwd ~/x out innocent dangling oauth . ";
    let snapshot = rig.cx.live.now();
    for name in refused.split(' ') {
        assert!(matches!(judge_file(&snapshot, name), Verdict::Refused(_)), "{name:?}");
        rig.cx.grants.files.insert(name.into());
    }
    assert_eq!(judge_file(&snapshot, "./oauth//token.json"), Verdict::Present);
    assert_eq!(judge_file(&snapshot, "later/token.json"), Verdict::Missing);
    assert_eq!(rig.output("ls -A .hermes").await, "workspace\n");
}

#[tokio::test]
#[ignore = "needs user namespaces"]
async fn a_granted_file_can_be_created_refreshed_and_revoked() {
    let mut rig = Rig::new("", "").await;
    let real = rig.home.join("token.json");
    rig.cx.grants.files.insert("token.json".into());
    assert!(rig.succeeds("cd $HERMES_HOME; [ ! -e token.json ] && echo one >token.json").await);
    assert_eq!(rig.output("cat token.json; echo two >new; mv new token.json").await, "one\n");
    assert_eq!(fs::read_to_string(&real).unwrap(), "two\n");
    write(&real, "three");
    assert_eq!(rig.output("cat token.json").await, "three");
    assert!(rig.output("echo x >config.yaml").await.contains("config.yaml was not saved"));
    assert_eq!(fs::read_to_string(rig.home.join("config.yaml")).unwrap(), "");
    rig.cx.grants.files.clear();
    assert!(!rig.succeeds("cat token.json").await);
}
