//! Seeded trees and seeded changes to them. The diff must make the second from the first, and undo
//! the first from the second.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use fastrand::Rng;
use hermes_test_support::{Gate, Step};
use serde_json::json;

use super::{Rig, git_apply, sh};

#[rustfmt::skip]
const NAMES: [&[u8]; 18] = [
    b"a", b"b", b"a.b", b"with space", b" edge ", b"-rf", b"new\nline", b"tab\t", b"quo\"te'",
    b"back\\slash", b"*", b":(top)", b"caf\xc3\xa9", b"latin\xe9", b"%41", b"$(x)", b"git~1", &[b'n'; 150],
];
const MODES: [u32; 6] = [0o644, 0o755, 0o600, 0o700, 0o444, 0o664];

#[derive(Clone, Debug, PartialEq)]
enum Entry {
    File(u32, Vec<u8>),
    Link(Vec<u8>),
    Directory,
}

fn tree(root: &Path) -> BTreeMap<PathBuf, Entry> {
    let entry = |found: walkdir::DirEntry| {
        let (path, metadata) = (found.path(), found.metadata().unwrap());
        let entry = match metadata.file_type() {
            kind if kind.is_dir() => Entry::Directory,
            kind if kind.is_symlink() => {
                Entry::Link(path.read_link().unwrap().as_os_str().as_bytes().into())
            }
            _ => Entry::File(metadata.permissions().mode() & 0o7777, fs::read(path).unwrap()),
        };
        (path.strip_prefix(root).unwrap().to_owned(), entry)
    };
    walkdir::WalkDir::new(root).min_depth(1).into_iter().map(Result::unwrap).map(entry).collect()
}

/// What a patch can hold: no directories, and of a mode only whether the file can be run.
fn as_git_sees(mut tree: BTreeMap<PathBuf, Entry>) -> BTreeMap<PathBuf, Entry> {
    tree.retain(|_, entry| *entry != Entry::Directory);
    for entry in tree.values_mut() {
        if let Entry::File(mode, _) = entry {
            *mode &= 0o100;
        }
    }
    tree
}

fn content(random: &mut Rng) -> Vec<u8> {
    let lines: [&[u8]; 8] =
        [b"one\n", b"two\n", b"\n", b"crlf\r\n", b"-- a\n", b"\\ b\n", b"lone\rcr\n", b"no end"];
    match random.u8(..6) {
        0 => Vec::new(),
        1 => (0..random.usize(..400)).map(|_| random.u8(..)).collect(),
        _ => (0..random.usize(..60)).flat_map(|_| random.choice(lines).unwrap()).copied().collect(),
    }
}

fn write(path: &Path, mode: u32, content: &[u8]) {
    let _ = fs::remove_file(path);
    fs::write(path, content).unwrap();
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

/// Makes, edits, replaces or deletes one thing.
fn change(root: &Path, random: &mut Rng, names: &[&[u8]]) {
    let entries: Vec<_> = tree(root).into_iter().collect();
    let directories = entries.iter().filter(|(_, entry)| *entry == Entry::Directory);
    let parents: Vec<_> =
        directories.map(|(path, _)| root.join(path)).chain([root.into()]).collect();
    let mut path =
        random.choice(&parents).unwrap().join(OsStr::from_bytes(random.choice(names).unwrap()));
    let mode = random.choice(MODES).unwrap();
    if let Some((existing, entry)) = random.choice(&entries).filter(|_| random.u8(..5) < 2) {
        path = root.join(existing);
        match (entry, random.u8(..3)) {
            (Entry::File(_, bytes), 0) => return write(&path, mode, bytes),
            (Entry::File(mode, bytes), 1) => {
                let (start, end) = bytes.split_at(random.usize(..=bytes.len()));
                return write(&path, *mode, &[b"first\n", start, b"put in\n", end].concat());
            }
            _ => {}
        }
    }
    let _ = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
    let targets: [&[u8]; 5] = [b"a", b"..", b"./a//b/", b"/nowhere", &[b't'; 120]];
    match random.u8(..8) {
        0 => {}
        1 => symlink(OsStr::from_bytes(random.choice(targets).unwrap()), path).unwrap(),
        2 | 3 => fs::create_dir(path).unwrap(),
        _ => write(&path, mode, &content(random)),
    }
}

#[test]
fn the_diff_applies_and_undo_restores_bytes_modes_links_deletions_and_odd_names() {
    let rig = Rig::new();
    let seeds = std::env::var("WORKSPACE_SEEDS").map_or(12, |count| count.parse().unwrap());
    for seed in 0..seeds {
        let (random, gate) = (&mut Rng::with_seed(seed), Gate::new());
        // git refuses to apply a patch to this name, so only undo is tried with it.
        let applies = seed % 4 != 0;
        let names: Vec<_> = NAMES.into_iter().filter(|name| !applies || name != b"git~1").collect();
        // Each directory is used again, so that most checkpoints build on an earlier one.
        let root = rig.project.join((seed % 4).to_string());
        fs::create_dir_all(&root).unwrap();
        (0..40).for_each(|_| change(&root, random, &names));
        let before = tree(&root);
        sh(
            &root,
            "rm -rf ../copy; cp -a . ../copy; find ../copy -mindepth 1 -type d -empty -delete",
        );

        rig.model.take_requests();
        rig.model.push([Step::terminal("true"), Step::text("done").after(&gate)]);
        let id = rig.start("go", json!({"checkpoint": true, "cwd": root}));
        hermes_test_support::wait_until("the checkpoint", || rig.model.requests().len() == 2);
        (0..25).for_each(|_| change(&root, random, &names));
        gate.open();
        let run = rig.api.wait_for_status(&id, "completed");

        if applies {
            let copy = rig.project.join("copy");
            git_apply(&copy, &rig.diff(&run));
            assert_eq!(as_git_sees(tree(&copy)), as_git_sees(tree(&root)), "seed {seed}");
        }
        let undone = rig.undo(&run, false);
        let status = undone.status;
        assert_eq!(status, 200, "seed {seed}: {}", undone.text());
        assert_eq!(tree(&root), before, "seed {seed}");
    }
}
