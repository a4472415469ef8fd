//! Edits one variable in a `.env` text, so that `sh` reads the same value.

use super::{DotEnv, Entry};
use crate::text;

/// Gives `name` one line with `value`, or nothing if the result would not read back as meant.
pub(crate) fn set(original: &str, name: &str, value: &str) -> Option<String> {
    let file = DotEnv::parse(original);
    let edited = match file.entries.iter().find(|entry| entry.name == name) {
        // The first line takes the value, as later lines may refer to it.
        Some(first) => {
            let mut edited =
                without(original, &file, |entry| entry.name == name && entry.line != first.line);
            let rest = &original[first.value_span.end..first.span.end];
            let glued = rest.starts_with('#') || value.is_empty() && rest.contains('#');
            let name_end =
                original[..first.value_span.start].trim_end().strip_suffix('=')?.trim_end().len();
            edited.replace_range(
                name_end..first.value_span.end,
                &format!("={}", quoted(value, glued)),
            );
            edited
        }
        None => {
            let newline = text::newline(original);
            let open_line = !original.is_empty() && !original.ends_with(['\n', '\r']);
            let separator = if open_line { newline } else { "" };
            format!("{original}{separator}{name}={}{newline}", quoted(value, false))
        }
    };
    let after = DotEnv::parse(&edited);
    let is_named = |entry: &Entry| entry.name == name;
    let is_alone = after.entries.iter().filter(|entry| is_named(entry)).count() == 1;
    let reads_back = is_alone && after.last(name)?.value(|_| None)? == value;
    (reads_back && others(&after, is_named) == others(&file, is_named)).then_some(edited)
}

/// Takes entries out, or gives nothing if a stray quote would then swallow other lines.
pub(crate) fn remove(original: &str, unwanted: impl Fn(&Entry) -> bool) -> Option<String> {
    let file = DotEnv::parse(original);
    let edited = without(original, &file, &unwanted);
    (others(&DotEnv::parse(&edited), |_| false) == others(&file, unwanted)).then_some(edited)
}

fn others(file: &DotEnv, edited: impl Fn(&Entry) -> bool) -> Vec<(&str, String)> {
    let kept = file.entries.iter().filter(|entry| !edited(entry));
    kept.map(|entry| (entry.name.as_str(), entry.template())).collect()
}

fn without(original: &str, file: &DotEnv, unwanted: impl Fn(&Entry) -> bool) -> String {
    let mut kept = String::new();
    let mut done = 0;
    for entry in file.entries.iter().filter(|entry| unwanted(entry)) {
        kept.push_str(&original[done..entry.span.start]);
        done = entry.span.end;
    }
    kept + &original[done..]
}

fn quoted(value: &str, always: bool) -> String {
    if !always
        && value.chars().all(|next| next.is_ascii_alphanumeric() || "_@%+=:,./-".contains(next))
    {
        return value.to_owned();
    }
    if takes_single_quotes(value) {
        return format!("'{value}'");
    }
    let mut out = String::from('"');
    for next in value.chars() {
        out.extend("\"\\$`".contains(next).then_some('\\'));
        out.push(next);
    }
    out + "\""
}

/// Inside single quotes every reader leaves `$` alone, but they differ on `\` and `'`.
fn takes_single_quotes(value: &str) -> bool {
    value.contains(['$', '`']) && !value.contains(['\'', '\\'])
}

/// How Python Hermes would misread the line that [`set`] writes, if it would.
pub(crate) fn python_difference(name: &str, value: &str) -> Option<&'static str> {
    let is_credential = ["_TOKEN", "_SECRET", "_KEY"].iter().any(|suffix| name.ends_with(suffix));
    if value.contains("${") {
        Some("it expands ${...} in any quotes")
    } else if value.contains(['$', '`']) && !takes_single_quotes(value) {
        Some("it keeps the backslash that protects $ and `")
    } else if value.contains('\n') && value.lines().any(|line| line.trim() != line) {
        Some("it trims each line")
    } else if is_credential && !value.is_ascii() {
        Some("it drops characters outside ASCII from credentials")
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_removal_that_would_let_a_stray_quote_swallow_other_lines_is_refused() {
        let without_a = |text| remove(text, |entry| entry.name == "A");
        assert_eq!(without_a("B=\"open\nA=\"1\"\nKEY=2\nD=x\"\n"), None);
        assert_eq!(without_a("B=\"open\nA=\"1\"\nKEY=2\n").unwrap(), "B=\"open\nKEY=2\n");
    }
}
