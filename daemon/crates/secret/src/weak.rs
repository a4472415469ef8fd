//! Values with a secret's name that are ordinary text. Masking one would hide it in every file.

use std::fmt;

use crate::names::{is_opaque, listed};
use crate::{is_secret_name, url_password};

/// In lower case and without punctuation, after any `sk-`.
const PLACEHOLDERS: &str = "password changeme changeit changethis changemeplease replaceme \
    placeholder notneeded notrequired notused notset notnecessary notapplicable nokey noapikey \
    nokeyneeded nokeyrequired nokeyisrequired nopassword none null empty unused undefined disabled \
    redacted anything whatever apikey dummy dummykey dummyapikey lmstudio ollama";
/// What stands between `your` and the end in a template, besides the words of the name.
const TEMPLATE_WORDS: &str = "api key token secret password access bot goes here";

const PATH_WORDS: &str = "PATH PATHS FILE FILES FILEPATH FILENAME DIR DIRECTORY FOLDER LOCATION";
const PATH_NAMES: &str = "TERMINAL_SSH_KEY GOOGLE_APPLICATION_CREDENTIALS";
const COUNT_WORDS: &str = "COUNT NUM MAX MIN LIMIT QUOTA BUDGET SIZE LENGTH BYTES BITS TTL TIMEOUT \
    INTERVAL LIFETIME DURATION AGE EXPIRY EXPIRE EXPIRES EXPIRATION MS SECONDS MINUTES HOURS DAYS";
const SECRET_ENDINGS: &str = "PASSWORD PASSWD PASSPHRASE PASS PWD PIN SECRET TOKEN KEY";

/// Why a value is not masked unless it is granted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Weakness {
    Placeholder,
    WordOfName,
    WordOfUrl,
    Path,
    Count,
}

impl Weakness {
    /// `name` is a variable's or a setting's.
    pub fn of(name: &str, value: &str) -> Option<Self> {
        let value = value.trim();
        if let Some(password) = url_password(value) {
            // Under a name such as `X_TOKEN`, the rest of the URL may be the secret.
            // Some services take the key as the user, with any password.
            let user = value.split_once("://").and_then(|(_, rest)| rest.split(':').next());
            if is_secret_name(name) || user.is_some_and(|user| user.len() >= 16) {
                return None;
            }
            let rest = value.replacen(&format!(":{password}@"), "@", 1);
            let is_in_url = has_word(&rest, password).then_some(Self::WordOfUrl);
            return Self::of_word(name, password).or(is_in_url);
        }
        let looks_like_path = value.contains(['/', '.']) || !is_opaque(value);
        let is_number = value.bytes().all(|byte| byte.is_ascii_digit() || b"_,.".contains(&byte));
        if names_path(name) && looks_like_path && !value.contains('\n') {
            Some(Self::Path)
        } else if is_number && names_count(name) {
            Some(Self::Count)
        } else {
            Self::of_word(name, value)
        }
    }

    fn of_word(name: &str, value: &str) -> Option<Self> {
        if is_placeholder(name, value) {
            return Some(Self::Placeholder);
        }
        (has_word(name, value) || name.eq_ignore_ascii_case(value)).then_some(Self::WordOfName)
    }
}

impl fmt::Display for Weakness {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Placeholder => "holds a placeholder",
            Self::WordOfName => "holds a word of its own name",
            Self::WordOfUrl => "has a password that is a word of its own URL",
            Self::Path => "is named as a path",
            Self::Count => "is named as a count",
        })
    }
}

fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}

fn has_word(text: &str, word: &str) -> bool {
    words(text).any(|own| own.eq_ignore_ascii_case(word))
}

/// `MAX_TOKENS` is one, and `MS_SQL_PASSWORD` is not.
fn names_count(name: &str) -> bool {
    words(name).any(|word| listed(COUNT_WORDS, word))
        && !words(name).next_back().is_some_and(|last| listed(SECRET_ENDINGS, last))
}

pub(crate) fn names_path(name: &str) -> bool {
    listed(PATH_NAMES, name)
        || name.starts_with("PATH_TO_")
        || words(name).next_back().is_some_and(|last| listed(PATH_WORDS, last))
}

fn is_placeholder(name: &str, value: &str) -> bool {
    // Other punctuation, as in `pass#word!`, is somebody's own choice.
    if !value.chars().all(|c| c.is_ascii_alphabetic() || "-_ .*<>".contains(c)) {
        return false;
    }
    let value = value.strip_prefix("sk-").unwrap_or(value);
    let letters: String = words(value).collect();
    let mut parts = words(value);
    let is_template = parts.next().is_some_and(|first| listed("your", first))
        && parts.all(|word| listed(TEMPLATE_WORDS, word) || has_word(name, word));
    is_template || listed(PLACEHOLDERS, &letters) || letters.chars().all(|c| "xX".contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_listed_kinds_are_weak() {
        use Weakness::*;
        for (name, value, expected) in [
            ("OPENAI_API_KEY", "sk-no-key-required", Some(Placeholder)),
            ("OPENROUTER_API_KEY", "your_openrouter_key_here", Some(Placeholder)),
            ("A_TOKEN", "xxxx-xxxx", Some(Placeholder)),
            ("DATABASE_URL", "mysql://app:password@db/app", Some(Placeholder)),
            ("RABBITMQ_PASSWORD", "RabbitMQ", Some(WordOfName)),
            ("DATABASE_URL", "postgres://app:postgres@db/app", Some(WordOfUrl)),
            ("TOKEN_FILE", "secrets/token.txt", Some(Path)),
            ("TOKEN_LIMIT", "10000000", Some(Count)),
            ("DB_PASSWORD", "sunshine", None),
            ("DB_PASSWORD", "12345678", None),
            ("DB_PASSWORD", "pass#word!", None),
            ("MY_SECRET_TOKEN", "my-secret-token", None),
            ("POSTGRES_PASSWORD", "postgres2024", None),
            ("DATABASE_URL", "postgres://app:sunshine@db/app", None),
            ("FILE_ENCRYPTION_KEY", "/madeup/base64", None),
            ("KEY_FILE", "madeup0123456789abcdef", None),
            ("MAX_BOT_TOKEN", "made-up-value", None),
            ("MS_SQL_PASSWORD", "83920174", None),
            ("DESK_URL", "https://madeup0123456789abc:X@desk.example", None),
        ] {
            assert_eq!(Weakness::of(name, value), expected, "{name}={value}");
        }
    }
}
