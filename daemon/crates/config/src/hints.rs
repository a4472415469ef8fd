//! Slips in config.yaml that look like spaces, and that the parser names badly or not at all.

use crate::finding::Flaw;
use crate::yaml::Document;

const NO_BREAK_SPACE: char = '\u{a0}';

/// Parses config.yaml, with such slips named in its error or among its warnings.
pub(crate) fn parse(text: &str) -> Result<Document, Flaw> {
    match Document::parse(text) {
        Ok(mut document) => {
            document.warnings.extend(no_break_space(text));
            Ok(document)
        }
        Err(flaw) => {
            // The parser names the line on which the value before the slip starts, or the next.
            let is_near =
                |slip: &Flaw| slip.line.zip(flaw.line).is_some_and(|(a, b)| a.abs_diff(b) <= 1);
            Err(tab(text, &flaw).or_else(|| no_break_space(text).filter(is_near)).unwrap_or(flaw))
        }
    }
}

fn numbered(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..).zip(text.lines())
}

fn indent(line: &str) -> &str {
    &line[..line.len() - line.trim_start().len()]
}

fn tab(text: &str, flaw: &Flaw) -> Option<Flaw> {
    let from =
        flaw.line.filter(|_| flaw.cause.split([' ', ',']).any(|word| word.starts_with("tab")))?;
    let (line, _) =
        numbered(text).find(|(number, line)| *number >= from && indent(line).contains('\t'))?;
    Some(Flaw::new(line, "invalid YAML: this line is indented with a tab; use spaces"))
}

fn no_break_space(text: &str) -> Option<Flaw> {
    let (line, _) = numbered(text).find(|(_, line)| {
        let after_key =
            line.trim_start().split_once(':').filter(|(key, _)| !key.contains([' ', '#']));
        indent(line).contains(NO_BREAK_SPACE)
            || after_key.is_some_and(|(_, rest)| rest.starts_with(NO_BREAK_SPACE))
    })?;
    Some(Flaw::new(
        line,
        "this line has a no-break space, as web pages do, where YAML needs a plain one",
    ))
}
