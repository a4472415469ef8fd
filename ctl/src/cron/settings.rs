//! The flags that say what a job does, for `create` and `edit`.

use std::path::Path;

use hermes_proto::v1::{JobRequest, NameList, RunPrompt};

use crate::context::Context;
use crate::turn::{LengthFlags, ModelFlags, UnattendedFlags, input};

#[derive(clap::Args)]
pub struct Settings {
    /// A name to know it by [default: the start of the prompt]
    #[arg(long)]
    name: Option<String>,

    /// Where results go: local, a platform's home channel such as telegram, or PLATFORM:CHAT
    #[arg(long, value_name = "A,B")]
    deliver: Option<String>,

    /// Where failures go instead
    #[arg(long, value_name = "A,B")]
    failure_deliver: Option<String>,

    /// How often it fires in all; 0 is for ever
    #[arg(long, value_name = "N")]
    repeat: Option<u64>,

    /// The time zone of its schedule, such as Europe/Berlin [default: the `timezone` setting]
    #[arg(long, value_name = "ZONE")]
    timezone: Option<String>,

    /// A skill to load first; may be repeated
    #[arg(short, long = "skill", alias = "skills", value_name = "NAME", value_delimiter = ',')]
    skills: Vec<String>,

    /// A file in the home's scripts/ to run first. Its output joins the prompt; with none, the job does nothing
    #[arg(long, value_name = "FILE")]
    script: Option<String>,

    /// The script's output is the result, and no model is called
    #[arg(long)]
    no_agent: bool,

    /// Put the newest result of these jobs before the prompt; `self` is this one
    #[arg(long, value_name = "JOB,JOB", value_delimiter = ',')]
    context_from: Vec<String>,

    /// The directory that it runs in
    #[arg(long, visible_alias = "in", value_name = "DIR")]
    workdir: Option<String>,

    /// The model [default: cron.model, or else the one that is configured when it fires]
    #[arg(short, long)]
    model: Option<String>,

    #[command(flatten)]
    choice: ModelFlags,

    /// Only these, of the toolsets that jobs get
    #[arg(short, long, value_name = "A,B", value_delimiter = ',')]
    toolsets: Vec<String>,

    #[command(flatten)]
    length: LengthFlags,

    #[command(flatten)]
    unattended: UnattendedFlags,
}

impl Settings {
    pub fn into_request(self, cx: &Context) -> anyhow::Result<JobRequest> {
        let list = |names: Vec<String>| (!names.is_empty()).then_some(NameList { names });
        let workdir = match self.workdir {
            Some(path) if !path.is_empty() => {
                input::workspace(Some(Path::new(&path)), cx.is_remote())?
            }
            cleared => cleared,
        };
        Ok(JobRequest {
            name: self.name,
            timezone: self.timezone,
            repeat: self.repeat,
            skills: list(self.skills),
            script: self.script,
            no_agent: self.no_agent.then_some(true),
            context_from: list(self.context_from),
            workdir,
            deliver: self.deliver,
            failure_deliver: self.failure_deliver,
            budget: self.length.run_budget,
            denies_flagged: self.unattended.approvals().is_some(),
            run: Some(RunPrompt {
                model: self.model,
                reasoning: self.choice.reasoning(),
                provider: self.choice.provider,
                toolsets: self.toolsets.iter().map(|name| name.trim().to_owned()).collect(),
                max_turns: self.length.max_turns,
                ..self.unattended.prompt()?
            }),
            ..JobRequest::default()
        })
    }
}
