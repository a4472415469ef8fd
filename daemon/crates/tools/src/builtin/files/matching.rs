//! Finds the text that a model means, when it has not copied it exactly.
//!
//! Only spelling is forgiven: spacing, typographic punctuation, escapes. Text that is merely
//! similar never matches, since replacing it would destroy lines that the model has not seen.

use std::borrow::Cow;
use std::ops::Range;

use super::endings::Edit;

/// How far two lines may differ, strictest first.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Tolerance {
    Exact,
    TrailingSpace,
    Indentation,
    /// Runs of spaces, and typographic quotes and dashes.
    Typography,
}

impl Tolerance {
    pub const ALL: [Self; 4] =
        [Self::Exact, Self::TrailingSpace, Self::Indentation, Self::Typography];

    fn key(self, line: &str) -> Cow<'_, str> {
        match self {
            Self::Exact => line.into(),
            Self::TrailingSpace => line.trim_end().into(),
            Self::Indentation => line.trim().into(),
            Self::Typography => fold(line.trim()).map(|(_, c)| c).collect(),
        }
    }

    /// Every index at which `wanted` starts in `lines`.
    pub fn find(self, lines: &[&str], wanted: &[&str]) -> Vec<usize> {
        let wanted: Vec<_> = wanted.iter().map(|line| self.key(line)).collect();
        if wanted.is_empty() {
            return Vec::new();
        }
        // Knuth-Morris-Pratt, as a file may repeat one line very many times.
        let extend = |mut matched: usize, key: &Cow<str>, fallbacks: &[usize]| {
            while matched > 0 && wanted.get(matched) != Some(key) {
                matched = fallbacks[matched - 1];
            }
            matched + usize::from(wanted[matched] == *key)
        };
        let mut fallbacks = vec![0];
        for (before, key) in wanted[1..].iter().enumerate() {
            fallbacks.push(extend(fallbacks[before], key, &fallbacks));
        }
        let (mut starts, mut matched) = (Vec::new(), 0);
        for (at, line) in lines.iter().enumerate() {
            matched = extend(matched, &self.key(line), &fallbacks);
            starts.extend((matched == wanted.len()).then(|| at + 1 - matched));
        }
        starts
    }
}

/// The plain spelling of `text`, each character with the offset that it comes from.
fn fold(text: &str) -> impl Iterator<Item = (usize, char)> {
    let mut after_space = false;
    text.char_indices().flat_map(move |(at, c)| {
        let (plain, times) = match c {
            '‘' | '’' | '‚' | '\u{2032}' => ('\'', 1),
            '“' | '”' | '„' => ('"', 1),
            '\u{2010}'..='\u{2015}' | '\u{2212}' => ('-', 1),
            '…' => ('.', 3),
            c if c != '\n' && c.is_whitespace() => (' ', usize::from(!after_space)),
            c => (c, 1),
        };
        after_space = plain == ' ';
        std::iter::repeat_n((at, plain), times)
    })
}

fn indentation(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

/// Translates the model's indentation into the file's, going by the lines that matched.
pub(super) struct Indents<'a>(Vec<(&'a str, &'a str)>);

impl<'a> Indents<'a> {
    pub fn new(given: &[&'a str], found: &[&'a str]) -> Self {
        let pairs = given.iter().zip(found).filter(|(given, _)| !given.trim().is_empty());
        let mut pairs: Vec<_> = pairs.map(|(a, b)| (indentation(a), indentation(b))).collect();
        pairs.sort_by_key(|(given, _)| given.len());
        pairs.dedup_by_key(|(given, _)| *given);
        Self(pairs)
    }

    pub fn apply(&self, line: &str) -> String {
        if line.trim().is_empty() || self.0.iter().all(|(given, found)| given == found) {
            return line.to_owned();
        }
        let own = indentation(line);
        let indent = match self.0.iter().rfind(|(given, _)| own.starts_with(given)) {
            Some((given, found)) => format!("{found}{}", self.step(&own[given.len()..])),
            None => {
                let (given, found) = self.0[0];
                let less = self.step(given.get(own.len()..).unwrap_or_default());
                found[..found.len().saturating_sub(less.len())].to_owned()
            }
        };
        indent + &line[own.len()..]
    }

    /// A difference between two of the model's indentations, in tabs if the file has those.
    fn step(&self, spaces: &str) -> String {
        let ((given, found), (deepest_given, deepest_found)) =
            (self.0[0], self.0[self.0.len() - 1]);
        if !deepest_found.contains('\t') || deepest_given.contains('\t') || spaces.contains('\t') {
            return spaces.to_owned();
        }
        let between = deepest_found.len().saturating_sub(found.len());
        let width = (deepest_given.len() - given.len()).checked_div(between);
        let width = width.or(given.len().checked_div(found.len())).filter(|w| *w > 0).unwrap_or(4);
        "\t".repeat(spaces.len() / width) + &" ".repeat(spaces.len() % width)
    }
}

/// The edits that turn each `old` in `text` into `new`, by the strictest reading that finds any.
/// It stops at `most`.
pub(super) fn replacements(text: &str, old: &str, new: &str, most: usize) -> Vec<Edit> {
    let edits = as_written(text, (old, new), most);
    if edits.is_empty() && old.contains('\\') {
        return as_written(text, (&unescape(old), &unescape(new)), most);
    }
    edits
}

fn as_written(text: &str, (old, new): (&str, &str), most: usize) -> Vec<Edit> {
    let edit = |range| Edit { range, text: new.to_owned() };
    let exact: Vec<_> =
        text.match_indices(old).take(most).map(|(at, _)| edit(at..at + old.len())).collect();
    if !exact.is_empty() || old.trim().is_empty() {
        return exact;
    }
    let lines: Vec<&str> = text.split('\n').collect();
    let by_line =
        Tolerance::ALL[1..].iter().map(|&t| whole_lines(text, &lines, (old, new), t, most));
    by_line
        .into_iter()
        .find(|edits| !edits.is_empty())
        .unwrap_or_else(|| folded(text, old).into_iter().take(most).map(edit).collect())
}

/// The lines of `text` without the blank ones around them, and how many those were.
fn trimmed_lines(text: &str, most: (usize, usize)) -> (Vec<&str>, (usize, usize)) {
    let lines: Vec<&str> = text.split('\n').collect();
    let blank = |line: &&&str| line.trim().is_empty();
    let before = lines.iter().take(most.0).take_while(blank).count();
    let after = lines[before..].iter().rev().take(most.1).take_while(blank).count();
    (lines[before..lines.len() - after].to_vec(), (before, after))
}

fn whole_lines(
    text: &str,
    lines: &[&str],
    (old, new): (&str, &str),
    tolerance: Tolerance,
    most: usize,
) -> Vec<Edit> {
    let (wanted, margins) = trimmed_lines(old, (usize::MAX, usize::MAX));
    let (new, _) = trimmed_lines(new, margins);
    let offset = |line: &str| line.as_ptr().addr() - text.as_ptr().addr();
    let mut edits: Vec<Edit> = Vec::new();
    for first in tolerance.find(lines, &wanted) {
        let found = &lines[first..first + wanted.len()];
        let last = found[found.len() - 1];
        let mut range = offset(found[0])..offset(last) + last.len();
        if edits.len() == most
            || edits.last().is_some_and(|earlier| earlier.range.end > range.start)
        {
            continue;
        }
        if new.is_empty() {
            range.end = text.len().min(range.end + 1);
        }
        // Lines that the model repeats unchanged stay as the file spells them.
        let same = |(a, b): &(&&str, &&str)| a == b;
        let head = wanted.iter().zip(&new).take_while(same).count();
        let tail =
            wanted[head..].iter().rev().zip(new[head..].iter().rev()).take_while(same).count();
        let indents = Indents::new(&wanted, found);
        let changed = new[head..new.len() - tail].iter().map(|line| indents.apply(line));
        let kept = |lines: &[&str]| lines.iter().map(|&line| line.to_owned()).collect::<Vec<_>>();
        let parts = [kept(&found[..head]), changed.collect(), kept(&found[found.len() - tail..])];
        edits.push(Edit { range, text: parts.concat().join("\n") });
    }
    edits
}

/// Where `old` is in `text` when both are spelled plainly. It may be a part of a line.
fn folded(text: &str, old: &str) -> Vec<Range<usize>> {
    let old: String = fold(old).map(|(_, c)| c).collect();
    let plain: String = fold(text).map(|(_, c)| c).collect();
    let mut origins =
        fold(text).flat_map(|(at, c)| std::iter::repeat_n(at, c.len_utf8())).enumerate().peekable();
    let mut origin = |wanted: usize| {
        while origins.next_if(|(at, _)| *at < wanted).is_some() {}
        origins.peek().map_or(text.len(), |(_, origin)| *origin)
    };
    let ranges = plain.match_indices(&old).map(|(at, _)| origin(at)..origin(at + old.len()));
    ranges.filter(|range| !range.is_empty()).collect()
}

/// Undoes one round of escaping, which some models apply twice to their arguments.
fn unescape(text: &str) -> String {
    let (mut result, mut chars) = (String::new(), text.chars().peekable());
    while let Some(c) = chars.next() {
        result.push(match chars.next_if(|next| c == '\\' && "nt\"'\\".contains(*next)) {
            Some('n') => '\n',
            Some('t') => '\t',
            escaped => escaped.unwrap_or(c),
        });
    }
    result
}

/// The index of the line that is most like the start of `wanted`, if any is like it.
pub(super) fn closest_line(text: &str, wanted: &str) -> Option<usize> {
    let wanted = wanted.lines().map(str::trim).find(|line| line.len() > 3)?;
    let wanted = &wanted[..wanted.floor_char_boundary(200)];
    let scores = text.lines().take(20_000).enumerate().map(|(at, line)| {
        let line = line.trim();
        (at, strsim::sorensen_dice(&line[..line.floor_char_boundary(200)], wanted))
    });
    scores.filter(|(_, score)| *score > 0.5).min_by(|a, b| b.1.total_cmp(&a.1)).map(|(at, _)| at)
}

#[cfg(test)]
mod tests {
    use super::super::endings::apply;
    use super::*;

    #[test]
    fn loose_spellings_make_the_intended_edit() {
        let cases = [
            ("a = 1  \nb = 2\n", "a = 1\nb = 2", "a = 1\nb = 3", "a = 1  \nb = 3\n"),
            (
                "    if a:\n        b\n",
                "if a:\n    b\n",
                "if a:\n    b\n    c\nd\n",
                "    if a:\n        b\n        c\n    d\n",
            ),
            (
                "\tif a {\n\t\tb\n\t}\n",
                "  if a {\n    b\n  }",
                "  if a {\n    if c {\n      b\n    }\n  }",
                "\tif a {\n\t\tif c {\n\t\t\tb\n\t\t}\n\t}\n",
            ),
            ("  a\n  b\n", "    a\n    b", "    a\n  c", "  a\nc\n"),
            ("x\n  a\n  b\ny\n", "a\nb\n", "", "x\ny\n"),
            ("He said “no” — twice…\n", "said \"no\" - twice...", "agreed", "He agreed\n"),
            ("f(a,   b);\n", "(a, b)", "(b, a)", "f(b, a);\n"),
            ("a\n\"b\"\n", r#"a\n\"b\""#, r#"c\n\"d\""#, "c\n\"d\"\n"),
            (r"print('a\n')", r"'a\n'", r"'b\n'", r"print('b\n')"),
        ];
        for (text, old, new, expected) in cases {
            assert_eq!(apply(text, &replacements(text, old, new, 9)), expected, "{old:?}");
        }
    }

    #[test]
    fn similar_text_does_not_match() {
        assert_eq!(replacements("start\nkeep me\nend\n", "start\nkeep it\nend", "x", 9), []);
        assert_eq!(replacements("a\n\nb\n", "  ", "x", 9), []);
    }

    #[test]
    fn no_input_gives_overlapping_or_misplaced_edits() {
        let pieces = ["a", "é", " ", "\t", "\n", "\r\n", "…", ".", "\\n", "\u{a0}", "“"];
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..20_000 {
            let [raw, old, new] = [14, 5, 5].map(|most| {
                (0..random.usize(1..most)).map(|_| pieces[random.usize(..11)]).collect::<String>()
            });
            let [text, old, new] = [&raw, &old, &new].map(|text| text.replace("\r\n", "\n"));
            let edits = replacements(&text, &old, &new, 9);
            let mut expected = text.clone();
            edits.iter().rev().for_each(|e| expected.replace_range(e.range.clone(), &e.text));
            assert_eq!(apply(&raw, &edits).replace("\r\n", "\n"), expected);
        }
    }
}
