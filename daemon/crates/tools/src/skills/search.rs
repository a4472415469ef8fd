//! Finds skills by what they do.

use std::sync::Arc;

use super::Skill;

const MAX_TERMS: usize = 32;
/// How many skills are returned when none has every word.
const MAX_CLOSEST: usize = 20;
/// The ideographs, kana and Hangul start here. Their words are not set apart by spaces.
const FIRST_CJK: char = '\u{2e80}';

pub(crate) struct Matches {
    /// The best first.
    pub skills: Vec<Arc<Skill>>,
    /// No skill has every word, so these have only some.
    pub partial: bool,
}

/// Looks in names, descriptions, tags and categories. A rare word counts for more than a common one.
pub(crate) fn search(skills: Vec<Arc<Skill>>, query: &str) -> Matches {
    let terms = terms(query);
    let scores: Vec<Vec<f64>> = skills.iter().map(|skill| term_scores(skill, &terms)).collect();
    let rarity = |term: usize| {
        let holders = scores.iter().filter(|of_skill| of_skill[term] > 0.0).count();
        (1.0 + skills.len() as f64 / holders.max(1) as f64).ln()
    };
    let rarities: Vec<f64> = (0..terms.len()).map(rarity).collect();
    let has_all = |scores: &[f64]| scores.iter().all(|score| *score > 0.0);
    let partial = !scores.iter().any(|scores| has_all(scores));
    let total = |scores: &[f64]| scores.iter().zip(&rarities).map(|(a, b)| a * b).sum::<f64>();
    let mut ranked: Vec<_> = (skills.into_iter().zip(&scores))
        .filter(|(_, scores)| if partial { total(scores) > 0.0 } else { has_all(scores) })
        .map(|(skill, scores)| (total(scores), skill))
        .collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    ranked.truncate(if partial { MAX_CLOSEST } else { usize::MAX });
    Matches { skills: ranked.into_iter().map(|(_, skill)| skill).collect(), partial }
}

fn terms(query: &str) -> Vec<String> {
    let letters: Vec<char> = query.to_lowercase().chars().collect();
    let words = letters.split(|letter| !letter.is_alphanumeric() && !matches!(letter, '+' | '#'));
    let runs = words.flat_map(|word| word.chunk_by(|a, b| (*a < FIRST_CJK) == (*b < FIRST_CJK)));
    let pieces = runs
        .flat_map(|run| run.windows(if run[0] < FIRST_CJK { run.len() } else { run.len().min(2) }));
    pieces.take(MAX_TERMS).map(|piece| stem(&String::from_iter(piece)).to_owned()).collect()
}

/// Without an English ending, so that `resizing` finds `resize`.
fn stem(word: &str) -> &str {
    let endings = [("ing", 4), ("ies", 4), ("ed", 4), ("es", 4), ("s", 3), ("e", 4), ("y", 4)];
    let mut stems = endings.iter().filter_map(|(ending, shortest)| {
        word.strip_suffix(ending).filter(|stem| stem.len() >= *shortest)
    });
    stems.next().unwrap_or(word)
}

fn term_scores(skill: &Skill, terms: &[String]) -> Vec<f64> {
    let name = skill.name.to_lowercase();
    let category = skill.category.as_deref().unwrap_or_default();
    let rest = format!("{} {} {category}", skill.description, skill.tags.join(" ")).to_lowercase();
    terms.iter().map(|term| (1.5 * score(&name, term)).max(score(&rest, term))).collect()
}

/// `art` counts for less in `start` than in `artwork`, and so does a short word in a longer one.
fn score(text: &str, term: &str) -> f64 {
    let is_edge = |next: Option<char>| next.is_none_or(|it| !it.is_ascii_alphanumeric());
    let hits = text.match_indices(term).map(|(at, _)| {
        let starts = is_edge(text[..at].chars().next_back());
        let ends = term.len() > 2 || is_edge(text[at + term.len()..].chars().next());
        if starts && ends { 1.0 } else { 0.2 }
    });
    hits.fold(0.0, f64::max)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::skills::Location;

    #[test]
    fn a_skill_is_found_by_what_it_does() {
        let skills = [
            ("starter", "description: Start a project from a template"),
            ("magick", "description: Resize or crop an image\ntags: [photo]"),
            ("ascii-art", "description: Draw an image with letters"),
            ("restart", "description: 重启nginx服务并检查日志"),
        ];
        let skills = skills.map(|(name, fields)| {
            let location = Location { relative: format!("misc/{name}"), ..Location::default() };
            Arc::new(Skill::parse(&format!("---\n{fields}\n---\n"), location))
        });
        for (query, best, partial) in [
            ("Resizing images", Some("magick"), false),
            ("photos", Some("magick"), false),
            ("how do I crop a picture?", Some("magick"), true),
            ("art", Some("ascii-art"), false),
            ("请帮我检查nginx的日志", Some("restart"), true),
            ("kubernetes", None, true),
            ("", Some("starter"), false),
        ] {
            let found = search(skills.to_vec(), query);
            let first = found.skills.first().map(|skill| skill.name.as_str());
            assert_eq!((first, found.partial), (best, partial), "{query}");
        }
    }
}
