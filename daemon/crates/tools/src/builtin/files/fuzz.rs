use hermes_fuzz::{Target, fields};

use super::endings::{apply, plain};
use super::matching::{Tolerance, replacements};
use super::patch_format::{Operation, edits, parse};

/// Each input is a file, a patch, and another version of the file.
#[test]
fn patch() {
    let seeds = [
        "fn a\n\tx\nfn b\n\tx “y”\n\0*** Begin Patch\n*** Update File: f\n@@ fn b\n-  x \"y\"\n+    z\n*** End of File\n*** End Patch\0fn a\nfn c\n",
        "a\r\n\r\nb\r\nc\r\n\0*** Move File: d -> e\n@@ -1 +1 @@\n a\n\n-b\n@@\n+d\n*** Add File: g\n+x\n\0a\n",
        "  a…\n  b\n\0a...\nb\n\0*** End Patch\n@@\n",
    ];
    let words = "*** @@ + - -> : ``` \n+ \n- \n@@ \r\n File Move to Delete … “ \\n a";
    Target { seeds: &seeds, words, cases: 800, linear: true, check }.run();
}

fn check(input: &[u8]) {
    let [raw, patch, other] = fields(input);
    let raw = raw + "\n";
    let text = plain(&raw);
    let mut attempts = Vec::new();
    for operation in parse(&patch).unwrap_or_default() {
        let (Operation::Add { path, .. }
        | Operation::Delete { path }
        | Operation::Update { path, .. }) = operation;
        assert_ne!(path, "");
        if let Operation::Update { hunks, move_to, .. } = operation {
            assert_ne!(move_to, Some(""));
            attempts.extend(edits(&text, &hunks));
        }
    }
    if !patch.is_empty() {
        attempts.push(replacements(&text, &plain(&patch), &plain(&other), 8));
    }
    for edits in attempts {
        let mut expected = text.clone();
        edits.iter().rev().for_each(|edit| expected.replace_range(edit.range.clone(), &edit.text));
        assert_eq!(apply(&raw, &edits).replace('\r', ""), expected.replace('\r', ""));
    }
    let lines: Vec<_> = text.split('\n').collect();
    let wanted = &lines[..lines.len().min(1 + input.len() % 5)];
    let starts = (0..lines.len()).filter(|&at| lines[at..].starts_with(wanted));
    assert_eq!(Tolerance::Exact.find(&lines, wanted), starts.collect::<Vec<_>>());
    check_round_trip(&(raw.replace('\r', "")), &(other.replace('\r', "") + "\n"));
}

/// A patch that is written from two versions turns one into the other, with either line ending.
fn check_round_trip(old: &str, new: &str) {
    let shared = old.lines().zip(new.lines()).take_while(|(old, new)| old == new).count();
    let context = old.lines().take(shared).map(|line| format!(" {line}\n"));
    let removed = old.lines().skip(shared).map(|line| format!("-{line}\n"));
    let added = new.lines().skip(shared).map(|line| format!("+{line}\n"));
    let body: String = context.chain(removed).chain(added).collect();
    if old != new {
        let patch = format!("*** Begin Patch\n*** Update File: f\n{body}*** End Patch");
        let [Operation::Update { hunks, .. }] = &parse(&patch).unwrap()[..] else { panic!() };
        let edits = edits(old, hunks).unwrap();
        assert_eq!(apply(old, &edits), new);
        assert_eq!(apply(&old.replace('\n', "\r\n"), &edits), new.replace('\n', "\r\n"));
    }
}
