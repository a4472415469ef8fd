//! Prints how long commands take, by their runs' own events. The manual has the figures.

use hermes_test_support::Step;
use serde_json::Value;

use super::rig;
use crate::conformance::rig::Rig;

const SESSIONS: u32 = 9;
const COMMANDS: usize = 50;

/// The milliseconds of each call in a run that makes one straight after another.
fn time_commands(rig: &Rig, session: &str) -> Vec<f64> {
    let calls = (0..COMMANDS).map(|number| Step::terminal(format!("echo {number}")));
    let run = rig.start(session, calls.chain([Step::text("done")]));
    rig.home.ctl(["runs", "wait", &run]).ok();
    let stream = rig.request(&format!("/v1/runs/{run}/events"), None);
    let events = stream.lines().filter_map(|line| line.strip_prefix("data: "));
    let events = events.filter_map(|event| serde_json::from_str::<Value>(event).ok());
    let worked = events.filter(|event| event["type"] == "tool.complete" && event["error"] == false);
    let times: Vec<_> = worked.map(|event| event["duration"].as_f64().unwrap() * 1000.0).collect();
    assert_eq!(times.len(), COMMANDS);
    times
}

fn report(what: &str, mut times: Vec<f64>) {
    times.sort_by(f64::total_cmp);
    let [median, high, worst] = [50, 95, 100].map(|rank| times[(times.len() - 1) * rank / 100]);
    println!("{what}: median {median:.0} ms, 95% within {high:.0} ms, worst {worst:.0} ms");
}

#[test]
#[ignore = "measures; needs a cluster"]
fn opt_in_time_the_commands() {
    let rig = rig();
    let (mut starts, mut firsts, mut laters) = (Vec::new(), Vec::new(), Vec::new());
    for session in 0..SESSIONS {
        let times = time_commands(&rig, &format!("session-{session}"));
        let log = rig.daemon.log();
        let start = log.rsplit_once("waited_ms=").unwrap().1.split_whitespace().next().unwrap();
        let start: f64 = start.parse().unwrap();
        starts.push(start);
        firsts.push(times[0] - start);
        laters.extend(&times[1..]);
    }
    report("the pod's start", starts);
    report("the first command, beyond that", firsts);
    report("a later command", laters);
}
