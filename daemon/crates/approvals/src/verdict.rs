//! The part of the decision that needs only the command and the operator's two lists.

use super::risk::{Level, Risk};
use super::shell::{self, Place, Reading};
use super::{rules, wildcard};

/// Why a command may not run, whatever the mode or the answer.
#[derive(Debug, PartialEq)]
pub enum Forbidden {
    /// Completes "This command …".
    NeverAllowed(&'static str),
    /// The pattern of `approvals.deny` that it matches.
    Listed(String),
}

pub struct Lists {
    /// `approvals.deny`.
    pub deny: Vec<String>,
    /// `command_allowlist`.
    pub allow: Vec<String>,
}

impl Lists {
    /// The categories that still need approval, or a refusal that no mode or answer can lift.
    pub fn judge(&self, command: &str, place: &Place) -> Result<Vec<Risk>, Forbidden> {
        let reading = shell::read(command, place);
        let mut risks = rules::risks(&reading, place);
        if let Some(risk) = risks.iter().find(|risk| risk.level() == Level::Never) {
            return Err(Forbidden::NeverAllowed(risk.description()));
        }
        if let Some(pattern) = self.denying(command, &reading, place) {
            return Err(Forbidden::Listed(pattern.clone()));
        }
        let command = command.trim();
        for entry in self.allow.iter().map(|entry| entry.trim()) {
            if entry == command || reading.is_simple && wildcard::matches(entry, command) {
                return Ok(Vec::new());
            }
            risks.retain(|risk| !risk.is_named(entry));
        }
        Ok(risks)
    }

    fn denying(&self, command: &str, reading: &Reading, place: &Place) -> Option<&String> {
        if self.deny.is_empty() {
            return None;
        }
        let mut forms = vec![command.to_owned(), command.replace(['\'', '"', '\\'], "")];
        for call in &reading.calls {
            let args = call.args.join(" ");
            let short = args.replace(&format!("{}/", place.home), "~/");
            forms.extend([
                format!("{} {args}", call.path),
                format!("{} {args}", call.program),
                format!("{} {short}", call.program),
            ]);
        }
        let forms: Vec<String> = forms.iter().map(|form| plain(form)).collect();
        self.deny.iter().find(|pattern| {
            let pattern = plain(pattern);
            !pattern.is_empty() && forms.iter().any(|form| wildcard::matches(&pattern, form))
        })
    }
}

/// In lower case, with single spaces.
fn plain(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judge(deny: &[&str], allow: &[&str], command: &str) -> Result<Vec<Risk>, Forbidden> {
        let owned = |list: &[&str]| list.iter().map(|entry| (*entry).to_owned()).collect();
        let place = Place::new(Some("/home/ada"), "/home/ada/.hermes", Some("/srv/app"), None);
        Lists { deny: owned(deny), allow: owned(allow) }.judge(command, &place)
    }

    #[test]
    fn deny_patterns_see_through_case_quotes_and_wrappers() {
        for command in [
            "git push",
            "GIT  Push origin",
            "g''it \"push\"",
            "ls && sudo /usr/bin/git push",
            "bash -c 'git push'",
            "echo $(git push)",
        ] {
            assert_eq!(
                judge(&["Git push*"], &["*"], command),
                Err(Forbidden::Listed("Git push*".into())),
                "{command}"
            );
        }
        assert!(judge(&["cat ~/.ssh/*"], &[], "true; cat $HOME/.ssh/id").is_err());
        assert!(judge(&["*curl*|*jq*"], &[], "cu''rl a | jq .").is_err());
        assert_eq!(judge(&["git push*", ""], &[], "echo git push"), Ok(vec![]));
    }

    #[test]
    fn an_allowed_pattern_covers_no_compound_command() {
        let allow = ["rm -rf build*"];
        assert_eq!(judge(&[], &allow, " rm -rf build/debug\n"), Ok(vec![]));
        for tail in ["; rm -r src", " && ls", " | cat", " $(ls)", " `ls`", " > a", "\nls", " &"] {
            assert_eq!(
                judge(&[], &allow, &format!("rm -rf build{tail}")),
                Ok(vec![Risk::RecursiveDelete]),
                "{tail}"
            );
        }
        assert_eq!(judge(&[], &["RM -rf *"], "rm -rf a"), Ok(vec![Risk::RecursiveDelete]));
        assert_eq!(judge(&[], &["rm -r a && ls"], "rm -r a && ls"), Ok(vec![]));
    }

    #[test]
    fn an_allowed_category_leaves_the_others() {
        assert_eq!(
            judge(&[], &["recursive delete"], "rm -r a; git push -f"),
            Ok(vec![Risk::GitPush])
        );
    }

    #[test]
    fn categories_saved_by_python_hermes_are_understood() {
        let allow = ["git reset --hard (destroys uncommitted changes)", "recursive delete (other)"];
        let verdict = judge(&[], &allow, "git reset --hard && rm -r a");
        assert_eq!(verdict, Ok(vec![Risk::RecursiveDelete]));
    }

    #[test]
    fn nothing_allows_what_is_never_allowed() {
        let verdict = judge(&[], &["*", "rm -rf /", "wipe system directory"], "rm -rf /");
        assert!(matches!(verdict, Err(Forbidden::NeverAllowed(_))));
    }

    #[test]
    fn relative_paths_are_judged_from_the_working_directory() {
        let lists = Lists { deny: vec![], allow: vec![] };
        let from = |workdir| {
            lists.judge("rm -rf *", &Place::new(Some("/home/ada/"), "/h", Some("~"), workdir))
        };
        assert!(from(None).is_err());
        assert_eq!(from(Some("project")), Ok(vec![Risk::RecursiveDelete]));
    }

    #[test]
    fn the_manual_lists_every_category() {
        let manual = include_str!("../../../../docs/approvals.md");
        for risk in Risk::ALL.iter().filter(|risk| risk.level() != Level::Never) {
            assert!(manual.contains(&format!("`{}`", risk.key())), "{}", risk.key());
        }
    }
}
