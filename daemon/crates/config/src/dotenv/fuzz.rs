use hermes_fuzz::{Target, fields};

use super::{DotEnv, write};

/// Each input is a file, and a value to give `A`.
#[test]
fn dotenv() {
    let seeds = [
        "# c\nexport A='x y' # why\nB=\"two\nlines ${A:-d}\"\nC=${B}\n\0it's $5",
        "B=1\r\nA = \"\\\"q\\\\\"#c\r\nA=2\r\nD='C:\\dir\\'\0a\nb",
        "B=\"open\nA=\"1\"\nC=2\nD=x\"\n\0",
    ];
    let words = "A A= B= = export # ${ } :- $ ` \\$ \\n \r\n";
    Target { seeds: &seeds, words, cases: 600, linear: true, check }.run();
}

fn check(input: &[u8]) {
    let [text, value] = fields(input);
    let value = value.replace('\r', "");
    let file = DotEnv::parse(&text);
    assert!(file.entries.is_sorted_by(|a, b| a.span.end <= b.span.start && a.line < b.line));

    // Only a line that is skipped with a warning can stand in the way of an edit.
    let (set, removed) = (write::set(&text, "A", &value), write::remove(&text, |e| e.name == "A"));
    assert!(set.is_some() || !file.warnings.is_empty());
    assert!(removed.is_some() || !file.warnings.is_empty());
    if let Some(set) = &set {
        let after = DotEnv::parse(set);
        let entries = after.entries.iter().filter(|entry| entry.name == "A");
        let values: Vec<_> = entries.map(|entry| entry.value(|_| Some("expanded"))).collect();
        assert_eq!(values, [Some(value.clone())]);
        assert!(value.is_empty() || write::set(set, "A", &value).as_ref() == Some(set));
    }
    assert!(removed.as_ref().is_none_or(|removed| DotEnv::parse(removed).last("A").is_none()));
    for edited in set.iter().chain(&removed) {
        assert_eq!(others(edited), others(&text));
    }
}

/// The lines that are not `A`'s, and the variables in them.
fn others(text: &str) -> (Vec<&str>, Vec<(String, String)>) {
    let (mut kept, mut variables, mut done) = (Vec::new(), Vec::new(), 0);
    for entry in DotEnv::parse(text).entries {
        if entry.name == "A" {
            kept.push(&text[done..entry.span.start]);
            done = entry.span.end;
        } else {
            variables.push((entry.name.clone(), entry.template()));
        }
    }
    kept.push(&text[done..]);
    let lines = kept.into_iter().flat_map(|part| part.split(['\r', '\n']));
    (lines.filter(|line| !line.is_empty()).collect(), variables)
}
