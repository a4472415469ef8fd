//! What a provider's error text says.
//!
//! No protocol has codes for these things, so they are recognised by the words that providers use.

use std::time::Duration;

/// A smaller number is not a context length.
const MIN_CONTEXT_LIMIT: u64 = 256;
/// Without a bound, each mention of a field could read all the rest of the text.
const MAX_PATH_BYTES: usize = 200;

const OVERFLOW: [&str; 24] = [
    "context_length_exceeded",
    "context length",
    "context limit",
    "context size",
    "context window",
    "maximum context",
    "prompt is too long",
    "prompt too long",
    "prompt exceeds",
    "maximum prompt length",
    "input is too long",
    "input token count",
    "input length exceeds",
    "allowed input length",
    "range of input length",
    "maximum model length",
    "maximum number of input tokens",
    "model token limit",
    "more than max tokens allowed",
    "too many tokens",
    "reduce the length of the",
    "reduce the prompt",
    "超过最大长度",
    "上下文长度",
];
const BEFORE_LIMIT: [&str; 11] = [
    "context length is",
    "context length of",
    "context length (",
    "context size (",
    "context window of",
    "prompt length is",
    "allowed input length",
    "maximum model length",
    "tokens allowed",
    "token limit:",
    "> ",
];
const BEFORE_WAIT: [&str; 5] =
    ["try again in ", "try again after ", "retry in ", "retry after ", "please wait "];

/// A provider's error text, in lower case.
#[derive(Default)]
pub(crate) struct Complaint(String);

impl Complaint {
    pub fn new(text: &str) -> Self {
        Self(text.to_lowercase())
    }

    pub fn mentions(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.0.contains(phrase))
    }

    pub fn is_overflow(&self) -> bool {
        self.mentions(&OVERFLOW)
    }

    pub fn context_limit(&self) -> Option<u64> {
        let limit = BEFORE_LIMIT.iter().find_map(|phrase| self.number_after(phrase));
        limit.filter(|&limit| limit >= MIN_CONTEXT_LIMIT)
    }

    /// As in "Please try again in 17 seconds".
    pub fn wait(&self) -> Option<Duration> {
        BEFORE_WAIT.iter().find_map(|phrase| parse_duration(self.0.split_once(phrase)?.1))
    }

    pub fn numbers(&self) -> impl Iterator<Item = u64> {
        numbers(&self.0)
    }

    pub fn number_after(&self, phrase: &str) -> Option<u64> {
        numbers(self.0.split_once(phrase)?.1).next()
    }

    pub fn number_before(&self, phrase: &str) -> Option<u64> {
        numbers(self.0.split_once(phrase)?.0).last()
    }

    /// The indexes in a path into the request that starts at the list `field`: 3 and 0 for
    /// `messages.3.content.0` or `messages[3].content[0]`.
    pub fn path_from(&self, field: &str) -> Option<Vec<usize>> {
        self.0.match_indices(field).find_map(|(at, _)| {
            let rest = self.0[at + field.len()..].strip_prefix(['.', '['])?;
            let rest = &rest[..rest.floor_char_boundary(MAX_PATH_BYTES)];
            let path = rest.split([' ', ':', '\'', '"']).next()?;
            let mut steps = path.split(['.', '[', ']']).map(str::parse);
            let first = steps.next()?.ok()?;
            Some([first].into_iter().chain(steps.flatten()).collect())
        })
    }
}

/// The numbers that stand alone, so not the dates and versions in a model's name.
fn numbers(text: &str) -> impl Iterator<Item = u64> {
    let words = text.split(|c: char| !(c.is_alphanumeric() || matches!(c, '-' | '_' | ',' | '.')));
    words.filter_map(|word| word.trim_end_matches(['.', ',']).replace(',', "").parse().ok())
}

/// The duration at the start of `text`: `17 seconds`, `250ms` or `1m2.5s`.
pub(crate) fn parse_duration(mut text: &str) -> Option<Duration> {
    let mut total = None;
    loop {
        let after_number = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
        let number = text[..text.len() - after_number.len()].parse::<f64>();
        let unit = after_number.trim_start();
        let rest = unit.trim_start_matches(|c: char| c.is_ascii_alphabetic());
        let seconds = match &unit[..unit.len() - rest.len()] {
            "ms" | "millisecond" | "milliseconds" => Some(0.001),
            "s" | "sec" | "secs" | "second" | "seconds" => Some(1.0),
            "m" | "min" | "mins" | "minute" | "minutes" => Some(60.0),
            "h" | "hour" | "hours" => Some(3_600.0),
            "d" | "day" | "days" => Some(86_400.0),
            _ => None,
        };
        let (Ok(number), Some(seconds)) = (number, seconds) else { break };
        total = Some(total.unwrap_or(0.0) + number * seconds);
        text = rest.trim_start();
    }
    total.map(|seconds| Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_is_read_in_each_providers_words() {
        for (text, millis) in [
            ("Rate limit is exceeded. Try again in 17 seconds.", Some(17_000)),
            ("Please retry after 1 second. To increase the limit", Some(1_000)),
            ("Please try again in 250ms. Visit", Some(250)),
            ("Please try again in 1m2.5s. Need more?", Some(62_500)),
            ("Please retry in 2 hours 1 minute", Some(7_260_000)),
            ("Try again in a moment", None),
            ("Try again in 3 regions", None),
        ] {
            assert_eq!(Complaint::new(text).wait(), millis.map(Duration::from_millis), "{text}");
        }
    }
}
