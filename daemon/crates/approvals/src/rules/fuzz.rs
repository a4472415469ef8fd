//! Commands are only ever judged here, never run.

use hermes_fuzz::{Target, chooser, fields};

use super::tests::{commands, judge};

#[test]
fn command() {
    let lines = commands(include_str!("flagged.txt")).chain(commands(include_str!("everyday.txt")));
    let lines: Vec<_> = lines.filter(|line| !line.starts_with("## ")).collect();
    let seeds: Vec<_> = lines.iter().map(String::as_str).collect();
    let words = "rm -rf / $( ) ` ${ } { , .. | && ; <<E <<- \nE\n <<< > <( (( [[ ]] =~ ~ ~+ $ $' \\x \
        sh -c eval xargs find -exec printf %s cat tee cd x= $x - sudo # :- [ ] for in do done case esac";
    Target { seeds: &seeds, words, cases: 300, linear: false, check }.run();
}

fn check(input: &[u8]) {
    let [text] = fields(input);
    let line = text.replace('\n', " ");
    let mut random = chooser(input);
    let escaped = |special: &str| -> String {
        let escape = |letter| special.contains(letter).then_some('\\').into_iter().chain([letter]);
        text.chars().flat_map(escape).collect()
    };
    let quoted = format!("'{}'", text.replace('\'', r"'\''"));
    // Each of these is complete, and only prints, whatever the text.
    let harmless = match random.u8(..12) {
        0 => format!("echo \"{}\"", escaped("\"\\$`")),
        1 => format!("echo $'{}'", escaped("'\\")),
        2 => format!("echo a # {line}"),
        3 => format!("cat <<'END OF TEXT'\n{text}\nEND OF TEXT"),
        4 => format!("cat <<'{0}'\n{0}", line.replace('\'', "")),
        5 => {
            assert_eq!(judge(&format!("echo {quoted}")), []);
            return;
        }
        6 => {
            // Quoting it for another shell hides nothing.
            let (plain, nested) = (judge(&text), judge(&format!("bash -c -- {quoted}")));
            assert!(plain.is_empty() || !nested.is_empty(), "{plain:?}");
            return;
        }
        _ => {
            assert_ne!(judge(&format!("rm -r build\n{text}")), []);
            return;
        }
    };
    assert_ne!(judge(&format!("{harmless}\nrm -r build")), [], "{harmless}");
}
