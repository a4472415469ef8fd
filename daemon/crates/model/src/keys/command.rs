//! `key_command`: a command that prints a token, which is kept until shortly before it expires.

use std::hash::{Hash, Hasher};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use hermes_config::Snapshot;
use hermes_process::Spawn;
use hermes_secret::{Issued, Secret};
use jiff::Timestamp;
use serde_json::Value;
use tokio::sync::Mutex;

use super::key::Key;
use crate::error::ModelError;

const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_OUTPUT_BYTES: usize = 64 << 10;
/// For a token with no expiry. It is short, since a command may print one that it had cached.
const USUAL_SECONDS: i64 = 300;
const EARLY_SECONDS: i64 = 120;
const TOKEN_FIELDS: [&str; 3] = ["access_token", "accessToken", "token"];
const EXPIRY_FIELDS: [&str; 4] = ["expires_on", "expires_at", "expiry", "expiresOn"];

#[derive(Clone)]
pub(crate) struct KeyCommand {
    script: Secret,
    /// The setting that holds it.
    source: String,
    directory: PathBuf,
    environment: Vec<(String, Secret)>,
    issued: Issued,
}

/// The outcome of a command's last run. It is locked during a run, so callers share one.
#[derive(Clone, Default)]
pub(crate) struct TokenSlot(Arc<Mutex<Option<Outcome>>>);

struct Outcome {
    token: Result<Secret, ModelError>,
    /// By the wall clock, which goes on while a laptop sleeps.
    good_until: Timestamp,
}

impl TokenSlot {
    /// Forgets `refused`, unless another call has replaced it already.
    pub async fn discard(&self, refused: &Secret) {
        self.0.lock().await.take_if(|last| last.token.as_ref() == Ok(refused));
    }
}

impl KeyCommand {
    pub fn new(snapshot: &Snapshot, Key { secret: script, source }: Key) -> Self {
        let variables = snapshot.vars().filter(|it| !it.name.starts_with("NOTIFY_"));
        let variables = variables.map(|it| (it.name.clone(), Secret::new(it.value.as_str())));
        let path = ("PATH".to_owned(), Secret::new(snapshot.child_path()));
        Self {
            script,
            source,
            directory: snapshot.home().to_owned(),
            environment: variables.chain([path]).collect(),
            issued: snapshot.issued().clone(),
        }
    }

    pub async fn key(&self, slot: &TokenSlot) -> Result<Key, ModelError> {
        let asked = Timestamp::now();
        let mut last = slot.0.clone().lock_owned().await;
        let token = match last.as_ref().filter(|last| asked < last.good_until) {
            Some(last) => last.token.clone(),
            None => {
                // On a task of its own, so that a caller who gives up does not waste the run.
                let command = self.clone();
                let run =
                    tokio::spawn(async move { last.insert(command.run().await).token.clone() });
                run.await.unwrap_or(Err(ModelError::Cancelled))
            }
        };
        Ok(Key { secret: token?, source: self.source.clone() })
    }

    async fn run(&self) -> Outcome {
        let output = self.output().await;
        let now = Timestamp::now();
        match output.and_then(|output| parse(&output, now.as_second())) {
            Ok((token, seconds)) => {
                self.issued.add(&self.source, token.expose());
                let good_for = Duration::from_secs(seconds.max(0).unsigned_abs());
                Outcome { token: Ok(token), good_until: now.checked_add(good_for).unwrap_or(now) }
            }
            Err(cause) => {
                let text = format!("{} gave no token: {cause}", self.source);
                Outcome { token: Err(ModelError::Auth(text)), good_until: now }
            }
        }
    }

    async fn output(&self) -> Result<String, String> {
        let shell = Spawn::new("/bin/sh")
            .args(["-c", self.script.expose()])
            .cwd(&self.directory)
            .envs(self.environment.iter().map(|(name, value)| (name.as_str(), value.expose())));
        let ended = hermes_process::capture(shell, TIMEOUT, MAX_OUTPUT_BYTES).await;
        match ended.map_err(|error| error.to_string())? {
            ended if ended.truncated => Err("it printed more than 64 KiB".to_owned()),
            ended if ended.timed_out => Err(format!("it did not end in {} s", TIMEOUT.as_secs())),
            ended if ended.status.success() => Ok(String::from_utf8_lossy(&ended.stdout).into()),
            // What it wrote may hold a secret that hermesd does not know.
            ended => Err(format!("it ended with {}; run it yourself to see why", ended.status)),
        }
    }
}

impl Hash for KeyCommand {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.script.expose().hash(hasher);
        self.environment.iter().for_each(|(name, value)| (name, value.expose()).hash(hasher));
    }
}

/// The token in a command's output, and for how many seconds from `now` to use it.
fn parse(output: &str, now: i64) -> Result<(Secret, i64), String> {
    let output = output.trim_start_matches('\u{feff}').trim();
    let fields: Value = serde_json::from_str(output).unwrap_or_default();
    let token = match &fields {
        Value::Object(_) => TOKEN_FIELDS.iter().find_map(|name| fields[name].as_str()),
        Value::String(token) => Some(token.as_str()),
        _ => Some(output),
    };
    let is_token =
        |token: &&str| !token.is_empty() && token.bytes().all(|it| it.is_ascii_graphic());
    let token = token
        .filter(is_token)
        .ok_or("it must print the token alone, or JSON with an access_token")?;
    let number = |value: &Value| {
        value.as_f64().or_else(|| value.as_str()?.parse().ok()).map(|number| number as i64)
    };
    let time = |value: &Value| {
        number(value).or_else(|| Some(value.as_str()?.parse::<Timestamp>().ok()?.as_second()))
    };
    let expiry = EXPIRY_FIELDS.iter().find_map(|name| time(&fields[name]));
    let left = expiry.map(|at| at.saturating_sub(now)).or_else(|| number(&fields["expires_in"]));
    let seconds = left.map_or(USUAL_SECONDS, |left| left - EARLY_SECONDS.min(left / 2));
    Ok((Secret::new(token), seconds))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_are_read_as_the_clouds_programs_print_them() {
        for (output, seconds) in [
            ("\u{feff}tok.en\r\n", 300),
            ("\"tok.en\"\n", 300),
            (r#"{"access_token": "tok.en", "expires_in": 3600}"#, 3480),
            (r#"{"access_token": "tok.en", "expires_in": "60"}"#, 30),
            (
                r#"{"accessToken": "tok.en", "expiresOn": "1970-01-01 02:00", "expires_on": 2000}"#,
                880,
            ),
            (r#"{"token": "tok.en", "expiry": "1970-01-01T01:00:00Z", "expires_in": 9}"#, 2480),
        ] {
            assert_eq!(parse(output, 1000), Ok((Secret::new("tok.en"), seconds)), "{output}");
        }
        for output in ["", "Logging in\ntok.en", "two words", "{\"error\":1}"] {
            assert!(parse(output, 0).is_err(), "{output}");
        }
    }
}

#[cfg(test)]
mod fuzz {
    use super::parse;

    #[test]
    fn key_command_output() {
        fn check(input: &[u8]) {
            if let Ok((token, _)) = parse(&String::from_utf8_lossy(input), 1000) {
                assert!(reqwest::header::HeaderValue::from_str(token.expose()).is_ok());
            }
        }
        let seeds = [
            "tok.en\n",
            r#"{"access_token": "a", "expires_in": 1, "expiry": "2030-01-01T00:00Z"}"#,
        ];
        let words = "\"token\": \"expires_on\": -1e300 1e300 \\n { } [ ]";
        hermes_fuzz::Target { seeds: &seeds, words, cases: 300, linear: true, check }.run();
    }
}
