//! A daemon that has run out of file descriptors.

use std::os::unix::net::UnixStream;

use hermes_test_support::{Daemon, Home, ScriptedModel, Step, wait_until};

use super::api::Api;
use super::machine::{descriptors, limit};

const PLENTY: usize = 1024;

/// The limit is on a descriptor's number, so gaps below it count too.
fn leave(daemon: &Daemon, spare: usize) {
    let open = descriptors(daemon);
    limit(daemon, "nofile", (0..).filter(|number| !open.contains(number)).nth(spare).unwrap());
}

#[test]
fn a_client_waits_until_a_descriptor_is_free_and_the_log_says_why_once() {
    let home = Home::new();
    let daemon = home.start();
    home.ctl(["exec", "--", "true"]).ok();
    limit(&daemon, "nofile", 3);
    std::thread::scope(|scope| {
        let client = scope.spawn(|| home.ctl(["config", "get", "terminal.timeout"]).ok());
        daemon.wait_for_log("Too many open files");
        limit(&daemon, "nofile", PLENTY);
        assert_eq!(client.join().unwrap(), "180\n");
    });
    assert_eq!(daemon.log().matches("cannot accept").count(), 1);
}

#[test]
fn wherever_descriptors_run_out_a_run_says_so_and_the_next_is_unharmed() {
    let model = ScriptedModel::respond(|request| match request.last_tool_result() {
        Some(result) => Step::text(result),
        None => Step::terminal("echo ran; cat $HERMES_HOME/config.yaml 2>/dev/null | wc -l"),
    });
    let home = Home::new();
    home.use_model(&model);
    home.append("config.yaml", "agent:\n  api_max_retries: 0\n");
    home.write("SOUL.md", "Speak like a lighthouse keeper.");
    let api = Api::new(home.enable_api());
    let daemon = home.start();
    // All of it goes over the one connection that the first request opens.
    let outcome = || {
        let mut run = api.settled(&api.start_run("go").run_id());
        if run["status"] == "completed" { run["output"].take() } else { run["error"].take() }
    };
    let usual = outcome();
    assert!(usual.as_str().unwrap().contains("ran"), "{usual}");

    // Commands inherit the limit, so it is idle clients that use the descriptors up.
    let connect = |_| UnixStream::connect(home.path().join("hermesd.sock")).unwrap();
    let _idle: Vec<UnixStream> = (0..120).map(connect).collect();
    wait_until("the clients to be accepted", || descriptors(&daemon).len() > 120);
    let mut refused = 0;
    for spare in 0..16 {
        leave(&daemon, spare);
        let short = outcome();
        if short != usual {
            assert!(short.as_str().unwrap().contains("Too many open files"), "{spare}: {short}");
            refused += 1;
        }
        limit(&daemon, "nofile", PLENTY);
        assert_eq!(outcome(), usual, "after {spare}");
        assert!(model.last_request().contains("lighthouse"));
    }
    assert!((1..16).contains(&refused), "{refused}");
}
