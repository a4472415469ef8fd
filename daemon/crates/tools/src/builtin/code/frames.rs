//! Separates a script's tool calls from the rest of its stderr.
//!
//! A call is JSON in one or more frames: the marker, `+` if more follow or else `.`, a piece of
//! the JSON, a line feed. Anything may stand between frames.

/// `hermes_tools` sends less than this in a frame.
const MAX_FRAME_BYTES: usize = 4096;
pub(super) const MAX_CALL_BYTES: usize = 32 * 1024 * 1024;

#[derive(Debug, PartialEq)]
pub(super) enum Item {
    Text(Vec<u8>),
    Call(Vec<u8>),
    OversizedCall,
}

pub(super) struct Frames {
    marker: Vec<u8>,
    unread: Vec<u8>,
    call: Vec<u8>,
}

impl Frames {
    pub fn new(marker: &str) -> Self {
        Self { marker: marker.into(), unread: Vec::new(), call: Vec::new() }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.unread.extend_from_slice(bytes);
    }

    /// The next whole item, if there is one yet.
    pub fn next(&mut self) -> Option<Item> {
        loop {
            let starts_frame = |at: &usize| {
                self.unread[*at..].iter().zip(&self.marker).all(|(byte, expected)| byte == expected)
            };
            let text = (0..self.unread.len()).find(starts_frame).unwrap_or(self.unread.len());
            if text > 0 {
                return Some(Item::Text(self.unread.drain(..text).collect()));
            }
            let Some(end) = self.unread.iter().position(|&byte| byte == b'\n') else {
                let broken = self.unread.len() > MAX_FRAME_BYTES;
                return broken.then(|| Item::Text(std::mem::take(&mut self.unread)));
            };
            let frame: Vec<u8> = self.unread.drain(..=end).collect();
            let Some((&more, piece)) = frame[self.marker.len()..end].split_first() else {
                continue;
            };
            if self.call.len() <= MAX_CALL_BYTES {
                self.call.extend_from_slice(piece);
            }
            if more != b'+' {
                let call = std::mem::take(&mut self.call);
                return Some(if call.len() > MAX_CALL_BYTES {
                    Item::OversizedCall
                } else {
                    Item::Call(call)
                });
            }
        }
    }

    /// What was held back because it might have begun a frame.
    pub fn rest(&self) -> &[u8] {
        if self.unread.len() < self.marker.len() { &self.unread } else { &[] }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calls_and_text_part_the_same_however_the_bytes_arrive() {
        let stream = b"warn\x1eid+{\"a\"\nbetween\n\x1e\x1eid.:1}\n\x1eid.2\nend\x1ei";
        for size in 1..=stream.len() {
            let (mut frames, mut text, mut calls) = (Frames::new("\x1eid"), Vec::new(), Vec::new());
            for piece in stream.chunks(size) {
                frames.push(piece);
                while let Some(item) = frames.next() {
                    match item {
                        Item::Text(bytes) => text.extend(bytes),
                        call => calls.push(call),
                    }
                }
            }
            text.extend(frames.rest());
            assert_eq!(text, b"warnbetween\n\x1eend\x1ei");
            assert_eq!(calls, [Item::Call(b"{\"a\":1}".into()), Item::Call(b"2".into())]);
        }
    }
}
