//! One file's part of a patch that `git apply` takes. It is always UTF-8: other encodings go as
//! binary.

use std::io::Write;
use std::time::{Duration, Instant};

use flate2::Compression;
use flate2::write::ZlibEncoder;
use hermes_secret::Masker;
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

use crate::listing::{Kind, Node};
use crate::secrets;

const CONTEXT: usize = 3;
/// After this, the rest of a file is shown as replaced.
const PATIENCE: Duration = Duration::from_secs(1);
const BASE85: &[u8; 85] =
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";

/// A file or link, with its content.
pub(crate) type Side<'a> = Option<(&'a Node, &'a [u8])>;

/// None if it would give away a secret: with a mask in its place, it would not apply, or would
/// write the mask. It is empty for a change of mode that git does not know.
pub(crate) fn of_file(path: &[u8], old: Side, new: Side, masker: &Masker) -> Option<String> {
    if old.zip(new).is_some_and(|((old, _), (new, _))| old.kind != new.kind) {
        return Some(of_file(path, old, None, masker)? + &of_file(path, None, new, masker)?);
    }
    if secrets::in_text(masker, &String::from_utf8_lossy(path)) {
        return None;
    }
    let (a, b) = (quoted("a/", path), quoted("b/", path));
    let modes = match (old.map(mode), new.map(mode)) {
        (None, Some(new)) => format!("new file mode {new}\n"),
        (Some(old), None) => format!("deleted file mode {old}\n"),
        (Some(old), Some(new)) if old != new => format!("old mode {old}\nnew mode {new}\n"),
        _ => String::new(),
    };
    let [before, after] = [old, new].map(|side| side.map_or(&[][..], |(_, content)| content));
    let body = match (secrets::as_text(before), secrets::as_text(after)) {
        _ if before == after && modes.is_empty() => return Some(modes),
        _ if before == after => String::new(),
        (Some(before), Some(after)) => {
            let (from, to) = (old.map_or("/dev/null", |_| &a), new.map_or("/dev/null", |_| &b));
            format!("--- {from}\n+++ {to}\n{}", hunks(before, after, masker)?)
        }
        _ if [before, after].iter().any(|bytes| secrets::in_bytes(masker, bytes)) => return None,
        _ => {
            let (from, to) = (blob_id(old), blob_id(new));
            format!("index {from}..{to}\nGIT binary patch\n{}{}", literal(after), literal(before))
        }
    };
    Some(format!("diff --git {a} {b}\n{modes}{body}"))
}

fn mode((node, _): (&Node, &[u8])) -> &'static str {
    match node.kind {
        Kind::Link => "120000",
        _ if node.mode & 0o100 != 0 => "100755",
        _ => "100644",
    }
}

pub(crate) fn quoted(side: &str, path: &[u8]) -> String {
    let is_plain = |byte: &u8| byte.is_ascii_graphic() && !b"\"\\".contains(byte);
    let spell = |byte: &u8| match is_plain(byte) || *byte == b' ' {
        true => char::from(*byte).to_string(),
        false => format!("\\{byte:03o}"),
    };
    let name: String = path.iter().map(spell).collect();
    if path.iter().all(is_plain) { format!("{side}{name}") } else { format!("\"{side}{name}\"") }
}

struct Line<'a> {
    sign: char,
    text: &'a str,
    has_secret: bool,
    /// How many lines of the old file and of the new one come before it.
    after: (usize, usize),
}

fn hunks(before: &str, after: &str, masker: &Masker) -> Option<String> {
    let masked = [before, after].map(|text| masker.mask_lines(text));
    let [old, new, old_masked, new_masked] = [before, after, &masked[0], &masked[1]]
        .map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let (mut lines, mut at) = (Vec::new(), (0, 0));
    let deadline = Some(Instant::now() + PATIENCE);
    for operation in capture_diff_slices_deadline(Algorithm::Myers, &old, &new, deadline) {
        let (tag, gone, added) = operation.as_tag_tuple();
        let signs = match tag {
            DiffTag::Equal => [(' ', gone.len()), ('+', 0)],
            _ => [('-', gone.len()), ('+', added.len())],
        };
        for sign in signs.into_iter().flat_map(|(sign, count)| std::iter::repeat_n(sign, count)) {
            let (in_old, in_new) = (sign != '+', sign != '-');
            let has_secret = (in_old && old.get(at.0) != old_masked.get(at.0))
                || (in_new && new.get(at.1) != new_masked.get(at.1));
            let text = if in_old { old.get(at.0) } else { new.get(at.1) };
            lines.push(Line { sign, text: text?, has_secret, after: at });
            at = (at.0 + usize::from(in_old), at.1 + usize::from(in_new));
        }
    }

    let changed: Vec<usize> = (0..lines.len()).filter(|at| lines[*at].sign != ' ').collect();
    let mut text = String::new();
    for group in changed.chunk_by(|one, next| next - one <= 2 * CONTEXT + 1) {
        let end = lines.len().min(group.last()? + CONTEXT + 1);
        let hunk = &lines[group.first()?.saturating_sub(CONTEXT)..end];
        let range = |before: usize, other_sign| {
            let count = hunk.iter().filter(|line| line.sign != other_sign).count();
            format!("{},{count}", before + usize::from(count > 0))
        };
        let (from, to) = hunk.first()?.after;
        text += &format!("@@ -{} +{} @@\n", range(from, '+'), range(to, '-'));
        for line in hunk {
            if line.has_secret {
                return None;
            }
            text.push(line.sign);
            text += line.text;
            if !line.text.ends_with('\n') {
                text += "\n\\ No newline at end of file\n";
            }
        }
    }
    Some(text)
}

/// git checks a binary file against this before and after it applies the patch.
fn blob_id(side: Side) -> String {
    let Some((_, content)) = side else { return "0".repeat(40) };
    let mut id = sha1_smol::Sha1::from(format!("blob {}\0", content.len()));
    id.update(content);
    id.digest().to_string()
}

/// Deflated, in git's own base 85, with each line's length as a letter.
fn literal(content: &[u8]) -> String {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
    let deflated = encoder.write_all(content).and_then(|()| encoder.finish()).unwrap_or_default();
    let mut text = format!("literal {}\n", content.len());
    for line in deflated.chunks(52) {
        text.push(BASE85[9 + line.len()].into());
        for group in line.chunks(4) {
            let mut padded = [0; 4];
            padded[..group.len()].copy_from_slice(group);
            let number = u32::from_be_bytes(padded);
            let digits = (0..5).rev().map(|place| number / 85u32.pow(place) % 85);
            text.extend(digits.map(|digit| char::from(BASE85[digit as usize])));
        }
        text.push('\n');
    }
    text + "\n"
}
