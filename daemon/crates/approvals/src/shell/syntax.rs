//! The bash grammar, which is C code, and what keeps it safe to call.

use std::ops::ControlFlow;
use std::time::Instant;

use tree_sitter::{Decode, Node, ParseOptions, ParseState, Parser, Tree};

/// The grammar is ambiguous at these. A syntax error after many of them takes memory by the square
/// of their number, in one step that cannot be interrupted, so it is never shown more than the limit.
const AMBIGUOUS: [char; 2] = ['|', '`'];
const MAX_AMBIGUOUS: usize = 500;
const LITERALS: &[&str] = &[
    "heredoc_body",
    "heredoc_content",
    "raw_string",
    "string_content",
    "ansi_c_string",
    "comment",
];

/// Shows the grammar one letter for all that are outside ASCII, as they are all alike to bash.
/// Its scanner passes characters to `isdigit`, which reads outside its table above 255.
struct Narrowed;

impl Decode for Narrowed {
    fn decode(bytes: &[u8]) -> (i32, u32) {
        match bytes.first().copied().unwrap_or_default() {
            ascii @ ..0x80 => (ascii.into(), 1),
            first => ('é' as i32, first.leading_ones().min(bytes.len() as u32)),
        }
    }
}

/// Gives up at `deadline`, as recovering from syntax errors can take quadratic time.
pub(super) fn parse(source: &str, deadline: Instant) -> Option<Tree> {
    if source.matches(AMBIGUOUS).count() <= MAX_AMBIGUOUS {
        return parse_bytes(source.as_bytes(), deadline);
    }
    // Mostly they are text, such as a table. A first reading with `&` for each shows which are not.
    let mut shown = source.replace(AMBIGUOUS, "&").into_bytes();
    let first = parse_bytes(&shown, deadline)?;
    let mut room = MAX_AMBIGUOUS;
    for (at, _) in source.match_indices(AMBIGUOUS) {
        if Instant::now() > deadline {
            return None;
        }
        let node = first.root_node().descendant_for_byte_range(at, at + 1)?;
        if !LITERALS.contains(&node.kind()) {
            room = room.checked_sub(1)?;
            shown[at] = source.as_bytes()[at];
        }
    }
    parse_bytes(&shown, deadline)
}

fn parse_bytes(source: &[u8], deadline: Instant) -> Option<Tree> {
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
    let mut in_time = |_: &ParseState| match Instant::now() < deadline {
        true => ControlFlow::Continue(()),
        false => ControlFlow::Break(()),
    };
    let options = ParseOptions::new().progress_callback(&mut in_time);
    let mut read = |at: usize, _| source.get(at..).unwrap_or_default();
    parser.parse_custom_encoding::<Narrowed, _, _>(&mut read, None, Some(options))
}

pub(super) fn text<'s>(node: Node, source: &'s str) -> &'s str {
    source.get(node.byte_range()).unwrap_or_default()
}

pub(super) fn named_children(node: Node<'_>) -> Vec<Node<'_>> {
    node.named_children(&mut node.walk()).collect()
}

pub(super) fn field<'t>(node: Node<'t>, name: &str) -> Vec<Node<'t>> {
    node.children_by_field_name(name, &mut node.walk()).collect()
}
