//! The `file` and `input_file` parts of a message.

use base64::engine::general_purpose::{GeneralPurpose, GeneralPurposeConfig};
use base64::engine::{DecodePaddingMode, Engine};
use hermes_core::InputFile;
use serde::Deserialize;
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

const MAX_NAME_BYTES: usize = 120;

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// A file for the workspace. `file_id` and `file_url` are not supported.
#[derive(Default, Deserialize, ToSchema)]
pub(super) struct SentFile {
    filename: Option<String>,
    /// Base64, or a `data:` URL that holds base64.
    file_data: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum FileProblem {
    #[error("needs the file itself as `file_data`: ids and URLs are not supported")]
    NoData,
    #[error("needs `file_data` as base64, or as a `data:` URL that holds base64")]
    NotBase64,
}

impl SentFile {
    /// Its directory is named after its content. So a history that is sent again names the same
    /// path, and sessions that share a workspace cannot replace each other's `report.pdf`.
    pub fn read(self) -> Result<InputFile, FileProblem> {
        let data = self.file_data.ok_or(FileProblem::NoData)?;
        let (media_type, encoded) = match data.split_once(',') {
            Some((head, encoded)) if head.to_ascii_lowercase().ends_with(";base64") => {
                (head.split([':', ';']).nth(1), encoded)
            }
            _ => (None, data.as_str()),
        };
        let encoded: Vec<u8> = encoded.bytes().filter(|it| !it.is_ascii_whitespace()).collect();
        let content = BASE64.decode(encoded).map_err(|_| FileProblem::NotBase64)?;
        let name = safe_name(self.filename.as_deref().unwrap_or_default())
            .unwrap_or_else(|| default_name(media_type));
        let directory = hex::encode(&Sha256::digest(&content)[..6]);
        Ok(InputFile { path: format!("uploads/{directory}/{name}"), content, never_replaces: true })
    }
}

/// The last part of `sent`, in characters that mean nothing to a shell. It is not hidden, and its
/// end is kept, since that tells the file's kind.
fn safe_name(sent: &str) -> Option<String> {
    let last = sent.rsplit(['/', '\\']).next()?.trim();
    let last = &last[last.ceil_char_boundary(last.len().saturating_sub(MAX_NAME_BYTES))..];
    let plain = |c: char| if c.is_alphanumeric() || ".-".contains(c) { c } else { '_' };
    let name: String = last.trim_start_matches(['.', '-']).chars().map(plain).collect();
    (!name.is_empty()).then_some(name)
}

/// `application/pdf` gives `file.pdf`.
fn default_name(media_type: Option<&str>) -> String {
    let subtype = media_type.and_then(|it| it.split_once('/')).map(|(_, subtype)| subtype);
    match subtype {
        Some("plain") => "file.txt".to_owned(),
        Some(word) if (1..=4).contains(&word.len()) && word.chars().all(char::is_alphanumeric) => {
            format!("file.{word}")
        }
        _ => "file".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_leaves_its_directory_or_means_anything_to_a_shell() {
        let long = format!("{}.csv", "é".repeat(200));
        for (sent, name) in [
            ("Résumé 2.pdf", "Résumé_2.pdf"),
            ("../../.ssh/id", "id"),
            ("C:\\Users\\a\\b.txt", "b.txt"),
            (".env", "env"),
            ("-rf $(x)]\n.sh", "rf___x___.sh"),
            ("..", "file.pdf"),
            ("", "file.pdf"),
            (&long, &long[long.len() - MAX_NAME_BYTES..]),
        ] {
            let file_data = Some("data:application/pdf;base64,aG\r\nk".to_owned());
            let file = SentFile { filename: Some(sent.to_owned()), file_data }.read().unwrap();
            assert_eq!(file.path, format!("uploads/8f434346648f/{name}"));
            assert_eq!(file.content, b"hi");
        }
    }
}
