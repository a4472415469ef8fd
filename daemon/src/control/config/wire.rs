//! The config crate's answers as messages.

use hermes_config::{
    Error, Explanation, Finding, Outcome, Overview, Place, Revision, Severity, ShownVariable,
    Snapshot,
};
use hermes_proto::v1;
use tonic::{Code, Response, Status};

use crate::control::lookup;

pub fn change(outcome: hermes_config::Result<Outcome>) -> Reply<v1::ConfigChange> {
    let Outcome { file, lines, notes, warnings, diff, .. } = outcome.map_err(status)?;
    Ok(Response::new(v1::ConfigChange {
        file: file.display().to_string(),
        lines,
        notes,
        warnings,
        diff,
    }))
}

pub fn paths(snapshot: &Snapshot) -> v1::ConfigPaths {
    v1::ConfigPaths {
        profile: snapshot.profile().to_owned(),
        config_file: snapshot.config_file().display().to_string(),
        env_file: snapshot.env_file().display().to_string(),
        managed_directory: snapshot.managed_directory().display().to_string(),
    }
}

pub fn overview(snapshot: &Snapshot, overview: Overview) -> v1::ConfigOverview {
    v1::ConfigOverview {
        paths: Some(paths(snapshot)),
        yaml: overview.yaml,
        json: overview.json,
        variables: overview.variables.into_iter().map(variable).collect(),
        managed_keys: overview.managed_keys,
        managed_variables: overview.managed_variables,
        warnings: snapshot
            .problem()
            .into_iter()
            .chain(snapshot.drift())
            .map(ToString::to_string)
            .collect(),
    }
}

pub fn variable(
    ShownVariable { name, value, source, origin }: ShownVariable,
) -> v1::ConfigVariable {
    v1::ConfigVariable { name, value, source: source.to_owned(), origin }
}

pub fn explanation(explanation: Explanation) -> v1::ConfigExplanation {
    let Explanation { key, help, value, layers, reason, command } = explanation;
    let layers = layers.into_iter().map(|layer| {
        let (file, line) = place(layer.place);
        v1::ConfigLayer {
            layer: layer.layer.to_owned(),
            file,
            line,
            name: layer.name,
            value: layer.value,
            verdict: layer.verdict.to_owned(),
        }
    });
    v1::ConfigExplanation {
        key,
        help,
        value,
        layers: layers.collect(),
        reason,
        command,
        warnings: Vec::new(),
    }
}

pub fn findings(findings: Vec<Finding>, fixed: Vec<String>) -> v1::ConfigFindings {
    let findings = findings.into_iter().map(|finding| {
        let (file, line) = place(finding.place);
        let severity = match finding.severity {
            Severity::Error => "error",
            Severity::Warning => "warning",
            Severity::Note => "note",
        };
        v1::ConfigFinding { severity: severity.to_owned(), file, line, message: finding.message }
    });
    v1::ConfigFindings { findings: findings.collect(), fixed }
}

pub fn revision(Revision { id, time, actor, action, changes, .. }: Revision) -> v1::ConfigRevision {
    let changes = changes.into_iter().map(|change| v1::ConfigRevisedKey {
        file: change.file,
        key: change.key,
        before: change.before,
        after: change.after,
    });
    v1::ConfigRevision { id, time, actor, action, changes: changes.collect() }
}

fn place(place: Option<Place>) -> (Option<String>, Option<u32>) {
    let line = place.as_ref().and_then(|place| u32::try_from(place.line?).ok());
    (place.map(|place| place.file.display().to_string()), line)
}

pub(super) type Reply<T> = Result<Response<T>, Status>;

pub(super) fn status(error: Error) -> Status {
    let code = match error {
        Error::NotSet(_) | Error::NoProfile(_) => Code::NotFound,
        Error::Invalid(_) => Code::InvalidArgument,
        Error::Refused(_) | Error::Broken(_) | Error::Io { .. } => Code::FailedPrecondition,
    };
    Status::new(code, lookup::bounded(error.to_string()))
}
