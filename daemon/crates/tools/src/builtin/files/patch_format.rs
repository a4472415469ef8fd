//! The multi-file patch format (V4A): its grammar, and where its hunks go.

use super::endings::Edit;
use super::matching::{Indents, Tolerance};

/// Each hunk and `@@` line is sought in the whole file. This much is searched for one update.
const MAX_SEARCHED_BYTES: usize = 256 << 20;

#[derive(Debug, PartialEq)]
pub(super) enum Operation<'a> {
    Add { path: &'a str, content: String },
    Delete { path: &'a str },
    Update { path: &'a str, move_to: Option<&'a str>, hunks: Vec<Hunk<'a>> },
}

#[derive(Debug, Default, PartialEq)]
pub(super) struct Hunk<'a> {
    /// Text from `@@` lines: the hunk is at or after the lines that hold it.
    anchors: Vec<&'a str>,
    /// Each line with its mark: space, minus or plus.
    lines: Vec<(char, &'a str)>,
    at_end: bool,
}

pub(super) fn parse(patch: &str) -> Result<Vec<Operation<'_>>, String> {
    let mut lines = patch.lines().zip(1..).peekable();
    let mut operations = Vec::new();
    let (mut begun, mut ended) = (false, false);
    while let Some((line, number)) = lines.next() {
        let mut body = || {
            let in_body = |(line, _): &(&str, usize)| {
                directive(line).is_none_or(|(name, _)| name == "End of File" || name == "Move to")
            };
            let mut body: Vec<_> = std::iter::from_fn(|| lines.next_if(in_body)).collect();
            while body.pop_if(|(line, _)| line.is_empty()).is_some() {}
            body
        };
        match directive(line) {
            Some(("Begin Patch", _)) => (begun, ended) = (true, false),
            Some(("End Patch", _)) => ended = true,
            Some((name, "")) => return Err(format!("line {number}: `*** {name}` lacks a path")),
            Some(("Add File", path)) => {
                operations.push(Operation::Add { path, content: added(&body())? })
            }
            Some(("Delete File", path)) => {
                body();
                operations.push(Operation::Delete { path });
            }
            Some(("Update File", path)) => operations.push(update(path, None, &body())?),
            Some(("Move File", paths)) => {
                let (from, to) = paths
                    .split_once("->")
                    .filter(|(from, to)| !from.is_empty() && !to.is_empty())
                    .ok_or_else(|| format!("line {number}: write `*** Move File: old -> new`"))?;
                operations.push(update(from.trim(), Some(to.trim()), &body())?);
            }
            // A code fence or a sentence around the patch.
            None if !begun || ended || line.trim().is_empty() => {}
            _ => {
                return Err(format!(
                    "line {number}: expected `*** Update File:`, `*** Add File:`, `*** Delete File:` or `*** Move File:`"
                ));
            }
        }
    }
    match (operations.is_empty(), begun && !ended) {
        (true, _) => Err("it names no file; start each change with `*** Update File: path`".into()),
        (_, true) => Err("`*** End Patch` is missing, so it may have been cut short".into()),
        _ => Ok(operations),
    }
}

/// The name and argument of a `*** Name: argument` line.
fn directive(line: &str) -> Option<(&str, &str)> {
    let rest = line.strip_prefix("***")?.trim();
    let (name, argument) = rest.split_once(':').unwrap_or((rest, ""));
    Some((name.trim_end_matches([' ', '*']), argument.trim()))
}

fn added(body: &[(&str, usize)]) -> Result<String, String> {
    let lines =
        body.iter().filter(|(line, _)| !line.starts_with("@@") && !line.starts_with("*** End"));
    lines
        .map(|&(line, number)| match line.strip_prefix('+') {
            Some(text) => Ok(format!("{text}\n")),
            None if line.is_empty() => Ok("\n".to_owned()),
            None => Err(format!("line {number}: each line of a new file starts with `+`")),
        })
        .collect()
}

fn update<'a>(
    path: &'a str,
    mut move_to: Option<&'a str>,
    body: &[(&'a str, usize)],
) -> Result<Operation<'a>, String> {
    let (mut hunks, mut hunk) = (Vec::new(), Hunk::default());
    for &(line, number) in body {
        if let Some(anchor) = line.strip_prefix("@@") {
            if !hunk.lines.is_empty() {
                hunks.push(std::mem::take(&mut hunk));
            }
            // A unified diff's line numbers are ignored: models cannot count them.
            let numbered = anchor.trim_start().starts_with('-').then(|| anchor.split_once("@@"));
            let anchor = numbered.flatten().map_or(anchor, |(_, after)| after);
            hunk.anchors.extend(
                Some(anchor.trim().trim_end_matches("@@").trim()).filter(|a| !a.is_empty()),
            );
            continue;
        }
        match (directive(line), line.chars().next()) {
            (Some(("Move to", "")), _) => {
                return Err(format!("line {number}: `*** Move to` lacks a path"));
            }
            (Some(("Move to", to)), _) => move_to = Some(to),
            (Some(_), _) => hunk.at_end = true,
            (_, Some(mark @ (' ' | '-' | '+'))) => hunk.lines.push((mark, &line[1..])),
            (_, None) if hunk.lines.is_empty() => {}
            _ if line.starts_with("\\ No newline") => {}
            _ if line.starts_with("```") && body.last() == Some(&(line, number)) => {}
            _ => hunk.lines.push((' ', line)),
        }
    }
    hunks.extend((!hunk.lines.is_empty()).then_some(hunk));
    let changes = hunks.iter().flat_map(|hunk| &hunk.lines).any(|(mark, _)| *mark != ' ');
    if !changes && move_to.is_none() {
        return Err(format!("the update of {path} has no line that starts with `+` or `-`"));
    }
    Ok(Operation::Update { path, move_to, hunks })
}

/// Why a hunk has no place, and the lines that it looked for.
#[derive(Debug)]
pub(super) struct Misfit {
    pub reason: String,
    pub wanted: String,
}

/// The edits that `hunks` make in `text`, which ends with a line feed unless it is empty.
pub(super) fn edits(text: &str, hunks: &[Hunk]) -> Result<Vec<Edit>, Misfit> {
    let searches: usize = hunks.iter().map(|hunk| 1 + hunk.anchors.len()).sum();
    if searches.saturating_mul(text.len()) > MAX_SEARCHED_BYTES {
        let reason = "there are too many hunks for a file of this size; split the patch".into();
        return Err(Misfit { reason, wanted: String::new() });
    }
    let lines: Vec<&str> = text.split_terminator('\n').collect();
    let offset =
        |at: usize| lines.get(at).map_or(text.len(), |l| l.as_ptr().addr() - text.as_ptr().addr());
    let (mut edits, mut cursor) = (Vec::<Edit>::new(), 0);
    for (hunk, number) in hunks.iter().zip(1..) {
        let old: Vec<&str> = hunk.lines.iter().filter(|l| l.0 != '+').map(|l| l.1).collect();
        let mut at = locate(&lines, hunk, &old, cursor).map_err(|reason| Misfit {
            reason: format!("hunk {number} {reason}"),
            wanted: old.join("\n"),
        })?;
        let indents = Indents::new(&old, &lines[at..]);
        for run in hunk.lines.chunk_by(|a, b| (a.0 == ' ') == (b.0 == ' ')) {
            let end = at + run.iter().filter(|(mark, _)| *mark != '+').count();
            if run[0].0 != ' ' {
                let added = run.iter().filter(|(mark, _)| *mark == '+');
                let text = added.map(|(_, line)| indents.apply(line) + "\n").collect();
                edits.push(Edit { range: offset(at)..offset(end), text });
            }
            at = end;
        }
        // The next hunk may share this one's last lines of context.
        let trailing = hunk.lines.iter().rev().take_while(|(mark, _)| *mark == ' ').count();
        cursor = if trailing == hunk.lines.len() { at } else { at - trailing };
    }
    edits.sort_by_key(|edit| (edit.range.start, edit.range.end));
    if edits.windows(2).any(|pair| pair[0].range.end > pair[1].range.start) {
        return Err(Misfit {
            reason: "two hunks change the same lines".into(),
            wanted: String::new(),
        });
    }
    Ok(edits)
}

/// The line at which a hunk starts. Hunks come in the file's order, so it is sought from `cursor`.
fn locate(lines: &[&str], hunk: &Hunk, old: &[&str], cursor: usize) -> Result<usize, String> {
    let mut anchor = None;
    for wanted in &hunk.anchors {
        let from = anchor.map_or(cursor, |at| at + 1);
        let order = || (from..lines.len()).chain(0..from.min(lines.len()));
        let whole = order().find(|&at| lines[at].trim() == *wanted);
        anchor = whole.or_else(|| order().find(|&at| lines[at].contains(wanted))).or(anchor);
    }
    if old.is_empty() {
        return match anchor {
            Some(at) if !hunk.at_end => Ok(at + 1),
            _ if hunk.at_end || hunk.anchors.is_empty() => Ok(lines.len()),
            _ => Err("follows an `@@` line that is not in the file".into()),
        };
    }
    let found = || Tolerance::ALL.iter().map(|tolerance| tolerance.find(lines, old));
    // A loose match under the anchor is meant sooner than an exact one elsewhere.
    if let Some(anchor) = anchor.filter(|_| !hunk.at_end)
        && let Some(at) = found().flatten().find(|at| at + old.len() > anchor)
    {
        return Ok(at);
    }
    let places = found().find(|places| !places.is_empty()).ok_or("does not match the file")?;
    let after: Vec<usize> = places.iter().copied().filter(|&at| at >= cursor).collect();
    match (&after[..], &places[..]) {
        (_, [.., last]) if hunk.at_end => Ok(*last),
        ([only], _) | ([], [only]) => Ok(*only),
        _ => Err(format!(
            "matches in {} places; add lines of context, or an `@@` line that comes before it",
            places.len()
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::super::endings::{apply, plain};
    use super::*;

    fn patched(text: &str, body: &str) -> Result<String, String> {
        let patch = format!("*** Begin Patch\n*** Update File: f\n{body}\n*** End Patch");
        let [Operation::Update { hunks, .. }] = &parse(&patch)?[..] else { panic!() };
        Ok(apply(text, &edits(&plain(text), hunks).map_err(|misfit| misfit.reason)?))
    }

    #[test]
    fn every_operation_parses_inside_a_fence() {
        let patch = "```\r\n*** Begin Patch\r\n*** Add File: a b\r\n+x\r\n+\r\n*** Delete File: c\r\n\
                     *** Move File: d -> e\r\n*** Update File: f\r\n*** Move to: g\r\n*** End Patch\r\n```";
        let moved = |path, to| Operation::Update { path, move_to: Some(to), hunks: vec![] };
        let add = Operation::Add { path: "a b", content: "x\n\n".into() };
        let expected = [add, Operation::Delete { path: "c" }, moved("d", "e"), moved("f", "g")];
        assert_eq!(parse(patch).unwrap(), expected);
    }

    #[test]
    fn a_bad_patch_says_what_is_wrong() {
        for (patch, reason) in [
            ("--- a\n+++ b\n", "names no file"),
            ("*** Begin Patch\n*** Add File: a\n+x", "cut short"),
            ("*** Add File: a\nx", "line 2"),
            ("*** Update File:\n+x", "lacks a path"),
            ("*** Update File: a\n x", "no line that starts"),
            ("*** Move File: a", "old -> new"),
            ("*** Move File: a ->", "old -> new"),
            ("*** Update File: a\n*** Move to:", "lacks a path"),
            ("*** Rename File: a", "expected"),
        ] {
            assert!(parse(patch).unwrap_err().contains(reason), "{patch}");
        }
    }

    #[test]
    fn hunks_land_where_they_were_meant() {
        let twice = "fn a\n  x\nfn b\n  x\n";
        for (text, body, expected) in [
            (twice, "@@ fn b\n-  x\n+  y", "fn a\n  x\nfn b\n  y\n"),
            (twice, "@@ fn a @@\n-x\n+y", "fn a\n  y\nfn b\n  x\n"),
            (twice, "@@ -3,2 +3,2 @@\n fn b\n-  x", "fn a\n  x\nfn b\n"),
            (twice, "-  x\n+  y\n*** End of File", "fn a\n  x\nfn b\n  y\n"),
            (twice, "@@ fn a\n+  w", "fn a\n  w\n  x\nfn b\n  x\n"),
            ("a\nb\nc\n", "@@\n-c\n+C\n@@\n-a\n+A", "A\nb\nC\n"),
            ("a\nb\nc\n", "@@\n-a\n+A\n b\n@@\n b\n-c", "A\nb\n"),
            ("a \r\n\r\nb\r\n", " a\n\n-b\n+c\n+d", "a \r\n\r\nc\r\nd\r\n"),
            ("x\nfn b\n  x\n", "@@ fn b\n-x\n+y", "x\nfn b\n  y\n"),
            ("", "+a", "a\n"),
        ] {
            assert_eq!(patched(text, body).as_deref(), Ok(expected), "{body}");
        }
        assert!(patched(twice, "-  x\n+  y").unwrap_err().contains("2 places"));
        assert!(patched(twice, "-z").unwrap_err().contains("does not match"));
        assert!(patched("a\n", "@@\n-a\n+b\n@@\n-a\n+c").unwrap_err().contains("same lines"));
    }

    #[test]
    fn a_long_search_ends_or_is_refused() {
        let text = "a\n".repeat(60_000);
        let nearly = " a\n".repeat(30_000) + "-b";
        assert!(patched(&text, &nearly).unwrap_err().contains("does not match"));
        assert!(patched(&text, &"@@ b\n+c\n".repeat(2000)).unwrap_err().contains("too many hunks"));
    }
}
