//! The three programs that the `secrets:` block can run.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use hermes_process::Spawn;
use hermes_secret::Secret;
use serde::Deserialize;

use crate::dotenv::DotEnv;
use crate::keys::secrets as key;
use crate::{Snapshot, Source, text};

const MAX_OUTPUT: usize = 1 << 20;

#[derive(Clone, PartialEq)]
pub(super) struct Program {
    kind: Kind,
    timeout: Duration,
    pub overrides: bool,
}

#[derive(Clone, PartialEq)]
enum Kind {
    OnePassword {
        references: BTreeMap<String, String>,
        account: Option<String>,
        binary: Option<String>,
        token: Option<Secret>,
    },
    Bitwarden {
        project: Option<String>,
        server: Option<String>,
        token: Option<Secret>,
    },
    Command(Option<String>),
}

#[derive(Deserialize)]
struct BitwardenSecret {
    key: String,
    value: String,
}

impl Program {
    pub fn enabled(snapshot: &Snapshot) -> Vec<Self> {
        let token = |name| {
            snapshot
                .var(&snapshot.get::<String>(name))
                .filter(|token| !token.is_empty())
                .map(Secret::new)
        };
        let program = |kind, timeout, overrides| Self {
            kind,
            timeout: Duration::from_secs_f64(snapshot.get(timeout)),
            overrides: snapshot.get(overrides),
        };
        let mut programs = Vec::new();
        if snapshot.get(&key::ONEPASSWORD_ENABLED) {
            let kind = Kind::OnePassword {
                references: snapshot.get(&key::ONEPASSWORD_ENV),
                account: snapshot.get(&key::ONEPASSWORD_ACCOUNT),
                binary: snapshot.get(&key::ONEPASSWORD_BINARY),
                token: token(&key::ONEPASSWORD_TOKEN_ENV),
            };
            programs.push(program(kind, &key::ONEPASSWORD_TIMEOUT, &key::ONEPASSWORD_OVERRIDE));
        }
        if snapshot.get(&key::BITWARDEN_ENABLED) {
            let kind = Kind::Bitwarden {
                project: snapshot.get(&key::BITWARDEN_PROJECT_ID),
                server: snapshot.get(&key::BITWARDEN_SERVER_URL),
                token: token(&key::BITWARDEN_TOKEN_ENV),
            };
            programs.push(program(kind, &key::BITWARDEN_TIMEOUT, &key::BITWARDEN_OVERRIDE));
        }
        if snapshot.get(&key::COMMAND_ENABLED) {
            programs.push(program(
                Kind::Command(snapshot.get(&key::COMMAND)),
                &key::COMMAND_TIMEOUT,
                &key::COMMAND_OVERRIDE,
            ));
        }
        programs
    }

    /// Its block in config.yaml.
    pub fn label(&self) -> &'static str {
        match self.kind {
            Kind::OnePassword { .. } => "secrets.onepassword",
            Kind::Bitwarden { .. } => "secrets.bitwarden",
            Kind::Command(_) => "secrets.command",
        }
    }

    pub fn name(&self) -> &'static str {
        self.label().trim_start_matches("secrets.")
    }

    pub fn is_mapped(&self) -> bool {
        matches!(self.kind, Kind::OnePassword { .. })
    }

    /// Adds what it can fetch to `values`, also when it fails in part.
    pub async fn run(
        &self,
        snapshot: &Snapshot,
        values: &mut BTreeMap<String, Secret>,
    ) -> Result<(), String> {
        let deadline = Instant::now() + self.timeout;
        match &self.kind {
            Kind::Command(script) => {
                let script = script.as_ref().ok_or("set secrets.command.command")?;
                let output = self
                    .output(self.spawn(snapshot, "/bin/sh").args(["-c", script]), deadline)
                    .await?;
                values.extend(
                    DotEnv::parse(&output)
                        .entries
                        .iter()
                        .map(|entry| (entry.name.clone(), Secret::new(entry.template()))),
                );
                Ok(())
            }
            Kind::Bitwarden { project, server, token } => {
                let token = token
                    .as_ref()
                    .ok_or_else(|| format!("set {}", snapshot.get(&key::BITWARDEN_TOKEN_ENV)))?;
                let project = project.as_ref().ok_or("set secrets.bitwarden.project_id")?;
                // Python Hermes installs it in the home.
                let installed = snapshot.home().join("bin/bws");
                let binary = if tokio::fs::try_exists(&installed).await.unwrap_or(false) {
                    installed
                } else {
                    "bws".into()
                };
                let bws = self
                    .spawn(snapshot, binary)
                    .args(["secret", "list", project, "--output", "json"]);
                let bws = bws
                    .env("BWS_ACCESS_TOKEN", token.expose())
                    .env("NO_COLOR", "1")
                    .envs(server.iter().map(|url| ("BWS_SERVER_URL", url)));
                let listed: Vec<BitwardenSecret> =
                    serde_json::from_str(&self.output(bws, deadline).await?)
                        .map_err(|_| "bws did not print a list of secrets")?;
                values.extend(
                    listed.into_iter().map(|secret| (secret.key, Secret::new(secret.value))),
                );
                Ok(())
            }
            Kind::OnePassword { references, account, binary, token } => {
                let mut result = Ok(());
                for (name, reference) in references {
                    let op = self.spawn(snapshot, binary.as_deref().unwrap_or("op")).arg("read");
                    let op = op
                        .args(account.iter().flat_map(|account| ["--account", account]))
                        .args(["--", reference]);
                    let op = op.envs(
                        token.iter().map(|token| ("OP_SERVICE_ACCOUNT_TOKEN", token.expose())),
                    );
                    match self.output(op, deadline).await {
                        Ok(value) => drop(values.insert(
                            name.clone(),
                            Secret::new(value.strip_suffix('\n').unwrap_or(&value)),
                        )),
                        Err(cause) => result = result.and(Err(format!("{name}: {cause}"))),
                    }
                }
                result
            }
        }
    }

    /// The operator's own command gets the live environment; a vendor's CLI gets no other secret.
    fn spawn(&self, snapshot: &Snapshot, program: impl AsRef<std::ffi::OsStr>) -> Spawn {
        let variables = snapshot.vars().filter(|variable| {
            let (name, value) = (&variable.name, &variable.value);
            let is_ordinary = || {
                variable.source != Source::SecretSource
                    && !hermes_secret::is_secret_variable(name, value)
            };
            !name.starts_with("NOTIFY_")
                && match self.kind {
                    Kind::Command(_) => {
                        variable.supplier.is_none_or(|supplier| !supplier.starts_with("secrets."))
                    }
                    Kind::OnePassword { .. } => name.starts_with("OP_") || is_ordinary(),
                    Kind::Bitwarden { .. } => is_ordinary(),
                }
        });
        Spawn::new(program)
            .cwd(snapshot.home())
            .envs(variables.map(|variable| (&variable.name, &variable.value)))
            .env("PATH", snapshot.child_path())
    }

    async fn output(&self, program: Spawn, deadline: Instant) -> Result<String, String> {
        let left = deadline.saturating_duration_since(Instant::now());
        let ended = hermes_process::capture(program, left, MAX_OUTPUT)
            .await
            .map_err(|error| error.to_string())?;
        if ended.truncated {
            return Err("it printed more than the limit of 1 MiB".to_owned());
        } else if ended.timed_out {
            return Err(format!("it did not finish in {} s", self.timeout.as_secs_f64()));
        } else if ended.status.success() {
            return text::decode(&ended.stdout)
                .map(|(text, _)| text)
                .map_err(|_| "its output is not text".to_owned());
        }
        // What a script writes to stderr may be a trace of its secrets.
        let stderr = String::from_utf8_lossy(if matches!(self.kind, Kind::Command(_)) {
            &[]
        } else {
            &ended.stderr
        });
        let words: Vec<_> = stderr.split_whitespace().take(30).collect();
        let separator = if words.is_empty() { "" } else { ": " };
        Err(format!("it ended with {}{separator}{}", ended.status, words.join(" ")))
    }
}
