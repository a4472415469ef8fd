//! Approving a host like a command.

use hermes_test_support::{Step, wait_for};
use serde_json::{Value, json};

use super::assert_has;
use super::rig::{Rig, with_rig};

const SETTINGS: &str = "terminal: {network: allowlist}";

fn fetch(host: &str) -> Step {
    Step::terminal(format!("curl -fsS https://{host} & curl -fsS https://{host} && wait $!"))
}

fn start(rig: &Rig, flags: &[&str], calls: impl IntoIterator<Item = Step>) -> String {
    rig.model.push(calls.into_iter().chain([Step::text("Done.")]));
    rig.home.ctl(["runs", "start", "Go"].iter().chain(flags)).ok().trim().to_owned()
}

fn answer(rig: &Rig, run: &str, host: &str, answer: &[&str]) -> Value {
    let request = wait_for("a question", || {
        let request = rig.home.ctl(["runs", "show", run, "--json"]).json()["approval"].take();
        (request["command"] == format!("connect to {host}:443")).then_some(request)
    });
    rig.home.ctl(["runs"].iter().chain(answer).chain([&run])).ok();
    request
}

fn exit_codes<const N: usize>(rig: &Rig, run: &str) -> [bool; N] {
    rig.home.ctl(["runs", "wait", run]).ok();
    rig.results::<N>().map(|result| result["exit_code"] == 0)
}

#[test]
#[ignore = "needs root and the proxy's clients"]
fn once_covers_one_call_and_a_denial_the_run() {
    with_rig(SETTINGS, |rig| {
        let run = start(rig, &[], ["open.test", "open.test", "open.test"].map(fetch));
        rig.assert_not_logged("open.test");
        let request = answer(rig, &run, "open.test", &["approve"]);
        assert_eq!(request["choices"], json!(["once", "session", "always", "deny"]));
        rig.model.wait_for_requests(2);
        answer(rig, &run, "open.test", &["deny"]);
        assert_eq!(exit_codes(rig, &run), [true, false, false]);
        assert_has(rig.model.last_tool_result(), "was not approved");
        assert_eq!(rig.refusals(), ["open.test:443 denied"]);
    });
}

#[test]
#[ignore = "needs root and the proxy's clients"]
fn session_lasts_for_that_session_and_always_adds_an_entry() {
    with_rig(SETTINGS, |rig| {
        let run = start(rig, &[], ["open.test", "open.test", "inner.test"].map(fetch));
        answer(rig, &run, "open.test", &["approve", "--session"]);
        answer(rig, &run, "inner.test", &["approve", "--always"]);
        assert_eq!(exit_codes(rig, &run), [true; 3]);
        rig.exec("curl -fsS https://open.test").ok();
        assert_has(rig.home.ctl(["config", "get", "terminal.allowed_hosts"]).ok(), "inner.test");

        // With --yolo nobody is asked, and the wall stands.
        let results = rig.turn(["open.test", "inner.test"].map(fetch));
        assert_eq!(results.map(|result| result["exit_code"] == 0), [false, true]);
    });
}

#[test]
#[ignore = "needs root and the proxy's clients"]
fn a_call_whose_program_gave_up_still_waits_for_the_answer() {
    with_rig(SETTINGS, |rig| {
        let impatient = "curl -s https://open.test & until [ -e go ]; do sleep 0.02; done
            kill $!; wait; touch ended";
        let run = start(rig, &["--in", "."], [Step::terminal(impatient), fetch("open.test")]);
        wait_for("a question", || {
            rig.home.ctl(["runs", "show", &run, "--json"]).json()["approval"].as_object().map(drop)
        });
        rig.write_in_project("go", "");
        wait_for("its end", || rig.home.project().join("ended").exists().then_some(()));
        assert_eq!(rig.model.request_count(), 1);
        answer(rig, &run, "open.test", &["approve", "--session"]);
        assert_eq!(exit_codes(rig, &run), [true, true]);
        assert_has(&rig.results::<2>()[0]["network"], "open.test:443 was approved");
    });
}
