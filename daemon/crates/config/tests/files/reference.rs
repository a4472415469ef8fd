//! What is generated from the key table.

use std::path::Path;

use serde_json::json;

#[test]
fn the_settings_page_is_up_to_date() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../docs/settings.md");
    let page = hermes_config::settings_page();
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, &page).unwrap();
    }
    let stale =
        "docs/settings.md is stale: run `UPDATE_DOCS=1 cargo test -p hermes-config settings_page`";
    assert!(std::fs::read_to_string(path).unwrap() == page, "{stale}");
}

#[test]
fn the_schema_has_each_keys_type_choices_and_default() {
    let schema = hermes_config::json_schema();
    let timeout = &schema["properties"]["terminal"]["properties"]["timeout"];
    assert_eq!(
        (&timeout["default"], &timeout["anyOf"][0]["type"]),
        (&json!(180), &json!("integer"))
    );
    let mode = &schema["properties"]["approvals"]["properties"]["mode"];
    assert_eq!(mode["anyOf"][0]["enum"], json!(["manual", "smart", "off", false]));
    assert!(schema["properties"]["model"]["properties"]["default"].is_object());
}
