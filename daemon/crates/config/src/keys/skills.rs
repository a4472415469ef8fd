//! Where skills are found, and their settings.

use serde_json::Value;

use super::{Kind, Named, Setting};

keys! {
    /// More directories of skills, read-only.
    EXTERNAL_DIRS: Vec<String> = "skills.external_dirs" => [];
    /// Skills that are not offered.
    DISABLED: Vec<String> = "skills.disabled" => [];
    /// Skills that are not offered, by platform.
    PLATFORM_DISABLED: ByPlatform = "skills.platform_disabled" => {};
    /// Fill in `${HERMES_SKILL_DIR}` and `${HERMES_SESSION_ID}` in a skill's text.
    TEMPLATE_VARS: bool = "skills.template_vars" => true;
    /// Ask before each change that the agent makes to a skill; a run that cannot ask changes none.
    WRITE_APPROVAL: bool = "skills.write_approval" => false;
    /// Values for the settings that skills declare.
    CONFIG: Value = "skills.config" => {}, map();
}

/// Names of skills for each platform, each written as a list or as `one, two`.
pub struct ByPlatform(Named<Vec<String>>);

impl ByPlatform {
    pub fn names(&self, platform: &str) -> impl Iterator<Item = &str> {
        self.0.get(platform).into_iter().flatten().flat_map(|item| item.split(',')).map(str::trim)
    }
}

impl Setting for ByPlatform {
    const KIND: Kind = Kind::Map;

    fn from_value(value: &Value) -> Self {
        Self(Named::from_value(value))
    }
}
