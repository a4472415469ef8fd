//! Which categories a command falls into.

mod code;
mod data;
mod discard;
mod files;
#[cfg(test)]
mod fuzz;
mod inline;
mod paths;
mod processes;
#[cfg(test)]
mod tests;
mod words;

pub use self::inline::own_code_looks_harmless;
use super::risk::{Level, Risk};
use super::shell::{Place, Reading, Scope, Sign};

/// Each category once, in the order found.
pub(super) fn risks(reading: &Reading, place: &Place) -> Vec<Risk> {
    let mut found = Vec::new();
    for call in &reading.calls {
        if matches!(&call.args[..], [only] if only == "--help" || only == "--version") {
            continue;
        }
        let mut risks = files::risks(call, place);
        risks.extend(data::risks(call));
        risks.extend(processes::risk(call));
        risks.extend(code::risk(call));
        found.extend(risks.into_iter().map(|risk| in_scope(risk, &call.scope)));
    }
    for (path, scope) in &reading.writes {
        found.extend(paths::writing(path, place).map(|risk| in_scope(risk, scope)));
    }
    found.extend(code::runs_what_it_made_executable(&reading.calls).then_some(Risk::ChmodAndRun));
    found.extend(processes::kills_what_a_search_found(&reading.calls).then_some(Risk::ForceKill));
    found.extend(reading.signs.iter().map(|sign| match sign {
        Sign::Unparsed => Risk::Unparsed,
        Sign::ComputedProgram => Risk::ComputedProgram,
        Sign::RunsFetchedText => Risk::RemoteCode,
        Sign::RunsPipedText => Risk::PipedCode,
        Sign::ForkBomb => Risk::ForkBomb,
    }));
    let mut distinct = Vec::new();
    for risk in found {
        if !distinct.contains(&risk) {
            distinct.push(risk);
        }
    }
    distinct
}

/// The never-allowed list protects this machine; rebooting another is the operator's call.
fn in_scope(risk: Risk, scope: &Scope) -> Risk {
    if scope.elsewhere && risk.level() == Level::Never { Risk::Elsewhere } else { risk }
}
