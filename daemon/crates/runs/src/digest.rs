//! A digest of what was said in a conversation, by which a client's history finds its session.
//!
//! White space is left out, as doors and clients add and trim it between pieces of an answer.
//! Digests are stored, so the recipe is part of the database's format.

use hermes_core::{Message, Part};
use sha2::{Digest as _, Sha256};

/// One message's content, which may arrive in pieces.
#[derive(Clone, Default)]
pub(crate) struct Content(Option<Sha256>);

impl PartialEq for Content {
    fn eq(&self, other: &Self) -> bool {
        self.0.clone().map(Sha256::finalize) == other.0.clone().map(Sha256::finalize)
    }
}

impl Content {
    pub fn of_text(text: &str) -> Self {
        Self::default().and(text)
    }

    pub fn and(mut self, text: &str) -> Self {
        self.push(text);
        self
    }

    /// The first four bytes of its hash.
    pub fn short(self) -> u32 {
        let hash = self.0.unwrap_or_default().finalize();
        u32::from_be_bytes([hash[0], hash[1], hash[2], hash[3]])
    }

    pub fn of_parts<'a>(parts: impl IntoIterator<Item = &'a Part>) -> Self {
        let mut content = Self::default();
        for part in parts {
            let (Part::Text(text) | Part::Image { url: text, .. }) = part;
            content.push(text);
        }
        content
    }

    pub fn push(&mut self, text: &str) {
        text.split_whitespace().for_each(|word| self.0.get_or_insert_default().update(word));
    }
}

/// A conversation's digest; `None` until something has been said.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Digest(pub Option<Vec<u8>>);

impl Digest {
    /// Only what a user or the assistant said counts.
    pub fn of<'a>(messages: impl IntoIterator<Item = &'a Message>) -> Self {
        messages.into_iter().fold(Self::default(), |digest, message| match message {
            Message::User { content } => digest.user(Content::of_parts(content)),
            Message::Assistant { text, .. } => digest.assistant(Content::of_text(text)),
            Message::System { .. } | Message::Tool { .. } => digest,
        })
    }

    /// Of a set of tool calls, in whatever order.
    pub fn of_calls<'a>(ids: impl Iterator<Item = &'a str>) -> Self {
        let mut ids: Vec<_> = ids.collect();
        ids.sort_unstable();
        ids.iter().fold(Self::default(), |digest, id| digest.then("call", Content::of_text(id)))
    }

    /// For a session whose conversation no client can be known to hold.
    pub fn unmatchable(unique: &str) -> Self {
        Self::default().then("unknown", Content::of_text(unique))
    }

    pub fn user(self, content: Content) -> Self {
        self.then("user", content)
    }

    pub fn assistant(self, content: Content) -> Self {
        self.then("assistant", content)
    }

    /// Followed by an answer that was stopped, whatever it said.
    pub fn stopped(self) -> Self {
        self.then("stopped", Content::of_text("stopped"))
    }

    /// As it is looked up: no session key finds another's.
    pub fn scoped(self, session_key: Option<&str>) -> Vec<u8> {
        let scoped = Sha256::new().chain_update(self.0.unwrap_or_default());
        scoped.chain_update(session_key.unwrap_or_default()).finalize().to_vec()
    }

    fn then(self, role: &str, content: Content) -> Self {
        let Some(content) = content.0 else { return self };
        let next = Sha256::new().chain_update(self.0.unwrap_or_default()).chain_update(role);
        Self(Some(next.chain_update(content.finalize()).finalize().to_vec()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spacing_and_system_text_do_not_count_but_speakers_and_order_do() {
        let said = Digest::of(&[Message::user("hi"), Message::assistant("Look.\n\nDone")]);
        let echoed =
            [Message::system("x"), Message::user(" hi\n"), Message::assistant("Look.Done")];
        assert_eq!(said, Digest::of(&echoed));
        assert_ne!(said, Digest::of(&[Message::assistant("hi"), Message::user("Look.Done")]));
        assert_ne!(said, Digest::of(&[Message::user("hiLook."), Message::assistant("Done")]));
        assert_eq!(Digest::of(&[Message::system("x")]), Digest(None));
        let stored = "737eac38809e347be479cb752071eb50dbc6df4e4b2219720b30ee5070ac4b80";
        assert_eq!(hex::encode(said.0.unwrap()), stored, "databases hold digests of this recipe");
    }
}
