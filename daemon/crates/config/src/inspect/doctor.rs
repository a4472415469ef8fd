//! `config check`, and the configuration's share of `doctor`.

use std::collections::HashMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use serde_json::Value;

use crate::edit::known::{self, Reader};
use crate::edit::{Author, Draft};
use crate::layers::File;
use crate::path::{self, Steps};
use crate::profile::blocking;
use crate::{Config, Error, Finding, Place, Profile, Result, Snapshot, Source, disk, mirror};

const LISTED_KEYS: usize = 40;

impl Snapshot {
    /// Errors, then warnings: broken files, unusable values, drift and unknown keys.
    pub fn check(&self) -> Vec<Finding> {
        let unknown = self.unread(Reader::Nobody).into_iter().filter_map(|steps| {
            let key = path::display(&steps);
            let is_variable =
                self.variables.stack(&key).any(|variable| variable.source == Source::ConfigScalar);
            let meant = known::suggestion(&steps)
                .filter(|_| !is_variable || key.contains(char::is_lowercase));
            let hint =
                meant.as_ref().map(|meant| format!("; did you mean {meant}?")).unwrap_or_default();
            let place = self.layers.yaml.place(self.layers.yaml.content.line(&steps));
            (meant.is_some() || !is_variable).then(|| {
                Finding::warning(format!("{key} is not a recognized config key{hint}")).at(place)
            })
        });
        let mut findings: Vec<_> = self
            .findings
            .iter()
            .chain(self.drift())
            .cloned()
            .chain(unknown)
            .chain(self.repeated_names())
            .collect();
        findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
        findings
    }

    fn repeated_names(&self) -> Vec<Finding> {
        let mut lines = HashMap::new();
        let entries = self.layers.dotenv.content.entries.iter();
        entries
            .filter_map(|entry| {
                let earlier = lines.insert(&entry.name, entry.line)?;
                let message = format!(
                    "{} is a duplicate of line {earlier}, and the last one counts",
                    entry.name
                );
                Some(Finding::warning(message).at(self.layers.dotenv.place(entry.line)))
            })
            .collect()
    }

    /// The outermost keys in the user's config.yaml that only `reader` reads.
    fn unread(&self, reader: Reader) -> Vec<Steps> {
        fn visit(node: &Value, at: &mut Steps, wanted: Reader, found: &mut Vec<Steps>) {
            for (name, child) in node.as_object().into_iter().flatten() {
                at.push(name.clone());
                match known::reader(at) {
                    reader if reader == wanted => found.push(at.clone()),
                    Reader::Nobody => {}
                    _ => visit(child, at, wanted, found),
                }
                at.pop();
            }
        }
        let mut found = Vec::new();
        visit(&self.layers.yaml.content.tree, &mut Vec::new(), reader, &mut found);
        found
    }

    fn ignored_settings(&self) -> Option<Finding> {
        let keys: Vec<_> =
            self.unread(Reader::PythonOnly).iter().map(|steps| path::display(steps)).collect();
        let more = keys
            .len()
            .checked_sub(LISTED_KEYS + 1)
            .map(|more| format!(" and {} more", more + 1))
            .unwrap_or_default();
        let listed = keys[..keys.len().min(LISTED_KEYS)].join(", ");
        let finding =
            Finding::note(format!("hermesd ignores these Python Hermes settings: {listed}{more}"));
        (!keys.is_empty()).then(|| finding.at(self.layers.yaml.place(None)))
    }

    /// The home and its files that others may read, with their modes. It blocks.
    fn loose_paths(&self) -> Vec<(PathBuf, u32)> {
        let files = [File::Yaml, File::DotEnv, File::OpDotEnv].map(|file| self.layers.path(file));
        let files = files.into_iter().filter_map(|path| Some((path, disk::loose_mode(path)?)));
        let home = disk::loose_mode(self.home())
            .filter(|mode| mode & 0o022 != 0)
            .map(|mode| (self.home(), mode));
        files.chain(home).map(|(path, mode)| (path.to_owned(), mode)).collect()
    }
}

impl Config {
    /// What is wrong with a profile's configuration, worst first.
    pub async fn diagnose(&self, profile: &Profile) -> Result<Vec<Finding>> {
        let mut findings = profile
            .inspect(|files| {
                let snapshot = files.snapshot();
                let loose = snapshot.loose_paths().into_iter();
                let loose = loose.map(|(path, mode)| Finding::warning(format!("mode {mode:o} lets other users in")).at(Place::new(&path, None)));
                let dotenv = &snapshot.layers.dotenv;
                let encoded = (dotenv.error.is_none() && !files.is_plain_utf8(File::DotEnv))
                    .then(|| Finding::note("a shell cannot read this file as hermesd does; save it as UTF-8 without a BOM").at(dotenv.place(None)));
                snapshot.check().into_iter().chain(loose).chain(encoded).chain(snapshot.ignored_settings()).collect::<Vec<_>>()
            })
            .await?;
        findings.splice(0..0, self.port_clashes(profile));
        findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
        Ok(findings)
    }

    fn port_clashes(&self, profile: &Profile) -> Vec<Finding> {
        let address = |profile: &Profile| {
            let snapshot = profile.snapshot();
            let (host, port) =
                (snapshot.get(&crate::keys::api::HOST), snapshot.get(&crate::keys::api::PORT));
            (snapshot.get(&crate::keys::api::ENABLED) && port != 0)
                .then(|| (host.replace("localhost", "127.0.0.1"), port))
        };
        let Some((host, port)) = address(profile) else { return Vec::new() };
        let overlaps = |other: &str| {
            other == host || [other, &host].iter().any(|host| ["0.0.0.0", "::"].contains(host))
        };
        let others = self.all().into_iter().filter(|other| other.name() != profile.name());
        others
            .filter(|other| address(other).is_some_and(|(host, other_port)| other_port == port && overlaps(&host)))
            .map(|other| {
                let (own, other) = (profile.name(), other.name());
                Finding::error(format!("the profiles {own} and {other} both want API port {port}; give one another with `hermesctl -p NAME config set API_SERVER_PORT PORT`"))
            })
            .collect()
    }
}

impl Profile {
    /// Mends what can be mended without changing any value in force, and says what it did.
    pub async fn repair(&self, author: impl Into<Author>) -> Result<Vec<String>> {
        let outcome = self
            .change("doctor --fix", author.into(), |draft, _| {
                draft.repair()?;
                Ok(Box::new(|_, _| ()))
            })
            .await?;
        let snapshot = self.snapshot();
        blocking(move || {
            let mut done = outcome.notes;
            for (path, mode) in snapshot.loose_paths() {
                fs::set_permissions(&path, Permissions::from_mode(mode & 0o700))
                    .map_err(Error::io("change the mode of", &path))?;
                done.push(format!("Made {} private", path.display()));
            }
            Ok(done)
        })
        .await?
    }
}

impl Draft {
    fn repair(&mut self) -> Result<()> {
        let before = self.before.clone();
        let dotenv = &before.layers.dotenv;
        if before.layers.yaml.error.is_some() || dotenv.error.is_some() {
            return Ok(());
        }
        for twin in mirror::twins() {
            let lines: Vec<_> =
                dotenv.content.entries.iter().filter(|entry| entry.name == twin.variable).collect();
            let stale = match twin.value(&self.tree).map(crate::scalar::variable_text) {
                Some(value) => {
                    lines.len() > 1 || lines.iter().any(|entry| entry.template() != value)
                }
                None => lines.iter().any(|entry| self.mirrored.owns(entry)),
            };
            if stale {
                self.follow(&twin, None)?;
            }
        }
        let file = crate::dotenv::DotEnv::parse(&self.texts.dotenv);
        let last: HashMap<_, _> =
            file.entries.iter().map(|entry| (entry.name.as_str(), entry.line)).collect();
        // An overridden line still counts if a reference may read it.
        let templates: String = file.entries.iter().map(crate::dotenv::Entry::template).collect();
        let is_dead = |entry: &crate::dotenv::Entry| {
            last.get(entry.name.as_str()) != Some(&entry.line)
                && !templates.contains(&format!("${{{}", entry.name))
        };
        let dead = file.entries.iter().filter(|entry| is_dead(entry));
        self.outcome.notes.extend(dead.map(|entry| {
            format!("Removed an overridden {} from {}", entry.name, dotenv.path.display())
        }));
        self.remove_lines(is_dead).map(drop)
    }
}
