//! Files that came as parts of messages. In its message, a file is a line that names it.

use std::collections::HashSet;

use hermes_core::{InputFile, Message, Part, Turn};
use hermes_store::Origin;

const OPENING: &str = "[Attached file: ";

/// The text that stands for the file at `path`.
pub fn attachment_note(path: &str) -> String {
    format!("{OPENING}{path}]")
}

/// The files of those messages that the session does not have yet. A client resends the others
/// with its history, and the model may have edited them since.
pub(crate) fn new_to_session(
    files: &[InputFile],
    turn: &Turn,
    origin: &Origin,
    is_first_turn: bool,
) -> Vec<InputFile> {
    if files.is_empty() {
        return Vec::new();
    }
    let sent = turn.history.iter().filter(|sent| sent.replaces || is_first_turn);
    let forked = if let Origin::Fork(fork) = origin { &fork.then[..] } else { &[] };
    let messages = sent.flat_map(|sent| &sent.messages).chain(forked).chain(&turn.client.results);
    let texts = messages.map(Message::text).chain([Part::join(&turn.input)]);
    let texts: Vec<_> = texts.chain(turn.instructions.clone()).collect();
    let lines = texts.iter().flat_map(|text| text.lines());
    let mut named: HashSet<_> =
        lines.filter_map(|line| line.strip_prefix(OPENING)?.strip_suffix(']')).collect();
    files.iter().filter(|file| named.remove(file.path.as_str())).cloned().collect()
}
