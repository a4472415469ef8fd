//! What a command's or script's result says besides its output.

use hermes_sandbox::SavedOutput;
use serde_json::Value;

/// Adds a line to the result's `hint`.
pub(crate) fn add_hint(result: &mut Value, hint: Option<String>) {
    let Some(hint) = hint else { return };
    result["hint"] = match result["hint"].as_str() {
        Some(earlier) => format!("{earlier}\n{hint}").into(),
        None => hint.into(),
    };
}

/// Names, under `field`, the file that has what the result leaves out.
pub(crate) fn add_saved_output(result: &mut Value, field: &str, saved: Option<SavedOutput>) {
    let Some(SavedOutput { path, is_whole }) = saved else { return };
    result[field] = path.to_string_lossy().into();
    let holds = if is_whole { "all of the text" } else { "only the start of the text" };
    add_hint(
        result,
        Some(format!("{field} has {holds}; use read_file, search_files or grep on it.")),
    );
}
