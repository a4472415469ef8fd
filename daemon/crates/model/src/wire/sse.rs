//! Server-sent events, from bytes that may be split anywhere.

use std::mem::take;

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Event {
    pub name: String,
    pub data: String,
}

#[derive(Default)]
pub(super) struct Decoder {
    line: Vec<u8>,
    after_return: bool,
    event: Event,
}

impl Decoder {
    /// The events that `bytes` complete.
    pub fn push(&mut self, bytes: &[u8]) -> Vec<Event> {
        let mut events = Vec::new();
        for piece in bytes.split_inclusive(|byte| matches!(byte, b'\r' | b'\n')) {
            let after_return = std::mem::replace(&mut self.after_return, piece.ends_with(b"\r"));
            match piece {
                b"\n" if after_return => {}
                [line @ .., b'\r' | b'\n'] => {
                    self.line.extend_from_slice(line);
                    events.extend(self.end_line());
                }
                unfinished => self.line.extend_from_slice(unfinished),
            }
        }
        events
    }

    /// The last event, if the stream ended without the blank line after it.
    pub fn finish(&mut self) -> Option<Event> {
        self.end_line().or_else(|| self.end_line())
    }

    /// The bytes held for an event that has not ended.
    pub fn pending(&self) -> usize {
        self.line.len() + self.event.data.len()
    }

    fn end_line(&mut self) -> Option<Event> {
        let line = take(&mut self.line);
        if line.is_empty() {
            let mut event = take(&mut self.event);
            return event.data.pop().map(|_newline| event);
        }
        let line = String::from_utf8_lossy(&line);
        let line = line.trim_start_matches('\u{feff}');
        let (field, value) = line.split_once(':').unwrap_or((line, ""));
        let value = value.strip_prefix(' ').unwrap_or(value);
        match field {
            "event" => value.clone_into(&mut self.event.name),
            "data" => self.event.data.extend([value, "\n"]),
            _ => {}
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_ending_and_an_unterminated_last_event_are_read() {
        let stream =
            "\u{feff}data: a\r\ndata:b\r\n\r\n: note\nid: 7\n\nevent: x\rdata: c\r\rdata: é";
        let mut decoder = Decoder::default();
        let mut events: Vec<_> = stream.bytes().flat_map(|byte| decoder.push(&[byte])).collect();
        events.extend(decoder.finish());
        let events: Vec<_> = events.iter().map(|e| (e.name.as_str(), e.data.as_str())).collect();
        assert_eq!(events, [("", "a\nb"), ("x", "c"), ("", "é")]);
    }
}
