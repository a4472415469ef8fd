//! Two replicas and a PostgreSQL server that syncs its commits, all on this machine.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use hermes_test_support::{Database, ScriptedModel, Step};
use serde_json::json;

use crate::measure::{Samples, time};
use crate::subject::{PLAIN, Program, Subject, model};

/// Each of eight clients takes this many turns.
const TURNS: usize = 250;

fn replica(url: &str, model: &ScriptedModel) -> Subject {
    let mut subject = Subject::new(Program::Hermesd, model);
    subject.home.append(".env", &format!("HERMESD_DATABASE_URL={url}\n"));
    subject.restart();
    subject.get("/v1/runs");
    subject
}

pub fn report() {
    let (mut database, model) = (Database::start(), model());
    database.sql(
        "ALTER SYSTEM SET fsync = on; ALTER SYSTEM SET shared_buffers = '128MB';
         ALTER SYSTEM SET shared_preload_libraries = pg_stat_statements",
    );
    database.restart();
    database.sql("CREATE EXTENSION pg_stat_statements");
    println!("| On PostgreSQL | Measured | Target |\n|---|---|---|");

    for (way, url) in [("Directly", database.url()), ("Behind pgbouncer", database.pooled_url())] {
        let first = replica(&url, &model);
        let (rate, work) = load(&first, &database);
        println!("| {way}: runs a second, from eight clients | {rate:.0} | 200 |");
        println!("| The database's work for each | {work} | |");
        let second = replica(&url, &model);
        let delay = delay(&first, &second, &model);
        println!("| An event's way to another replica's reader | {delay} | 50 ms |");
        let (rate, work) = load(&first, &database);
        println!("| Runs a second, beside an idle replica | {rate:.0} | |");
        println!("| The database's work for each, then | {work} | |");
    }
}

/// Runs a second, and what each of them cost the database.
fn load(subject: &Subject, database: &Database) -> (f64, String) {
    subject.eight_clients(10);
    let start = database
        .sql("DO $$ BEGIN PERFORM pg_stat_statements_reset(); END $$; SELECT pg_current_wal_lsn()");
    let (runs, cpu_before) = ((8 * TURNS) as f64, database.cpu_seconds());
    let rate = runs * 1e3 / time(|| subject.eight_clients(TURNS));
    let cpu = (database.cpu_seconds() - cpu_before) * 1e3 / runs;
    let work = database.sql(&format!(
        "SELECT format('%s statements, %s transactions that write, %s kB of log',
           round(sum(calls) / {runs}), round(sum(calls) FILTER (WHERE query = 'COMMIT') / {runs}, 1),
           round((pg_current_wal_lsn() - '{start}') / 1000 / {runs}, 1)) FROM pg_stat_statements"
    ));
    (rate, format!("{work}, {cpu:.1} ms of CPU"))
}

/// From the moment that `worker` gets a piece of text to that at which a client of `reader` has it.
fn delay(worker: &Subject, reader: &Subject, model: &ScriptedModel) -> String {
    // Long enough at first for the replicas to learn of each other.
    let mut step = Step::empty().and_sleep(Duration::from_secs(3));
    for number in 0..100 {
        step = step.and_text("piece ").and_sleep(Duration::from_millis(20 + number % 37));
    }
    model.push([step]);
    let run = worker.post("/v1/runs", &json!({"input": PLAIN}));
    let mut delays = Vec::new();
    reader.read_events(run["run_id"].as_str().unwrap(), |event| {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs_f64();
        if event["event"] == "message.delta" {
            delays.push((now - event["timestamp"].as_f64().unwrap()) * 1e3);
        }
    });
    let delays = Samples::take(delays.len() - 1, || delays.pop().unwrap());
    format!("{:.0} ms, at worst {:.0}", delays.median(), delays.worst())
}
