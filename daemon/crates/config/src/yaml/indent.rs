//! PyYAML lets the lines inside brackets and quotes start at any column; YAML 1.2 does not.
//! Such lines are indented for the parser, which keeps their meaning and their numbers.

use super::{Document, load, rewrite};
use crate::finding::Flaw;

const PADDING: &str = "                                ";
/// The bytes that may be parsed over all attempts.
const MAX_WORK: usize = 2 << 20;

/// The document, if `first` is only a complaint about such a line.
pub(super) fn load_leniently(text: &str, first: Flaw) -> Result<Document, Flaw> {
    let mut padded = text.to_owned();
    let mut flaw = first.clone();
    let mut work = 0;
    while work < MAX_WORK
        && let Some(line) = flaw.line.filter(|_| flaw.cause.contains("invalid indentation"))
    {
        // For a quoted value the parser names the line on which it opens.
        let skipped = line - usize::from(!flaw.cause.contains("quoted"));
        let mut lines: Vec<_> = padded.split_inclusive('\n').map(str::to_owned).collect();
        let Some(next) = lines.iter_mut().skip(skipped).find(|line| !line.starts_with(PADDING))
        else {
            break;
        };
        next.insert_str(0, PADDING);
        padded = lines.concat();
        work += padded.len();
        match load::load(&padded) {
            Ok(document) if rewrite::libyaml_accepts(text) => return Ok(document),
            Ok(_) => break,
            Err(next) => flaw = next,
        }
    }
    Err(first)
}
