//! Settings that are one of a few words.

use serde_json::Value;

use super::{Kind, Setting};

/// An enum whose variants are a setting's words. `choices!` declares one.
pub trait Choice: Copy + 'static {
    const WORDS: &'static [&'static str];
    /// The variant for each of `WORDS`.
    const VARIANTS: &'static [Self];

    fn from_word(word: &str) -> Option<Self> {
        let index = Self::WORDS.iter().position(|own| own.eq_ignore_ascii_case(word.trim()))?;
        Self::VARIANTS.get(index).copied()
    }
}

/// For a `strict` or `lenient` row, whose reader also gets text outside the choices.
impl<T: Choice> Setting for Result<T, String> {
    const KIND: Kind = Kind::Text;
    const CHOICES: &'static [&'static str] = T::WORDS;

    fn from_value(value: &Value) -> Self {
        let word = String::from_value(value);
        T::from_word(&word).ok_or(word)
    }
}

/// Declares enums: `pub enum Name { Variant = "word", Other = "word" | "synonym" }`.
macro_rules! choices {
    ($(
        $(#[$meta:meta])*
        $visibility:vis enum $name:ident {
            $($(#[$variant_meta:meta])* $variant:ident = $word:literal $(| $synonym:literal)*),+ $(,)?
        }
    )+) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        $visibility enum $name {
            $($(#[$variant_meta])* $variant),+
        }

        impl $name {
            /// The word that stands for it in config.yaml.
            pub const fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word),+
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                out.pad(self.as_str())
            }
        }

        impl $crate::keys::Choice for $name {
            const WORDS: &'static [&'static str] = &[$($word $(, $synonym)*),+];
            const VARIANTS: &'static [Self] =
                &[$(Self::$variant $(, ($synonym, Self::$variant).1)*),+];
        }

        impl $crate::keys::Setting for $name {
            const KIND: $crate::keys::Kind = $crate::keys::Kind::Text;
            const CHOICES: &'static [&'static str] = <Self as $crate::keys::Choice>::WORDS;
            const ONLY_CHOICES: bool = true;

            fn from_value(value: &serde_json::Value) -> Self {
                // The table has checked the word, so the fallback is for a field that is blank.
                <Result<Self, String> as $crate::keys::Setting>::from_value(value)
                    .unwrap_or(<Self as $crate::keys::Choice>::VARIANTS[0])
            }
        }
    )+};
}
