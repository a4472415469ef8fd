//! Daemons with a home each, and one database and model between them.

use hermes_test_support::{Daemon, Database, Home, Link, ScriptedModel, wait_until};
use tempfile::TempDir;

use super::is_ready;
use crate::http::client::Client;

pub struct Replica {
    pub daemon: Daemon,
    pub api: Client,
    pub home: Home,
    /// Its way to the database.
    pub link: Link,
}

pub struct Cluster<const N: usize> {
    pub replicas: [Replica; N],
    pub model: ScriptedModel,
    pub database: Database,
    shared: TempDir,
}

impl<const N: usize> Cluster<N> {
    pub fn start(model: ScriptedModel, yaml: &str) -> Self {
        let database = Database::start();
        let port = database.port();
        Self::on(database, port, model, yaml)
    }

    pub fn behind_pgbouncer(model: ScriptedModel, yaml: &str) -> Self {
        let mut database = Database::start();
        let port = database.start_pooler();
        Self::on(database, port, model, yaml)
    }

    /// The daemons start together, on an empty database. Their commands have `$SHARED`.
    fn on(database: Database, port: u16, model: ScriptedModel, yaml: &str) -> Self {
        let shared = TempDir::new().unwrap();
        let replicas = std::array::from_fn(|_| {
            let link = Link::to(port);
            let home = Home::new().env("HERMESD_DATABASE_URL", Database::url_at(link.port()));
            let home = home.env("SHARED", shared.path());
            home.use_model(&model);
            home.append("config.yaml", yaml);
            let api = Client::new(&home.enable_api());
            Replica { daemon: Daemon::spawn(home.command("hermesd")), api, home, link }
        });
        for Replica { daemon, api, .. } in &replicas {
            daemon.wait_for_log("hermesd is ready");
            wait_until("the replica to join", || is_ready(api));
        }
        Self { replicas, model, database, shared }
    }

    pub fn apis(&self) -> [Client; N] {
        self.replicas.each_ref().map(|replica| replica.api.clone())
    }

    /// A file in `$SHARED`.
    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.shared.path().join(name)).unwrap_or_default()
    }
}
