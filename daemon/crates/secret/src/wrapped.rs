//! `base64` and MIME break their output into lines, which may split an encoded secret.

const LINE_BYTES: usize = 76;

/// How many base64 characters end `text`, up to one more than a line. `before` is the same count for
/// the text that came before it.
pub(crate) fn trailing_run(text: &str, before: usize) -> usize {
    let is_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/-_".contains(byte);
    let run = text.bytes().rev().take(LINE_BYTES + 1).take_while(is_base64).count();
    if run == text.len() { (LINE_BYTES + 1).min(run + before) } else { run }
}

/// A text without the line breaks that follow a full line of base64.
pub(crate) struct Unwrapped {
    pub text: String,
    /// Where in `text` each break was.
    breaks: Vec<usize>,
}

impl Unwrapped {
    /// None if `wrapped` has no such break.
    pub fn new(wrapped: &str, run_before: usize) -> Option<Self> {
        let (mut text, mut breaks, mut copied) = (String::new(), Vec::new(), 0);
        for (at, _) in wrapped.match_indices('\n') {
            if trailing_run(&wrapped[..at], run_before) == LINE_BYTES {
                text.push_str(&wrapped[copied..at]);
                breaks.push(text.len());
                copied = at + 1;
            }
        }
        (!breaks.is_empty()).then(|| Self { text: text + &wrapped[copied..], breaks })
    }

    /// Where the byte at `at` is in the wrapped text.
    pub fn original(&self, at: usize) -> usize {
        at + self.breaks.partition_point(|&removed| removed <= at)
    }
}
