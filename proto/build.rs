//! Compiles every `hermes/v1/*.proto`, with no `protoc`.

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

use prost::Message;

const PROTO_DIR: &str = "hermes/v1";

/// These get a `Debug` that shows no field, in `lib.rs`.
const HOLD_SECRETS: [&str; 11] = [
    "Caller",
    "ConfigSetRequest",
    "ConsoleLink",
    "KeyIssued",
    "McpLoginRequest",
    "ModelChoice",
    "RunSecretRequest",
    "SkillVariableRequest",
    "UserSecretRequest",
    "WebhookSubscribeRequest",
    "WebhookSubscribed",
];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={PROTO_DIR}");
    let mut files = Vec::new();
    for entry in fs::read_dir(PROTO_DIR)? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "proto") {
            files.push(path);
        }
    }
    files.sort();

    let descriptors = protox::compile(&files, ["."])?;
    let out_dir = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out_dir.join("descriptors.bin"), descriptors.encode_to_vec())?;

    tonic_prost_build::configure()
        .build_transport(false)
        .btree_map(".")
        .type_attribute(".", "#[derive(serde::Serialize)]")
        .enum_attribute("RunEvent.kind", r#"#[serde(tag = "type", rename_all = "snake_case")]"#)
        .message_attribute(".hermes.v1.RunChangedFiles", "#[serde(transparent)]")
        .message_attribute(".hermes.v1.NameList", "#[serde(transparent)]")
        .field_attribute("RunOutcome.output_json", r#"#[serde(serialize_with = "crate::as_json")]"#)
        .field_attribute("WebhookRoute.settings", r#"#[serde(serialize_with = "crate::as_json")]"#)
        .field_attribute(
            "StatusResponse.webhook_listener",
            r#"#[serde(skip_serializing_if = "Option::is_none")]"#,
        )
        .field_attribute(
            "RunAccepted.overruled_by",
            r#"#[serde(skip_serializing_if = "Vec::is_empty")]"#,
        )
        .field_attribute(
            "Session.continued_in",
            r#"#[serde(skip_serializing_if = "Option::is_none")]"#,
        )
        .field_attribute("Key.warnings", r#"#[serde(skip_serializing_if = "Vec::is_empty")]"#)
        .skip_debug(HOLD_SECRETS.map(|name| format!(".hermes.v1.{name}")))
        .compile_fds(descriptors)?;
    Ok(())
}
