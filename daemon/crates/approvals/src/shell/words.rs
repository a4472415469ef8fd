//! Turns the words of a command into the arguments that its program would get.

use tree_sitter::Node;

use super::escapes::{self, Letter};
use super::syntax::{named_children, text};
use super::{FETCHED, Reader, SETTINGS, Sign, Stream, UNKNOWN};

/// Variables that by convention name a build tool, and are taken to.
const TOOL_VARIABLES: &[&str] = &[
    "AR", "CARGO", "CC", "CXX", "EDITOR", "GO", "JAVA", "LD", "MAKE", "NODE", "NPM", "PAGER",
    "PIP", "PYTHON", "RUSTC",
];

impl Reader<'_> {
    /// The arguments that the adjoining `nodes` make: none, one or several.
    pub(super) fn fields(&mut self, nodes: &[Node], source: &str) -> Vec<String> {
        let word = self.word(nodes, source);
        let Some(words) = escapes::expand_braces(word, self.budget) else {
            self.note(Sign::Unparsed);
            return vec![UNKNOWN.to_string()];
        };
        let mut fields = Vec::new();
        for word in words {
            self.spend(word.len());
            let parts = word.split(|&(letter, quoted)| !quoted && " \t\n".contains(letter));
            let parts = parts.filter(|part| !part.is_empty() || word.is_empty());
            fields.extend(parts.map(|part| self.spell(part)));
        }
        fields
    }

    /// The value of a word that is not split, as in an assignment.
    pub(super) fn value(&mut self, node: Node, source: &str) -> String {
        let word = self.word(&[node], source);
        self.spell(&word)
    }

    fn word(&mut self, nodes: &[Node], source: &str) -> Vec<Letter> {
        let mut word = Vec::new();
        for &node in nodes {
            self.letters(node, source, &mut word);
        }
        word
    }

    fn spell(&mut self, word: &[Letter]) -> String {
        let spelled: String = word.iter().map(|(letter, _)| letter).collect();
        let Some(('~', false)) = word.first() else { return spelled };
        if !self.spend(self.scope.cwd.len()) {
            return UNKNOWN.to_string();
        }
        let (user, path) =
            spelled[1..].split_at(spelled[1..].find('/').unwrap_or(spelled.len() - 1));
        match user {
            "" => format!("{}{path}", self.place.home),
            "+" => format!("{}{path}", self.scope.cwd),
            "root" => format!("/root{path}"),
            _ => format!("/home/{user}{path}"),
        }
    }

    fn letters(&mut self, node: Node, source: &str, word: &mut Vec<Letter>) {
        let raw = text(node, source).trim_start();
        let mut push = |text: &str, quoted| word.extend(text.chars().map(|c| (c, quoted)));
        match node.kind() {
            "concatenation" | "command_name" | "translated_string" => {
                let mut cursor = node.walk();
                let parts: Vec<Node> = node.children(&mut cursor).collect();
                if parts.iter().any(|part| part.kind() == "``")
                    && raw.replace("``", "").contains('`')
                {
                    // The grammar reads "`a` `b`" as one substitution with an empty one inside.
                    self.interpolate(raw);
                }
                for part in parts.into_iter().filter(Node::is_named) {
                    self.deeper(|reader| reader.letters(part, source, word));
                }
            }
            "raw_string" => push(inside(raw, 1), true),
            "ansi_c_string" => {
                // The grammar takes the end of `$'a\\'` for an escaped quote, and reads on.
                if inside(raw, 2).replace(r"\\", "").replace(r"\'", "").contains('\'') {
                    self.note(Sign::Unparsed);
                }
                push(&escapes::decode(inside(raw, 2)), true);
            }
            "string" => push(&self.string(node, source), true),
            "word" | "number" if !raw.contains("$(") => {
                let mut letters = raw.chars();
                while let Some(letter) = letters.next() {
                    match letter {
                        '\\' => word.extend(letters.next().map(|escaped| (escaped, true))),
                        _ => word.push((letter, false)),
                    }
                }
            }
            "process_substitution" => {
                let input = if raw.starts_with('>') { Stream::Unknown } else { Stream::Nothing };
                let output = self.apart(|reader| reader.sequence(node, source, &input));
                let path = format!("/dev/fd/{}", 63 + self.files.len());
                push(&path, true);
                self.files.insert(path, output);
            }
            _ => push(&self.expansion(node, source), false),
        }
    }

    fn string(&mut self, node: Node, source: &str) -> String {
        let mut value = String::new();
        let start = node.end_byte() - text(node, source).trim_start().len();
        let mut done = start + 1;
        for part in named_children(node).into_iter().filter(|p| p.kind() != "string_content") {
            // The grammar counts blanks before an expansion as part of it.
            let begins = part.end_byte() - text(part, source).trim_start().len();
            value += &self.interpolate(source.get(done..begins).unwrap_or_default());
            value += &self.expansion(part, source);
            done = part.end_byte();
        }
        let end = node.end_byte().saturating_sub(1);
        value + &self.interpolate(source.get(done..end).unwrap_or_default())
    }

    pub(super) fn expansion(&mut self, node: Node, source: &str) -> String {
        let raw = text(node, source).trim_start();
        if node.kind() == "command_substitution" && raw.starts_with("$(") {
            let output = self.apart(|reader| reader.sequence(node, source, &Stream::Nothing));
            return substituted(output);
        }
        self.interpolate(raw)
    }

    /// Expands text as between double quotes. The grammar misses substitutions in here-documents,
    /// in nested backticks and in parts of `${…}`, so those are all found here.
    pub(super) fn interpolate(&mut self, mut rest: &str) -> String {
        let mut value = String::new();
        while let Some(at) = rest.find(['\\', '`', '$']) {
            value += &rest[..at];
            let Some((expanded, after)) = self.deeper(|reader| reader.special(&rest[at..])) else {
                self.note(Sign::Unparsed);
                return UNKNOWN.to_string();
            };
            self.spend(expanded.len());
            value += &expanded;
            rest = after;
        }
        value + rest
    }

    /// Expands the escape or substitution that starts `text`, and returns what follows it.
    fn special<'t>(&mut self, text: &'t str) -> Option<(String, &'t str)> {
        let (mark, rest) = text.split_at(1);
        Some(match (mark, rest.chars().next()) {
            ("\\", Some('\n')) => (String::new(), &rest[1..]),
            ("\\", Some(escaped @ ('$' | '`' | '"' | '\\'))) => (escaped.to_string(), &rest[1..]),
            ("`", _) => {
                let (script, after) = escapes::until_closed(rest, '`', '`')?;
                let script = script.replace("\\`", "`").replace("\\$", "$");
                (substituted(self.apart(|reader| reader.script(&script, &Stream::Nothing))), after)
            }
            ("$", Some('(')) => {
                let (script, after) = escapes::until_closed(&rest[1..], '(', ')')?;
                let sum = script.strip_prefix('(').and_then(|s| escapes::until_closed(s, '(', ')'));
                if let Some((sum, "")) = sum {
                    self.interpolate(sum);
                    return Some(("0".to_owned(), after));
                }
                (substituted(self.apart(|reader| reader.script(script, &Stream::Nothing))), after)
            }
            ("$", Some('{')) => {
                let (body, after) = escapes::until_closed(&rest[1..], '{', '}')?;
                (self.parameter(body), after)
            }
            ("$", Some('@' | '*' | '#' | '?' | '!' | '$' | '-' | '0'..='9')) => {
                (self.variable(&rest[..1]).unwrap_or_else(|| UNKNOWN.to_string()), &rest[1..])
            }
            ("$", Some(first)) if is_name_letter(first) => {
                let name = leading_name(rest);
                (self.parameter(name), &rest[name.len()..])
            }
            _ => (mark.to_owned(), rest),
        })
    }

    /// The value of `${body}`.
    fn parameter(&mut self, body: &str) -> String {
        let name = leading_name(body);
        let operation = &body[name.len()..];
        let operand = self.interpolate(operation);
        let known = self.variable(name);
        let value = match operand.trim_start_matches(':').split_at_checked(1) {
            _ if operation.is_empty() => known,
            Some(("?", _)) => known,
            Some(("-" | "=", default)) => known.or_else(|| Some(default.replace(['"', '\''], ""))),
            _ => None,
        };
        value.unwrap_or_else(|| UNKNOWN.to_string())
    }

    fn variable(&mut self, name: &str) -> Option<String> {
        if !self.spend(self.variables.get(name).map_or(0, String::len)) {
            return None;
        }
        self.variables.get(name).cloned().or_else(|| match name {
            "HOME" => Some(self.place.home.clone()),
            "HERMES_HOME" => Some(self.place.hermes_home.clone()),
            "PWD" => Some(self.scope.cwd.clone()),
            "IFS" => Some(" ".to_owned()),
            "SHELL" | "BASH" | "0" => Some("bash".to_owned()),
            _ => TOOL_VARIABLES.contains(&name).then(|| name.to_lowercase()),
        })
    }
}

/// What `$(…)` leaves in a word.
pub(super) fn substituted(output: Stream) -> String {
    match output {
        Stream::Text(text) => text.trim_end_matches('\n').to_owned(),
        Stream::Fetched => FETCHED.to_string(),
        Stream::Settings => SETTINGS.to_string(),
        Stream::Nothing | Stream::Unknown => UNKNOWN.to_string(),
    }
}

/// A quoted string without its opening `marks` and its closing one.
fn inside(quoted: &str, marks: usize) -> &str {
    quoted.get(marks..quoted.len().saturating_sub(1)).unwrap_or_default()
}

fn is_name_letter(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_'
}

pub(super) fn leading_name(text: &str) -> &str {
    &text[..text.find(|letter| !is_name_letter(letter)).unwrap_or(text.len())]
}
