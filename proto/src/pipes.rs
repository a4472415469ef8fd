//! Byte pipes over the frames of `Here.Attach`, for both of its ends.
//!
//! Each pipe has a window of its own, so one that nobody reads holds up no other.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::{Semaphore, mpsc};

use crate::v1::{HereFrame, HereFrameKind as Kind};

pub const FRAME_BYTES: usize = 16_000;
const WINDOW: usize = 16;

pub struct Pipes {
    frames: mpsc::Sender<HereFrame>,
    /// `None` once the stream has ended.
    open: Mutex<Option<HashMap<u64, End>>>,
}

enum End {
    Writer(Arc<Semaphore>),
    Reader(mpsc::Sender<Vec<u8>>),
}

#[derive(Debug, thiserror::Error)]
#[error("the other side sent a frame that is not allowed there")]
pub struct BadFrame;

impl Pipes {
    /// Also returns the frames to send. They end when the pipes and their tasks are gone.
    pub fn new() -> (Arc<Self>, mpsc::Receiver<HereFrame>) {
        let (frames, outgoing) = mpsc::channel(WINDOW);
        (Arc::new(Self { frames, open: Mutex::new(Some(HashMap::new())) }), outgoing)
    }

    /// How many are open, or `None` after [`Self::close`].
    pub fn count(&self) -> Option<usize> {
        self.open.lock().as_ref().map(HashMap::len)
    }

    /// False if the stream has ended.
    pub async fn send(&self, pipe: u64, kind: Kind, data: Vec<u8>) -> bool {
        self.frames.send(HereFrame { pipe, kind: kind.into(), data }).await.is_ok()
    }

    /// Opens `pipe` now. The future sends all of `source` through it.
    pub fn write_from<R: AsyncRead + Unpin>(
        self: &Arc<Self>,
        pipe: u64,
        mut source: R,
    ) -> impl Future<Output = ()> + use<R> {
        let (this, window) = (self.clone(), Arc::new(Semaphore::new(WINDOW)));
        if !self.insert(pipe, End::Writer(window.clone())) {
            window.close();
        }
        async move {
            let mut buffer = vec![0; FRAME_BYTES];
            while let Ok(length @ 1..) = source.read(&mut buffer).await
                && let Ok(permit) = window.acquire().await
                && this.send(pipe, Kind::Data, buffer[..length].to_vec()).await
            {
                permit.forget();
            }
            this.remove(pipe);
            this.send(pipe, Kind::End, Vec::new()).await;
        }
    }

    /// Opens `pipe` now. The future writes all that comes through it to `sink`, and drops that.
    pub fn read_into<W: AsyncWrite + Unpin>(
        self: &Arc<Self>,
        pipe: u64,
        mut sink: W,
    ) -> impl Future<Output = ()> + use<W> {
        let (this, (sender, mut pieces)) = (self.clone(), mpsc::channel::<Vec<u8>>(WINDOW));
        self.insert(pipe, End::Reader(sender));
        async move {
            while let Some(piece) = pieces.recv().await {
                if sink.write_all(&piece).await.is_err() {
                    this.remove(pipe);
                    this.send(pipe, Kind::Closed, Vec::new()).await;
                    return;
                }
                this.send(pipe, Kind::Taken, Vec::new()).await;
            }
        }
    }

    /// Takes a frame from the other side. It never waits.
    pub fn deliver(&self, frame: HereFrame) -> Result<(), BadFrame> {
        let mut open = self.open.lock();
        let Some(open) = open.as_mut() else { return Ok(()) };
        match (open.get(&frame.pipe), frame.kind()) {
            // It has just been closed at this end.
            (None, _) => {}
            (Some(End::Reader(pieces)), Kind::Data) if frame.data.len() <= FRAME_BYTES => {
                pieces.try_send(frame.data).map_err(|_| BadFrame)?;
            }
            (Some(End::Reader(_)), Kind::End) => drop(open.remove(&frame.pipe)),
            (Some(End::Writer(window)), Kind::Taken) if window.available_permits() <= WINDOW => {
                window.add_permits(1);
            }
            (Some(End::Writer(window)), Kind::Closed) => window.close(),
            _ => return Err(BadFrame),
        }
        Ok(())
    }

    /// The stream has ended: every reader gets its end, and every writer fails.
    pub fn close(&self) {
        for end in self.open.lock().take().into_iter().flat_map(HashMap::into_values) {
            if let End::Writer(window) = end {
                window.close();
            }
        }
    }

    fn insert(&self, pipe: u64, end: End) -> bool {
        self.open.lock().as_mut().map(|open| open.insert(pipe, end)).is_some()
    }

    fn remove(&self, pipe: u64) {
        self.open.lock().as_mut().map(|open| open.remove(&pipe));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn joined() -> [Arc<Pipes>; 2] {
        let ((one, from_one), (other, from_other)) = (Pipes::new(), Pipes::new());
        for (mut frames, to) in [(from_one, other.clone()), (from_other, one.clone())] {
            tokio::spawn(async move {
                while let Some(frame) = frames.recv().await {
                    to.deliver(frame).unwrap();
                }
            });
        }
        [one, other]
    }

    #[tokio::test]
    async fn a_pipe_that_nobody_reads_holds_up_no_other_and_ends_with_its_reader() {
        let [one, other] = joined();
        let ((stalled, unread), (sink, mut read)) = (tokio::io::duplex(1), tokio::io::duplex(999));
        tokio::spawn(other.read_into(1, stalled));
        tokio::spawn(other.read_into(2, sink));
        let flood = tokio::spawn(one.write_from(1, tokio::io::repeat(0)));
        let sent: Vec<u8> = (0..1_000_000_u32).map(|number| (number % 251) as u8).collect();
        tokio::spawn(one.write_from(2, std::io::Cursor::new(sent.clone())));

        let mut received = Vec::new();
        read.read_to_end(&mut received).await.unwrap();
        assert!(received == sent && !flood.is_finished());
        drop(unread);
        flood.await.unwrap();
        assert_eq!((one.count(), other.count()), (Some(0), Some(0)));
    }

    #[test]
    fn more_than_the_window_is_refused() {
        let (pipes, _frames) = Pipes::new();
        let _unpolled = pipes.read_into(1, tokio::io::sink());
        let frame = HereFrame { pipe: 1, kind: Kind::Data.into(), data: vec![0] };
        let taken = std::iter::repeat_n(frame, 100).map_while(|frame| pipes.deliver(frame).ok());
        assert_eq!(taken.count(), WINDOW);
    }
}
