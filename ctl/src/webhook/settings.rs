//! The flags that say what a subscription does.

use std::path::Path;

use hermes_proto::v1::{RunPrompt, WebhookSubscribeRequest};

use crate::turn::{LengthFlags, ModelFlags, UnattendedFlags, input};

#[derive(clap::Args)]
#[command(mut_arg("approvals", approvals))]
pub struct Settings {
    /// The task. {a.b} is filled in from the payload [default: the payload itself]
    #[arg(long, value_name = "TEMPLATE")]
    prompt: Option<String>,

    /// Take only these events [default: all]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    events: Vec<String>,

    /// Take only payloads that match, such as '{"field": "action", "equals": "opened"}'
    #[arg(long, value_name = "JSON")]
    filters: Option<String>,

    /// What it is for
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,

    /// The secret that senders sign with; - reads it from stdin [default: the one it has, or a new one]
    #[arg(long)]
    secret: Option<String>,

    /// A file in the home's scripts/ that reads the payload first, and may change or drop it
    #[arg(long, value_name = "FILE")]
    script: Option<String>,

    /// Load the first of these skills that is installed
    #[arg(short, long, value_name = "A,B", value_delimiter = ',')]
    skills: Vec<String>,

    /// Where results go: log, a platform's home channel such as telegram, PLATFORM:CHAT, or github_comment
    #[arg(long, value_name = "A,B")]
    deliver: Option<String>,

    /// The chat on that platform; it may be a template
    #[arg(long, value_name = "CHAT", requires = "deliver", allow_hyphen_values = true)]
    deliver_chat_id: Option<String>,

    /// A field of deliver_extra, such as 'pr_number={number}'; may be repeated
    #[arg(long, value_name = "NAME=TEMPLATE", requires = "deliver", value_parser = pair)]
    deliver_extra: Vec<(String, String)>,

    /// Send the filled-in prompt itself, and call no model
    #[arg(long, requires = "deliver")]
    deliver_only: bool,

    /// Where failures go instead
    #[arg(long, value_name = "A,B")]
    failure_deliver: Option<String>,

    /// Its runs belong to this key's user, and have the key's rights and budget
    #[arg(long, value_name = "NAME")]
    key: Option<String>,

    /// The directory that it runs in
    #[arg(long, visible_alias = "in", value_name = "DIR")]
    workdir: Option<String>,

    /// The model, instead of the configured one
    #[arg(short, long)]
    model: Option<String>,

    #[command(flatten)]
    choice: ModelFlags,

    /// The toolsets to offer [default: platform_toolsets.webhook, or else only web and vision]
    #[arg(short, long, value_name = "A,B", value_delimiter = ',')]
    toolsets: Vec<String>,

    /// Let the model ask a question, and wait for `runs answer`
    #[arg(long)]
    clarify: bool,

    #[command(flatten)]
    length: LengthFlags,

    #[command(flatten)]
    unattended: UnattendedFlags,
}

fn approvals(flag: clap::Arg) -> clap::Arg {
    let help = "Have a flagged command wait for `runs approve`, or refuse it at once \
        [default: approvals.unattended_mode]";
    flag.value_parser(["ask", "deny"]).help(help)
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=TEMPLATE")?;
    Ok((name.to_owned(), value.to_owned()))
}

impl Settings {
    pub fn into_request(self) -> anyhow::Result<WebhookSubscribeRequest> {
        // For a key's user, `~` is their workspace.
        let workdir = match self.workdir {
            Some(path) if !path.starts_with('~') => Some(input::directory(Some(Path::new(&path)))?),
            other => other,
        };
        let secret = match self.secret {
            Some(secret) if secret == "-" => Some(input::text(&input::stdin(1)?)),
            other => other,
        };
        let chat = self.deliver_chat_id.map(|chat| ("chat_id".to_owned(), chat));
        Ok(WebhookSubscribeRequest {
            route: None,
            secret,
            description: self.description,
            events: self.events,
            filters: self.filters,
            script: self.script,
            deliver: self.deliver,
            deliver_extra: self.deliver_extra.into_iter().chain(chat).collect(),
            deliver_only: self.deliver_only,
            failure_deliver: self.failure_deliver,
            key: self.key,
            workdir,
            run_budget: self.length.run_budget,
            run: Some(RunPrompt {
                text: self.prompt.unwrap_or_default(),
                skills: self.skills,
                model: self.model,
                reasoning: self.choice.reasoning(),
                provider: self.choice.provider,
                toolsets: self.toolsets,
                clarify: self.clarify,
                max_turns: self.length.max_turns,
                ..self.unattended.prompt()?
            }),
            approvals: self.unattended.approvals,
        })
    }
}
