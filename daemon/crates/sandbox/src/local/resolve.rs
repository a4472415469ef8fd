//! Follows the symlinks in a path, and keeps note of them.

use std::path::{Component, Path, PathBuf};

/// As many as the kernel follows.
const MOST_LINKS: usize = 40;

#[derive(Debug, Default)]
pub(crate) struct Resolved {
    /// Free of symlinks. If the path leads nowhere, the first place on the way that is missing.
    pub real: PathBuf,
    /// What is left of the path after a missing place. None if the path exists.
    pub missing: Option<PathBuf>,
    /// Those on the way, as (link, target).
    pub links: Vec<(PathBuf, PathBuf)>,
}

/// None for a loop of links. It blocks.
pub(crate) fn resolve(path: &Path) -> Option<Resolved> {
    let mut found = Resolved { real: "/".into(), ..Resolved::default() };
    let mut left = path.to_owned();
    loop {
        let mut parts = left.components();
        let Some(part) = parts.next() else { return Some(found) };
        let mut rest = parts.as_path().to_owned();
        match part {
            Component::RootDir => found.real = "/".into(),
            Component::ParentDir => drop(found.real.pop()),
            Component::CurDir | Component::Prefix(_) => {}
            Component::Normal(name) => {
                found.real.push(name);
                match found.real.symlink_metadata() {
                    Err(_) => return Some(Resolved { missing: Some(rest), ..found }),
                    Ok(kind) if kind.is_symlink() => {
                        let target = found.real.read_link().ok()?;
                        rest = target.join(rest);
                        found.links.push((found.real.clone(), target));
                        found.real.pop();
                    }
                    Ok(_) => {}
                }
            }
        }
        if found.links.len() > MOST_LINKS {
            return None;
        }
        left = rest;
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn links_are_followed_up_to_the_first_missing_place() {
        let scratch = tempfile::tempdir().unwrap();
        let top = scratch.path().canonicalize().unwrap();
        std::fs::create_dir_all(top.join("a/b")).unwrap();
        symlink("a/b", top.join("one")).unwrap();
        symlink(top.join("one/../gone/deeper"), top.join("two")).unwrap();
        symlink("loop", top.join("loop")).unwrap();

        let one = resolve(&top.join("one/./..")).unwrap();
        assert_eq!((one.real, one.missing, one.links.len()), (top.join("a"), None, 1));
        let two = resolve(&top.join("two/x")).unwrap();
        assert_eq!((two.real, two.missing), (top.join("a/gone"), Some("deeper/x".into())));
        assert!(resolve(&top.join("loop")).is_none());
    }
}
