//! Many uploads and stalled readers share one budget, and hold up no small request.

use hermes_test_support::{API_KEY, Gate, Step};
use serde_json::json;

use super::client::{Reply, find};
use super::server::{RUNS, Server};

const MIB: u64 = 1024 * 1024;
/// The budget of 128 MiB, with room for the allocator and for the work on two requests.
const CEILING: u64 = 224 * MIB;

fn peak_memory(server: &Server) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.daemon.pid())).unwrap();
    let line = status.lines().find(|line| line.starts_with("VmHWM")).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap() * 1024
}

#[test]
fn uploads_on_their_way_to_a_refusal_wait_for_memory() {
    let server = Server::echoing("gateway: {api_server: {max_concurrent_runs: 1}}\n");
    let never = Gate::new();
    server.model.push([Step::text("late").after(&never)]);
    server.api.start_run("wait");
    let before = peak_memory(&server);
    let body = format!(r#"{{"input": "hi", "padding": "{}"}}"#, "x".repeat(9_900_000));
    std::thread::scope(|scope| {
        for _ in 0..32 {
            scope.spawn(|| {
                server.api.send("POST", RUNS, body.as_bytes()).refused(429, "rate_limit_exceeded")
            });
        }
        server.api.get("/health").ok();
    });
    let grown = peak_memory(&server) - before;
    assert!(grown < CEILING, "{} MiB", grown / MIB);
}

#[test]
fn stalled_senders_make_way_for_others() {
    let server = Server::echoing("");
    let head = format!(
        "POST {RUNS} HTTP/1.1\r\nAuthorization: Bearer {API_KEY}\r\nContent-Length: 9900000\r\n\r\n"
    );
    let start = head + &" ".repeat(20_000);
    let mut stalled: Vec<_> = (0..4).map(|_| server.api.raw(start.as_bytes())).collect();
    for size in [10, 50_000, 500_000] {
        server.api.submit(json!({"input": "hi", "padding": "x".repeat(size)}));
    }
    // Only three fit, so the fourth takes the room of another.
    stalled.iter().for_each(|stream| stream.set_nonblocking(true).unwrap());
    let first = hermes_test_support::wait_for("a sender to be refused", || {
        stalled.iter().position(|stream| stream.peek(&mut [0]).is_ok())
    });
    stalled[first].set_nonblocking(false).unwrap();
    let error = Reply::read(stalled.remove(first)).refused(408, "request_timeout");
    assert!(error["message"].as_str().unwrap().contains("stalled"), "{error}");
    server.api.submit(json!({"input": "hi", "padding": "x".repeat(5_000_000)}));
}

#[test]
fn stalled_readers_of_one_long_answer_hold_no_more_than_the_budget() {
    let answer = "a".repeat(2_000_000);
    let server = Server::start([Step::text(&answer)]);
    let run = server.api.start_run("write");
    server.api.wait_for_status(&run, "completed");
    let before = peak_memory(&server);
    let paths = [format!("{RUNS}/{run}"), format!("{RUNS}/{run}/events")];
    let stalled: Vec<_> =
        paths.iter().cycle().take(130).map(|path| server.api.begin("GET", path, b"")).collect();
    server.api.get("/health").ok();
    for reader in &stalled {
        // A reader that was dropped for stalling has been answered too.
        let _ = reader.peek(&mut [0]);
    }
    assert!(server.api.run(&run)["output"] == answer);
    assert!(find(&server.api.events(&run).frames(), "run.completed")["output"] == answer);
    let grown = peak_memory(&server) - before;
    assert!(grown < CEILING, "{} MiB", grown / MIB);
}
