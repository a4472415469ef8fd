//! Whole files into and out of the store's pieces.

use std::sync::Arc;

use futures_util::{Stream, TryStreamExt, stream};
use hermes_core::{Principal, RunId};
use hermes_store::{FilePiece, Lease, RunFile, Store, StoreError};

use crate::Result;
use crate::script::wait_for;

/// What one write takes on, so that other runs' steps are not held up.
const BATCH_BYTES: usize = 2 << 20;
const BATCH_PIECES: usize = 500;

/// It blocks.
pub(crate) struct Writer {
    store: Arc<dyn Store>,
    lease: Lease,
    batch: Vec<FilePiece>,
    bytes: usize,
}

impl Writer {
    pub fn new(store: Arc<dyn Store>, lease: Lease) -> Self {
        Self { store, lease, batch: Vec::new(), bytes: 0 }
    }

    pub fn add(&mut self, file: &RunFile, content: &[u8]) -> Result<()> {
        let last = content.len().is_multiple_of(FilePiece::BYTES).then_some(&[][..]);
        for (number, bytes) in (0..).zip(content.chunks(FilePiece::BYTES).chain(last)) {
            self.batch.push(FilePiece { file: file.clone(), number, bytes: bytes.to_vec() });
            self.bytes += bytes.len();
            if self.bytes >= BATCH_BYTES || self.batch.len() >= BATCH_PIECES {
                self.flush()?;
            }
        }
        Ok(())
    }

    pub fn flush(&mut self) -> Result<()> {
        self.bytes = 0;
        if !self.batch.is_empty() {
            wait_for(self.store.save_files(&self.lease, std::mem::take(&mut self.batch)))?;
        }
        Ok(())
    }
}

/// The pieces of a file that the run is known to have.
pub fn read_file(
    store: Arc<dyn Store>,
    owner: Principal,
    run: RunId,
    file: RunFile,
) -> impl Stream<Item = Result<Vec<u8>, StoreError>> + Send {
    stream::try_unfold(Some(0), move |number| {
        let (store, owner, run, file) = (store.clone(), owner.clone(), run.clone(), file.clone());
        async move {
            let Some(number) = number else { return Ok(None) };
            let piece = store.file_piece(&owner, &run, &file, number).await?.ok_or_else(|| {
                StoreError::unreadable(format!("file of run {run}"), "a piece is missing")
            })?;
            let next = (piece.len() == FilePiece::BYTES).then_some(number + 1);
            Ok(Some((piece, next)))
        }
    })
}

pub(crate) async fn read_whole(
    store: &Arc<dyn Store>,
    owner: &Principal,
    run: &RunId,
    file: RunFile,
) -> Result<Vec<u8>, StoreError> {
    read_file(store.clone(), owner.clone(), run.clone(), file).try_concat().await
}
