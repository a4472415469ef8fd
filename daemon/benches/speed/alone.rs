//! hermesd under a thousand waiting runs, on a saved file, and at rest.

use std::thread::sleep;
use std::time::Duration;

use serde_json::json;

use crate::measure::{RESIDENT, Samples, allow_many_files, memory, sleeps, spin_until, time};
use crate::subject::{Program, SLOW, Subject, WITH_COMMAND, model};

pub fn report() {
    println!("| Work | Median | Worst | Target |\n|---|---|---|---|");
    waiting_runs();
    saved_settings();
    rest();
}

fn row(name: &str, samples: &Samples) {
    println!("| {name} | {:.1} ms | {:.1} ms | 50 ms |", samples.median(), samples.worst());
}

fn waiting_runs() {
    const RUNS: usize = 1000;
    allow_many_files();
    let model = model();
    let mut subject = Subject::new(Program::Hermesd, &model);
    subject.home.append("config.yaml", "gateway: {api_server: {max_concurrent_runs: 2000}}\n");
    subject.restart();
    let start = || subject.post("/v1/runs", &json!({"input": SLOW}))["run_id"].take();
    let mut runs: Vec<_> = (0..RUNS).map(|_| start()).collect();
    spin_until("the model to be asked", || model.open_replies() == RUNS);
    let memory = memory(subject.pid(), RESIDENT);
    println!("| Memory with 1,000 runs waiting on the model | {memory:.0} MB | | 200 MB |");
    row("`/health` meanwhile", &Samples::take(300, || time(|| drop(subject.get("/health")))));
    let stop = || {
        runs.push(start());
        let run = runs.remove(0);
        time(|| subject.cli(&["runs", "stop", run.as_str().unwrap()], "Stopped"))
    };
    row("`runs stop` meanwhile, whole process", &Samples::take(100, stop));
    subject.cli(&["runs", "stop", "--all"], "");
}

fn saved_settings() {
    let model = model();
    let mut subject = Subject::new(Program::Hermesd, &model);
    subject.restart();
    let (base, mut count) = (subject.home.read("config.yaml"), 0);
    let save = || {
        count += 1;
        let name = format!("name-{count}");
        let text = format!("{base}gateway: {{api_server: {{model_name: {name}}}}}\n");
        let draft = subject.home.write("config.yaml.draft", text);
        time(|| {
            std::fs::rename(draft, subject.home.path().join("config.yaml")).unwrap();
            spin_until("the new name", || subject.get("/v1/models")["data"][0]["id"] == name);
        })
    };
    row("A saved config.yaml in force", &Samples::take(100, save));
}

fn rest() {
    let model = model();
    let mut subject = Subject::new(Program::Hermesd, &model);
    subject.restart();
    subject.complete(WITH_COMMAND);
    // Spare threads end, and the client's connection times out.
    sleep(Duration::from_secs(100));
    let before = sleeps(subject.pid());
    sleep(Duration::from_secs(60));
    let wakes = sleeps(subject.pid()).abs_diff(before);
    println!("| Wake-ups of any thread in an idle minute | {wakes} | | No polling |");
}
