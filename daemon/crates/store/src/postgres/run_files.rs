//! The files that runs leave.

use hermes_core::Principal;

use super::db::Db;
use super::values::params;
use crate::{FilePiece, Lease, Result};

/// Piece `$3` of the file `$2`. The hash is for the index.
const IS_PIECE: &str =
    "hashtextextended(name, 0) = hashtextextended($2, 0) AND name = $2 AND piece = $3";

impl Db {
    pub async fn save_files(
        &self,
        replica: i64,
        lease: &Lease,
        pieces: &[FilePiece],
    ) -> Result<()> {
        let run = self.leased(replica, lease).await?.number;
        let sql = format!(
            "WITH old AS (DELETE FROM hermesd.run_files WHERE run = $1 AND {IS_PIECE})
             INSERT INTO hermesd.run_files VALUES ($1, $2, $3, $4)"
        );
        for FilePiece { file, number, bytes } in pieces {
            self.execute(&sql, params![run, file.key(), number, bytes]).await?;
        }
        Ok(())
    }

    pub async fn file_piece(
        &self,
        owner: &Principal,
        id: &str,
        name: &str,
        number: u32,
    ) -> Result<Option<Vec<u8>>> {
        let sql = format!(
            "SELECT bytes FROM hermesd.run_files JOIN hermesd.runs ON number = run
             WHERE id = $1 AND {IS_PIECE} AND principal = $4"
        );
        self.first(&sql, params![id, name, number, owner]).await?.map(|row| row.get(0)).transpose()
    }
}
