//! Takes secrets out of an HTTP reply: its headers and its body, compressed or not.

use std::io::{self, Write};
use std::sync::Arc;

use bytes::Bytes;
use flate2::write::{MultiGzDecoder, ZlibDecoder};
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH, TRANSFER_ENCODING};
use http::{HeaderMap, HeaderName, HeaderValue, Response};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Body as _, Frame, Incoming};

use super::{Placeholders, Scrubber};
use crate::proxy::Body;

/// Compressed input is taken in pieces of this size, each of which yields about 4 MiB at most.
const INFLATE_BYTES: usize = 4096;

/// `None` if the reply is in an encoding that cannot be read. The reason phrase and trailers are
/// left out, and so is the length, which scrubbing may change.
pub(crate) fn scrub_reply(
    placeholders: &Arc<Placeholders>,
    reply: Response<Incoming>,
) -> Option<Response<Body>> {
    let (parts, source) = reply.into_parts();
    let mut scrubber = Scrubber::new(placeholders.clone());
    let mut headers = HeaderMap::new();
    for (name, value) in &parts.headers {
        let name = scrubber.push(name.as_ref(), true).ok()?;
        let value = scrubber.push(value.as_bytes(), true).ok()?;
        let (name, value) = (HeaderName::from_bytes(&name), HeaderValue::from_bytes(&value));
        headers.try_append(name.ok()?, value.ok()?).ok()?;
    }
    let body = if source.is_end_stream() {
        source.map_err(io::Error::other).boxed_unsync()
    } else {
        let decoder = Decoder::of(&parts.headers)?;
        headers.remove(CONTENT_ENCODING);
        headers.remove(CONTENT_LENGTH);
        let reader = Reader { source: Some(source), unread: Bytes::new(), decoder, scrubber };
        let frames = futures_util::stream::try_unfold(reader, async |mut reader| {
            Ok(reader.next().await?.map(|piece| (Frame::data(Bytes::from(piece)), reader)))
        });
        StreamBody::new(frames).boxed_unsync()
    };
    let mut reply = Response::new(body);
    (*reply.status_mut(), *reply.headers_mut()) = (parts.status, headers);
    Some(reply)
}

struct Reader {
    source: Option<Incoming>,
    unread: Bytes,
    decoder: Decoder,
    scrubber: Scrubber,
}

impl Reader {
    async fn next(&mut self) -> io::Result<Option<Vec<u8>>> {
        while let Some(source) = &mut self.source {
            if self.unread.is_empty() {
                match source.frame().await.transpose().map_err(io::Error::other)? {
                    Some(frame) => self.unread = frame.into_data().unwrap_or_default(),
                    None => self.source = None,
                }
            } else {
                tokio::task::yield_now().await;
            }
            let is_last = self.source.is_none();
            let plain = self.decoder.take_from(&mut self.unread, is_last)?;
            let clean = self.scrubber.push(&plain, is_last)?;
            if !clean.is_empty() {
                return Ok(Some(clean));
            }
        }
        Ok(None)
    }
}

/// Requests ask for no compression, but a server may compress all the same.
enum Decoder {
    Identity,
    Gzip(Box<MultiGzDecoder<Vec<u8>>>),
    Deflate(Box<ZlibDecoder<Vec<u8>>>),
}

impl Decoder {
    fn of(headers: &HeaderMap) -> Option<Self> {
        let values = [CONTENT_ENCODING, TRANSFER_ENCODING].map(|name| headers.get_all(name));
        let values = values.iter().flatten().map(|it| String::from_utf8_lossy(it.as_bytes()));
        let listed = values.collect::<Vec<_>>().join(",").to_ascii_lowercase();
        let codings = listed.split(',').map(str::trim);
        let codings: Vec<_> =
            codings.filter(|coding| !["", "identity", "chunked"].contains(coding)).collect();
        match codings[..] {
            [] => Some(Self::Identity),
            ["gzip" | "x-gzip"] => Some(Self::Gzip(MultiGzDecoder::new(Vec::new()).into())),
            ["deflate"] => Some(Self::Deflate(ZlibDecoder::new(Vec::new()).into())),
            _ => None,
        }
    }

    /// Decodes the start of `unread`.
    fn take_from(&mut self, unread: &mut Bytes, is_last: bool) -> io::Result<Bytes> {
        let mut piece = || unread.split_to(unread.len().min(INFLATE_BYTES));
        let plain = match self {
            Self::Identity => return Ok(std::mem::take(unread)),
            Self::Gzip(decoder) => {
                decoder.write_all(&piece())?;
                if is_last { decoder.try_finish() } else { decoder.flush() }?;
                decoder.get_mut()
            }
            Self::Deflate(decoder) => {
                decoder.write_all(&piece())?;
                if is_last { decoder.try_finish() } else { decoder.flush() }?;
                decoder.get_mut()
            }
        };
        Ok(std::mem::take(plain).into())
    }
}
