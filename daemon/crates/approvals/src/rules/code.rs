//! Code in languages other than the shell's, which is not read and so is asked about.

use std::collections::HashSet;

use super::words::among;
use crate::risk::Risk;
use crate::shell::{Args, Call, Stream};

/// Interpreters: their names, the options that carry code, and other options with a value.
const INTERPRETERS: &[(&str, &str, &str)] = &[
    ("python pypy", "-c", "-m -W -X"),
    ("node nodejs bun", "-e -p --eval --print", "-r --require --import"),
    ("perl", "-e -E", "-I -M -m"),
    ("ruby", "-e", "-I -r -C"),
    ("php", "-r", "-d -c -f -S"),
    ("lua luajit Rscript julia", "-e", "-l"),
    ("pwsh", "-c -Command -EncodedCommand", "-File"),
];

pub(super) fn risk(call: &Call) -> Option<Risk> {
    let program = call.program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    if let Some((_, inline, valued)) = INTERPRETERS.iter().find(|(names, ..)| among(program, names))
    {
        return interpreter(call, inline, valued);
    }
    let given = |options: &str| {
        call.args.iter().any(|arg| among(arg.split('=').next().unwrap_or_default(), options))
    };
    let runs_program = match program {
        "deno" => return (call.args.first()? == "eval").then_some(Risk::InlineCode),
        "rg" => given("--pre --hostname-bin"),
        "sort" => given("--compress-program"),
        "man" | "ag" => given("--pager") || program == "man" && given("-P -H --html"),
        "tar" => given("--to-command --checkpoint-action"),
        "awk" | "gawk" | "mawk" => call.args.iter().any(|arg| {
            let code = arg.replace(' ', "");
            code.contains("system(") || code.contains("|\"sh\"") || code.contains("|\"bash\"")
        }),
        "git" => Args::leading(&call.args, "-c -C").values("-c").any(|setting| {
            let (key, value) = setting.split_once('=').unwrap_or_default();
            let names_program =
                among(&key.to_lowercase(), "core.pager core.fsmonitor diff.external");
            value.starts_with('!')
                || names_program && !value.is_empty() && !among(value, "cat less false")
        }),
        _ => false,
    };
    runs_program.then_some(Risk::ToolRunsProgram)
}

fn interpreter(call: &Call, inline: &str, valued: &str) -> Option<Risk> {
    // What follows a module's name is the module's: `python -m pytest -c setup.cfg`.
    let module =
        call.args.iter().position(|arg| call.program.starts_with("py") && arg.starts_with("-m"));
    let args = Args::leading(
        &call.args[..module.unwrap_or(call.args.len())],
        &format!("{inline} {valued}"),
    );
    if args.has(inline) {
        return Some(Risk::InlineCode);
    }
    let script = args.operand(0);
    if script.starts_with("/dev/fd/") {
        return Some(Risk::DocumentCode);
    }
    let reads_code = module.is_none() && (script.is_empty() || among(script, "- /dev/stdin"));
    match call.input {
        Stream::Nothing => None,
        Stream::Fetched => reads_code.then_some(Risk::RemoteCode),
        _ => reads_code.then_some(Risk::DocumentCode),
    }
}

pub(super) fn runs_what_it_made_executable(calls: &[Call]) -> bool {
    let mut executable = HashSet::new();
    calls.iter().any(|call| {
        if call.program == "chmod" {
            let args = Args::anywhere(&call.args, "");
            let mode = args.operand(0);
            if u32::from_str_radix(mode, 8).map_or(mode.contains('x'), |bits| bits & 0o111 != 0) {
                executable
                    .extend(args.operands.iter().skip(1).map(|path| call.scope.resolve(path)));
            }
        }
        call.path.contains('/') && executable.contains(&call.scope.resolve(&call.path))
    })
}
