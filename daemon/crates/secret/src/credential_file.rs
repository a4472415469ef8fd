//! Picks the secret values out of a credential file, so that the rest of it stays readable.

use std::path::Path;

use serde_json::Value;

use crate::names::{is_opaque, listed};
use crate::weak::names_path;
use crate::{MIN_MASKED_CHARS, Secret, url_password};

/// Bounds the work for each command. Values with a secret's label come first.
const MOST_VALUES: usize = 1000;

/// Parts of a label, in lower case, that mark a secret.
const SECRET_PARTS: [&str; 11] = [
    "token",
    "secret",
    "key",
    "pass",
    "pwd",
    "credential",
    "cookie",
    "session",
    "bearer",
    "jwt",
    "authorization",
];
/// Endings of labels such as `token_uri`, which describe a secret and hold none.
const PUBLIC_ENDINGS: [&str; 9] =
    ["uri", "url", "endpoint", "type", "method", "expiry", "expires", "expires_at", "expiration"];

/// The secrets in a JSON file, or in lines such as those of INI, YAML, TOML and netrc files.
pub fn secrets_in_file(name: &Path, text: &str) -> Vec<Secret> {
    let text = text.trim_start_matches('\u{feff}').trim();
    let mut search = Search::default();
    if let Ok(tree) = serde_json::from_str(text) {
        search.visit("token", &tree);
    } else {
        text.lines().for_each(|line| search.line(line.trim()));
        let is_one_word = !text.contains(char::is_whitespace);
        if is_one_word && name.extension().is_none_or(|extension| extension != "json") {
            add(&mut search.labelled, text);
        }
    }
    search.labelled.into_iter().chain(search.random).take(MOST_VALUES).collect()
}

#[derive(Default)]
struct Search {
    labelled: Vec<Secret>,
    random: Vec<Secret>,
}

impl Search {
    fn visit(&mut self, label: &str, node: &Value) {
        match node {
            Value::String(text) => self.pair(label, text),
            Value::Array(items) => items.iter().for_each(|item| self.visit(label, item)),
            Value::Object(entries) => {
                entries.iter().for_each(|(name, item)| self.visit(name, item))
            }
            _ => {}
        }
    }

    fn line(&mut self, line: &str) {
        let is_label = |label: &&str| !label.trim().trim_start_matches("export ").contains(' ');
        match line.split_once(['=', ':']).filter(|(label, _)| is_label(label)) {
            Some((label, value)) if !value.starts_with("//") => {
                let value = value.trim().trim_end_matches(',');
                let quoted = ['"', '\'']
                    .iter()
                    .find_map(|&quote| value.strip_prefix(quote)?.rsplit_once(quote));
                let bare = value.split(" #").next().unwrap_or(value);
                self.pair(
                    label.trim_matches([' ', '"', '\'']),
                    quoted.map_or(bare, |(inside, _)| inside),
                );
                // Base64 that ends in `=` looks like a label.
                self.pair("", label);
            }
            _ => self.pair("", line),
        }
        // The format of `.pgpass`.
        if let [_, port, _, _, password] = line.splitn(5, ':').collect::<Vec<_>>()[..]
            && (port == "*" || port.parse::<u16>().is_ok())
        {
            add(&mut self.labelled, password);
        }
        let tags = line.split('<').filter_map(|element| element.split_once('>'));
        tags.for_each(|(tag, content)| self.pair(tag, content.trim()));
        let words: Vec<_> = line.split_whitespace().collect();
        for pair in words.windows(2).filter(|pair| listed("password", pair[0])) {
            add(&mut self.labelled, pair[1]);
        }
    }

    fn pair(&mut self, label: &str, value: &str) {
        let label = label.to_ascii_lowercase();
        if let Some(password) = url_password(value) {
            add(&mut self.labelled, password);
        }
        // A webhook's address is its secret.
        if let Some((_, path)) = value.split_once("://").and_then(|(_, rest)| rest.split_once('/'))
        {
            let words = path.split(['/', '?', '&', '=', '#']).filter(|word| !word.contains('%'));
            words.filter(|word| is_opaque(word)).for_each(|word| add(&mut self.random, word));
        }
        if names_path(&label) || PUBLIC_ENDINGS.iter().any(|end| label.ends_with(end)) {
            return;
        }
        if label == "auth" || SECRET_PARTS.iter().any(|part| label.contains(part)) {
            add(&mut self.labelled, value);
            add(&mut self.labelled, value.strip_prefix("Bearer ").unwrap_or_default());
        } else if !label.ends_with("id") {
            let words = value.split(|c: char| c.is_whitespace() || "\"'<>,;:=&".contains(c));
            for word in words.filter(|word| is_opaque(word) && !word.contains('@')) {
                add(&mut self.random, word);
            }
        }
    }
}

fn add(found: &mut Vec<Secret>, value: &str) {
    if value.len() >= MIN_MASKED_CHARS && found.len() < MOST_VALUES {
        found.push(Secret::new(value));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Masker;

    #[test]
    fn secrets_are_found_in_common_formats_and_the_rest_stays() {
        for (name, text) in [
            (
                "a.json",
                r#"{"a": {"refreshToken": "hidden/value", "token_uri": "https://shown.example"}}"#,
            ),
            ("a.json", r#"[{"value": "hidden0123456789abc", "client_id": "shown0123456789abc"}]"#),
            ("credentials", "[shown]\naws_secret_access_key = hidden-value\nregion = shown-west-2"),
            ("hosts.yml", "host:\n  user: shown-name\n  oauth_token: 'hidden value' # note"),
            ("netrc", "machine shown.example login me password hidden-value"),
            ("git-credentials", "https://shown:hidden-value@a.example\nhttps://b.example"),
            ("cookies.txt", "shown.example\tTRUE\t/\tsid\thidden0123456789abc"),
            ("a.json", r#"{"webhook_url": "https://shown.example/shown/hidden0123456789abc"}"#),
            ("pgpass", "shown:5432:shown:me:hidden-value\nshown:*:*:you:hidden-other"),
            ("settings.xml", "<id>shown-name</id>\n<password>hidden-value</password>"),
            ("api.token", "\u{feff}hidden-value\r\n"),
        ] {
            let secrets = secrets_in_file(name.as_ref(), text);
            let masked = Masker::new(secrets.iter().map(Secret::expose)).mask(text);
            assert!(!masked.contains("hidden"), "{masked}");
            assert_eq!(masked.matches("shown").count(), text.matches("shown").count(), "{masked}");
        }
    }
}
