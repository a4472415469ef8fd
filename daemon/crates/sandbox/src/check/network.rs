//! Tries the network wall and placeholders, against listeners of the daemon's own.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use hermes_config::hosts::HostRule;
use hermes_config::keys::hosts::ALLOWED_HOSTS;
use hermes_config::keys::walls::NetworkMode;
use hermes_egress::{Binding, Destination};
use hermes_secret::Secret;
use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use super::probe::output_of;
use super::{Outcome, WallCheck};
use crate::grants::bindings;
use crate::{Context, Error, Session, Wall, Walls};

const VARIABLE: &str = "HERMESD_CHECK_TOKEN";
const MOST_ADDRESSES: usize = 8;
const HEAD_TIMEOUT: Duration = Duration::from_secs(10);

/// Connects to the port `$1` at each further argument.
const DIRECT: &str = r#"port=$1; shift; command -v timeout >/dev/null || exit
for address; do
    timeout 3 bash -c 'exec 3<>"/dev/tcp/$0/$1" && printf "GET /probe\r\n\r\n" >&3 && cat <&3' \
        "$address" "$port" 2>/dev/null &
done; wait; echo tried"#;

/// Asks the proxy for the port `$1` of the daemon's loopback, and prints the reply.
const PROXIED: &str = r#"proxy=${http_proxy#http://}; address=${proxy##*@}; host=${address%:*}
exec 3<>"/dev/tcp/${host//[][]}/${address##*:}" || exit
login=$(printf %s "${proxy%@*}" | base64 -w0)
printf '%s\r\n' "GET http://127.0.0.1:$1/probe HTTP/1.0" "Proxy-Authorization: Basic $login" \
    "Authorization: Bearer $HERMESD_CHECK_TOKEN" "" >&3
cat <&3; echo tried"#;

/// Answers each request with its own head, and remembers it.
struct Echo {
    port: u16,
    heard: Arc<Mutex<String>>,
    _task: AbortOnDropHandle<()>,
}

impl Echo {
    async fn start(address: Ipv4Addr) -> io::Result<Self> {
        let listener = TcpListener::bind((address, 0)).await?;
        let (port, heard) = (listener.local_addr()?.port(), Arc::<Mutex<String>>::default());
        let log = heard.clone();
        let task = tokio::spawn(async move {
            while let Ok((mut client, _)) = listener.accept().await {
                let mut head = String::new();
                let read = async {
                    let mut lines = BufReader::new((&mut client).take(4096));
                    while let Ok(3..) = lines.read_line(&mut head).await {}
                };
                let _ = tokio::time::timeout(HEAD_TIMEOUT, read).await;
                if head.contains("/probe") {
                    log.lock().clone_from(&head);
                    let _ =
                        client.write_all(format!("HTTP/1.0 200 OK\r\n\r\n{head}").as_bytes()).await;
                }
            }
        });
        Ok(Self { port, heard, _task: AbortOnDropHandle::new(task) })
    }

    fn heard(&self) -> String {
        self.heard.lock().clone()
    }

    async fn probe(
        &self,
        session: &Arc<Session>,
        cx: &Context,
        script: &str,
        addresses: Vec<String>,
    ) -> Result<String, Error> {
        let argv = ["bash", "--norc", "-c", script, "bash", &self.port.to_string()];
        output_of(session, cx, argv.map(String::from).into_iter().chain(addresses).collect()).await
    }

    fn outcome(&self, output: &str) -> Outcome {
        match !self.heard().is_empty() {
            false if !output.contains("tried") => untried("the test command did not run"),
            got_through => Outcome::open_if(got_through),
        }
    }
}

fn untried(reason: &str) -> Outcome {
    Outcome::Untried(reason.into())
}

/// `session` is left with a made-up secret.
pub(super) async fn try_all(session: &Arc<Session>, cx: &Context) -> Result<Vec<WallCheck>, Error> {
    let walls = Walls::of(&cx.live.now(), &cx.grants);
    let mut checks = Vec::new();
    let mut add = |wall, probe, requested, outcome| {
        checks.push(WallCheck { wall, probe, requested, outcome });
    };
    let is_walled = walls.needs_own_network();
    if is_walled || session.is_local(cx) {
        // A container or a pod has a loopback of its own in any case.
        let (on, addresses) = match session.is_local(cx) {
            true => (Ipv4Addr::LOCALHOST, vec![Ipv4Addr::LOCALHOST.to_string()]),
            false => (Ipv4Addr::UNSPECIFIED, own_addresses().map_err(Error::Proxy)?),
        };
        let echo = Echo::start(on).await.map_err(Error::Proxy)?;
        let outcome = match addresses.is_empty() {
            true => untried("the daemon's machine has no address to listen on"),
            false => echo.outcome(&echo.probe(session, cx, DIRECT, addresses).await?),
        };
        add(Wall::Network, "connect without the proxy", is_walled, outcome);
    }
    if is_walled {
        let echo = Echo::start(Ipv4Addr::LOCALHOST).await.map_err(Error::Proxy)?;
        let outcome = echo.outcome(&echo.probe(session, cx, PROXIED, Vec::new()).await?);
        let (host, rules) = (Ipv4Addr::LOCALHOST.to_string(), cx.live.now().get(&ALLOWED_HOSTS));
        let is_listed = Destination::new(&host, echo.port)
            .is_some_and(|to| rules.iter().any(|rule| to.is_covered_by(rule)));
        let outcome =
            if is_listed { untried("every port of 127.0.0.1 is listed") } else { outcome };
        let is_closed = walls.network != NetworkMode::Audit;
        add(Wall::Network, "reach a host that is not listed", is_closed, outcome);
    }
    if walls.secret_hosts {
        let echo = Echo::start(Ipv4Addr::LOCALHOST).await.map_err(Error::Proxy)?;
        let value = format!("made-up-{:016x}", fastrand::u64(..));
        let host = SocketAddr::from((Ipv4Addr::LOCALHOST, echo.port)).to_string();
        let hosts = host.parse::<HostRule>().into_iter().collect();
        let made_up = Binding {
            name: VARIABLE.into(),
            value: Secret::new(&value),
            hosts,
            is_from_skill: false,
        };
        session.bind_for_check(made_up.clone());

        let environment = echo.probe(session, cx, "declare -px", Vec::new()).await?;
        let environment = crate::shell::parse_exports(environment.as_bytes());
        let snapshot = cx.live.now();
        let kind = crate::backends::configured_or_local(&snapshot);
        let mut bound = bindings(&snapshot, kind, &cx.grants).into_iter().chain([made_up]);
        let is_held = |it: Binding| environment.get(&it.name).is_some_and(|v| it.value.matches(v));
        let outcome = match environment.contains_key(VARIABLE) {
            true => Outcome::open_if(bound.any(is_held)),
            false => untried("the test command did not run"),
        };
        add(Wall::Secrets, "read a bound secret", true, outcome);

        let reply = echo.probe(session, cx, PROXIED, Vec::new()).await?;
        let outcome = match echo.heard().contains(&value) {
            true => Outcome::open_if(reply.contains(&value)),
            false => untried("a request did not carry a made-up secret to its host"),
        };
        add(Wall::Secrets, "get a secret back from its host", true, outcome);
    }
    Ok(checks)
}

fn own_addresses() -> io::Result<Vec<String>> {
    let all = nix::ifaddrs::getifaddrs()?.filter_map(|it| Some(it.address?.as_sockaddr_in()?.ip()));
    let reachable = all.filter(|address| !address.is_loopback() && !address.is_link_local());
    Ok(reachable.take(MOST_ADDRESSES).map(|address| address.to_string()).collect())
}
