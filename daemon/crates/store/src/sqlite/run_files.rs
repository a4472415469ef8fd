//! The files that runs leave.

use hermes_core::Principal;
use rusqlite::params;

use super::db::Db;
use crate::{FilePiece, Lease, Result};

impl Db<'_> {
    pub fn save_files(&self, lease: &Lease, pieces: &[FilePiece]) -> Result<()> {
        let run = self.leased(lease)?.number;
        self.check_room()?;
        for FilePiece { file, number, bytes } in pieces {
            let sql = "INSERT OR REPLACE INTO run_files VALUES (?, ?, ?, ?)";
            self.execute(sql, params![run, file.key(), number, bytes])?;
        }
        Ok(())
    }

    pub fn file_piece(
        &self,
        owner: &Principal,
        id: &str,
        name: &str,
        number: u32,
    ) -> Result<Option<Vec<u8>>> {
        let sql = "SELECT bytes FROM run_files JOIN runs ON number = run
                   WHERE principal = ? AND id = ? AND name = ? AND piece = ?";
        self.first(sql, params![owner.as_str(), id, name, number], |row| row.get(0))
    }
}
