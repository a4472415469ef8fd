//! The images that an answer names, as in `MEDIA:/tmp/chart.png`.

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use hermes_sandbox::files::Kind;
use imagesize::ImageType;
use regex::Regex;

use super::image::holds_secret;
use super::workspace::{Workspace, check_path, not_a_file};
use crate::{ToolContext, ToolError};

const MAX_IMAGES: usize = 8;
/// Of one answer's images together. Clients send them back with their history.
const MAX_BYTES: u64 = 5 << 20;

/// A tag becomes the text of a Markdown image, so it holds no bracket. Only a quoted or absolute
/// path may hold spaces.
static TAG: LazyLock<Regex> = LazyLock::new(|| {
    let ending = r"\.(?i-u:png|jpe?g|gif|webp|bmp)";
    let quoted = |q: char| format!(r"{q}([^\n\[\]{q}]+{ending}){q}");
    let bare = format!(r"([^\s\[\]`]+{ending}|[/~][^\n\[\]`:]+?{ending})(?-u:\b)");
    let path = [quoted('"'), quoted('\''), quoted('`'), bare].join("|");
    Regex::new(&format!("`MEDIA: ?(?:{path})`|MEDIA: ?(?:{path})")).expect("a valid pattern")
});

/// Each tag with its path.
fn tags(text: &str) -> impl Iterator<Item = (&str, &str)> {
    TAG.captures_iter(text).map(|found| {
        let (tag, [path]) = found.extract();
        (tag, path)
    })
}

/// The tags in `answer`, in order, each with its image as a `data:` URL.
pub async fn named_in(answer: &str, cx: &ToolContext) -> Vec<(String, Result<String, ToolError>)> {
    let (mut images, mut room) = (Vec::new(), MAX_BYTES);
    if !answer.contains("MEDIA:") {
        return images;
    }
    let found: Vec<_> = tags(answer).take(MAX_IMAGES + 1).collect();
    for (tag, path) in found {
        let image = match images.len() {
            MAX_IMAGES => Err(ToolError::new(format!("an answer has at most {MAX_IMAGES} images"))),
            _ => read(path, &mut room, cx).await,
        };
        images.push((tag.to_owned(), image));
    }
    images
}

async fn read(path: &str, room: &mut u64, cx: &ToolContext) -> Result<String, ToolError> {
    check_path(path)?;
    let workspace = Workspace::new(cx).await?;
    let entry = workspace.files().open(path, *room, &[]).await?;
    workspace.check_read(&entry)?;
    if entry.kind != Kind::File {
        return Err(not_a_file(&entry));
    }
    if !entry.whole {
        let most = MAX_BYTES >> 20;
        return Err(ToolError::new(format!("an answer's images have at most {most} MiB together")));
    }
    let (bytes, masker) = (entry.bytes, workspace.masker);
    let kind = media_type(&bytes).ok_or_else(|| ToolError::new("the file is not an image"))?;
    let size = bytes.len() as u64;
    let encode = move || {
        let is_clean = !holds_secret(&bytes, &masker);
        is_clean.then(|| format!("data:{kind};base64,{}", BASE64_STANDARD.encode(&bytes)))
    };
    let url = tokio::task::spawn_blocking(encode).await?;
    let url = url.ok_or_else(|| ToolError::new("the file holds a secret"))?;
    *room = room.saturating_sub(size);
    Ok(url)
}

fn media_type(bytes: &[u8]) -> Option<&'static str> {
    Some(match imagesize::image_type(bytes).ok()? {
        ImageType::Png => "image/png",
        ImageType::Jpeg => "image/jpeg",
        ImageType::Gif => "image/gif",
        ImageType::Webp => "image/webp",
        ImageType::Bmp => "image/bmp",
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tags_are_found_as_models_write_them() {
        for (text, tag, path) in [
            ("See MEDIA:/a/b.png.", "MEDIA:/a/b.png", "/a/b.png"),
            ("**MEDIA: ~/b.JPG**", "MEDIA: ~/b.JPG", "~/b.JPG"),
            ("MEDIA:out/a.png.webp, then", "MEDIA:out/a.png.webp", "out/a.png.webp"),
            ("MEDIA:/my files/é.gif or b.gif", "MEDIA:/my files/é.gif", "/my files/é.gif"),
            ("MEDIA:\"a b.jpeg\"!", "MEDIA:\"a b.jpeg\"", "a b.jpeg"),
            ("Here: `MEDIA:/a.png`", "`MEDIA:/a.png`", "/a.png"),
            ("MEDIA:/a.pdf MEDIA:/b.png", "MEDIA:/b.png", "/b.png"),
        ] {
            assert_eq!(tags(text).collect::<Vec<_>>(), [(tag, path)], "{text}");
        }
        for text in ["MEDIA: see the a.png", "MEDIA:/a.pngx", "MEDIA:/a](x).png", "MEDIA:/a.svg"] {
            assert_eq!(tags(text).next(), None, "{text}");
        }
    }
}
