use hermes_fuzz::{Target, chooser, fields};
use serde_json::{Value, json};

use super::rewrite::libyaml_accepts;
use super::{Document, block, parse_collection, rewrite};
use crate::edit::tree::{put, take};
use crate::path::{self, Steps};

#[test]
fn key_path() {
    let seeds = [r"a.m-1\.5.b[1][-1].c", "m.gpt-4.1.list.-1", r"models.opus[1m].a\\"];
    let words = r". \. \\ [ ] [0] [-1] + - 9223372036854775808 m gpt-4.1 list";
    Target { seeds: &seeds, words, cases: 700, linear: true, check: check_path }.run();
}

fn check_path(input: &[u8]) {
    let Ok(steps) = path::parse(&String::from_utf8_lossy(input)) else { return };
    assert_eq!(path::parse(&path::display(&steps)).unwrap(), steps);
    let mut tree = json!({"m": {"gpt-4": {}, "gpt-4.1": {"list": [1, [2], {"a.b": 3}]}}});
    let steps = path::resolve(&tree, &steps);
    if put(&mut tree, &steps, "new".into()).is_ok() {
        assert_eq!(path::get(&tree, &steps), Some(&"new".into()));
        assert_eq!(Document::parse(&block(&tree)).unwrap().into_tree(), tree);
        assert_eq!(take(&mut tree, &steps), Some("new".into()));
    }
}

/// Each input is a file, and a value to put somewhere in it.
#[test]
fn yaml_edit() {
    let seeds = [
        "# head\nmodel:\n  default: 'x' # why\n\n  # about\n  list:\n  - a\n  - b: 1\n    c: 2\n# tail\nz: 1\n\0off",
        "base: &b {mode: 0755, on: [1, 2.5]}\nuse:\n  <<: *b\n  own: ~\nuse2: *b\n\0[a, {b: c}]",
        "---\r\ntext: |\r\n  one\r\n  two\r\n# c\r\nfold: >-\r\n  x\r\nempty:\r\n\"q\": \"a\\n\"\0a: b",
        "a: [\n1,\n2]\nb:\n  c: 1\nb:\n  c: 2\n  d: {}\n...\n\0two\nlines",
    ];
    let words = ": - ? # , [ ] { } &a *a <<: | >+ !!str --- ... ~ 1e3 0x1f 12:30 \n\t k:";
    Target { seeds: &seeds, words, cases: 150, linear: true, check: check_edit }.run();
}

fn check_edit(input: &[u8]) {
    let [text, value] = fields(input);
    let Ok(document) = Document::parse(&text) else { return };
    assert_eq!(rewrite(&text, &document.tree, &[]).map(|same| same.text).as_ref(), Some(&text));

    let mut random = chooser(input);
    let (mut want, mut steps) = (Value::clone(&document.tree), Steps::new());
    loop {
        let children = match path::get(&want, &steps) {
            Some(Value::Object(entries)) => entries.keys().cloned().chain(["new".into()]).collect(),
            Some(Value::Array(items)) => (0..items.len()).map(|at| at.to_string()).collect(),
            _ => Vec::new(),
        };
        match random.choice(children) {
            Some(step) if steps.is_empty() || random.u8(..4) > 0 => steps.push(step),
            _ => break,
        }
    }
    if random.u8(..3) > 0 || take(&mut want, &steps).is_none() {
        put(&mut want, &steps, parse_collection(&value).unwrap_or(value.into())).unwrap();
    }
    let Some(edited) = rewrite(&text, &want, &steps) else { return };
    let after = Document::parse(&edited.text).unwrap();
    assert_eq!(*after.tree, want);
    assert!(libyaml_accepts(&edited.text) || !libyaml_accepts(&text));

    // Where each top-level key has lines of its own, those of the other keys stay as they are.
    let keys = document.tree.as_object().unwrap().keys();
    let mut starts: Vec<_> =
        keys.filter_map(|key| document.line(std::slice::from_ref(key))).collect();
    starts.sort_unstable();
    let lines: Vec<_> = text.lines().collect();
    let is_simple = !text.replace("\r\n", "\n").contains(['&', '\r', '<', '?'])
        && document.warnings.is_empty()
        && starts.iter().all(|&line| lines[line - 1].starts_with(char::is_alphabetic))
        && !lines.iter().take(starts.first().map_or(0, |first| *first)).any(|l| l.contains('{'));
    if is_simple && !starts.is_empty() {
        let first = document.line(&steps[..1]).unwrap_or(usize::MAX);
        let next = starts.iter().copied().find(|&line| line > first).unwrap_or(usize::MAX);
        let others = lines.iter().zip(1..).filter(|(_, number)| !(first..next).contains(number));
        let mut kept = edited.text.lines();
        for (line, _) in others.filter(|(line, _)| !line.trim().is_empty()) {
            assert!(kept.any(|kept| kept == *line), "{line:?} is not in {:?}", edited.text);
        }
    }
}
