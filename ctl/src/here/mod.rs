//! `chat --here`: lends the daemon shells on this machine, for as long as we run.

mod environment;
mod shell;

use std::collections::VecDeque;
use std::sync::Arc;

use anyhow::Context as _;
use futures_util::stream::{self, BoxStream, StreamExt};
use hermes_proto::MAX_MESSAGE_BYTES;
use hermes_proto::pipes::Pipes;
use hermes_proto::v1::here_client::HereClient;
use hermes_proto::v1::{
    HereFrameKind, HereOpening, HereReply, HereRequest, RunEvent, RunSubmission, here_reply,
    here_request,
};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Status, Streaming};

use self::environment::Environment;
use crate::connect::Channel;

/// A connection has only so many streams, and each `/new` may leave one with a session's jobs.
const MOST_STREAMS: usize = 16;
const QUEUED_EVENTS: usize = 256;

pub struct Here {
    directory: String,
    client_id: String,
    environment: Arc<Environment>,
    /// Of this and earlier turns, oldest first.
    streams: VecDeque<JoinHandle<()>>,
}

/// Ends the shells when their stream is dropped.
struct Lent(Arc<Pipes>);

impl Drop for Lent {
    fn drop(&mut self) {
        self.0.close();
    }
}

impl Here {
    /// `passed` names the variables that commands get beside the usual ones.
    pub fn new(directory: String, passed: &[String]) -> anyhow::Result<Self> {
        let environment = Environment::of_this_process(passed)?.into();
        // Commands run as our user, and could otherwise read the key in /proc.
        nix::sys::prctl::set_dumpable(false).context("cannot hide the key from commands")?;
        let mut id = [0; 16];
        getrandom::fill(&mut id)?;
        Ok(Self { directory, client_id: hex::encode(id), environment, streams: VecDeque::new() })
    }

    /// Starts a run, and returns its events.
    pub async fn attach(
        &mut self,
        channel: Channel,
        submission: RunSubmission,
    ) -> Result<BoxStream<'static, Result<RunEvent, Status>>, Status> {
        self.streams.retain(|stream| !stream.is_finished());
        if self.streams.len() == MOST_STREAMS {
            self.streams.pop_front().inspect(|oldest| oldest.abort());
        }
        let (directory, client_id) = (self.directory.clone(), self.client_id.clone());
        let opening = HereOpening { submission: Some(submission), directory, client_id };
        let (pipes, frames) = Pipes::new();
        let requests = stream::iter([here_request::Kind::Opening(opening)])
            .chain(ReceiverStream::new(frames).map(here_request::Kind::Frame))
            .map(|kind| HereRequest { kind: Some(kind) });
        let mut client = HereClient::new(channel).max_decoding_message_size(MAX_MESSAGE_BYTES);
        let replies = client.attach(requests).await?.into_inner();
        let (sender, events) = mpsc::channel(QUEUED_EVENTS);
        let served = serve(replies, Lent(pipes), sender, self.environment.clone());
        self.streams.push_back(tokio::spawn(served));
        Ok(ReceiverStream::new(events).boxed())
    }
}

/// Goes on when nobody reads the events, since a run that is being stopped still needs its shells.
async fn serve(
    mut replies: Streaming<HereReply>,
    lent: Lent,
    events: mpsc::Sender<Result<RunEvent, Status>>,
    environment: Arc<Environment>,
) {
    let failure = loop {
        match replies.message().await.map(|reply| reply.map(|reply| reply.kind)) {
            Ok(Some(Some(here_reply::Kind::Event(event)))) => drop(events.send(Ok(event)).await),
            Ok(Some(Some(here_reply::Kind::Frame(frame)))) => {
                if frame.kind() == HereFrameKind::Open {
                    shell::open(&lent.0, frame, &environment);
                } else if let Err(error) = lent.0.deliver(frame) {
                    break Status::internal(error.to_string());
                }
            }
            Ok(Some(None)) => {}
            Ok(None) => return,
            Err(status) => break status,
        }
    };
    drop(lent);
    let _ = events.send(Err(failure)).await;
}
