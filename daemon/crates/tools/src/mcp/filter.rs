//! `tools.include` and `tools.exclude`.

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

/// Tool names and patterns with `*`, `?` and `[a-z]`, as Python's `fnmatchcase` reads them.
#[derive(Clone, Debug)]
pub(super) struct Patterns {
    written: Vec<String>,
    globs: GlobSet,
}

impl Patterns {
    /// `key` names the setting in an error.
    pub fn new(key: &str, written: Vec<String>) -> Result<Self, String> {
        let unusable = |error: globset::Error| format!("`{key}`: {error}");
        let mut globs = GlobSetBuilder::new();
        for pattern in written.iter().filter(|pattern| pattern.contains(['*', '?', '['])) {
            // Braces and backslashes are ordinary characters to fnmatch.
            let pattern = pattern.replace('{', "[{]").replace('}', "[}]");
            let mut glob = GlobBuilder::new(&pattern);
            glob.backslash_escape(false).allow_unclosed_class(true);
            globs.add(glob.build().map_err(unusable)?);
        }
        Ok(Self { globs: globs.build().map_err(unusable)?, written })
    }

    pub fn is_empty(&self) -> bool {
        self.written.is_empty()
    }

    pub fn matches(&self, name: &str) -> bool {
        self.written.iter().any(|own| own == name) || self.globs.is_match(name)
    }
}

impl PartialEq for Patterns {
    fn eq(&self, other: &Self) -> bool {
        self.written == other.written
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_as_fnmatch_does() {
        for (pattern, name, expected) in [
            ("drop_*", "drop_row", true),
            ("drop_*", "Drop_row", false),
            ("drop_*", "undrop_row", false),
            ("drop", "drop_row", false),
            ("*_radar_*", "get/x_radar_a/b", true),
            ("*.delete", "repo.issues.delete", true),
            ("a**b", "a-b", true),
            ("v?", "v2", true),
            ("[dD]rop*", "Drop", true),
            ("[!a-c]*", "beta", false),
            ("list[all]", "list[all]", true),
            ("a[*", "a[b", true),
            ("{a,b}*", "a", false),
            ("{a,b}*", "{a,b}c", true),
            (r"a\*", r"a\b", true),
        ] {
            let patterns = Patterns::new("key", vec![pattern.into()]).unwrap();
            assert_eq!(patterns.matches(name), expected, "{pattern} on {name}");
        }
    }
}
