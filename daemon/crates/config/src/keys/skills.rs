//! Where skills are found, and their settings.

use serde_json::Value;

keys! {
    /// More directories of skills, read-only.
    EXTERNAL_DIRS: Vec<String> = "skills.external_dirs" => [];
    /// Skills that are not offered.
    DISABLED: Vec<String> = "skills.disabled" => [];
    /// Skills that are not offered, by platform.
    PLATFORM_DISABLED: Value = "skills.platform_disabled" => {}, map();
    /// Fill in `${HERMES_SKILL_DIR}` and `${HERMES_SESSION_ID}` in a skill's text.
    TEMPLATE_VARS: bool = "skills.template_vars" => true;
    /// Values for the settings that skills declare.
    CONFIG: Value = "skills.config" => {}, map();
}
