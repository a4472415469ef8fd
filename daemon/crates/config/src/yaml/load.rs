//! Builds a tree from the parser's events, within limits on depth and size.
//!
//! serde_yaml gives neither line numbers nor whether a scalar was quoted, and YAML 1.1 needs both.

use std::collections::HashMap;

use saphyr_parser::{Event, Parser, ScalarStyle, Tag};
use serde_json::{Map, Value};

use super::document::{Children, Lines};
use super::{Document, MAX_DEPTH, plain};
use crate::finding::Flaw;

/// What anchors and aliases may add to a file, in bytes of memory.
const MAX_COPIED: usize = 16 << 20;
/// About what a node costs beyond its text.
const NODE_COST: usize = 128;
const MAX_WARNINGS: usize = 100;

#[derive(Clone, Default)]
struct Node {
    value: Value,
    lines: Lines,
    cost: usize,
    depth: usize,
    is_merge_key: bool,
}

struct Loader<'t> {
    parser: Parser<'t, saphyr_parser::StrInput<'t>>,
    anchors: HashMap<usize, Node>,
    copied: usize,
    warnings: Vec<Flaw>,
}

pub(super) fn load(text: &str) -> Result<Document, Flaw> {
    let mut loader = Loader {
        parser: Parser::new_from_str(text),
        anchors: HashMap::new(),
        copied: 0,
        warnings: Vec::new(),
    };
    let mut root = Node::default();
    loop {
        match loader.next()? {
            (Event::StreamEnd, _) => break,
            (Event::DocumentStart(_), line) => {
                let node = loader.node(0)?.unwrap_or_default();
                match (root.value.is_null(), node.value.is_null()) {
                    (true, _) => root = node,
                    (false, true) => {}
                    (false, false) => {
                        return Err(Flaw::new(
                            line,
                            "a second YAML document starts here; remove the `---`",
                        ));
                    }
                }
            }
            _ => {}
        }
    }
    Ok(Document { tree: root.value.into(), lines: root.lines, warnings: loader.warnings })
}

impl<'t> Loader<'t> {
    fn next(&mut self) -> Result<(Event<'t>, usize), Flaw> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => Ok((event, span.start.line())),
            Some(Err(error)) => {
                Err(Flaw::new(error.marker().line(), format!("invalid YAML: {}", error.info())))
            }
            None => Ok((Event::StreamEnd, 0)),
        }
    }

    /// The next node, or nothing at the end of the list or map that is being read.
    fn node(&mut self, depth: usize) -> Result<Option<Node>, Flaw> {
        let (event, line) = self.next()?;
        let too_deep = || Flaw::new(line, format!("values are nested more than {MAX_DEPTH} deep"));
        if depth > MAX_DEPTH {
            return Err(too_deep());
        }
        let (mut node, anchor) = match event {
            Event::Scalar(text, style, anchor, tag) => {
                (scalar(&text, style, tag.as_deref(), line)?, anchor)
            }
            Event::SequenceStart(anchor, _) => (self.list(depth)?, anchor),
            Event::MappingStart(anchor, _) => (self.map(depth)?, anchor),
            Event::Alias(anchor) => {
                let node = self.anchors.get(&anchor).cloned();
                let node = node.ok_or_else(|| Flaw::new(line, "this alias refers to itself"))?;
                self.charge(&node, line)?;
                (node, 0)
            }
            _ => return Ok(None),
        };
        if depth + node.depth > MAX_DEPTH {
            return Err(too_deep());
        }
        node.lines.line = line;
        if anchor != 0 {
            self.charge(&node, line)?;
            self.anchors.insert(anchor, node.clone());
        }
        Ok(Some(node))
    }

    fn charge(&mut self, node: &Node, line: usize) -> Result<(), Flaw> {
        self.copied += node.cost;
        if self.copied > MAX_COPIED {
            return Err(Flaw::new(line, "aliases expand to more than the limit of 16 MiB"));
        }
        Ok(())
    }

    fn list(&mut self, depth: usize) -> Result<Node, Flaw> {
        let mut list = Node { cost: NODE_COST, ..Node::default() };
        let (mut items, mut lines) = (Vec::new(), Vec::new());
        while let Some(item) = self.node(depth + 1)? {
            list.grow(&item);
            lines.push(item.lines);
            items.push(item.value);
        }
        items.shrink_to_fit();
        lines.shrink_to_fit();
        Ok(Node { value: Value::Array(items), lines: Lines::of(Children::Items(lines)), ..list })
    }

    fn map(&mut self, depth: usize) -> Result<Node, Flaw> {
        let mut map = Node { cost: NODE_COST, ..Node::default() };
        let (mut entries, mut lines) = (Map::new(), HashMap::new());
        let mut merged = Vec::new();
        while let Some(key) = self.node(depth + 1)? {
            let mut item = self.node(depth + 1)?.unwrap_or_default();
            let line = key.lines.line;
            map.grow(&key);
            map.grow(&item);
            if key.is_merge_key {
                merged.push(merge_sources(item, line)?);
                continue;
            }
            let name = match key.value {
                Value::String(name) => name,
                Value::Array(_) | Value::Object(_) => {
                    return Err(Flaw::new(
                        line,
                        "a key here is a list or map; put the text in quotes",
                    ));
                }
                other => other.to_string(),
            };
            item.lines.line = line;
            if let Some(earlier) = lines.insert(name.clone(), item.lines)
                && self.warnings.len() < MAX_WARNINGS
            {
                let cause = format!("'{name}' is also set on line {}; this one wins", earlier.line);
                self.warnings.push(Flaw::new(line, cause));
            }
            entries.insert(name, item.value);
        }
        for (source, source_lines) in merged.into_iter().rev().flatten() {
            for (name, value) in source {
                if !entries.contains_key(&name) {
                    lines.insert(
                        name.clone(),
                        source_lines.child(&name).cloned().unwrap_or_default(),
                    );
                    entries.insert(name, value);
                }
            }
        }
        Ok(Node { value: entries.into(), lines: Lines::of(Children::Entries(lines)), ..map })
    }
}

impl Node {
    fn grow(&mut self, child: &Node) {
        self.cost += child.cost;
        self.depth = self.depth.max(child.depth + 1);
    }
}

type MergeSource = (Map<String, Value>, Lines);

/// The maps that `<<` brings in, strongest first.
fn merge_sources(node: Node, line: usize) -> Result<Vec<MergeSource>, Flaw> {
    let source = |value, lines| match value {
        Value::Object(entries) => Ok((entries, lines)),
        _ => Err(Flaw::new(line, "`<<` takes a map or a list of maps")),
    };
    let Value::Array(items) = node.value else {
        return Ok(vec![source(node.value, node.lines)?]);
    };
    let lines = |index: usize| node.lines.child(&index.to_string()).cloned().unwrap_or_default();
    items.into_iter().enumerate().map(|(index, item)| source(item, lines(index))).collect()
}

fn scalar(text: &str, style: ScalarStyle, tag: Option<&Tag>, line: usize) -> Result<Node, Flaw> {
    let is_plain = style == ScalarStyle::Plain;
    let value = match tag {
        None if is_plain => plain::resolve(text),
        None => text.into(),
        Some(tag) if !tag.is_yaml_core_schema() => {
            return Err(Flaw::new(
                line,
                "tags are not supported; quote a value that starts with `!`",
            ));
        }
        Some(tag) => match tag.suffix.as_str() {
            "int" | "float" | "bool" | "null" => plain::resolve(text),
            _ => text.into(),
        },
    };
    let is_merge_key = is_plain && text == "<<";
    Ok(Node { value, cost: NODE_COST + text.len(), is_merge_key, ..Node::default() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_merges_and_repeats_are_read_and_the_last_wins() {
        let text = format!("{}<<: [{{b: 2}}, {{b: 3}}]\n", "<<: {b: 1}\na:\n".repeat(1000));
        let document = load(&text).unwrap();
        assert_eq!((&document.tree["b"], document.warnings.len()), (&2.into(), MAX_WARNINGS));
    }
}
