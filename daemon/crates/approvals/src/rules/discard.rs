//! Version-control commands that throw away work which may exist nowhere else.

use super::words::among;
use crate::risk::Risk;
use crate::shell::{Args, is_placeholder};

pub(super) fn git(verb: &str, rest: &[String]) -> Option<Risk> {
    let args = Args::anywhere(rest, "-b -B -c -C -s --source --orphan");
    let (forced, action) = (args.has("-f --force"), args.operand(0));
    if args.has("-h --help -n --dry-run") {
        return None;
    }
    let discards = match verb {
        "restore" => !args.has("-S --staged") || args.has("-W --worktree"),
        "checkout" => forced || checks_out_files(rest, &args),
        "switch" => forced || args.has("--discard-changes"),
        "rm" => forced && !args.has("--cached"),
        "checkout-index" | "mv" => forced,
        "read-tree" => args.has("--reset") && args.has("-u"),
        "worktree" => forced && action == "remove",
        "submodule" => forced && among(action, "deinit update"),
        _ => false,
    };
    let drops = match verb {
        "stash" => among(action, "drop clear"),
        "reflog" => among(action, "expire delete drop"),
        "gc" => args.value("--prune").is_some_and(|age| among(age, "now all")),
        "prune" => true,
        _ => false,
    };
    discards.then_some(Risk::DiscardChanges).or(drops.then_some(Risk::DropSavedWork))
}

/// A lone word may be a branch or a file, and is judged by its looks.
fn checks_out_files(rest: &[String], args: &Args) -> bool {
    let is_path = |word: &str| {
        let extension = word.rsplit_once('.').map(|(_, extension)| extension);
        word.starts_with(['.', '/', ':'])
            || word.ends_with('/')
            || word.contains(['*', '?'])
            || word.contains(is_placeholder)
            || extension.is_some_and(|it| it != "x" && it.starts_with(char::is_alphabetic))
    };
    !args.has("-b -B --orphan -t --track --detach")
        && (rest.iter().rev().skip(1).any(|arg| arg == "--")
            || args.has("-p --patch --ours --theirs --pathspec-from-file")
            || args.operands.len() > 1
            || is_path(args.operand(0)))
}

/// Mercurial and Subversion.
pub(super) fn other(args: &[String]) -> Option<Risk> {
    let args = Args::anywhere(args, "-R --repository --cwd");
    let discards = match args.operand(0) {
        "revert" | "purge" => true,
        "update" | "up" => args.has("-C --clean"),
        _ => false,
    };
    discards.then_some(Risk::DiscardChanges)
}
