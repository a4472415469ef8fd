//! The settings that are worth having but are not defaults, as they change what programs see.

use hermes_proto::v1::config_client::ConfigClient;
use hermes_proto::v1::{ConfigScope, Recommendation};

use super::settings::Settings;
use crate::connect::Channel;
use crate::output::{self, safe};

/// Those that the profile does not have yet.
pub async fn missing(channel: Channel, profile: String) -> anyhow::Result<Vec<Recommendation>> {
    let scope = ConfigScope { profile, ..ConfigScope::default() };
    let listed = ConfigClient::new(channel).recommendations(scope).await?;
    Ok(listed.into_inner().recommendations)
}

pub async fn turn_on(
    missing: &[Recommendation],
    settings: &mut Settings,
    quiet: bool,
) -> anyhow::Result<()> {
    for Recommendation { key, value, benefit } in missing {
        settings.set(key, value).await?;
        if !quiet {
            output::success(format_args!("{key} is {value}, so {benefit}"));
        }
    }
    if missing.is_empty() && !quiet {
        outln!("The recommended settings are on already.");
    }
    Ok(())
}

pub fn offer(missing: &[Recommendation]) {
    if !missing.is_empty() {
        outln!("\nRecommended; `hermesctl setup --recommended` turns these on:");
    }
    for Recommendation { key, value, benefit } in missing {
        outln!("  {}", safe(&format!("{key}: {value}, so {benefit}")));
    }
}
