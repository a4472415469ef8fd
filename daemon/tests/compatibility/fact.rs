//! Facts about an interface, one on each line, and when a later version still upholds one.
//!
//! A line is `SUBJECT: RELATION TERM | TERM`, such as `terminal.timeout: accepts integer 1..`.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Relation {
    /// Never changes.
    Is,
    /// Never changes.
    Default,
    /// What a caller may send. It may widen.
    Accepts,
    /// What a caller must send. It may shrink.
    Requires,
    /// The types that a caller may be sent. They may become fewer.
    Returns,
    /// The fields that a caller is always sent. They may become more.
    Always,
    /// The words that a caller may be sent. They may become more.
    Choices,
    /// Other names of the subject. They may become more.
    Also,
}

impl Relation {
    const WORDS: [(Self, &str); 8] = [
        (Self::Is, "is"),
        (Self::Default, "default"),
        (Self::Accepts, "accepts"),
        (Self::Requires, "requires"),
        (Self::Returns, "returns"),
        (Self::Always, "always"),
        (Self::Choices, "choices"),
        (Self::Also, "also"),
    ];

    fn is_upheld(self, then: &Terms, now: &Terms) -> bool {
        match self {
            Self::Is | Self::Default => then == now,
            Self::Accepts => then.iter().all(|then| now.iter().any(|now| covers(now, then))),
            Self::Requires => now.is_subset(then),
            Self::Returns => now.is_subset(then) || then.contains(ANY),
            Self::Always | Self::Choices | Self::Also => now.is_superset(then),
        }
    }
}

pub const ANY: &str = "any";
const NOTHING: &str = "nothing";
const SEPARATOR: &str = " | ";

pub type Terms = BTreeSet<String>;

/// Whether all that `narrow` admits is admitted by `wide`.
/// Each is a JSON value, or a type with an optional range, such as `number 0..1`.
fn covers(wide: &str, narrow: &str) -> bool {
    if wide == narrow || wide == ANY {
        return true;
    }
    let (Some((wide, from, to)), Some((narrow, low, high))) = (ranged(wide), ranged(narrow)) else {
        return false;
    };
    (wide == narrow || (wide, narrow) == ("number", "integer")) && from <= low && high <= to
}

/// A term's type and bounds. A quoted word is a string of that length.
fn ranged(term: &str) -> Option<(&str, f64, f64)> {
    if let Ok(word) = serde_json::from_str::<String>(term) {
        let length = word.chars().count() as f64;
        return Some(("string", length, length));
    }
    let (kind, range) = term.split_once(' ').unwrap_or((term, ".."));
    let (low, high) = range.split_once("..")?;
    let bound = |text: &str, open| if text.is_empty() { Some(open) } else { text.parse().ok() };
    Some((kind, bound(low, f64::MIN)?, bound(high, f64::MAX)?))
}

/// A subject has a relation more than once if it has several forms, as a `oneOf` does.
#[derive(Default)]
pub struct Facts(BTreeMap<(String, Relation), BTreeSet<Terms>>);

impl Facts {
    pub fn add(
        &mut self,
        subject: &str,
        relation: Relation,
        terms: impl IntoIterator<Item = impl ToString>,
    ) {
        let terms: Terms = terms.into_iter().map(|term| term.to_string()).collect();
        // Only a demand says something by being empty.
        if !terms.is_empty() || relation == Relation::Requires {
            self.0.entry((subject.to_owned(), relation)).or_default().insert(terms);
        }
    }

    pub fn parse(text: &str) -> Self {
        let mut facts = Self::default();
        for line in text.lines() {
            let (subject, rest) = line.split_once(": ").expect(line);
            let (word, terms) = rest.split_once(' ').expect(line);
            let (relation, _) = Relation::WORDS.iter().find(|it| it.1 == word).expect(line);
            facts.add(subject, *relation, terms.split(SEPARATOR).filter(|term| *term != NOTHING));
        }
        assert!(!facts.0.is_empty());
        facts
    }

    /// Each of these facts that `current` does not uphold, with what `current` says instead.
    pub fn broken_by(&self, current: &Self) -> Vec<String> {
        let mut broken = Vec::new();
        for (key @ (_, relation), forms) in &self.0 {
            let now: Vec<_> = current.0.get(key).into_iter().flatten().collect();
            for then in forms {
                if !now.iter().any(|now| relation.is_upheld(then, now)) {
                    let instead: Vec<_> = now.iter().map(|terms| join(terms)).collect();
                    let instead =
                        if now.is_empty() { "gone".into() } else { instead.join(", or ") };
                    broken.push(format!("{} (now {instead})", line(key, then)));
                }
            }
        }
        broken
    }

    /// Compares as the real tests do, with these facts read back from their text.
    fn recorded_and_broken_by(&self, changed: &Self) -> String {
        Self::parse(&self.to_string()).broken_by(changed).join("\n")
    }

    #[track_caller]
    pub fn assert_upheld_by(&self, changed: &Self) {
        assert_eq!(self.recorded_and_broken_by(changed), "");
    }

    #[track_caller]
    pub fn assert_broken_by(&self, changed: &Self, fact: &str) {
        let broken = self.recorded_and_broken_by(changed);
        assert!(broken.contains(fact), "{fact:?} is not among the broken facts:\n{broken}");
    }
}

impl fmt::Display for Facts {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (key, forms) in &self.0 {
            forms.iter().try_for_each(|terms| writeln!(formatter, "{}", line(key, terms)))?;
        }
        Ok(())
    }
}

fn line((subject, relation): &(String, Relation), terms: &Terms) -> String {
    let (_, word) = Relation::WORDS.iter().find(|it| it.0 == *relation).unwrap();
    format!("{subject}: {word} {}", join(terms))
}

fn join(terms: &Terms) -> String {
    let terms: Vec<_> = terms.iter().map(String::as_str).collect();
    if terms.is_empty() { NOTHING.to_owned() } else { terms.join(SEPARATOR) }
}

/// `sample` with its one `from` replaced.
#[track_caller]
pub fn edited(sample: &str, from: &str, to: &str) -> String {
    assert_eq!(sample.matches(from).count(), 1, "{from:?} must be in the sample once");
    sample.replace(from, to)
}
