//! What a receipt says of the workspace, within its limits.

use std::collections::BTreeMap;

use hermes_core::{LeftOut, Omission, Receipt};
use hermes_secret::Masker;

use crate::path::InnerPath;

const MOST_LEFT_OUT: usize = 100;
const MOST_NAMED: usize = 10;
const MOST_CHANGED: usize = 5000;

/// One more than a receipt takes, so that it can tell that there are more.
pub(crate) fn first_left_out(all: &BTreeMap<InnerPath, Omission>) -> Vec<LeftOut> {
    let mut all: Vec<_> = all.iter().collect();
    all.sort_by_key(|(_, reason)| **reason);
    all.into_iter().take(MOST_LEFT_OUT + 1).map(|(path, reason)| left_out(path, *reason)).collect()
}

pub(crate) fn left_out(path: &InnerPath, reason: Omission) -> LeftOut {
    LeftOut { path: path.to_string(), reason }
}

/// A warning that names the first of `paths`, if there are any.
pub(crate) fn naming(what: &str, paths: &[InnerPath]) -> Option<String> {
    let names = paths.iter().map(InnerPath::to_string);
    (!paths.is_empty()).then(|| format!("{what}: {}", first_of(names)))
}

/// The first names of a list, and how many more there are.
pub fn first_of(names: impl ExactSizeIterator<Item = String>) -> String {
    let more = names.len().saturating_sub(MOST_NAMED);
    let first = names.take(MOST_NAMED).collect::<Vec<_>>().join(", ");
    if more == 0 { first } else { format!("{first} and {more} more") }
}

/// Sorts, cuts and masks the lists. A file's name may be a secret too.
pub(crate) fn finish(receipt: &mut Receipt, masker: &Masker) {
    let Receipt { left_out, changed_files, warnings, branch, .. } = receipt;
    left_out.sort_by(|a, b| (a.reason, &a.path).cmp(&(b.reason, &b.path)));
    left_out.dedup();
    if left_out.len() > MOST_LEFT_OUT {
        left_out.truncate(MOST_LEFT_OUT);
        warnings.push(format!("more was left out than the {MOST_LEFT_OUT} paths listed"));
    }
    if let Some(changed) = changed_files.as_mut().filter(|all| all.len() > MOST_CHANGED) {
        let count = changed.len();
        changed.truncate(MOST_CHANGED);
        warnings.push(format!("{count} files changed; the first {MOST_CHANGED} are listed"));
    }
    let changed = changed_files.iter_mut().flatten().map(|file| &mut file.path);
    let paths = left_out.iter_mut().map(|it| &mut it.path).chain(changed);
    for text in paths.chain(warnings).chain(branch) {
        *text = masker.mask(text).into_owned();
    }
}
