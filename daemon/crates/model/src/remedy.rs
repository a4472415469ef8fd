//! Reads a provider's refusal for a change to the request that would get past it.
//!
//! No protocol has codes for these, so they are recognised by the words that providers use.

use crate::effort::Effort;
use crate::wire::Tuning;

/// With less room than this for a reply, the history has to shrink instead.
const MIN_ROOM: u64 = 1_024;
const MIN_CAP: u64 = 256;

const OVERFLOW: [&str; 14] = [
    "context_length_exceeded",
    "context length",
    "context limit",
    "context size",
    "context window",
    "prompt is too long",
    "prompt too long",
    "prompt exceeds",
    "maximum prompt length",
    "input is too long",
    "input token count",
    "range of input length",
    "model token limit",
    "too many tokens",
];
const BEFORE_LIMIT: [&str; 9] = [
    "context length is",
    "context length of",
    "context length (",
    "context size (",
    "context window of",
    "prompt length is",
    "tokens allowed",
    "token limit:",
    "> ",
];
const CAP: [&str; 6] = [
    "max_tokens",
    "max_completion_tokens",
    "max_output_tokens",
    "maxoutputtokens",
    "max tokens",
    "max_new_tokens",
];
const NOT_ALLOWED: [&str; 7] = [
    "unsupported",
    "not support",
    "unknown",
    "unrecognized",
    "not permitted",
    "not allowed",
    "extra",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Remedy {
    /// The model's own limit on output.
    Cap(u64),
    /// What this history, or the account's credit, leaves room for.
    Room(u64),
    NewerCapName,
    NoStreamOptions,
    AlwaysReasoningContent,
    NeverOpaque,
    /// This history's signatures are refused; later ones may not be.
    NoOpaque,
    Effort(Option<Effort>),
    /// Thinking cannot be switched on in the middle of another model's tool calls.
    NoThinking,
    NoImages,
    AlternateRoles,
    ShortIds,
}

impl Remedy {
    pub fn apply(self, tuning: &mut Tuning) {
        match self {
            Self::Cap(cap) | Self::Room(cap) => {
                tuning.max_tokens = Some(tuning.max_tokens.map_or(cap, |asked| asked.min(cap)));
            }
            Self::NewerCapName => tuning.newer_cap_name = true,
            Self::NoStreamOptions => tuning.stream_options = false,
            Self::AlwaysReasoningContent => tuning.always_reasoning_content = true,
            Self::NeverOpaque => (tuning.opaque, tuning.always_reasoning_content) = (false, false),
            Self::NoOpaque => tuning.opaque = false,
            Self::Effort(effort) => tuning.effort = effort,
            Self::NoThinking => tuning.effort = None,
            Self::NoImages => tuning.images = false,
            Self::AlternateRoles => tuning.alternate_roles = true,
            Self::ShortIds => tuning.short_ids = true,
        }
    }

    /// Whether it is about the model and not this one request, and so worth remembering.
    pub fn lasts(self) -> bool {
        !matches!(self, Self::Room(_) | Self::NoOpaque | Self::NoThinking | Self::NoImages)
    }

    /// What the user is told, where the reply may differ from what they asked for.
    pub fn notice(self) -> Option<String> {
        Some(match self {
            Self::Cap(cap) | Self::Room(cap) => {
                format!("asking for at most {cap} tokens of output")
            }
            Self::Effort(Some(effort)) => {
                format!("asking with reasoning effort {}", effort.as_str())
            }
            Self::Effort(None) | Self::NoThinking => "asking without a reasoning effort".into(),
            Self::NoImages => "asking without the images".into(),
            _ => return None,
        })
    }
}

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
        BEFORE_LIMIT.iter().find_map(|phrase| self.number_after(phrase)).filter(|&n| n >= MIN_CAP)
    }

    /// The first remedy that would change a request that was sent with `tuning`.
    pub fn remedy(&self, tuning: &Tuning, has_images: bool) -> Option<Remedy> {
        let when = |phrases: &[&str], remedy| self.mentions(phrases).then_some(remedy);
        let not_allowed = self.mentions(&NOT_ALLOWED);
        let opaque_fields =
            ["reasoning_content", "reasoning_details", "extra_content", "encrypted"];
        let lower_effort =
            tuning.effort.filter(|&effort| effort > Effort::High).and(Some(Effort::High));
        let candidates = match self.is_overflow() {
            true => vec![self.room()],
            false => vec![
                when(&["must alternate", "after role 'tool'"], Remedy::AlternateRoles),
                when(&["length of 9", "ids should be alphanumeric"], Remedy::ShortIds),
                when(&["max_completion_tokens"], Remedy::NewerCapName).filter(|_| not_allowed),
                self.lower_cap(tuning.max_tokens),
                when(&["stream_options", "include_usage"], Remedy::NoStreamOptions),
                when(&opaque_fields, Remedy::NeverOpaque).filter(|_| not_allowed),
                when(&["reasoning_content"], Remedy::AlwaysReasoningContent)
                    .filter(|_| !not_allowed),
                when(
                    &["signature", "encrypted", "redacted_thinking", "be modified"],
                    Remedy::NoOpaque,
                ),
                when(&["thinking block", "redacted_thinking"], Remedy::NoThinking),
                when(&["effort", "reasoning", "thinking"], Remedy::Effort(lower_effort)),
                when(&["image", "vision", "multimodal"], Remedy::NoImages).filter(|_| has_images),
            ],
        };
        candidates.into_iter().flatten().find(|remedy| {
            let mut changed = tuning.clone();
            remedy.apply(&mut changed);
            changed != *tuning
        })
    }

    /// The history fits, but not together with the output that was asked for.
    fn room(&self) -> Option<Remedy> {
        let before =
            [" in the messages", " of text input", " input tokens", " tokens from the input"];
        let input = before.iter().find_map(|phrase| self.number_before(phrase));
        let input = input.or_else(|| self.number_after("context limit:"))?;
        let tools =
            [" of tool input", " in the functions"].map(|phrase| self.number_before(phrase));
        let used = tools.into_iter().flatten().fold(input, u64::saturating_add);
        self.context_limit()?.checked_sub(used).filter(|&room| room >= MIN_ROOM).map(Remedy::Room)
    }

    fn lower_cap(&self, sent: Option<u64>) -> Option<Remedy> {
        if !self.mentions(&CAP) {
            return None;
        }
        if self.mentions(&["can only afford"]) {
            return self
                .number_after("can only afford")
                .filter(|&n| n >= MIN_ROOM)
                .map(Remedy::Room);
        }
        // Lower numbers than this are more likely to be status codes.
        let named = numbers(&self.0).filter(|&number| number >= 1_000);
        let cap = match sent {
            Some(sent) => named.filter(|&number| number < sent).max().or(Some(sent / 2)),
            None => named.min(),
        };
        cap.filter(|&cap| cap >= MIN_CAP).map(Remedy::Cap)
    }

    fn number_after(&self, phrase: &str) -> Option<u64> {
        numbers(self.0.split_once(phrase)?.1).next()
    }

    fn number_before(&self, phrase: &str) -> Option<u64> {
        numbers(self.0.split_once(phrase)?.0).last()
    }
}

/// The numbers that stand alone, so not the dates and versions in a model's name.
fn numbers(text: &str) -> impl Iterator<Item = u64> {
    let words = text.split(|c: char| !(c.is_alphanumeric() || matches!(c, '-' | '_' | ',' | '.')));
    words.filter_map(|word| word.trim_end_matches(['.', ',']).replace(',', "").parse().ok())
}
