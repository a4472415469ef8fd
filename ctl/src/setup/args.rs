//! The flags of `hermesctl setup`.

#[derive(clap::Args, Default)]
#[command(after_help = "\
At a terminal it asks for what the flags leave out; with --model, --api-server or --recommended it
asks nothing.
Nothing is saved until the test call has worked.

Examples:
  hermesctl setup
  hermesctl setup --provider openrouter --api-key-stdin --model MODEL < key.txt
  hermesctl setup --base-url http://127.0.0.1:8080/v1 --model MODEL
  hermesctl setup --api-server
  hermesctl setup --recommended")]
pub struct Args {
    /// Such as openrouter, anthropic or custom [default: the configured one]
    #[arg(long, value_parser = not_blank)]
    pub(super) provider: Option<String>,

    /// The address of your own server; implies --provider custom
    #[arg(long, value_name = "URL", value_parser = not_blank)]
    pub(super) base_url: Option<String>,

    /// Read the provider's key from standard input
    #[arg(long)]
    pub(super) api_key_stdin: bool,

    /// The model's name, as the provider knows it
    #[arg(short, long, value_parser = not_blank)]
    pub(super) model: Option<String>,

    /// Save without making a test call
    #[arg(long)]
    pub(super) no_test: bool,

    /// Turn on the HTTP API, with a generated key unless it has one
    #[arg(long)]
    pub(super) api_server: bool,

    /// The port of the HTTP API [default: 8642]
    #[arg(long, requires = "api_server", value_parser = clap::value_parser!(u16).range(1..))]
    pub(super) port: Option<u16>,

    /// Turn on the recommended settings, which `hermesctl doctor` lists
    #[arg(long)]
    pub(super) recommended: bool,

    /// Print JSON
    #[arg(long)]
    pub(super) json: bool,
}

/// A script's unset variable must not wipe a setting.
pub(super) fn not_blank(text: &str) -> Result<String, &'static str> {
    Some(text.trim().to_owned()).filter(|text| !text.is_empty()).ok_or("it is empty")
}
