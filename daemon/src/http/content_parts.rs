//! The content of one message: text, images and files.

use hermes_core::{InputFile, Part};
use serde::Deserialize;
use serde_json::Value;
use utoipa::ToSchema;

use super::attachment::{FileProblem, SentFile};
use super::decode::{Deferred, Mismatch, given};
use super::error::{ApiError, Result};

pub(super) type SentContent = Deferred<Option<Content>>;

#[derive(Deserialize, ToSchema)]
#[serde(untagged)]
pub(super) enum Content {
    Text(String),
    #[schema(value_type = Vec<ContentPart>)]
    Parts(Vec<SentPart>),
}

/// A [`ContentPart`] or a bare string, or else what is wrong with it.
#[derive(Deserialize)]
#[serde(from = "Value")]
pub(super) struct SentPart(Result<Piece, Problem>);

#[derive(Debug)]
enum Piece {
    Part(Part),
    File(InputFile),
}

#[derive(Deserialize, ToSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum ContentPart {
    Text {
        text: String,
    },
    InputText {
        text: String,
    },
    OutputText {
        text: String,
    },
    ImageUrl {
        #[serde(default)]
        #[schema(value_type = ImageUrl, required)]
        image_url: Deferred<ImageUrl>,
        #[serde(default)]
        #[schema(value_type = Option<String>)]
        detail: ImageDetail,
    },
    InputImage {
        #[serde(default)]
        #[schema(value_type = ImageUrl, required)]
        image_url: Deferred<ImageUrl>,
        #[serde(default)]
        #[schema(value_type = Option<String>)]
        detail: ImageDetail,
    },
    File {
        #[serde(default)]
        #[schema(required)]
        file: SentFile,
    },
    InputFile(SentFile),
}

type ImageDetail = Deferred<Option<String>>;

/// An `http://`, `https://` or `data:image/` URL.
#[derive(Deserialize, ToSchema)]
#[serde(untagged)]
pub(super) enum ImageUrl {
    Plain(String),
    Detailed {
        url: String,
        #[serde(default, deserialize_with = "given")]
        #[schema(value_type = Option<String>)]
        detail: Option<ImageDetail>,
    },
}

pub(super) fn is_blank(parts: &[Part]) -> bool {
    parts.iter().all(|part| matches!(part, Part::Text(text) if text.trim().is_empty()))
}

/// Reads a message's content. Neighbouring texts are joined by a newline. A file is added to
/// `files`, and a line that names it takes its place.
pub(super) fn parts(
    Deferred(content): SentContent,
    field: &str,
    files: &mut Vec<InputFile>,
) -> Result<Vec<Part>> {
    let items = match content {
        Ok(None) => return Ok(Vec::new()),
        Ok(Some(Content::Text(text))) => return Ok(vec![Part::Text(text)]),
        Ok(Some(Content::Parts(items))) => items,
        Err(_) => {
            return Err(ApiError::invalid(field, "must be a string or an array of content parts"));
        }
    };
    let mut parts = Vec::new();
    for (index, SentPart(part)) in items.into_iter().enumerate() {
        let part = part.map_err(|(code, problem)| {
            ApiError::bad_request(format!("`{field}[{index}]` {problem}.")).param(field).code(code)
        })?;
        let part = match part {
            Piece::Part(part) => part,
            Piece::File(file) => {
                let note = hermes_runs::attachment_note(&file.path);
                files.push(file);
                Part::Text(note)
            }
        };
        match (parts.last_mut(), part) {
            (Some(Part::Text(before)), Part::Text(text)) => before.extend(["\n", &text]),
            (_, part) => parts.push(part),
        }
    }
    Ok(parts)
}

/// An error code and what is wrong.
type Problem = (&'static str, String);

fn malformed(problem: &str) -> Problem {
    ("invalid_content_part", problem.to_owned())
}

fn unsupported(kind: &str) -> Problem {
    let problem =
        format!("has the type {kind:?}, but only text, image and file parts are supported");
    ("unsupported_content_type", problem)
}

impl From<Value> for SentPart {
    fn from(item: Value) -> Self {
        Self(part(item))
    }
}

fn part(item: Value) -> Result<Piece, Problem> {
    let is_file = item["type"] == "file" || item["type"] == "input_file";
    let Deferred(part) = match item {
        Value::String(text) => return Ok(Piece::Part(Part::Text(text))),
        Value::Object(_) if item["type"].is_string() => item.into(),
        Value::Object(_) => return Err(unsupported("")),
        _ => return Err(malformed("must be an object with a `type`")),
    };
    use ContentPart::{File, ImageUrl, InputFile, InputImage, InputText, OutputText, Text};
    match part {
        Ok(Text { text } | InputText { text } | OutputText { text }) => {
            Ok(Piece::Part(Part::Text(text)))
        }
        Ok(ImageUrl { image_url, detail } | InputImage { image_url, detail }) => {
            image(image_url, detail).map(Piece::Part)
        }
        Ok(File { file } | InputFile(file)) => {
            file.read().map(Piece::File).map_err(|problem| match problem {
                FileProblem::NoData => ("unsupported_content_type", problem.to_string()),
                FileProblem::NotBase64 => malformed(&problem.to_string()),
            })
        }
        Err(Mismatch::UnknownType(kind)) => Err(unsupported(&kind)),
        Err(_) if is_file => Err(malformed("needs `filename` and `file_data` as strings")),
        Err(_) => Err(malformed("needs `text` as a string")),
    }
}

fn image(Deferred(image): Deferred<ImageUrl>, outer_detail: ImageDetail) -> Result<Part, Problem> {
    let (url, detail) = match image {
        Ok(ImageUrl::Detailed { url, detail }) => (url, detail),
        Ok(ImageUrl::Plain(url)) => (url, None),
        Err(_) => Default::default(),
    };
    let url = url.trim();
    let starts_with = |prefix: &str| {
        url.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix))
    };
    if starts_with("data:") {
        if !starts_with("data:image/") || !url.contains(',') {
            return Err((
                "unsupported_content_type",
                "holds a `data:` URL that is not an image".to_owned(),
            ));
        }
    } else if !starts_with("http://") && !starts_with("https://") {
        return Err((
            "invalid_image_url",
            "needs an `http://`, `https://` or `data:image/` URL".to_owned(),
        ));
    }
    match detail.unwrap_or(outer_detail).0 {
        Ok(detail) if detail.as_ref().is_none_or(|word| !word.trim().is_empty()) => {
            Ok(Part::Image { url: url.to_owned(), detail })
        }
        _ => Err(malformed("needs `detail` as a word such as \"low\", \"high\" or \"auto\"")),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn bad_parts_get_their_codes() {
        for (item, code) in [
            (json!({"type": "input_file", "file_id": "f"}), "unsupported_content_type"),
            (
                json!({"type": "image_url", "image_url": "data:text/plain,hi"}),
                "unsupported_content_type",
            ),
            (
                json!({"type": "image_url", "image_url": {"url": "ftp://example.test/a.png"}}),
                "invalid_image_url",
            ),
            (json!({"type": "image_url", "image_url": "éééé"}), "invalid_image_url"),
            (json!({"type": "input_image"}), "invalid_image_url"),
            (
                json!({"type": "image_url", "image_url": {"url": "https://a.test", "detail": 3}}),
                "invalid_content_part",
            ),
            (json!({"type": "text", "text": 3}), "invalid_content_part"),
            (json!(3), "invalid_content_part"),
        ] {
            assert_eq!(part(item.clone()).unwrap_err().0, code, "{item}");
        }
    }
}
