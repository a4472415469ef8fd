//! Why a search found nothing, and what to try next.

use hermes_sandbox::files::FileError;
use regex::Regex;

use crate::tool::ToolError;

const SKIPPED: &str = "Hidden, git-ignored and linked files are skipped unless path names them.";
const NOT_A_GLOB: &str =
    "pattern is a regex, not a glob: `.*` is any text, and target \"files\" finds files by name.";

/// A glob as a regular expression, if it is written like one.
pub(super) fn meant_as_regex(glob: &str) -> Option<Regex> {
    let has_signs = glob.contains(['\\', '^', '$', '|', '(', '+']) || glob.contains(".*");
    has_signs.then(|| Regex::new(glob).ok()).flatten()
}

pub(super) fn no_files(glob: &str) -> String {
    if glob.is_empty() {
        return format!("There is no file to search. {SKIPPED}");
    }
    format!(
        "No file matches `{glob}`. A glob is case-sensitive and relative to path, as in *.py, \
         *.{{c,h}} or src/**; it finds no directories. {SKIPPED}"
    )
}

/// For a pattern that no line of `searched` files has. `withheld` more may hold secrets.
pub(super) fn no_lines(pattern: &str, searched: usize, withheld: usize, local: bool) -> String {
    let mut hint = format!("No match in {searched} file(s); binary ones are not read. {SKIPPED}");
    if withheld > 0 {
        hint += &format!(" {withheld} file(s) that may hold secrets were left out.");
    }
    let advice = if looks_like_glob(pattern) {
        NOT_A_GLOB
    } else if pattern.contains("\\|") {
        "`\\|` is a literal bar; write `a|b` for either."
    } else if !pattern.is_ascii() && !local {
        "In this sandbox, text outside ASCII is found only in UTF-8 files."
    } else if pattern.contains(['(', '[', '$', '+', '?']) {
        "pattern is a regex: put \\ before ( [ $ + ? to find them as they are."
    } else {
        "(?i) ignores case."
    };
    format!("{hint} {advice}")
}

pub(super) fn failure(pattern: &str, error: FileError) -> ToolError {
    match error {
        FileError::Pattern(_) if looks_like_glob(pattern) => {
            ToolError::new(format!("{error}\n{NOT_A_GLOB}"))
        }
        other => other.into(),
    }
}

/// In a regex, a star nearly always follows a dot, a group or a class.
fn looks_like_glob(pattern: &str) -> bool {
    pattern.match_indices('*').any(|(at, _)| {
        let before = &pattern[..at];
        !before.ends_with(['.', ')', ']', ' ', '\\']) && before.chars().nth_back(1) != Some('\\')
    })
}
