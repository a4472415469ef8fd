//! A checkpoint of a large tree that has not changed, beside `git status`.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use serde_json::json;

use crate::measure::{Samples, time};
use crate::subject::{Program, Subject, WITH_COMMAND, model};

const FILES: usize = 50_000;

fn git(directory: &Path, arguments: &[&str]) {
    let settings =
        ["-c", "user.name=Bench", "-c", "user.email=bench@example.com", "-c", "gc.auto=0"];
    let ran = Command::new("git").args(settings).args(arguments).current_dir(directory).output();
    assert!(ran.as_ref().unwrap().status.success(), "{ran:?}");
}

pub fn report() {
    let model = model();
    let mut subject = Subject::new(Program::Hermesd, &model);
    let project = subject.home.project();
    for n in 0..FILES {
        let directory = project.join(format!("part{}/module{}", n / 2500, n / 100));
        fs::create_dir_all(&directory).unwrap();
        fs::write(directory.join(format!("file{n}.txt")), format!("line {n}\n")).unwrap();
    }
    fs::write(project.join(".gitignore"), "target/\n").unwrap();
    fs::create_dir_all(project.join("target/debug")).unwrap();
    // git and hermesd both look again at a file that is only seconds old.
    std::thread::sleep(Duration::from_secs(3));
    for arguments in [&["init"][..], &["add", "."], &["commit", "-qm", "Start"]] {
        git(&project, arguments);
    }

    subject.restart();
    let run = |checkpoint: bool| {
        let request = json!({"input": WITH_COMMAND, "cwd": project, "checkpoint": checkpoint});
        let mut id = String::new();
        let took = time(|| {
            id = subject.post("/v1/runs", &request)["run_id"].as_str().unwrap().to_owned();
            subject.cli(&["runs", "wait", &id], crate::subject::ANSWER);
        });
        let changed = &subject.get(&format!("/v1/runs/{id}"))["receipt"]["changed_files"];
        assert_eq!(*changed, if checkpoint { json!([]) } else { json!(null) });
        took
    };
    let first = run(true) - run(false);
    // In turns, so that both meet the same load. A run takes two checkpoints.
    let mut statuses = Vec::new();
    let checkpoint = Samples::take(20, || {
        statuses.push(time(|| git(&project, &["status"])));
        (run(true) - run(false)) / 2.0
    });
    statuses.sort_by(f64::total_cmp);
    let (checkpoint, status) = (checkpoint.median(), statuses[statuses.len() / 2]);
    println!("| {FILES} files | Time | Beside `git status` |\n|---|---|---|");
    let rows = [
        ("`git status`", status),
        ("A checkpoint, with nothing changed", checkpoint),
        ("The first run's two, which copy the tree", first),
    ];
    for (work, took) in rows {
        println!("| {work} | {took:.0} ms | {:.1}× |", took / status);
    }
}
