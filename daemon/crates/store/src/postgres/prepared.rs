//! Statements that the server has planned, for a connection that no pooler shares.

use std::collections::HashMap;

use tokio_postgres::Statement;
use tokio_postgres::types::Type;

/// A plan suits the sizes that the tables had, so all are made again after this many uses.
const USES: u32 = 5000;

#[derive(Default)]
pub(super) struct Prepared {
    statements: HashMap<String, Statement>,
    uses: u32,
}

impl Prepared {
    pub fn get(&mut self, sql: &str, types: &[Type]) -> Option<Statement> {
        self.uses += 1;
        if self.uses > USES {
            *self = Self::default();
        }
        self.statements.get(sql).filter(|statement| statement.params() == types).cloned()
    }

    pub fn insert(&mut self, sql: &str, statement: Statement) {
        self.statements.insert(sql.to_owned(), statement);
    }

    /// A newer daemon's migration can leave a statement unfit to be run again.
    pub fn remove(&mut self, sql: &str) {
        self.statements.remove(sql);
    }
}
