//! The same work on hermesd and on Python Hermes.

use crate::measure::{ANONYMOUS, RESIDENT, Samples, median_time, memory};
use crate::subject::{ANSWER, PLAIN, Program, Subject, WITH_COMMAND, model};

const TURNS_EACH: usize = 8;

pub fn report() {
    let model = model();
    let mut ours = Subject::new(Program::Hermesd, &model);
    let mut theirs = Subject::new(Program::Python, &model);
    println!("| Work | Python Hermes | hermesd | Ratio | Target |\n|---|---|---|---|---|");
    // A row's two readings follow each other, as a machine's speed drifts from minute to minute.
    let mut row = |name: &str, unit: &str, target: f64, read: fn(&mut Subject) -> f64| {
        let (ours, theirs) = (read(&mut ours), read(&mut theirs));
        model.take_requests();
        let ratio = theirs / ours;
        let verdict = if ratio < target { ", missed" } else { "" };
        println!(
            "| {name} | {theirs:.0} {unit} | {ours:.1} {unit} | {ratio:.1}× | {target}×{verdict} |"
        );
    };
    row("Restart until `/health` answers", "ms", 200.0, |it| {
        Samples::take(100, || it.restart()).median()
    });
    row("Resident memory after one turn", "MB", 10.0, |it| {
        it.complete(PLAIN);
        memory(it.pid(), RESIDENT)
    });
    row("Of that, not backed by a file", "MB", 10.0, |it| memory(it.pid(), ANONYMOUS));
    row("`config get`, whole process", "ms", 120.0, |it| {
        median_time(1000, || it.cli(&["config", "get", "terminal.timeout"], "60"))
    });
    row("One chat completion", "ms", 50.0, |it| median_time(1000, || it.complete(PLAIN)));
    row("The same with one `terminal` call", "ms", 25.0, |it| {
        median_time(1000, || it.complete(WITH_COMMAND))
    });
    row("Time per turn, 8 clients", "ms", 50.0, |it| {
        median_time(20, || it.eight_clients(TURNS_EACH)) / (8 * TURNS_EACH) as f64
    });
    row("One-shot `chat -q`, daemon running", "ms", 500.0, |it| {
        median_time(1000, || it.cli(&["chat", "-Q", "-q", PLAIN], ANSWER))
    });
    ours.cli(&["status", "--json"], r#""confinement": "on""#);
}
