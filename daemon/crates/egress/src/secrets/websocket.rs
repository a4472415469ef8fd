//! Takes secrets out of the frames that a WebSocket server sends (RFC 6455).

use std::io;
use std::sync::Arc;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::{Placeholders, Scrubber};

/// A longer frame is passed on as fragments.
const MAX_FRAME_BYTES: u64 = 256 * 1024;
const MAX_CONTROL_BYTES: usize = 125;

const FINAL: u8 = 0x80;
const EXTENSIONS: u8 = 0x70;
const CONTROL: u8 = 0x08;
const OPCODE: u8 = 0x0f;
const CONTINUATION: u8 = 0;

/// Copies until the server's stream ends. A frame that cannot be searched is an error.
pub(crate) async fn scrub_frames(
    placeholders: Arc<Placeholders>,
    mut server: impl AsyncRead + Unpin,
    mut client: impl AsyncWrite + Unpin,
) -> io::Result<()> {
    let mut message = Scrubber::new(placeholders.clone());
    // Control frames may come between a message's fragments.
    let mut control = Scrubber::new(placeholders);
    while let Ok(first) = server.read_u8().await {
        let mut left = match server.read_u8().await? {
            short @ ..=125 => short.into(),
            126 => server.read_u16().await?.into(),
            127 => server.read_u64().await?,
            _masked => return Err(io::ErrorKind::InvalidData.into()),
        };
        let is_control = first & CONTROL != 0;
        if first & EXTENSIONS != 0 || (is_control && left > MAX_CONTROL_BYTES as u64) {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let mut opcode = first & OPCODE;
        loop {
            let mut piece = vec![0; left.min(MAX_FRAME_BYTES) as usize];
            left -= server.read_exact(&mut piece).await? as u64;
            let is_final = left == 0 && first & FINAL != 0;
            let clean = if is_control {
                let mut clean = control.push(&piece, true)?;
                clean.truncate(MAX_CONTROL_BYTES);
                clean
            } else {
                message.push(&piece, is_final)?
            };
            client.write_all(&frame(opcode | if is_final { FINAL } else { 0 }, &clean)).await?;
            client.flush().await?;
            if left == 0 {
                break;
            }
            opcode = CONTINUATION;
        }
    }
    client.shutdown().await
}

pub(crate) fn frame(first: u8, payload: &[u8]) -> Vec<u8> {
    match u16::try_from(payload.len()) {
        Ok(short @ ..=125) => [&[first, short as u8][..], payload].concat(),
        Ok(medium) => [&[first, 126][..], &medium.to_be_bytes(), payload].concat(),
        Err(_) => [&[first, 127][..], &(payload.len() as u64).to_be_bytes(), payload].concat(),
    }
}
