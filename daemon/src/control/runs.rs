//! The `Runs` service.

use std::future::ready;
use std::sync::Arc;

use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use hermes_proto::v1;
use hermes_proto::v1::run_event::Kind;
use hermes_runs::{Accepted, Attachment, Download, Events, Run, RunFilter, RunId, Runs, UserRuns};
use hermes_sandbox::Capabilities;
use hermes_secret::Secret;
use tonic::{Request, Response, Status};

use super::lookup::{self, MOST_RUNS, Peer, refusal};
use super::{activity, events, receipt, submission};
use crate::Daemon;

type Reply<T> = Result<Response<T>, Status>;
type EventStream = BoxStream<'static, Result<v1::RunEvent, Status>>;
type FileStream = BoxStream<'static, Result<v1::RunFilePiece, Status>>;

pub struct Service(pub Arc<Daemon>);

#[tonic::async_trait]
impl v1::runs_server::Runs for Service {
    type AttachStream = EventStream;
    type WatchStream = EventStream;
    type DiffStream = FileStream;
    type ReadArtifactStream = FileStream;
    type StopAllStream = BoxStream<'static, Result<v1::RunStopAllReply, Status>>;

    async fn start(&self, request: Request<v1::RunSubmission>) -> Reply<v1::RunAccepted> {
        let (accepted, overruled) = self.submit(request, Attachment::Detached).await?;
        Ok(Response::new(events::accepted(&accepted.run, overruled)))
    }

    async fn attach(&self, request: Request<v1::RunSubmission>) -> Reply<EventStream> {
        let peer = Peer::of(&request);
        let (accepted, overruled) = self.submit(request, Attachment::Processes).await?;
        Ok(Response::new(attached(peer, accepted, overruled)))
    }

    async fn list(&self, request: Request<v1::RunListRequest>) -> Reply<v1::RunList> {
        let (peer, request) = (Peer::of(&request), request.into_inner());
        let runs = lookup::user_runs(&self.0, &peer, &request.profile).await?;
        let runs = runs.listing(request.user.as_deref()).map_err(refusal)?;
        let session_id = match &request.session_id {
            Some(name) => Some(runs.sessions().find(name).await.map_err(refusal)?.id.into()),
            None => None,
        };
        let after = match &request.after {
            Some(prefix) => Some(runs.find(prefix).await.map_err(refusal)?.id.into()),
            None => None,
        };
        let parent = match &request.parent {
            Some(prefix) => Some(runs.find(prefix).await.map_err(refusal)?.id),
            None => None,
        };
        let status = request.status.as_deref().map(hermes_runs::parse_status).transpose();
        let filter = RunFilter {
            limit: if request.limit == 0 { MOST_RUNS } else { request.limit.min(MOST_RUNS) },
            live: request.live,
            status: status.map_err(refusal)?,
            session_id,
            after,
            parent,
            ..RunFilter::default()
        };
        let found = runs.list(filter).await.map_err(refusal)?;
        Ok(Response::new(v1::RunList { runs: found.into_iter().map(events::run).collect() }))
    }

    async fn get(&self, request: Request<v1::RunReference>) -> Reply<v1::Run> {
        let (runs, run) = self.find(&Peer::of(&request), request.into_inner()).await?;
        let background_jobs = activity::jobs_of_run(&runs, &run.id);
        Ok(Response::new(v1::Run { background_jobs, ..events::run(run) }))
    }

    async fn watch(&self, request: Request<v1::RunReference>) -> Reply<EventStream> {
        let (runs, run) = self.find(&Peer::of(&request), request.into_inner()).await?;
        let events = runs.events(&run.id, None).await.map_err(refusal)?;
        // Updates are for the caller who asked for them.
        let is_update = |event: &v1::RunEvent| {
            matches!(event.kind, Some(Kind::ToolOutput(_) | Kind::ToolDiff(_) | Kind::Context(_)))
        };
        let shown = render(run.id, events).try_filter(move |event| ready(!is_update(event)));
        Ok(Response::new(shown.boxed()))
    }

    async fn wait(&self, request: Request<v1::RunReference>) -> Reply<v1::Run> {
        let (runs, run) = self.find(&Peer::of(&request), request.into_inner()).await?;
        reply(runs.wait(&run.id).await)
    }

    async fn stop(&self, request: Request<v1::RunReference>) -> Reply<v1::Run> {
        let (runs, run) = self.find(&Peer::of(&request), request.into_inner()).await?;
        let background_jobs = activity::jobs_of_run(&runs, &run.id);
        runs.stop(&run.id).await.map_err(refusal)?;
        let run = runs.wait(&run.id).await.map_err(refusal)?;
        Ok(Response::new(v1::Run { background_jobs, ..events::run(run) }))
    }

    async fn stop_all(
        &self,
        request: Request<v1::RunStopAllRequest>,
    ) -> Reply<Self::StopAllStream> {
        let runs =
            lookup::user_runs(&self.0, &Peer::of(&request), &request.get_ref().profile).await?;
        let summary = v1::RunStopAllSummary {
            background_jobs: runs.background_jobs() as u64,
            other_profiles: match runs.identity().is_socket() {
                true => activity::elsewhere(&self.0, runs.profile().name()),
                false => Vec::new(),
            },
        };
        let stopped = stream::iter(runs.stop_all().await.map_err(refusal)?).then(move |id| {
            let runs = runs.clone();
            async move {
                let run = runs.wait(&id).await.map_err(refusal)?;
                Ok(v1::RunStopAllReply { run: Some(events::run(run)), summary: None })
            }
        });
        let last = v1::RunStopAllReply { run: None, summary: Some(summary) };
        Ok(Response::new(stopped.chain(stream::iter([Ok(last)])).boxed()))
    }

    async fn steer(&self, request: Request<v1::RunSteerRequest>) -> Reply<v1::Run> {
        let (peer, request) = (Peer::of(&request), request.into_inner());
        let (runs, run) = self.find(&peer, request.run.unwrap_or_default()).await?;
        runs.steer(&run.id, &request.text).await.map_err(refusal)?;
        reply(runs.get(&run.id).await)
    }

    async fn approve(&self, request: Request<v1::RunApproveRequest>) -> Reply<v1::Run> {
        let (peer, request) = (Peer::of(&request), request.into_inner());
        let choice = request.choice.parse().map_err(hermes_runs::Error::from).map_err(refusal)?;
        let (runs, run) = self.find(&peer, request.run.unwrap_or_default()).await?;
        runs.approve(&run.id, choice, request.request_id.as_deref(), false)
            .await
            .map_err(refusal)?;
        reply(runs.get(&run.id).await)
    }

    async fn answer(&self, request: Request<v1::RunAnswerRequest>) -> Reply<v1::Run> {
        let (peer, request) = (Peer::of(&request), request.into_inner());
        let (runs, run) = self.find(&peer, request.run.unwrap_or_default()).await?;
        let request_id = request.request_id.as_deref();
        runs.answer_question(&run.id, request_id, &request.text).await.map_err(refusal)?;
        reply(runs.get(&run.id).await)
    }

    async fn provide_secret(&self, request: Request<v1::RunSecretRequest>) -> Reply<v1::Run> {
        let (peer, request) = (Peer::of(&request), request.into_inner());
        let (runs, run) = self.find(&peer, request.run.unwrap_or_default()).await?;
        let secret = request.value.map(Secret::new);
        runs.answer_secret(&run.id, &request.request_id, secret).await.map_err(refusal)?;
        reply(runs.get(&run.id).await)
    }

    async fn diff(&self, request: Request<v1::RunReference>) -> Reply<FileStream> {
        let (runs, run) = self.find(&Peer::of(&request), request.into_inner()).await?;
        Ok(pieces(runs.diff(&run, runs.platform()).map_err(refusal)?))
    }

    async fn undo(&self, request: Request<v1::RunUndoRequest>) -> Reply<v1::RunChangedFiles> {
        let (peer, request) = (Peer::of(&request), request.into_inner());
        let (runs, run) = self.find(&peer, request.run.unwrap_or_default()).await?;
        let files = runs.undo(run, runs.platform(), request.force).await.map_err(refusal)?;
        Ok(Response::new(receipt::changed_files(files)))
    }

    async fn list_artifacts(&self, request: Request<v1::RunReference>) -> Reply<v1::RunArtifacts> {
        let (runs, run) = self.find(&Peer::of(&request), request.into_inner()).await?;
        let artifacts = runs.artifacts(&run, runs.platform()).map_err(refusal)?;
        Ok(Response::new(v1::RunArtifacts { artifacts: receipt::artifacts(artifacts) }))
    }

    async fn read_artifact(&self, request: Request<v1::RunArtifactRequest>) -> Reply<FileStream> {
        let (peer, request) = (Peer::of(&request), request.into_inner());
        let (runs, run) = self.find(&peer, request.run.unwrap_or_default()).await?;
        Ok(pieces(runs.artifact(&run, runs.platform(), &request.path).map_err(refusal)?.1))
    }
}

impl Service {
    async fn find(
        &self,
        peer: &Peer,
        reference: v1::RunReference,
    ) -> Result<(UserRuns, Run), Status> {
        let runs = lookup::user_runs(&self.0, peer, &reference.profile).await?;
        let run = runs.find(&reference.id).await.map_err(refusal)?;
        Ok((runs, run))
    }

    async fn submit(
        &self,
        request: Request<v1::RunSubmission>,
        attachment: Attachment,
    ) -> Result<(Accepted, Vec<String>), Status> {
        let (peer, request) = (Peer::of(&request), request.into_inner());
        let trace = hermes_core::TraceContext::parse(&request.traceparent);
        let runs = lookup::user_runs(&self.0, &peer, &request.profile).await?.in_trace(trace);
        // Only the operator may learn which directories exist.
        if let Some(directory) = request.cwd.as_ref().filter(|_| peer.identity.is_socket()) {
            check_directory(&runs, directory).await?;
        }
        let (submission, overruled) = submission::parse(&runs, &peer, request, attachment).await?;
        Ok((runs.submit(submission).await.map_err(refusal)?, overruled))
    }
}

/// A run's events, `accepted` first.
pub fn attached(peer: Peer, accepted: Accepted, overruled: Vec<String>) -> EventStream {
    let Accepted { run, events, guard, .. } = accepted;
    let kind = Some(Kind::Accepted(events::accepted(&run, overruled)));
    let first = v1::RunEvent { seq: 0, timestamp: run.created_at.seconds(), kind };

    // The stream holds the guard until the run has ended, and the connection after that.
    let mut guard = Some(guard);
    let rest = render(run.id, events).inspect_ok(move |event| {
        if matches!(event.kind, Some(Kind::Finished(_))) {
            peer.hold(guard.take());
        }
    });
    stream::iter([Ok(first)]).chain(rest).boxed()
}

/// A system service often cannot see its caller's directory. That is said before a run exists,
/// since an agent that quietly worked elsewhere would change the wrong files.
async fn check_directory(runs: &Runs, directory: &str) -> Result<(), Status> {
    if !Capabilities::of(&runs.profile().snapshot()).runs_on_host {
        return Ok(());
    }
    // Looking up `.` inside it takes the same permission as entering it.
    let Err(cause) = tokio::fs::metadata(format!("{directory}/.")).await else { return Ok(()) };
    Err(Status::failed_precondition(lookup::bounded(format!(
        "hermesd cannot enter {directory}: {cause}. Name another directory with --in, or open this \
         one: give hermesd's user access to it and, for the system service, run `sudo systemctl \
         edit hermesd` to add ReadWritePaths= for it (below /home or /root: ProtectHome=tmpfs and \
         BindPaths=), then restart it"
    ))))
}

fn render(run_id: RunId, stream: Events) -> EventStream {
    let render = move |event| ready(Ok(events::event(&run_id, event)));
    stream.map_err(refusal).try_filter_map(render).boxed()
}

fn pieces(file: Download) -> Response<FileStream> {
    Response::new(file.map_ok(|bytes| v1::RunFilePiece { bytes }).map_err(refusal).boxed())
}

fn reply(run: hermes_runs::Result<Run>) -> Reply<v1::Run> {
    Ok(Response::new(events::run(run.map_err(refusal)?)))
}
