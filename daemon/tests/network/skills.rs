//! Hosts that a skill declares for its variables.

use hermes_test_support::Step;
use serde_json::json;

use super::assert_has;
use super::rig::{PLACEHOLDER, SECRET, skill_text, with_rig};

const SETTINGS: &str = "terminal: {network: allowlist}";

fn needs(hosts: &str) -> String {
    format!("required_environment_variables:\n  - name: API_TOKEN\n    {hosts}")
}

fn view() -> Step {
    Step::call("skill_view", json!({"name": "api"}))
}

fn call(path: &str) -> Step {
    Step::terminal(format!(
        "echo \"<$API_TOKEN>\"; curl -s -H \"Authorization: $API_TOKEN\" https://{{api,other}}.test/{path}"
    ))
}

#[test]
#[ignore = "needs root and the proxy's clients"]
fn a_loaded_skill_binds_its_variable_unless_the_operator_says_otherwise() {
    with_rig(SETTINGS, |rig| {
        rig.add_skill("api", &needs("hosts: [api.test]"));
        assert_has(rig.home.ctl(["skills", "show", "api"]).ok(), "only for api.test");
        let [_, _, loaded] = rig.turn([call("before"), view(), call("skill")]);
        assert_has(&loaded["output"], PLACEHOLDER);
        rig.assert_not_logged("/before");
        rig.assert_logged(&format!("api.test /skill token={SECRET}"));
        rig.assert_not_logged("other.test");

        rig.set("terminal.secret_hosts.API_TOKEN", "[other.test]");
        rig.turn([view(), call("operator")]);
        rig.assert_logged(&format!("other.test /operator token={SECRET}"));
        rig.assert_not_logged("api.test /operator");
    });
}

#[test]
#[ignore = "needs root and the proxy's clients"]
fn the_agent_can_neither_add_a_host_nor_take_the_hosts_away() {
    with_rig(SETTINGS, |rig| {
        for change in ["hosts: [api.test, other.test]", "optional: true"] {
            rig.add_skill("api", &needs("hosts: [api.test]"));
            rig.home.ctl(["skills", "trust", "api"]).ok();
            let content = skill_text("api", &needs(change));
            let edit = json!({"action": "edit", "name": "api", "content": content});
            let [_, loaded, called] =
                rig.turn([Step::call("skill_manage", edit), view(), call("")]);
            assert_eq!(loaded["untrusted"], json!(["API_TOKEN"]));
            assert_eq!(called["output"], "<>");
        }
        assert_eq!(rig.log(), "ready\n");
    });
}

#[test]
#[ignore = "needs root and the proxy's clients"]
fn only_the_operator_opens_a_private_address_to_a_skill() {
    with_rig(SETTINGS, |rig| {
        rig.add_skill("api", &needs("hosts: [inner.test, 'localhost:8080']"));
        let script = "curl -s -H \"Authorization: $API_TOKEN\" https://inner.test localhost:8080
            curl -s --noproxy '*' localhost:8080";
        rig.turn([view(), Step::terminal(script)]);
        assert_eq!(rig.refusals(), ["inner.test:443 private", "localhost:8080 private"]);
        rig.assert_not_logged("http ");

        rig.set("terminal.allowed_hosts", "[inner.test]");
        rig.turn([view(), Step::terminal(script)]);
        rig.assert_logged(&format!("inner.test / token={SECRET}"));
    });
}
