//! The flags that jobs and webhook routes share. They are two groups, as `--help` lists others
//! between them.

use super::options::{REASONING_LEVELS, parse_seconds};

#[derive(clap::Args)]
pub struct ModelFlags {
    /// The model's provider
    #[arg(long)]
    pub provider: Option<String>,

    /// How hard the model thinks
    #[arg(long, value_name = "LEVEL", value_parser = REASONING_LEVELS, ignore_case = true)]
    reasoning: Option<String>,
}

impl ModelFlags {
    pub fn reasoning(&self) -> Option<String> {
        self.reasoning.as_deref().map(str::to_lowercase)
    }
}

#[derive(clap::Args)]
pub struct LengthFlags {
    /// The most model calls in one run
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    pub max_turns: Option<u64>,

    /// End a run after this long
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    pub run_budget: Option<f64>,
}
