//! Failed logins.

use std::time::{Duration, Instant};

use super::{ask, assert_says, laptop, laptop_at};
use crate::http::server::Server;

#[test]
fn wrong_keys_are_slowed_down_and_the_right_one_from_the_same_address_still_works() {
    let server = Server::echoing("");
    let wrong = |number: usize| server.api.key(&format!("wrong-key-{number}")).get("/v1/models");
    let unlimited = (0..1000).take_while(|number| wrong(*number).status == 401).count();
    assert!((100..1000).contains(&unlimited), "{unlimited}");
    server.daemon.wait_for_log("too many failed logins from 127.0.0.1");

    // Enough of them that the limit outlasts the test.
    std::thread::scope(|scope| {
        for number in 0..100 {
            scope.spawn(move || {
                let started = Instant::now();
                let reply = wrong(number);
                assert!(reply.status == 401 || started.elapsed() >= Duration::from_secs(1));
            });
        }
    });
    let limited = wrong(0);
    assert_eq!(limited.header("Retry-After"), Some("1"));
    limited.refused(429, "too_many_failed_logins");
    let stranger = laptop_at(&server.api.url(), "another-wrong-key");
    assert_says(stranger.ctl(["runs", "list"]), 3, "too many logins have failed");

    server.api.get("/v1/models").ok();
    assert_eq!(ask(&laptop(&server), &[], "hi").ok(), "re: hi\n");
    server.api.without("Authorization").get("/health").ok();
}
