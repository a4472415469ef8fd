//! The Docker engine's API, as far as hermesd uses it.

use std::collections::HashMap;
use std::pin::Pin;
use std::time::Duration;

use async_trait::async_trait;
use bollard::container::LogOutput;
use bollard::errors::Error as ApiError;
use bollard::exec::StartExecResults;
use bollard::models::{ContainerCreateBody, ExecConfig};
use bollard::query_parameters::{
    AttachContainerOptions, CreateContainerOptions, CreateImageOptions, ListContainersOptions,
    ListVolumesOptions, RemoveContainerOptions, RemoveVolumeOptions,
};
use bollard::{API_DEFAULT_VERSION, Docker};
use futures_util::{Stream, StreamExt, TryStreamExt};
use hermes_config::Snapshot;
use serde_json::Value;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio_util::task::AbortOnDropHandle;

use crate::Error;
use crate::remote::{BOOTSTRAP, Channel, Transport, unavailable};

pub(super) const NAME: &str = "docker";

const DEFAULT_ADDRESS: &str = "unix:///var/run/docker.sock";
const REQUEST_SECONDS: u64 = 120;
const CONNECT_LIMIT: Duration = Duration::from_secs(10);
const PIPE_BYTES: usize = 64 * 1024;

pub(super) const COMMAND: [&str; 3] = ["bash", "-c", BOOTSTRAP];

pub(super) fn address(snapshot: &Snapshot) -> Result<String, Error> {
    let set = |name| snapshot.var(name).filter(|value| !value.is_empty());
    let address = set("DOCKER_HOST").unwrap_or(DEFAULT_ADDRESS);
    let plain_tcp = address.starts_with("tcp://") && set("DOCKER_TLS_VERIFY").is_none();
    if is_local(address) || plain_tcp {
        return Ok(address.to_owned());
    }
    Err(unavailable(
        NAME,
        "DOCKER_HOST must be unix:// or tcp:// without TLS; reach any other engine through a tunnel, such as `ssh -L`",
    ))
}

/// Whether the engine shares this machine's files.
pub(super) fn is_local(address: &str) -> bool {
    address.starts_with("unix://")
}

#[derive(Clone)]
pub(super) struct Engine {
    api: Docker,
    pub address: String,
    pub limits_cpu: bool,
    driver: String,
    is_on_xfs: bool,
}

fn failed(action: &str) -> impl FnOnce(ApiError) -> Error {
    move |error| match error {
        ApiError::DockerResponseServerError { message, .. } => {
            unavailable(NAME, format!("cannot {action}: {message}"))
        }
        other => unavailable(NAME, format!("cannot {action}: {other}")),
    }
}

impl Engine {
    pub async fn connect(address: &str) -> Result<Self, Error> {
        let connect = async {
            let open = if is_local(address) {
                Docker::connect_with_unix
            } else {
                Docker::connect_with_http
            };
            let api =
                open(address, REQUEST_SECONDS, API_DEFAULT_VERSION)?.negotiate_version().await?;
            let info = api.info().await?;
            let mut storage = info.driver_status.iter().flatten();
            Ok::<_, ApiError>(Self {
                api,
                address: address.to_owned(),
                limits_cpu: info.cpu_cfs_quota != Some(false),
                is_on_xfs: storage.any(|pair| *pair == ["Backing Filesystem", "xfs"]),
                driver: info.driver.unwrap_or_default(),
            })
        };
        let connected = tokio::time::timeout(CONNECT_LIMIT, connect)
            .await
            .unwrap_or(Err(ApiError::RequestTimeoutError));
        connected.map_err(|error| {
            unavailable(NAME, format!("no engine answers at {address} ({error}); start Docker and let this user use it, or set DOCKER_HOST to another engine's socket"))
        })
    }

    /// XFS needs a mount option that the engine does not show, so there it is only tried if `asked`.
    pub fn limits_disk(&self, asked: bool) -> bool {
        matches!(&*self.driver, "btrfs" | "zfs" | "devicemapper")
            || (asked && self.driver == "overlay2" && self.is_on_xfs)
    }

    pub async fn is_alive(&self) -> bool {
        tokio::time::timeout(CONNECT_LIMIT, self.api.ping())
            .await
            .is_ok_and(|answer| answer.is_ok())
    }

    /// The user that an image runs as, or nothing for root. A missing image is pulled.
    pub async fn image_user(&self, image: &str) -> Result<String, Error> {
        let found = match self.api.inspect_image(image).await {
            Ok(found) => found,
            Err(_) => {
                self.pull(image).await?;
                self.api.inspect_image(image).await.map_err(failed("inspect the image"))?
            }
        };
        Ok(found.config.and_then(|config| config.user).unwrap_or_default())
    }

    /// Some versions of runc give a tmpfs the mode of the directory under it, whatever was asked.
    pub async fn open_to_all(&self, container: &str, directory: &str) -> Result<(), Error> {
        let config = ExecConfig {
            cmd: Some(["chmod", "1777", directory].map(str::to_owned).into()),
            user: Some("0".to_owned()),
            attach_stdout: Some(true),
            ..Default::default()
        };
        let _ = tokio::io::copy(
            &mut exec(&self.api, container, config).await?.stdout,
            &mut tokio::io::sink(),
        )
        .await;
        Ok(())
    }

    async fn pull(&self, image: &str) -> Result<(), Error> {
        tracing::info!("pulling the image {image:?}");
        // With no tag at all, the engine would pull every tag.
        let tagged = image.rsplit('/').next().is_some_and(|name| name.contains([':', '@']));
        let options = CreateImageOptions {
            from_image: Some(image.to_owned()),
            tag: (!tagged).then(|| "latest".to_owned()),
            ..Default::default()
        };
        let pull =
            self.api.create_image(Some(options), None, None).try_for_each(|_| async { Ok(()) });
        pull.await.map_err(failed(&format!("pull {image}, which terminal.docker_image names")))
    }

    /// Starts a container that lives as long as the returned channel. Also returns the engine's warnings.
    pub async fn run(&self, name: &str, body: Value) -> Result<(Channel, Vec<String>), Error> {
        let body: ContainerCreateBody = serde_json::from_value(body).map_err(|error| {
            unavailable(NAME, format!("a container setting is not valid: {error}"))
        })?;
        let options = CreateContainerOptions { name: Some(name.to_owned()), ..Default::default() };
        let created = self
            .api
            .create_container(Some(options), body)
            .await
            .map_err(failed("create a container"))?;
        let streams = AttachContainerOptions {
            stream: true,
            stdin: true,
            stdout: true,
            stderr: true,
            ..Default::default()
        };
        let attached = self
            .api
            .attach_container(name, Some(streams))
            .await
            .map_err(failed("attach to the container"))?;
        self.api.start_container(name, None).await.map_err(failed("start the container"))?;
        Ok((channel(attached.input, attached.output), created.warnings))
    }

    pub async fn exec(&self, container: &str, argv: Vec<String>) -> Result<Channel, Error> {
        exec(&self.api, container, attached(argv)).await
    }

    pub fn transport(&self, container: &str) -> Box<dyn Transport> {
        Box::new(Exec { api: self.api.clone(), container: container.to_owned() })
    }

    /// Errors mean that it is gone or going already, or that the engine is: neither can be mended here.
    pub async fn remove(&self, container: &str) {
        let options = RemoveContainerOptions { force: true, v: true, ..Default::default() };
        let _ = self.api.remove_container(container, Some(options)).await;
    }

    /// Removes the containers and volumes that have `label`, but not `spared` as a label's value.
    pub async fn remove_labelled(&self, label: &str, spared: &str) {
        let filters = Some(HashMap::from([("label".to_owned(), vec![label.to_owned()])]));
        let is_spared =
            |labels: &HashMap<String, String>| labels.values().any(|value| value == spared);
        let options =
            ListContainersOptions { all: true, filters: filters.clone(), ..Default::default() };
        for container in self.api.list_containers(Some(options)).await.unwrap_or_default() {
            if let Some(id) =
                container.id.filter(|_| !container.labels.as_ref().is_some_and(is_spared))
            {
                tracing::info!("removing container {id:.12}, which an earlier hermesd left");
                self.remove(&id).await;
            }
        }
        let volumes = self.api.list_volumes(Some(ListVolumesOptions { filters })).await;
        for volume in volumes.ok().and_then(|found| found.volumes).unwrap_or_default() {
            if !is_spared(&volume.labels) {
                let _ = self.api.remove_volume(&volume.name, None::<RemoveVolumeOptions>).await;
            }
        }
    }
}

struct Exec {
    api: Docker,
    container: String,
}

#[async_trait]
impl Transport for Exec {
    async fn open(&self) -> Result<Channel, Error> {
        exec(&self.api, &self.container, attached(COMMAND.map(str::to_owned).into())).await
    }
}

fn attached(argv: Vec<String>) -> ExecConfig {
    ExecConfig {
        cmd: Some(argv),
        attach_stdin: Some(true),
        attach_stdout: Some(true),
        attach_stderr: Some(true),
        ..Default::default()
    }
}

async fn exec(api: &Docker, container: &str, config: ExecConfig) -> Result<Channel, Error> {
    let exec = api.create_exec(container, config).await.map_err(failed("enter the container"))?;
    match api.start_exec(&exec.id, None).await.map_err(failed("enter the container"))? {
        StartExecResults::Attached { input, output } => Ok(channel(input, output)),
        StartExecResults::Detached => {
            Err(unavailable(NAME, "the engine gave no streams for a command"))
        }
    }
}

type Frames = Pin<Box<dyn Stream<Item = Result<LogOutput, ApiError>> + Send>>;

fn channel(mut input: Pin<Box<dyn AsyncWrite + Send>>, mut frames: Frames) -> Channel {
    let (stdin, mut typed) = tokio::io::duplex(PIPE_BYTES);
    let (mut out, stdout) = tokio::io::duplex(PIPE_BYTES);
    let (mut err, stderr) = tokio::io::duplex(PIPE_BYTES);
    let write = tokio::spawn(async move {
        let _ = tokio::io::copy(&mut typed, &mut input).await;
        let _ = input.shutdown().await;
    });
    let read = tokio::spawn(async move {
        while let Some(Ok(frame)) = frames.next().await {
            // A stream that nobody reads any more must not end the other.
            let _ = match frame {
                LogOutput::StdErr { message } => err.write_all(&message).await,
                other => out.write_all(other.as_ref()).await,
            };
        }
    });
    let guard = Box::new([write, read].map(AbortOnDropHandle::new));
    Channel { stdin: Box::new(stdin), stdout: Box::new(stdout), stderr: Box::new(stderr), guard }
}
