//! Separates reasoning that a model writes into its text, between think tags.
//!
//! An opening tag counts only at the very start of a reply, so tags quoted in an answer survive.
//! Some chat templates write the opening tag themselves and the reply only closes it. That shows
//! only when the closing tag arrives, and what was shown as text until then becomes reasoning.

use std::mem::take;

use super::draft::Draft;

const TAGS: [(&str, &str); 3] =
    [("<think>", "</think>"), ("<thinking>", "</thinking>"), ("<thought>", "</thought>")];
const BARE_CLOSE: &str = TAGS[0].1;
/// What is held is copied at each tag, so long text is taken in steps.
const MAX_STEP_BYTES: usize = 4096;

#[derive(Clone, Copy, Default)]
enum State {
    #[default]
    Start,
    Inside {
        close: &'static str,
    },
    /// Text that a bare closing tag may still turn into reasoning.
    Unsure,
    Answer,
}

#[derive(Default)]
pub(super) struct ThinkFilter {
    state: State,
    held: String,
    has_thought: bool,
    /// This model's last reply only closed the tag, so show no text until this one does.
    expects_bare_close: bool,
    withheld: String,
}

impl ThinkFilter {
    pub fn new(expects_bare_close: bool) -> Self {
        Self { expects_bare_close, ..Self::default() }
    }

    pub fn push(&mut self, mut text: &str, draft: &mut Draft) {
        draft.note_progress(text.len());
        while !text.is_empty() {
            let (step, rest) = text.split_at(text.floor_char_boundary(MAX_STEP_BYTES));
            // More blanks decide nothing, and a model may send them without end.
            let still_blank = self.held.ends_with(char::is_whitespace) && step.trim().is_empty();
            self.held.push_str(step);
            while !still_blank && self.advance(draft) {}
            text = rest;
        }
    }

    pub fn finish(&mut self, draft: &mut Draft) {
        let held = take(&mut self.held);
        match self.state {
            State::Inside { .. } => draft.add_reasoning(&held),
            State::Start if held.trim().is_empty() => {}
            _ => draft.add_text(&(take(&mut self.withheld) + &held)),
        }
    }

    /// Whether the state changed, so that what is held must be looked at again.
    fn advance(&mut self, draft: &mut Draft) -> bool {
        match self.state {
            State::Start => self.at_start(draft),
            State::Inside { close } => {
                let (reasoning, closed) = self.take_until(close);
                draft.add_reasoning(&reasoning);
                if closed {
                    self.end_thought();
                }
                closed
            }
            State::Unsure => self.while_unsure(draft),
            State::Answer => {
                draft.add_text(&(take(&mut self.withheld) + &take(&mut self.held)));
                false
            }
        }
    }

    fn at_start(&mut self, draft: &Draft) -> bool {
        if self.has_thought {
            self.held = self.held.trim_start().to_owned();
        }
        let text = self.held.trim_start();
        for (open, close) in TAGS {
            if let Some(rest) = text.strip_prefix(open) {
                self.held = rest.to_owned();
                self.state = State::Inside { close };
                return true;
            }
        }
        if let Some(rest) = text.strip_prefix(BARE_CLOSE) {
            self.held = rest.to_owned();
            self.end_thought();
            return true;
        }
        if BARE_CLOSE.starts_with(text) || TAGS.iter().any(|(open, _)| open.starts_with(text)) {
            return false;
        }
        let reasoned = self.has_thought || !draft.reasoning.is_empty();
        self.state = if reasoned { State::Answer } else { State::Unsure };
        true
    }

    fn while_unsure(&mut self, draft: &mut Draft) -> bool {
        let (text, closed) = self.take_until(BARE_CLOSE);
        if self.expects_bare_close {
            self.withheld.push_str(&text);
        } else {
            draft.add_text(&text);
        }
        if !closed {
            return false;
        }
        if is_quoted_after(if self.expects_bare_close { &self.withheld } else { &draft.text }) {
            self.held.insert_str(0, BARE_CLOSE);
            self.state = State::Answer;
        } else {
            draft.take_text_for_reasoning();
            draft.add_reasoning(&take(&mut self.withheld));
            self.end_thought();
        }
        true
    }

    fn end_thought(&mut self) {
        self.has_thought = true;
        self.state = State::Start;
    }

    /// Takes the text before `tag`, and the tag if it is there. What may be its start stays held.
    fn take_until(&mut self, tag: &str) -> (String, bool) {
        if let Some((before, after)) = self.held.split_once(tag) {
            let before = before.to_owned();
            self.held = after.to_owned();
            return (before, true);
        }
        let partial = (1..tag.len()).rev().find(|&length| self.held.ends_with(&tag[..length]));
        let end = self.held.len() - partial.unwrap_or(0);
        (self.held.drain(..end).collect(), false)
    }
}

/// Whether a closing tag that follows `text` is being written about.
fn is_quoted_after(text: &str) -> bool {
    let in_code = text.matches('`').count() % 2 == 1;
    in_code || text.contains(TAGS[0].0) || text.ends_with([' ', '"', '\'', '(', '“', '*'])
}
