//! The console's logins on PostgreSQL.

use async_trait::async_trait;
use hermes_core::{AuditEntry, Time};

use super::db::Db;
use super::handle::Access::{Read, Write};
use super::handle::Postgres;
use super::values::params;
use crate::format::{decode, encode};
use crate::logins::MOST_LOGINS;
use crate::{Login, Logins, Result};

#[async_trait]
impl Logins for Postgres {
    async fn save_login(&self, login: Login, audit: Option<AuditEntry>) -> Result<()> {
        let (Login { id, user, created_at, expires_at, .. }, detail) = (&login, &encode(&login)?);
        let audit = audit.as_slice();
        let save = |db: Db| async move {
            let sql = "DELETE FROM hermesd.logins WHERE id = $4 OR expires_at <= $1 OR id IN (
                         SELECT id FROM hermesd.logins WHERE principal = $2
                         ORDER BY created_at DESC OFFSET $3)";
            db.execute(sql, params![created_at, user, MOST_LOGINS - 1, id]).await?;
            // Another replica may be saving the same browser's login.
            let sql = "INSERT INTO hermesd.logins VALUES ($1, $2, $3, $4, $5) ON CONFLICT (id)
                       DO UPDATE SET principal = $2, created_at = $3, expires_at = $4, detail = $5";
            db.execute(sql, params![id, user, created_at, expires_at, detail]).await?;
            db.record(audit).await
        };
        self.shared.run(Write, save).await
    }

    async fn login(&self, id: &str) -> Result<Option<Login>> {
        let sql = "SELECT detail FROM hermesd.logins WHERE id = $1 AND expires_at > $2";
        let find = |db: Db| async move { db.first(sql, params![id, Time::now()]).await };
        let Some(row) = self.shared.run(Read, find).await? else { return Ok(None) };
        decode(row.plain(0)?.unwrap_or_default(), || "login".into()).map(Some)
    }

    async fn delete_logins(&self, id: Option<&str>) -> Result<usize> {
        let sql = "DELETE FROM hermesd.logins WHERE $1 IS NULL OR id = $1 RETURNING TRUE";
        let delete = |db: Db| async move { Ok(db.all(sql, params![id]).await?.len()) };
        self.shared.run(Write, delete).await
    }
}
