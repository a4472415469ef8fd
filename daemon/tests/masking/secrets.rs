use hermes_test_support::Home;
use serde_json::json;

use super::{Agent, MASK, text};

#[test]
fn weak_secrets_are_left_alone_unless_granted_and_doctor_names_them() {
    let home = Home::new().env("POSTGRES_PASSWORD", "postgres");
    let dotenv = "DB_PASSWORD=password\nGROQ_API_KEY=not-needed\nSSH_KEY_PATH=/srv/keys/deploy\n\
        TOKEN_LIMIT=10000000\nDB_URL=mysql://wordpress:wordpress@db/app\nREAL_PASSWORD=sunshine\n";
    let agent = Agent::start(home, "", dotenv);
    let ordinary = "postgresql password not-needed /srv/keys/deploy 10000000 wordpress";
    let echo = format!("echo {ordinary} sunshine$POSTGRES_PASSWORD");
    assert_eq!(agent.output(&echo), format!("{ordinary} {MASK}"));

    let file = agent.home.write(agent.home.project().join("a.yml"), "image: postgres:16\n");
    agent.call(
        "patch",
        json!({"path": file, "old_string": "postgres:16", "new_string": "postgres:17"}),
    );
    assert_eq!(agent.home.read(&file), "image: postgres:17\n");

    let doctor = agent.home.ctl(["doctor"]).stdout;
    let unmasked: Vec<_> = doctor.lines().filter(|line| line.contains("not masked")).collect();
    for name in
        "POSTGRES_PASSWORD DB_PASSWORD GROQ_API_KEY SSH_KEY_PATH TOKEN_LIMIT DB_URL".split(' ')
    {
        assert!(unmasked.iter().any(|line| line.contains(name)), "{name} in {doctor}");
    }
    assert_eq!(unmasked.len(), 6, "{doctor}");

    agent.home.ctl(["config", "set", "terminal.env_passthrough", "[POSTGRES_PASSWORD]"]).ok();
    assert_eq!(agent.output("echo $POSTGRES_PASSWORD"), MASK);
}

#[test]
fn doctor_names_a_granted_secret_that_is_too_short_to_mask() {
    let dotenv = "A_PASSWORD=hunter2\nB_PASSWORD=hunter2\nC_PASSWORD=hunter22\n";
    let config = "terminal: {env_passthrough: [A_PASSWORD, C_PASSWORD]}";
    let doctor = Agent::start(Home::new(), config, dotenv).home.ctl(["doctor"]).stdout;
    let short: Vec<_> = doctor.lines().filter(|line| line.contains("too short")).collect();
    assert!(short.len() == 1 && short[0].contains("A_PASSWORD"), "{doctor}");
}

#[test]
fn a_granted_value_is_masked_as_shells_and_base64_print_it() {
    let dotenv = format!("PW='made$up \"pass`word'\nLONG={}\n", "made-up-1-".repeat(12));
    let agent = Agent::start(Home::new(), "terminal: {env_passthrough: [PW, LONG]}", &dotenv);
    let quoted = agent.output(r#"export -p | grep ' PW='; printf '%q\n' "$PW"; echo "${PW@Q}""#);
    assert_eq!(quoted, format!("declare -x PW=\"{MASK}\"\n{MASK}\n'{MASK}'"));
    let encoded = agent.output(r#"echo "$PW" | base64; printf %s "me:$LONG" | base64"#);
    assert!(encoded.matches(MASK).count() == 2 && encoded.len() < 2 * MASK.len() + 12, "{encoded}");
}

#[test]
fn the_secrets_in_a_granted_file_are_masked_for_every_tool() {
    let home = Home::new();
    let file =
        home.write("token.json", r#"{"refresh_token": "hidden-first", "scope": "calendar.read"}"#);
    let agent = Agent::start(home, "terminal: {credential_files: [token.json]}", "");
    let shown = format!(r#"{{"refresh_token": "{MASK}", "scope": "calendar.read"}}"#);
    assert_eq!(agent.call("read_file", json!({"path": file}))["content"], format!("1|{shown}"));
    assert_eq!(agent.output("cat $HERMES_HOME/token.json"), shown);
    assert_eq!(
        agent.output("cd $HERMES_HOME; sed -i s/first/second/ token.json; cat token.json"),
        shown
    );
    assert!(agent.home.read("token.json").contains("hidden-second"));
}

#[test]
fn a_result_names_the_withheld_variable_that_its_command_wanted() {
    let dotenv = "TENOR_API_KEY=made-up-tenor\nGROQ_API_KEY=made-up-groq\nUNREAD=1\n";
    let agent = Agent::start(Home::new(), "", dotenv);
    let result =
        agent.terminal("echo \"[$TENOR_API_KEY$GROQ_API_KEY$NEVER_SET]\" $HOME >/dev/null");
    let hint: Vec<_> = text(&result["hint"]).lines().collect();
    assert!(
        hint.len() == 2 && hint[0].starts_with("GROQ_API_KEY") && hint[0].contains("cannot be")
    );
    assert!(hint[1].contains("config set --append terminal.env_passthrough TENOR_API_KEY"));

    agent.home.write(agent.home.project().join("app.sh"), "set -u; echo $TENOR_API_KEY");
    assert!(text(&agent.terminal("bash app.sh")["hint"]).starts_with("TENOR_API_KEY"));
    let job =
        agent.call("terminal", json!({"command": "printenv TENOR_API_KEY", "background": true}));
    assert!(text(&job["hint"]).starts_with("TENOR_API_KEY"));

    agent.home.ctl(["config", "set", "--append", "terminal.env_passthrough", "TENOR_API_KEY"]).ok();
    assert_eq!(agent.terminal("echo $TENOR_API_KEY").get("hint"), None);
}

#[test]
#[ignore = "needs python3"]
fn a_script_is_told_of_withheld_variables_and_its_encodings_are_masked() {
    let dotenv = "PW='made$up \"päss/word'\nTENOR_API_KEY=made-up-tenor\n";
    let agent = Agent::start(Home::new(), "terminal: {env_passthrough: [PW]}", dotenv);
    let code = "import os, json, urllib.parse as u\nv = os.environ['PW']\n\
        print(json.dumps(v), u.quote(v), u.quote_plus(v), os.getenv('TENOR_API_KEY'))";
    let result = agent.call("execute_code", json!({"code": code}));
    assert_eq!(result["output"], format!("\"{MASK}\" {MASK} {MASK} None\n"));
    assert!(text(&result["hint"]).starts_with("TENOR_API_KEY"), "{result}");
}
