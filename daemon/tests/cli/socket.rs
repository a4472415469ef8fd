//! Who the control socket admits, and its standard services.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use hermes_proto::v1::{self, control_server};
use hermes_test_support::{Home, program};
use tokio_stream::wrappers::UnixListenerStream;
use tonic::transport::{Endpoint, Server};
use tonic::{Request, Response, Status};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;
use tonic_reflection::pb::v1::ServerReflectionRequest;
use tonic_reflection::pb::v1::server_reflection_client::ServerReflectionClient;
use tonic_reflection::pb::v1::server_reflection_request::MessageRequest;

use super::common::*;

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
}

#[tokio::test]
async fn health_and_reflection_answer() {
    let home = Home::new();
    let _daemon = home.start();
    let address = format!("unix://{}/hermesd.sock", home.path().display());
    let channel = Endpoint::from_shared(address).unwrap().connect().await.unwrap();

    let health = HealthClient::new(channel.clone()).check(HealthCheckRequest::default()).await;
    assert_eq!(health.unwrap().get_ref().status(), ServingStatus::Serving);

    let message_request = Some(MessageRequest::ListServices(String::new()));
    let request =
        tokio_stream::once(ServerReflectionRequest { host: String::new(), message_request });
    let mut replies =
        ServerReflectionClient::new(channel).server_reflection_info(request).await.unwrap();
    let listed = format!("{:?}", replies.get_mut().message().await.unwrap());
    for service in
        ["hermes.v1.Control", "hermes.v1.Runs", "hermes.v1.Sessions", "grpc.health.v1.Health"]
    {
        assert_has(&listed, service);
    }
}

#[test]
fn the_agents_own_commands_are_refused_even_when_they_can_see_the_socket() {
    let home = Home::new();
    home.write("config.yaml", "terminal:\n  confine: \"off\"\n");
    let _daemon = home.start();
    let script = format!("unset HERMESD_RUN_ID; {} runs list", program("hermesctl").display());
    assert_has(&home.ctl(["exec", "--yolo", &script]).exits(3).stdout, "an agent's command cannot");
}

#[test]
#[ignore = "needs root, to be two users"]
fn another_user_is_refused_by_the_file_and_again_by_credentials() {
    assert!(nix::unistd::geteuid().is_root());
    let (home, stranger) = (Home::new(), Home::of_ordinary_user());
    let _daemon = home.start();
    let socket = home.path().join("hermesd.sock");
    let stranger = stranger.env("HERMES_HOME", home.path());
    assert_has(&stranger.ctl(["runs", "list"]).exits(3).stderr, "permission denied");

    set_mode(home.user_dir(), 0o755);
    set_mode(home.path(), 0o755);
    set_mode(&socket, 0o666);
    assert_has(&stranger.ctl(["runs", "list"]).exits(3).stderr, "belongs to another user");
}

#[test]
#[ignore = "needs root, to be two users"]
fn root_is_admitted_but_lends_no_environment_and_no_closed_directory() {
    assert!(nix::unistd::geteuid().is_root());
    let home = Home::of_ordinary_user();
    let _daemon = home.start();
    let root = Home::new().env("HERMES_HOME", home.path()).env("FLAVOUR", "mint");
    let open = home.project().display().to_string();
    assert_eq!(root.ctl(["exec", "--in", &open, "echo \"[$FLAVOUR]\""]).ok(), "[]\n");

    set_mode(root.user_dir(), 0o700);
    let refusal = root.ctl(["exec", "true"]).exits(125).stderr;
    assert_has(&refusal, root.project().to_str().unwrap());
    assert_has(&refusal, "--in");
}

/// A daemon of an earlier release, which has no other service.
struct Older;

#[tonic::async_trait]
impl control_server::Control for Older {
    type BackupStream = tokio_stream::Empty<Result<v1::BackupPiece, Status>>;

    async fn hello(
        &self,
        _: Request<v1::HelloRequest>,
    ) -> Result<Response<v1::HelloResponse>, Status> {
        Ok(Response::new(v1::HelloResponse { version: "0.0.1".into(), ..Default::default() }))
    }

    async fn status(
        &self,
        _: Request<v1::StatusRequest>,
    ) -> Result<Response<v1::StatusResponse>, Status> {
        Err(Status::unimplemented(""))
    }

    async fn backup(
        &self,
        _: Request<v1::BackupRequest>,
    ) -> Result<Response<Self::BackupStream>, Status> {
        Ok(Response::new(tokio_stream::empty()))
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn an_older_daemon_is_named_with_the_remedy_and_half_an_archive_is_not_kept() {
    let home = Home::new();
    let listener = tokio::net::UnixListener::bind(home.project().join("old.sock")).unwrap();
    let server = Server::builder().add_service(control_server::ControlServer::new(Older));
    tokio::spawn(server.serve_with_incoming(UnixListenerStream::new(listener)));

    let stderr = home.ctl(["--socket", "old.sock", "runs", "list"]).exits(1).stderr;
    assert_has(&stderr, "Warning: hermesd is version 0.0.1");
    assert_has(&stderr, "lacks this command; restart it");

    home.ctl(["--socket", "old.sock", "backup"]).exits(1);
    assert_eq!(fs::read_dir(home.project()).unwrap().count(), 1);
}
