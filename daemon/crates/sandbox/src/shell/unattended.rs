//! Variables that keep a command with no terminal from waiting for a person.

use std::path::Path;

use crate::backend::Environment;

/// `true` accepts the text as it stands, so `git commit --amend` keeps its message.
const EDITORS: [&str; 9] = [
    "VISUAL",
    "GIT_EDITOR",
    "GIT_SEQUENCE_EDITOR",
    "SVN_EDITOR",
    "HGEDITOR",
    "JJ_EDITOR",
    "GH_EDITOR",
    "KUBE_EDITOR",
    "SYSTEMD_EDITOR",
];
const INTERACTIVE_EDITORS: [&str; 14] = [
    "vi",
    "vim",
    "nvim",
    "nano",
    "pico",
    "emacs",
    "emacsclient",
    "micro",
    "joe",
    "mcedit",
    "hx",
    "code",
    "subl",
    "gedit",
];
/// Without a terminal, git and ssh ask in a window if they can. `GIT_ASKPASS` and `core.askPass`
/// stay, as they are how scripts give git a password.
const ASKPASS: [(&str, &str); 2] = [("SSH_ASKPASS", ""), ("SSH_ASKPASS_REQUIRE", "never")];
const OTHERS: [(&str, &str); 7] = [
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("MANPAGER", "cat"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GCM_INTERACTIVE", "never"),
    // The caller's terminal, on which gpg would ask.
    ("GPG_TTY", ""),
    ("DEBIAN_FRONTEND", "noninteractive"),
];

/// What to lay over the `inherited` environment. An editor or a password program that `script` or
/// `exports` chooses is not overridden.
pub(crate) fn unattended_variables(
    script: &str,
    exports: &Environment,
    inherited: &Environment,
) -> Environment {
    let assigned = script.match_indices('=').map(|(at, _)| (&script[..at], &script[at + 1..]));
    let exported = exports.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    let (mut has_editor, mut has_askpass) = (false, inherited.contains_key("SSH_ASKPASS_REQUIRE"));
    for (name, value) in assigned.chain(exported) {
        has_askpass |= ends_with(name, "askpass");
        has_editor |=
            (ends_with(name, "editor") || name.ends_with("VISUAL")) && !is_interactive(value);
    }
    let editors = EDITORS.map(|name| (name, "true")).into_iter().filter(|_| !has_editor);
    let askpass = ASKPASS.into_iter().filter(|_| !has_askpass);
    editors.chain(askpass).chain(OTHERS).map(|(name, value)| (name.into(), value.into())).collect()
}

fn ends_with(text: &str, end: &str) -> bool {
    text.get(text.len().saturating_sub(end.len())..)
        .is_some_and(|own| own.eq_ignore_ascii_case(end))
}

fn is_interactive(command: &str) -> bool {
    let mut words = command.split(|c: char| c.is_whitespace() || "'\";&|=".contains(c));
    let program = words.find(|word| !word.is_empty()).unwrap_or_default();
    Path::new(program)
        .file_name()
        .is_some_and(|name| INTERACTIVE_EDITORS.iter().any(|it| name == *it))
}
