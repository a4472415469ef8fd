//! Backslash escapes, braces and brackets: the parts of expansion that need no context.

/// Brace expansion stops at this many words.
const MAX_ALTERNATIVES: usize = 64;

/// A character of a word, and whether quoting has taken its special meaning away.
pub(super) type Letter = (char, bool);

/// Decodes the escapes of `$'…'`, `printf` and `echo -e`.
pub(super) fn decode(text: &str) -> String {
    let mut decoded = String::new();
    let mut rest = text;
    while let Some((plain, escape)) = rest.split_once('\\') {
        decoded.push_str(plain);
        let (letter, length) = match escape.chars().next() {
            Some('n') => ('\n', 1),
            Some('t') => ('\t', 1),
            Some('r') => ('\r', 1),
            Some(same @ ('\\' | '\'' | '"')) => (same, 1),
            Some('x') => number(escape, 1, 2, 16),
            Some('u') => number(escape, 1, 4, 16),
            Some('U') => number(escape, 1, 8, 16),
            Some('0'..='7') => number(escape, 0, 3, 8),
            _ => ('\\', 0),
        };
        decoded.push(letter);
        rest = &escape[length..];
    }
    decoded + rest
}

fn number(escape: &str, skip: usize, most: usize, radix: u32) -> (char, usize) {
    let digits = escape[skip..].chars().take(most).take_while(|c| c.is_digit(radix)).count();
    let code = u32::from_str_radix(&escape[skip..skip + digits], radix).ok();
    code.and_then(char::from_u32).map_or(('\\', 0), |letter| (letter, skip + digits))
}

/// Expands `a{b,c}` to `ab` and `ac`. `None` if that makes too many words, or more letters than `room`.
pub(super) fn expand_braces(word: Vec<Letter>, room: usize) -> Option<Vec<Vec<Letter>>> {
    let most = MAX_ALTERNATIVES.min(room / word.len().max(1));
    let mut done = Vec::new();
    let mut pending = vec![word];
    while let Some(word) = pending.pop() {
        let Some(cuts) = first_alternation(&word) else {
            done.push(word);
            continue;
        };
        if done.len() + pending.len() + cuts.len() > most {
            return None;
        }
        let (head, tail) = (&word[..cuts[0]], &word[cuts[cuts.len() - 1] + 1..]);
        let choices = cuts.windows(2).rev().map(|pair| &word[pair[0] + 1..pair[1]]);
        pending.extend(choices.map(|choice| [head, choice, tail].concat()));
    }
    Some(done)
}

/// The positions of `{`, each `,` and `}` in the first group to close that has a comma.
fn first_alternation(word: &[Letter]) -> Option<Vec<usize>> {
    let mut open: Vec<Vec<usize>> = Vec::new();
    for (at, letter) in word.iter().enumerate() {
        match (letter, open.last_mut()) {
            (('{', false), _) => open.push(vec![at]),
            ((',', false), Some(cuts)) => cuts.push(at),
            (('}', false), Some(cuts)) if cuts.len() > 1 => {
                cuts.push(at);
                return open.pop();
            }
            (('}', false), _) => drop(open.pop()),
            _ => {}
        }
    }
    None
}

/// Splits `text`, which follows an opening bracket or backtick, at the one that closes it.
pub(super) fn until_closed(text: &str, open: char, close: char) -> Option<(&str, &str)> {
    let mut depth = 0;
    let mut quote = None;
    let mut letters = text.char_indices();
    while let Some((at, letter)) = letters.next() {
        match (letter, quote) {
            ('\\', None | Some('"')) => drop(letters.next()),
            (_, Some(mark)) if letter == mark => quote = None,
            (_, Some(_)) => {}
            _ if letter == close && depth == 0 => return Some((&text[..at], &text[at + 1..])),
            _ if letter == close => depth -= 1,
            _ if letter == open => depth += 1,
            ('\'' | '"', None) if open != close => quote = Some(letter),
            _ => {}
        }
    }
    None
}
