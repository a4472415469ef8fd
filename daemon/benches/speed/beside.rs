//! The same work on hermesd and on Python Hermes.

use crate::measure::{ANONYMOUS, RESIDENT, Samples, median_time, memory};
use crate::subject::{ANSWER, PLAIN, Program, Subject, WITH_COMMAND, model};

/// Each reading's name, unit and target ratio.
const ROWS: [(&str, &str, f64); 8] = [
    ("Restart until `/health` answers", "ms", 200.0),
    ("Resident memory after one turn", "MB", 10.0),
    ("Of that, not backed by a file", "MB", 10.0),
    ("`config get`, whole process", "ms", 120.0),
    ("One-shot `chat -q`, daemon running", "ms", 500.0),
    ("One chat completion", "ms", 50.0),
    ("The same with one `terminal` call", "ms", 25.0),
    ("Time per turn, 8 clients", "ms", 50.0),
];

pub fn report() {
    let (ours, theirs) = (readings(Program::Hermesd), readings(Program::Python));
    println!("| Work | Python Hermes | hermesd | Ratio | Target |\n|---|---|---|---|---|");
    for (((name, unit, target), ours), theirs) in ROWS.into_iter().zip(ours).zip(theirs) {
        let ratio = theirs / ours;
        let verdict = if ratio < target { ", missed" } else { "" };
        println!(
            "| {name} | {theirs:.0} {unit} | {ours:.2} {unit} | {ratio:.1}× | {target}×{verdict} |"
        );
    }
}

fn readings(program: Program) -> [f64; 8] {
    const TURNS_EACH: usize = 8;
    let model = model();
    let mut subject = Subject::new(program, &model);
    let restart = Samples::take(100, || subject.restart()).median();
    subject.complete(PLAIN);
    let [resident, anonymous] = [RESIDENT, ANONYMOUS].map(|kind| memory(subject.pid(), kind));
    if program == Program::Hermesd {
        subject.cli(&["status", "--json"], r#""confinement": "on""#);
    }
    [
        restart,
        resident,
        anonymous,
        median_time(300, || subject.cli(&["config", "get", "terminal.timeout"], "60")),
        median_time(300, || subject.cli(&["chat", "-Q", "-q", PLAIN], ANSWER)),
        median_time(300, || subject.complete(PLAIN)),
        median_time(300, || subject.complete(WITH_COMMAND)),
        median_time(20, || subject.eight_clients(TURNS_EACH)) / (8 * TURNS_EACH) as f64,
    ]
}
