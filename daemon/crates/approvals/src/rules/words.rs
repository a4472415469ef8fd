//! Lists of words, as the rules write them.

/// Whether `word` is one of the space-separated `words`.
pub(super) fn among(word: &str, words: &str) -> bool {
    words.split(' ').any(|candidate| candidate == word)
}
