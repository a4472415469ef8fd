//! Shell-style patterns (`*`, `?`, `[a-z]`), in which `*` also crosses `/`.
//!
//! These match commands, not paths. `globset` would give braces, backslashes and `**` a meaning,
//! refuse an open `[`, and take `?` for one byte.

pub(super) fn has_wildcard(text: &str) -> bool {
    text.contains(['*', '?']) || text.split_once('[').is_some_and(|(_, rest)| rest.contains(']'))
}

/// Whether `pattern` matches the whole of `text`.
pub(super) fn matches(mut pattern: &str, mut text: &str) -> bool {
    let mut after_star: Option<(&str, &str)> = None;
    loop {
        if let Some(rest) = pattern.strip_prefix('*') {
            pattern = rest;
            after_star = Some((pattern, text));
            continue;
        }
        let mut letters = text.chars();
        let Some(letter) = letters.next() else { return pattern.is_empty() };
        if let Some(rest) = consume(pattern, letter) {
            (pattern, text) = (rest, letters.as_str());
            continue;
        }
        let Some((resume, from)) = after_star else { return false };
        let mut letters = from.chars();
        letters.next();
        (pattern, text) = (resume, letters.as_str());
        after_star = Some((pattern, text));
    }
}

/// The rest of `pattern`, if its first element accepts `letter`.
fn consume(pattern: &str, letter: char) -> Option<&str> {
    let mut elements = pattern.chars();
    let first = elements.next()?;
    let rest = elements.as_str();
    match (first, rest.split_once(']')) {
        ('?', _) => Some(rest),
        ('[', Some((class, rest))) if !class.is_empty() => in_class(class, letter).then_some(rest),
        _ => (first == letter).then_some(rest),
    }
}

fn in_class(class: &str, letter: char) -> bool {
    let negated = class.strip_prefix(['!', '^']);
    let members: Vec<char> = negated.unwrap_or(class).chars().collect();
    let in_range = members.windows(3).any(|w| w[1] == '-' && (w[0]..=w[2]).contains(&letter));
    let is_edge = |at: usize| at == 0 || at + 1 == members.len();
    let listed =
        members.iter().enumerate().any(|(at, &m)| m == letter && (m != '-' || is_edge(at)));
    (in_range || listed) != negated.is_some()
}

#[cfg(test)]
mod tests {
    use super::matches;

    #[test]
    fn matches_like_the_shell() {
        for (pattern, text, expected) in [
            ("git push*", "git push origin a/b", true),
            ("git push*", "a git push", false),
            ("*a*b", "xaxxbxb", true),
            ("*a*b", "xaxxbx", false),
            ("?é", "éé", true),
            ("[a-c]x", "bx", true),
            ("[a-c]x", "-x", false),
            ("[!a-c]x", "bx", false),
            ("a[", "a[", true),
            ("*", "", true),
            ("", "a", false),
        ] {
            assert_eq!(matches(pattern, text), expected, "{pattern} on {text}");
        }
    }
}
