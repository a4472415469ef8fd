//! What authentication costs with many keys.

use hermes_proto::v1::keys_client::KeysClient;
use hermes_proto::v1::{KeyCreateRequest, KeyReference};
use hermes_test_support::{API_KEY, http_client};

use crate::measure::{ANONYMOUS, median_time, memory, time};
use crate::subject::{Program, Subject, model};

const KEYS: usize = 10_000;
const TARGET_MS: f64 = 0.1;

pub fn report() {
    let mut subject = Subject::new(Program::Hermesd, &model());
    subject.restart();
    let socket = format!("unix://{}", subject.home.path().join("hermesd.sock").display());
    let keys = subject.runtime.block_on(async {
        let channel = tonic::transport::Endpoint::from_shared(socket).unwrap().connect().await;
        let (mut client, mut keys) = (KeysClient::new(channel.unwrap()), Vec::new());
        for number in 0..KEYS {
            let key = Some(KeyReference { name: format!("key-{number}"), ..Default::default() });
            let made = client.create(KeyCreateRequest { key, ..Default::default() }).await;
            keys.push(made.unwrap().into_inner().secret);
        }
        keys
    });
    subject.restart();
    subject.get("/v1/runs");

    let client = http_client();
    let get = |path: &str, key: Option<&str>| {
        let request =
            key.into_iter().fold(client.get(subject.url_of(path)), |it, key| it.bearer_auth(key));
        let reply = async { request.send().await?.error_for_status()?.bytes().await };
        drop(subject.runtime.block_on(reply).unwrap());
    };
    get("/v1/models", Some(API_KEY));
    let before = memory(subject.pid(), ANONYMOUS);
    let first = time(|| get("/v1/models", Some(&keys[0])));
    let added = memory(subject.pid(), ANONYMOUS) - before;

    // In turns, as a machine's speed drifts. A key that is sent to `/health` is checked too.
    let mut each = keys.iter().cycle();
    let round = |_| {
        let without = median_time(500, || get("/health", None));
        (without, median_time(500, || get("/health", each.next().map(String::as_str))))
    };
    let mut rounds: Vec<_> = (0..21).map(round).collect();
    rounds.sort_by(|a, b| (a.1 - a.0).total_cmp(&(b.1 - b.0)));
    let (without, with) = rounds[rounds.len() / 2];
    let verdict = if with - without >= TARGET_MS { ", missed" } else { "" };
    println!(
        "| Request | With no key | With one of 10,000 | Added | Target |\n|---|---|---|---|---|"
    );
    println!(
        "| `GET /health` | {without:.3} ms | {with:.3} ms | {:.3} ms | {TARGET_MS} ms{verdict} |",
        with - without
    );
    println!(
        "\nThe first request after a start reads the keys, in {first:.0} ms and {added:.1} MB."
    );
}
