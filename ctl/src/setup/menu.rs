//! Picking one entry from a list that may be long.

use crate::output::{Tone, paint_stderr, safe};
use crate::prompt;

/// With its heading and the question, a list of models then fits a terminal of 24 lines.
const MOST_SHOWN: usize = 20;

pub struct Entry {
    pub value: String,
    pub note: String,
}

/// Takes a number or a whole value; other text narrows the list. If `open` is set, text that
/// matches nothing is taken as it is. Enter alone takes `default`.
pub async fn pick(
    noun: &str,
    entries: &[Entry],
    default: Option<&str>,
    open: bool,
) -> anyhow::Result<String> {
    let mut shown: Vec<&Entry> = entries.iter().collect();
    let most = if open { MOST_SHOWN } else { entries.len() };
    show(&shown, most);
    let label = default.map_or(format!("{noun}: "), |value| format!("{noun} [{value}]: "));
    loop {
        let answer = prompt::line(&label).await?;
        let numbered = answer.parse::<usize>().ok().filter(|number| *number <= most);
        let numbered = numbered.and_then(|number| shown.get(number.checked_sub(1)?).copied());
        if let Some(entry) = numbered.or_else(|| entries.iter().find(|entry| entry.value == answer))
        {
            return Ok(entry.value.clone());
        }
        match default {
            Some(value) if answer.is_empty() => return Ok(value.to_owned()),
            None if answer.is_empty() => continue,
            _ => {}
        }
        let wanted = answer.to_lowercase();
        let matches = |entry: &&Entry| {
            format!("{} {}", entry.value, entry.note).to_lowercase().contains(&wanted)
        };
        let narrowed: Vec<_> = entries.iter().filter(matches).collect();
        if !narrowed.is_empty() {
            shown = narrowed;
            show(&shown, most);
        } else if !open {
            errln!("That is not in the list.");
        } else if entries.is_empty()
            || prompt::confirm(&format!("{answer} is not in the list. Use it?"), false).await?
        {
            return Ok(answer);
        }
    }
}

fn show(entries: &[&Entry], most: usize) {
    let first = &entries[..entries.len().min(most)];
    let width = first.iter().map(|entry| entry.value.chars().count()).max().unwrap_or(0);
    for (number, entry) in (1..).zip(first) {
        match entry.note.as_str() {
            "" => errln!("{number:4}  {}", safe(&entry.value)),
            note => errln!(
                "{number:4}  {:width$}  {}",
                safe(&entry.value),
                paint_stderr(Tone::Dim, note)
            ),
        }
    }
    if entries.len() > most {
        errln!("      and {} more; type part of a name to search", entries.len() - most);
    }
}
