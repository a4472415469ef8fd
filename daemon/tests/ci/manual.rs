//! The job on the manual's CI page, as it is written there.

use std::process::Command;

use hermes_test_support::{Home, Ran, ScriptedModel, Step, run};
use serde_json::{Value, json};

use crate::http::client::assert_has;

const PAGE: &str = include_str!("../../../docs/ci.md");

const REPOSITORY: &str = r#"
echo 'echo $(($1 - $2))' > add.sh
printf 'test:\n\ttest "$$(sh add.sh 2 3)" = 5\n' > Makefile
git init -q . && git add . && git -c user.name=ci -c user.email=ci@example.com commit -qm start
"#;

fn shell(home: &Home, script: &str, model: &ScriptedModel) -> Ran {
    let ours = home.command("hermesctl");
    let programs = std::path::Path::new(ours.get_program()).parent().unwrap().display();
    let mut command = Command::new("sh");
    command.args(["-c", script]).current_dir(home.project()).env_clear();
    command.envs(ours.get_envs().filter_map(|(name, value)| Some((name, value?))));
    command.env("PATH", format!("{programs}:/usr/bin:/bin"));
    command.envs([
        ("MODEL_URL", &*model.url()),
        ("MODEL", "scripted"),
        ("MODEL_KEY", "made-up-model-key"),
    ]);
    run(&mut command, b"")
}

fn job(steps: impl IntoIterator<Item = Step>) -> (Home, Ran) {
    // The first answers the test call of `setup`.
    let model = ScriptedModel::start([Step::text("hello")].into_iter().chain(steps));
    let home = Home::new();
    shell(&home, REPOSITORY, &model).ok();
    let script = PAGE.split_once("```sh\n").unwrap().1.split_once("```").unwrap().0;
    let ran = shell(&home, script, &model);
    (home, ran)
}

fn receipt(home: &Home) -> Value {
    home.read(home.project().join("../receipt.json")).parse().unwrap()
}

#[test]
#[ignore = "needs git, make and jq"]
fn the_job_is_green_when_the_test_was_fixed() {
    let fix = Step::terminal("echo 'echo $(($1 + $2))' > add.sh");
    let (home, ran) = job([Step::text("It looks fine."), fix, Step::text("Fixed the sign.")]);
    ran.ok();
    let changed = json!([{"path": "add.sh", "status": "modified"}]);
    assert_has(
        &receipt(&home),
        json!({"changed_files": changed, "verify": {"exit_code": 0, "attempts": 2}}),
    );
    assert!(home.read(home.project().join("../fix.patch")).contains("+echo $(($1 + $2))"));
}

#[test]
#[ignore = "needs git, make and jq"]
fn the_job_is_red_when_the_model_only_claims_so() {
    let (home, ran) = job(vec![Step::text("All tests pass now."); 3]);
    assert!(ran.exits(1).stderr.contains("verify did not pass"));
    assert_has(&receipt(&home), json!({"verify": {"exit_code": 2, "attempts": 3}}));
}
