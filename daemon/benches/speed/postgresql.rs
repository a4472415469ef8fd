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

    let first = replica(&database.url(), &model);
    first.eight_clients(10);
    let start = database
        .sql("DO $$ BEGIN PERFORM pg_stat_statements_reset(); END $$; SELECT pg_current_wal_lsn()");
    let runs = (8 * TURNS) as f64;
    let rate = |subject: &Subject| runs * 1e3 / time(|| subject.eight_clients(TURNS));
    println!("| Runs a second, from eight clients | {:.0} | 200 |", rate(&first));
    let work = database.sql(&format!(
        "SELECT format('%s statements, %s transactions that write, %s kB of log',
           round(sum(calls) / {runs}), round(sum(calls) FILTER (WHERE query = 'COMMIT') / {runs}, 1),
           round((pg_current_wal_lsn() - '{start}') / 1000 / {runs}, 1)) FROM pg_stat_statements"
    ));
    println!("| The database's work for each | {work} | |");

    let second = replica(&database.url(), &model);
    println!(
        "| An event's way to another replica's reader | {} | 50 ms |",
        delay(&first, &second, &model)
    );
    println!("| Runs a second, beside an idle replica | {:.0} | |", rate(&first));
    drop((first, second));
    let url = database.pooled_url();
    let (first, second) = (replica(&url, &model), replica(&url, &model));
    println!("| The same behind pgbouncer | {} | |", delay(&first, &second, &model));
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
