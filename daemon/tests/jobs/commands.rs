//! `hermesctl cron`.

use hermes_test_support::{Home, wait_until};
use serde_json::json;

use super::{after_firing, assert_says, create, cron, model, outputs, server, show};
use crate::http::client::assert_has;

#[test]
fn a_one_shot_makes_one_ordinary_run_and_an_output_file() {
    let server =
        server("timezone: Asia/Tokyo\nplatform_toolsets: {cron: [file, memory, cronjob]}\n");
    let home = &server.home;
    home.write("memories/MEMORY.md", "the cat is called Ada");
    let printed = cron(home, &["create", "1s", "Water the plants", "--name", "Plants"]).ok();
    assert_says(&printed, "It fires once, at ");
    assert_says(&printed, " JST.");
    let job = after_firing(home, "PLANTS", 1);
    assert_has(&job, json!({"state": "completed", "completed": 1, "next_run_at": null}));

    let (id, run) = (job["id"].as_str().unwrap(), job["last"]["run_id"].as_str().unwrap());
    let run = server.api.run(run);
    assert_has(&run, json!({"status": "completed", "output": "re: Water the plants"}));
    assert_says(&run["session_id"], &format!("\"cron_{id}_20"));
    let [request] = &server.model.requests()[..] else { panic!("not one request") };
    assert_eq!(request.tool_names(), ["read_file", "write_file", "patch", "search_files"]);
    assert!(request.system().contains("[SILENT]") && !request.contains("Ada"));

    let [output] = &outputs(home, id)[..] else { panic!("not one file") };
    assert!(output.starts_with(&format!("# Cron Job: Plants\n\n**Job ID:** {id}\n**Run Time:** ")));
    assert!(
        output.ends_with("## Prompt\n\nWater the plants\n\n## Response\n\nre: Water the plants\n")
    );
    assert_says(cron(home, &["list"]).ok(), "No job is scheduled");
    assert_says(cron(home, &["list", "--all"]).ok(), "Plants");
    assert_says(cron(home, &["runs"]).ok(), "re: Water the plants");
    assert_says(cron(home, &["resume", id]).exits(1).stderr, "used up");

    cron(home, &["edit", id, "--schedule", "0s"]).ok();
    after_firing(home, id, 2);
    cron(home, &["rm", id]).ok();
    assert!(outputs(home, id).is_empty());
    assert_says(cron(home, &["show", id]).exits(1).stderr, "there is no job");
    assert_says(home.ctl(["audit"]).ok(), "job.remove");
}

#[test]
fn a_run_on_request_leaves_the_schedule_alone() {
    let server = server("cron: {output_retention: 2}\n");
    let home = &server.home;
    let id = create(home, &["every 2h", "Count", "--repeat", "2", "--context-from", "self"]);
    let next = show(home, &id)["next_run_at"].clone();
    assert_eq!(cron(home, &["run", &id]).ok(), "re: Count\n");
    let second = cron(home, &["run", &id, "--prompt", "to two"]).ok();
    assert_says(&second, "instructions.]\nre: Count\n[End of that result.]\n\nCount\n\nto two");
    assert_has(&show(home, &id), json!({"completed": 0, "next_run_at": next}));

    cron(home, &["pause", &id, "--reason", "holiday"]).ok();
    cron(home, &["run", &id]).ok();
    let paused = json!({"state": "paused", "paused_reason": "holiday", "next_run_at": null});
    assert_has(&show(home, &id), paused);
    assert_eq!(outputs(home, &id).len(), 2);
    assert_eq!(home.ctl(["sessions", "list", "--json"]).json().as_array().unwrap().len(), 3);
    cron(home, &["resume", &id]).ok();
    assert_says(cron(home, &["status"]).ok(), "1 scheduled, 0 paused, 0 running");
}

#[test]
fn a_jobs_options_hold_and_can_be_taken_off() {
    let server = server("");
    let home = &server.home;
    let id = create(home, &["1h", "Build", "--verify", "test -e built", "--verify-attempts", "1"]);
    cron(home, &["edit", &id, "--workdir", ".", "--model", "small"]).ok();
    assert_says(cron(home, &["run", &id]).exits(1).stderr, "verify did not pass");
    assert_says(&outputs(home, &id)[0], "## Error\n\nverify did not pass");
    assert_eq!(server.model.last_request().model(), "small");
    home.write(home.project().join("built"), "");
    cron(home, &["run", &id]).ok();
    cron(home, &["edit", &id, "--clear", "verify,model", "--add-skill", "absent"]).ok();
    assert_eq!(show(home, &id)["options"], json!({}));
    assert_says(cron(home, &["run", &id]).ok(), "A skill of this job is missing");
}

#[test]
fn what_could_not_run_is_refused_and_nothing_is_stored() {
    let server = server("");
    for (arguments, problem) in [
        (&["soon", "x"][..], "schedule is not understood"),
        (&["0 0 31 2 *", "x"], "never fire"),
        (&["2020-01-01T09:00", "x"], "in the past"),
        (&["1h"], "prompt is needed"),
        (&["1h", "x", "--repeat", "3"], "every 30m"),
        (&["1h", "x", "--timezone", "Mars/Base"], "IANA"),
        (&["1h", "--no-agent"], "needs a script"),
        (&["1h", "x", "--script", "absent.sh"], "cannot be read"),
        (&["1h", "x", "--toolsets", "nonsense"], "unknown toolset"),
        (&["1h", "x", "--provider", "nowhere"], "provider cannot be used"),
        (&["1h", "x", "--max-cost-usd", "1"], "no known price"),
        (&["1h", "x", "--deliver", "pigeon"], "pigeon"),
        (&["1h", "x", "--context-from", "nobody"], "no job"),
    ] {
        assert_says(
            cron(&server.home, &[&["create"], arguments].concat()).exits(1).stderr,
            problem,
        );
    }
    assert_eq!(cron(&server.home, &["list", "--all", "--json"]).json(), json!([]));
    let ids = [(); 2].map(|()| create(&server.home, &["1h", "twin"]));
    assert_says(cron(&server.home, &["pause", "Twin"]).exits(1).stderr, &ids[1]);
    assert_says(cron(&server.home, &["edit", &ids[0]]).exits(1).stderr, "nothing to change");
}

#[test]
fn a_daemon_on_demand_fires_only_when_told_and_says_so() {
    let (home, model) = (Home::new(), model());
    home.use_model(&model);
    let created = cron(&home, &["create", "0s", "first"]).exits(0);
    assert_says(created.stderr, "started on demand, and fires no job");
    wait_until("the daemon to leave", || home.daemon_pid().is_none());
    assert_eq!(model.request_count(), 0);
    assert_eq!(cron(&home, &["status", "--json"]).json()["firing"], false);

    assert_says(home.ctl(["doctor"]).stdout, "jobs are scheduled. This hermesd was started on");

    assert_eq!(cron(&home, &["run", "first"]).ok(), "re: first\n");
    assert_says(cron(&home, &["tick"]).ok(), "re: first");
    assert_says(cron(&home, &["tick"]).ok(), "No job is due");
    create(&home, &["0s", "second"]);
    let _service = home.start();
    after_firing(&home, "second", 1);
    assert_eq!(model.request_count(), 3);
}

#[test]
fn jobs_follow_the_profiles_time_zone_unless_they_have_their_own() {
    let server = server("timezone: UTC\n");
    let home = &server.home;
    let follows = create(home, &["0 12 29 2 *", "x"]);
    let own = create(home, &["0 12 29 2 *", "x", "--timezone", "utc"]);
    let next = |id: &str| show(home, id)["next_run_at"].as_f64().unwrap() % 86_400.0 / 3600.0;
    server.set("timezone", "Asia/Tokyo");
    wait_until("the job to move", || next(&follows) == 3.0);
    assert_eq!(next(&own), 12.0);
    assert_says(cron(home, &["list"]).ok(), "-02-29 12:00:00 JST");
}

#[test]
fn jobs_wait_for_a_place_instead_of_failing() {
    for yaml in
        ["cron: {max_parallel_jobs: 1}\n", "gateway: {api_server: {max_concurrent_runs: 1}}\n"]
    {
        let server = server(yaml);
        let first = create(&server.home, &["0s", "hang"]);
        server.model.wait_for_requests(1);
        let second = create(&server.home, &["0s", "next"]);
        assert_eq!(show(&server.home, &second)["last"], json!(null));
        server.home.ctl(["runs", "stop", "--all"]).ok();
        assert_eq!(after_firing(&server.home, &first, 1)["last"]["error"], "the run was stopped");
        assert_eq!(after_firing(&server.home, &second, 1)["last"]["status"], "completed");
    }
}

#[test]
fn a_new_job_is_warned_of_what_is_not_set_up_yet() {
    let created = cron(&Home::new(), &["create", "0 9 * * Monday", "x", "--deliver", "origin"]);
    let warnings = created.exits(0).stderr;
    assert_says(&warnings, "cannot call its model yet: no model is set");
    assert_says(&warnings, "no messenger has a home channel");
}

#[test]
fn a_chat_that_is_named_twice_gets_one_message() {
    let server = server("platforms: {telegram: {home_channel: {chat_id: '7'}}}\n");
    let id = create(&server.home, &["1h", "hi", "--deliver", "telegram,telegram:7"]);
    cron(&server.home, &["run", &id]).ok();
    let deliveries = server.home.ctl(["deliveries", "list", "--json"]).json();
    assert_eq!(deliveries.as_array().unwrap().len(), 1, "{deliveries}");
}

#[test]
fn a_name_that_is_taken_is_warned_of() {
    let server = server("");
    let said =
        |name: &str| cron(&server.home, &["create", "1h", "hi", "--name", name]).exits(0).stderr;
    assert!(!said("Twin").contains("several jobs"));
    assert_says(said("twin"), "is the name of several jobs");
}

#[test]
fn a_workdir_that_the_file_wall_refuses_is_warned_of() {
    let server = server("terminal: {filesystem: workspace}\n");
    let home = &server.home;
    let said = |workdir: &str| cron(home, &["create", "1h", "hi", "--workdir", workdir]).exits(0);
    assert!(!said(".").stderr.contains("cannot use its workdir"));
    assert_says(said(home.user_dir().to_str().unwrap()).stderr, "is a home directory");
}
