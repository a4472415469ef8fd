//! What the caller is shown while one call makes several attempts.

use crate::call::{Delta, StatusKind};

pub(crate) type Sink<'a> = &'a mut (dyn FnMut(Delta) + Send);

/// Text cannot be taken back. So a new attempt is silent for as long as it repeats what was
/// shown, and if it turns out differently it starts over in a new paragraph.
pub(crate) struct Output<'a> {
    sink: Sink<'a>,
    shown: String,
    /// How much of `shown` this attempt has repeated.
    repeated: usize,
}

impl<'a> Output<'a> {
    pub fn new(sink: Sink<'a>) -> Self {
        Self { sink, shown: String::new(), repeated: 0 }
    }

    pub fn start_attempt(&mut self) {
        self.repeated = 0;
    }

    pub fn status(&mut self, kind: StatusKind, text: String) {
        tracing::warn!("{text}");
        (self.sink)(Delta::Status { kind, text });
    }

    pub fn show(&mut self, delta: Delta) {
        let Delta::Text(text) = delta else { return (self.sink)(delta) };
        let ahead = &self.shown[self.repeated..];
        if ahead.starts_with(&text) {
            self.repeated += text.len();
            return;
        }
        let new = match text.strip_prefix(ahead) {
            Some(new) => {
                self.shown.push_str(new);
                new.to_owned()
            }
            None => {
                self.shown.replace_range(self.repeated.., &text);
                format!("\n\n{}", self.shown)
            }
        };
        self.repeated = self.shown.len();
        (self.sink)(Delta::Text(new));
    }
}
