//! Reads a few of git's settings without running git, which would obey the rest.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use nix::fcntl::OFlag;

const MAX_FILE_BYTES: u64 = 1 << 20;
const MOST_FILES: usize = 16;

#[derive(Default)]
pub(super) struct Settings {
    /// As (`section.key` in lower case, value), in git's order.
    entries: Vec<(String, String)>,
    /// Those of the files that are included on a condition.
    conditional: Vec<(String, String)>,
    /// The files that were read or included, missing ones too.
    pub files: Vec<PathBuf>,
}

/// `home` is what `~` stands for.
pub(super) fn read(file: &Path, home: &Path) -> Settings {
    let mut settings = Settings::default();
    settings.add(file, home, true);
    settings
}

pub(super) fn read_global(home: &Path) -> Settings {
    let mut settings = Settings::default();
    for name in [".config/git/config", ".gitconfig"] {
        settings.add(&home.join(name), home, true);
    }
    settings
}

/// A small regular file. A command may have left a pipe in its place.
pub(super) fn read_text(path: &Path) -> Option<String> {
    let file = File::options().read(true).custom_flags(OFlag::O_NONBLOCK.bits()).open(path).ok()?;
    let mut bytes = Vec::new();
    file.metadata().ok().filter(|it| it.is_file())?;
    file.take(MAX_FILE_BYTES).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// A setting's value as a path. A relative one starts from `base`.
pub(super) fn path_of(value: &str, base: &Path, home: &Path) -> PathBuf {
    value.strip_prefix("~/").map_or_else(|| base.join(value), |rest| home.join(rest))
}

impl Settings {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.all(key).pop()
    }

    pub fn all(&self, key: &str) -> Vec<&str> {
        let named = self.entries.iter().filter(|(name, _)| name == key);
        named.map(|(_, value)| value.as_str()).collect()
    }

    /// Each value that may be in force, whichever conditions hold.
    pub fn possible(&self, key: &str) -> Vec<&str> {
        let named = self.conditional.iter().filter(|(name, _)| name == key);
        named.map(|(_, value)| value.as_str()).chain(self.get(key)).collect()
    }

    fn add(&mut self, file: &Path, home: &Path, applies: bool) {
        if self.files.len() == MOST_FILES {
            return;
        }
        self.files.push(file.into());
        for (key, value) in parse(&read_text(file).unwrap_or_default()) {
            if ["include.path", "includeif.path"].contains(&key.as_str()) {
                let included = path_of(&value, file.parent().unwrap_or(home), home);
                self.add(&included, home, applies && key == "include.path");
            } else if applies {
                self.entries.push((key, value));
            } else {
                self.conditional.push((key, value));
            }
        }
    }
}

pub(super) fn parse(text: &str) -> Vec<(String, String)> {
    let (mut section, mut entries) = (String::new(), Vec::new());
    for line in text.trim_start_matches('\u{feff}').lines() {
        let mut line = line.trim();
        if let Some((header, rest)) = line.strip_prefix('[').and_then(|it| it.split_once(']')) {
            section = header.split_whitespace().next().unwrap_or_default().to_lowercase();
            line = rest.trim();
        }
        if let Some((key, value)) = line.split_once('=').filter(|_| !line.starts_with(['#', ';'])) {
            entries.push((format!("{section}.{}", key.trim().to_lowercase()), unquote(value)));
        }
    }
    entries
}

fn unquote(written: &str) -> String {
    let (mut value, mut quoted) = (String::new(), false);
    let mut characters = written.trim().chars();
    while let Some(character) = characters.next() {
        match character {
            '"' => quoted = !quoted,
            '\\' => value.extend(characters.next()),
            '#' | ';' if !quoted => return value.trim_end().into(),
            other => value.push(other),
        }
    }
    value
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_quotes_and_case_are_read_as_git_reads_them() {
        let text = "\u{feff}[Core]\r\n\thooksPath = \"my hooks\" ; why\r\n# a = b\n\
                    [includeIf \"gitdir:~/a/\"] path = x#y\n[user]\nname = \"A \\\"B\\\" #1\"\n";
        let expected =
            [("core.hookspath", "my hooks"), ("includeif.path", "x"), ("user.name", "A \"B\" #1")];
        assert_eq!(parse(text), expected.map(|(key, value)| (key.into(), value.into())));
    }
}
