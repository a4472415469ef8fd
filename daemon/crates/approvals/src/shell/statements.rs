//! Walks the syntax tree: lists, pipelines, redirections, loops and functions.

use tree_sitter::Node;

use super::syntax::{field, named_children, parse, text};
use super::{Reader, Sign, Stream, UNKNOWN};

/// A `for` loop over more words than this is read once, with its variable unknown.
const MAX_UNROLLED: usize = 16;

/// The effect of a command's redirections.
#[derive(Default)]
struct Redirected<'t> {
    input: Option<Stream>,
    /// Files that receive its standard output.
    outputs: Vec<String>,
    /// Arguments after a redirection, which the grammar counts as part of that.
    arguments: Vec<Node<'t>>,
}

impl Reader<'_> {
    /// Reads `source` and returns what it prints.
    pub(super) fn script(&mut self, source: &str, input: &Stream) -> Stream {
        let Some(tree) =
            self.spend(source.len() + 64).then(|| parse(source, self.deadline)).flatten()
        else {
            self.note(Sign::Unparsed);
            return Stream::Unknown;
        };
        let root = tree.root_node();
        if root.has_error() {
            self.note(Sign::Unparsed);
        }
        if self.depth == 0 {
            self.reading.is_simple = !root.has_error()
                && matches!(named_children(root)[..], [only] if only.kind() == "command")
                && !source.trim().contains(['\n', '`', '<', '>', '&'])
                && !source.contains("$(");
        }
        self.sequence(root, source, input)
    }

    pub(super) fn sequence(&mut self, node: Node, source: &str, input: &Stream) -> Stream {
        let mut output = Stream::Nothing;
        for child in named_children(node) {
            output = output.followed_by(self.statement(child, source, input, &[]));
        }
        output
    }

    /// The grammar hangs the `redirects` of `a && b > c` on the list; they belong to `b`.
    fn statement(
        &mut self,
        node: Node,
        source: &str,
        input: &Stream,
        redirects: &[Node],
    ) -> Stream {
        self.deeper(|reader| match node.kind() {
            "command" => reader.command(node, source, input, redirects),
            "list" | "negated_command" => reader.list(node, source, input, redirects),
            "pipeline" => reader.pipeline(node, source, input, redirects),
            "redirected_statement" => reader.redirected(node, source, input, redirects),
            _ => {
                let redirected = reader.redirections(redirects, source);
                let output =
                    reader.compound(node, source, redirected.input.as_ref().unwrap_or(input));
                reader.deliver(output, redirected.outputs)
            }
        })
    }

    fn compound(&mut self, node: Node, source: &str, input: &Stream) -> Stream {
        match node.kind() {
            "subshell" => return self.apart(|reader| reader.sequence(node, source, input)),
            "for_statement" => return self.for_loop(node, source, input),
            "function_definition" => self.function(node, source),
            "variable_assignment" => self.assignment(node, source),
            "file_redirect" | "herestring_redirect" => drop(self.redirections(&[node], source)),
            "comment" => {
                // To the grammar a carriage return or an escaped blank also ends a word.
                let before = source.get(..node.start_byte()).unwrap_or_default();
                let starts_word = before.is_empty()
                    || before.ends_with([' ', '\t', '\n', ';', '&', '|', '(', ')']);
                if !starts_word || before.ends_with("\\ ") || before.ends_with("\\\t") {
                    self.note(Sign::Unparsed);
                }
            }
            "string"
            | "concatenation"
            | "expansion"
            | "command_substitution"
            | "process_substitution"
            | "arithmetic_expansion"
            | "regex"
            | "extglob_pattern" => drop(self.value(node, source)),
            _ => return self.sequence(node, source, input),
        }
        Stream::Nothing
    }

    fn list(&mut self, node: Node, source: &str, input: &Stream, redirects: &[Node]) -> Stream {
        // A long `a && b && c` nests to the left, and must not count as deep.
        let mut members = Vec::new();
        let mut pending = named_children(node);
        while let Some(member) = pending.pop() {
            match member.kind() {
                "list" => pending.extend(named_children(member)),
                _ => members.push(member),
            }
        }
        let mut output = Stream::Nothing;
        while let Some(member) = members.pop() {
            let redirects = if members.is_empty() { redirects } else { &[] };
            output = output.followed_by(self.statement(member, source, input, redirects));
        }
        output
    }

    fn pipeline(&mut self, node: Node, source: &str, input: &Stream, redirects: &[Node]) -> Stream {
        if !self.spend(input.size()) {
            return Stream::Unknown;
        }
        let stages = named_children(node);
        let mut flow = input.clone();
        for (at, &stage) in stages.iter().enumerate() {
            let redirects = if at + 1 == stages.len() { redirects } else { &[] };
            if stage.kind() == "comment" {
                self.compound(stage, source, &flow);
                continue;
            }
            // The grammar may put all of `cd x && a` or `b && cd x` into one stage of `a | b`.
            flow = match stage.kind() {
                "command" => self.apart(|reader| reader.statement(stage, source, &flow, redirects)),
                _ => self.statement(stage, source, &flow, redirects),
            };
            if flow == Stream::Nothing {
                flow = Stream::Unknown;
            }
        }
        flow
    }

    fn redirected(&mut self, node: Node, source: &str, input: &Stream, outer: &[Node]) -> Stream {
        let body = node.child_by_field_name("body");
        let mut redirects = named_children(node);
        redirects.retain(|child| Some(*child) != body);
        let documents: Vec<Node> =
            redirects.iter().copied().filter(|r| r.kind() == "heredoc_redirect").collect();
        redirects.extend(outer);
        let mut output = match body {
            Some(body) => self.statement(body, source, input, &redirects),
            None => self.redirections(&redirects, source).input.unwrap_or_default(),
        };
        // What follows `<<EOF` on its line is stored inside the redirection.
        for document in documents {
            for pipe in named_children(document).into_iter().filter(|c| c.kind() == "pipeline") {
                if Some(pipe) != document.child_by_field_name("right") {
                    output = self.statement(pipe, source, &output, &[]);
                }
            }
            if let Some(next) = document.child_by_field_name("right") {
                output = output.followed_by(self.statement(next, source, input, &[]));
            }
        }
        output
    }

    fn redirections<'t>(&mut self, redirects: &[Node<'t>], source: &str) -> Redirected<'t> {
        let mut effect = Redirected::default();
        let mut pending: Vec<Node> = redirects.iter().rev().copied().collect();
        while let Some(redirect) = pending.pop() {
            match redirect.kind() {
                "file_redirect" => self.file_redirection(redirect, source, &mut effect),
                "herestring_redirect" => {
                    let word = named_children(redirect).pop();
                    effect.input = word.map(|word| Stream::Text(self.value(word, source) + "\n"));
                }
                "heredoc_redirect" => {
                    effect.input = Some(Stream::Text(self.here_document(redirect, source)));
                    effect.arguments.extend(field(redirect, "argument"));
                    pending.extend(field(redirect, "redirect"));
                }
                _ => drop(self.statement(redirect, source, &Stream::Nothing, &[])),
            }
        }
        effect
    }

    fn file_redirection<'t>(&mut self, node: Node<'t>, source: &str, effect: &mut Redirected<'t>) {
        let mut words = field(node, "destination").into_iter();
        let raw = text(node, source).trim_start();
        let operator = raw.trim_start_matches(|c: char| c.is_ascii_digit());
        let closes = operator.starts_with(">&-") || operator.starts_with("<&-");
        if let Some(target) = (!closes).then(|| words.next()).flatten() {
            let target = self.value(target, source);
            let path = self.scope.resolve(&target);
            let duplicates = operator.get(1..2) == Some("&") && target.parse::<u32>().is_ok();
            if operator.starts_with('<') && !duplicates {
                effect.input = Some(self.content(&path));
            } else if !duplicates && self.spend(path.len() + self.scope.cwd.len()) {
                self.reading.writes.push((path.clone(), self.scope.clone()));
                effect.outputs.extend((!raw.starts_with('2')).then_some(path));
            }
        }
        effect.arguments.extend(words);
    }

    fn here_document(&mut self, node: Node, source: &str) -> String {
        let part = |kind| named_children(node).into_iter().find(|child| child.kind() == kind);
        let body = part("heredoc_body").map_or("", |body| text(body, source));
        let literal = part("heredoc_start")
            .is_some_and(|start| text(start, source).contains(['\'', '"', '\\']));
        if part("heredoc_end").is_some_and(|end| !ends_document(node, end, body, source)) {
            self.note(Sign::Unparsed);
        }
        if literal { body.to_owned() } else { self.interpolate(body) }
    }

    /// Sends `output` to the files in `paths`, or onward if there are none.
    fn deliver(&mut self, output: Stream, paths: Vec<String>) -> Stream {
        if paths.is_empty() {
            return output;
        }
        if self.spend(output.size().saturating_mul(paths.len() - 1)) {
            paths.into_iter().for_each(|path| self.store(path, output.clone()));
        }
        Stream::Nothing
    }

    fn command(&mut self, node: Node, source: &str, input: &Stream, outer: &[Node]) -> Stream {
        let mut words = Vec::new();
        let mut redirects = Vec::new();
        let mut output = Stream::Nothing;
        let mut assignments = Vec::new();
        for child in named_children(node) {
            match child.kind() {
                "file_redirect" | "herestring_redirect" => redirects.push(child),
                "variable_assignment" => assignments.push(child),
                "subshell" | "comment" | "ERROR" => {
                    output = self.statement(child, source, input, &[])
                }
                _ => words.push(child),
            }
        }
        redirects.extend(outer);
        let redirected = self.redirections(&redirects, source);
        words.extend(redirected.arguments);
        let input = redirected.input.as_ref().unwrap_or(input);

        // The grammar ends a word at a continued line, and can carry a command past a line's end.
        let gap = |a: &Node, b: &Node| {
            let begins = b.end_byte() - text(*b, source).trim_start().len();
            source.get(a.end_byte()..begins).unwrap_or(" ").replace("\\\n", "")
        };
        for line in words.chunk_by(|a, b| !gap(a, b).contains('\n')) {
            let parts = line.chunk_by(|a, b| gap(a, b).is_empty());
            let argv: Vec<String> = parts.flat_map(|word| self.fields(word, source)).collect();
            for assignment in assignments.drain(..) {
                self.assignment(assignment, source);
            }
            output = output.followed_by(self.invoke(&argv, input));
        }
        self.deliver(output, redirected.outputs)
    }

    fn assignment(&mut self, node: Node, source: &str) {
        let Some(name) = node.child_by_field_name("name") else { return };
        let value = match node.child_by_field_name("value") {
            Some(array) if array.kind() == "array" => {
                self.sequence(array, source, &Stream::Nothing);
                UNKNOWN.to_string()
            }
            Some(value) => self.value(value, source),
            None => String::new(),
        };
        self.sequence(name, source, &Stream::Nothing);
        let appends = source.get(name.end_byte()..).is_some_and(|rest| rest.starts_with('+'));
        let name = super::words::leading_name(text(name, source));
        self.assign(name, if appends { UNKNOWN.to_string() } else { value });
    }

    fn for_loop(&mut self, node: Node, source: &str, input: &Stream) -> Stream {
        let name = node.child_by_field_name("variable").map_or("", |name| text(name, source));
        let mut values: Vec<String> = field(node, "value")
            .into_iter()
            .flat_map(|word| self.fields(&[word], source))
            .collect();
        if values.is_empty() || values.len() > MAX_UNROLLED {
            values = vec![UNKNOWN.to_string()];
        }
        let Some(body) = node.child_by_field_name("body") else { return Stream::Unknown };
        let mut output = Stream::Nothing;
        for value in values {
            if !self.spend(body.byte_range().len()) {
                break;
            }
            self.variables.insert(name.to_owned(), value);
            output = output.followed_by(self.statement(body, source, input, &[]));
        }
        output
    }

    /// A function's body is judged where it is defined, as if it were called.
    fn function(&mut self, node: Node, source: &str) {
        let name = node.child_by_field_name("name").map_or("", |name| text(name, source));
        let before = self.reading.calls.len();
        self.apart(|reader| reader.sequence(node, source, &Stream::Nothing));
        let body = &self.reading.calls[before..];
        let only_recurses = body.len() > 1 && body.iter().all(|call| call.path == name);
        if only_recurses && text(node, source).contains(['|', '&']) {
            self.note(Sign::ForkBomb);
        }
    }
}

/// Whether the document's word is `delimiter`, quoted in one piece if at all.
fn opens_with(document: Node, delimiter: &str, source: &str) -> bool {
    let start = named_children(document).into_iter().find(|part| part.kind() == "heredoc_start");
    let Some(start) = start else { return false };
    let word = text(start, source).trim_start();
    let after = source.get(start.end_byte()..).unwrap_or_default();
    let unquoted = ['\'', '"'].iter().find_map(|&mark| word.strip_prefix(mark)?.strip_suffix(mark));
    let is_bare = |word: &&str| !word.contains(['\'', '"', ';', '&', '|', '<', '>', '(', ')']);
    unquoted.or(Some(word.strip_prefix('\\').unwrap_or(word)).filter(is_bare)) == Some(delimiter)
        && after.starts_with([' ', '\t', '\n', ';', '&', '|', '<', '>', ')'])
}

/// Whether bash agrees. The grammar also accepts an indented delimiter, or one with a tail.
fn ends_document(document: Node, end: Node, body: &str, source: &str) -> bool {
    let strips_tabs = document.children(&mut document.walk()).any(|part| part.kind() == "<<-");
    let indent = |letter: char| strips_tabs && letter == '\t';
    let delimiter = text(end, source).trim_start();
    let before = source.get(..end.end_byte() - delimiter.len()).unwrap_or_default();
    let after = source.get(end.end_byte()..).unwrap_or_default();
    before.trim_end_matches(indent).ends_with('\n')
        && opens_with(document, delimiter, source)
        && (after.is_empty() || after.starts_with(['\n', ')']))
        && !body.split('\n').any(|line| line.trim_start_matches(indent) == delimiter)
}
