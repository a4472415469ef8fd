//! What a line typed in a conversation means.

pub const HELP: &str = "\
/new                      Start a new session
/model                    Show the model
/model [PROVIDER] NAME    Use another model in this conversation
/models [TEXT]            List or search the provider's models
/skills                   List the skills
/skill NAME [MESSAGE]     Load a skill; /NAME does the same
/steer MESSAGE            Guide the agent while it works
/quit                     Leave; so does Ctrl-D

Ctrl-C stops a turn. Anything else typed during a turn is sent after it.";

pub const COMMANDS: [&str; 8] =
    ["/help", "/model", "/models", "/new", "/quit", "/skill", "/skills", "/steer"];

#[derive(Debug, PartialEq)]
pub enum Input<'a> {
    Message(&'a str),
    Help,
    New,
    Model(&'a str),
    Models(&'a str),
    Skills,
    /// `/skill NAME`, or a `/NAME` that is no command.
    Skill {
        name: &'a str,
        message: &'a str,
    },
    Steer(&'a str),
    Quit,
}

impl<'a> Input<'a> {
    pub fn parse(line: &'a str) -> Self {
        let (word, rest) = first_word(line);
        // A path, such as /etc/hosts, begins a message.
        let is_name = |name: &&str| name.chars().all(|c| c.is_alphanumeric() || "-_:".contains(c));
        match word.strip_prefix('/').filter(is_name) {
            None => Self::Message(line),
            Some("help" | "") => Self::Help,
            Some("new" | "reset") => Self::New,
            Some("model") => Self::Model(rest),
            Some("models") => Self::Models(rest),
            Some("skills") => Self::Skills,
            Some("skill") if rest.is_empty() => Self::Skills,
            Some("skill") => {
                let (name, message) = first_word(rest);
                Self::Skill { name, message }
            }
            Some("steer") => Self::Steer(rest),
            Some("quit" | "exit") => Self::Quit,
            Some(name) => Self::Skill { name, message: rest },
        }
    }
}

pub fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim();
    text.split_once(char::is_whitespace)
        .map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_a_message_and_an_unknown_command_is_a_skill() {
        assert_eq!(Input::parse("/etc/hosts is odd"), Input::Message("/etc/hosts is odd"));
        let skill = Input::Skill { name: "git-log", message: "since May" };
        assert_eq!(Input::parse("/git-log  since May"), skill);
        assert_eq!(Input::parse(" /skill git-log since May"), skill);
    }
}
