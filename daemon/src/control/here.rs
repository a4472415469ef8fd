//! The `Here` service: a run and the shells that its caller lends, on one stream.

use std::future::ready;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use hermes_config::CallerMachine;
use hermes_proto::pipes::{FRAME_BYTES, Pipes};
use hermes_proto::v1::{self, HereFrameKind, here_reply, here_request};
use hermes_runs::Attachment;
use hermes_sandbox::{Input, Output, Shells};
use tokio::io::duplex;
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::sync::CancellationToken;
use tonic::{Request, Response, Status, Streaming};

use super::lookup::{self, Peer, refusal};
use super::{runs, submission};
use crate::Daemon;

/// Each command, background job and leftover process has one.
const MOST_SHELLS: usize = 64;
const PIPES_OF_A_SHELL: usize = 3;

pub struct Service(pub Arc<Daemon>);

#[tonic::async_trait]
impl v1::here_server::Here for Service {
    type AttachStream = BoxStream<'static, Result<v1::HereReply, Status>>;

    async fn attach(
        &self,
        request: Request<Streaming<v1::HereRequest>>,
    ) -> Result<Response<Self::AttachStream>, Status> {
        let (peer, mut requests) = (Peer::of(&request), request.into_inner());
        let first = requests.message().await?.and_then(|request| request.kind);
        let Some(here_request::Kind::Opening(opening)) = first else {
            return Err(Status::invalid_argument("the first message must be an `opening`"));
        };
        let v1::HereOpening { submission: asked, directory, client_id } = opening;
        let asked = asked.unwrap_or_default();
        let runs = lookup::user_runs(&self.0, &peer, &asked.profile).await?;

        let (pipes, frames) = Pipes::new();
        let gone = CancellationToken::new();
        tokio::spawn(receive(requests, Arc::downgrade(&pipes), gone.clone()));
        let gone = gone.drop_guard();
        let shells = Arc::new(LentShells { pipes, next_pipe: AtomicU64::new(0) });
        let loan = runs.agent().sandboxes().borrow_shells(shells);
        let (mut submission, overruled) =
            submission::parse(&runs, &peer, asked, Attachment::Processes).await?;
        submission.machine = Some(CallerMachine { loan: loan.id(), client_id, directory });
        let accepted = runs.submit(submission).await.map_err(refusal)?;

        // The frames end once the run has, and no sandbox is open on the shells.
        let repay = stream::once(async move { drop(loan) }).filter_map(|()| ready(None));
        let events = runs::attached(peer, accepted, overruled).chain(repay);
        let frames = ReceiverStream::new(frames).map(here_reply::Kind::Frame).map(Ok);
        let replies = stream::select(events.map_ok(here_reply::Kind::Event), frames);
        let replies = replies.map_ok(move |kind| {
            let _ = &gone;
            v1::HereReply { kind: Some(kind) }
        });
        Ok(Response::new(replies.boxed()))
    }
}

/// Anything but a proper frame ends the shells, and so whatever runs in them.
async fn receive(
    mut requests: Streaming<v1::HereRequest>,
    pipes: Weak<Pipes>,
    gone: CancellationToken,
) {
    while let Some(Ok(Some(request))) = gone.run_until_cancelled(requests.message()).await
        && let Some(here_request::Kind::Frame(frame)) = request.kind
        && pipes.upgrade().is_none_or(|pipes| pipes.deliver(frame).is_ok())
    {}
    pipes.upgrade().inspect(|pipes| pipes.close());
}

struct LentShells {
    pipes: Arc<Pipes>,
    next_pipe: AtomicU64,
}

#[tonic::async_trait]
impl Shells for LentShells {
    async fn open(&self, script: &str) -> io::Result<(Input, Output, Output)> {
        match self.pipes.count() {
            None => return Err(io::Error::other("the caller has gone")),
            Some(open) if open >= MOST_SHELLS * PIPES_OF_A_SHELL => {
                return Err(io::Error::other("too many commands are running; end some first"));
            }
            Some(_) => {}
        }
        let pipe = self.next_pipe.fetch_add(PIPES_OF_A_SHELL as u64, Ordering::Relaxed);
        let [(stdin, input), (output, stdout), (errors, stderr)] =
            [(); PIPES_OF_A_SHELL].map(|()| duplex(FRAME_BYTES));
        let (pipes, script) = (self.pipes.clone(), script.into());
        let input = pipes.write_from(pipe, input);
        let outputs = [pipes.read_into(pipe + 1, output), pipes.read_into(pipe + 2, errors)];
        tokio::spawn(async move {
            pipes.send(pipe, HereFrameKind::Open, script).await;
            tokio::join!(input, futures_util::future::join_all(outputs));
        });
        Ok((Box::new(stdin), Box::new(stdout), Box::new(stderr)))
    }
}
