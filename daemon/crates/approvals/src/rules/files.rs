//! Removing, overwriting and opening up files.

use super::paths;
use super::words::among;
use crate::risk::Risk;
use crate::shell::{Args, Call, Place};

const RSYNC_DELETES: &str =
    "--delete --delete-before --delete-during --delete-delay --delete-after --delete-excluded";
/// The parts of a `find` expression that still leave it all of a tree, or all of one type.
const FIND_TAKES_ALL: &str = "-depth -xdev -mount -mindepth -maxdepth -type -print -print0 -ls";

pub(super) fn risks(call: &Call, place: &Place) -> Vec<Risk> {
    let args = Args::anywhere(&call.args, "");
    let names_disk = || args.operands.iter().any(|path| paths::is_disk(&call.scope.resolve(path)));
    let is_vital = |path: &&str| paths::is_vital(&call.scope.resolve(path), place);
    let program = call.program.as_str();
    let risk = match program {
        "rm" | "unlink" | "rimraf" => removal(call, &args, place),
        "shred" if !names_disk() => removal(call, &args, place),
        "find" => find(call, place),
        "rsync" if args.has(RSYNC_DELETES) && !args.has("-n --dry-run") => {
            let target = args.operands.last().map(|path| call.scope.resolve(path));
            let vital = target.is_some_and(|path| paths::is_vital(&path, place));
            Some(if vital { Risk::WipeSystem } else { Risk::RecursiveDelete })
        }
        "mv" if args.operands.iter().rev().skip(1).any(is_vital) => Some(Risk::SystemConfig),
        "chmod" | "chown" | "chgrp"
            if args.has("-R --recursive") && args.operands.iter().skip(1).any(is_vital) =>
        {
            Some(Risk::SystemConfig)
        }
        "chmod" => is_world_writable(args.operand(0)).then_some(Risk::WorldWritable),
        "chown" => {
            let owner = args.operand(0).split([':', '.']).next().unwrap_or_default();
            (args.has("-R --recursive") && among(owner, "root 0")).then_some(Risk::ChownRoot)
        }
        "dd" => Some(Risk::DiskCopy),
        "crontab" => (!args.has("-l")).then_some(Risk::Crontab),
        "blkdiscard" => Some(Risk::WriteDisk),
        "wipefs" if args.has("-a --all -o --offset") => Some(Risk::WriteDisk),
        "fdisk" | "sfdisk" | "sgdisk" | "gdisk" | "parted" | "lvremove" | "vgremove"
        | "pvremove" => (!args.has("-l --list -p --print") && !args.operands.contains(&"print"))
            .then_some(Risk::Partition),
        _ if program.starts_with("mkfs.")
            || among(program, "mkfs mke2fs mkswap mkdosfs mkntfs") =>
        {
            Some(Risk::FormatFilesystem)
        }
        _ => None,
    };
    let written = written_by(call, place)
        .into_iter()
        .filter_map(|path| paths::writing(&call.scope.resolve(&path), place));
    risk.into_iter().chain(written).collect()
}

fn removal(call: &Call, args: &Args, place: &Place) -> Option<Risk> {
    let named = || args.operands.iter().filter(|path| !path.is_empty());
    if call.program == "rimraf" || args.has("-r -R --recursive") {
        let vital = named().any(|path| paths::is_vital(&call.scope.resolve(path), place));
        return Some(if vital { Risk::WipeSystem } else { Risk::RecursiveDelete });
    }
    if call.scope.in_bulk {
        return Some(Risk::BulkDelete);
    }
    named().find_map(|given| {
        let path = call.scope.resolve(given);
        let in_project =
            !paths::is_vital(&call.scope.cwd, place) && paths::is_within(&path, &call.scope.cwd);
        let scratch = paths::is_within(&path, "/tmp") || paths::is_within(&path, "/var/tmp");
        let anchored = given.starts_with('/') && !in_project && !scratch;
        anchored.then_some(Risk::RootPathDelete).or_else(|| paths::writing(&path, place))
    })
}

fn find(call: &Call, place: &Place) -> Option<Risk> {
    let args: Vec<&str> =
        call.args.iter().map(String::as_str).skip_while(|arg| among(arg, "-H -L -P")).collect();
    let (roots, tests) =
        args.split_at(args.iter().take_while(|arg| !arg.starts_with(['-', '(', '!'])).count());
    let action = tests.iter().position(|arg| among(arg, "-delete -exec -execdir"))?;
    let removes = tests[action] == "-delete"
        || tests.get(action + 1).is_some_and(|p| *p == "rm" || p.ends_with("/rm"));
    let narrows = |test: &&str| test.starts_with('-') && !among(test, FIND_TAKES_ALL);
    let roots = if roots.is_empty() { &["."] } else { roots };
    let vital = roots.iter().any(|root| paths::is_vital(&call.scope.resolve(root), place));
    if removes && vital && !tests[..action].iter().any(narrows) {
        return Some(Risk::WipeSystem);
    }
    tests.contains(&"-delete").then_some(Risk::FindDelete)
}

fn is_world_writable(mode: &str) -> bool {
    if let Ok(bits) = u32::from_str_radix(mode, 8) {
        return bits & 0o002 != 0;
    }
    let mut clauses = mode.split(',').filter_map(|clause| clause.split_once(['+', '=']));
    clauses.any(|(who, rights)| {
        who.contains(['o', 'a']) && rights.split('-').next().is_some_and(|r| r.contains('w'))
    })
}

/// The files that a call overwrites or moves away.
fn written_by(call: &Call, place: &Place) -> Vec<String> {
    let owned = |paths: &[&str]| paths.iter().map(|path| (*path).to_owned()).collect();
    match call.program.as_str() {
        "tee" | "sponge" | "shred" => owned(&Args::anywhere(&call.args, "").operands),
        "truncate" => owned(&Args::anywhere(&call.args, "-s -r --size --reference").operands),
        "dd" => {
            call.args.iter().filter_map(|arg| arg.strip_prefix("of=")).map(str::to_owned).collect()
        }
        "sed" | "perl" | "ruby" => {
            let args = Args::anywhere(&call.args, "-e -f --expression --file");
            let script = usize::from(!args.has("-e -f --expression --file"));
            let files = args.operands.get(script..).filter(|_| args.has("-i --in-place"));
            owned(files.unwrap_or_default())
        }
        "awk" | "gawk" if call.args.iter().any(|arg| arg == "inplace") => {
            owned(Args::anywhere(&call.args, "-i -v -F").operands.get(1..).unwrap_or_default())
        }
        "yq" => {
            let args = Args::anywhere(&call.args, "");
            owned(
                args.operands
                    .last()
                    .filter(|_| args.has("-i --inplace --in-place"))
                    .copied()
                    .as_slice(),
            )
        }
        "cp" | "mv" | "install" | "ln" => copied(call, place, "-t -m -o -g -S --target-directory"),
        "rsync" => copied(call, place, "-e --exclude --include"),
        "scp" => copied(call, place, "-i -o -F -J -P"),
        _ => Vec::new(),
    }
}

/// The same for a program that takes sources and a target. `valued` are its options with a value.
fn copied(call: &Call, place: &Place, valued: &str) -> Vec<String> {
    let args = Args::anywhere(&call.args, valued);
    let mut sources = args.operands.clone();
    let directory = args.value("-t --target-directory");
    let links_here = call.program == "ln" && sources.len() == 1;
    let Some(target) = directory.or(links_here.then_some(".")).or_else(|| sources.pop()) else {
        return Vec::new();
    };
    let mut written = vec![target.to_owned()];
    // The target may be a directory, which the text alone shows only sometimes.
    let is_directory = directory.is_some()
        || sources.len() > 1
        || target.ends_with(['/', '.'])
        || target.ends_with("/.hermes")
        || [&place.home, &place.hermes_home].contains(&&call.scope.resolve(target));
    if is_directory {
        let names = sources.iter().filter_map(|source| source.rsplit('/').next());
        written.extend(names.map(|name| format!("{target}/{name}")));
    }
    if call.program == "mv" {
        written.extend(sources.iter().map(|source| (*source).to_owned()));
    }
    written
}
