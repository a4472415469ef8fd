//! One of Python's SQLite files, opened so that no byte of it changes.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags, Params, Row};

use crate::error::{Error, Result};

/// How long to wait while Python Hermes has the file to itself.
const LOCK_PATIENCE: Duration = Duration::from_secs(10);

pub(crate) struct Database {
    connection: Connection,
    name: &'static str,
    path: PathBuf,
    /// When the file was last written, if it is read without locks.
    unlocked_since: Option<SystemTime>,
}

impl Database {
    /// `None` if the home has no such file, or an empty one. All reads see it as of one moment.
    pub fn open(home: &Path, name: &'static str) -> rusqlite::Result<Option<Self>> {
        let path = home.join(name);
        let Some(file) = path.metadata().ok().filter(|it| it.is_file() && it.len() > 0) else {
            return Ok(None);
        };
        // SQLite keeps its other files beside what a link leads to.
        let path = path.canonicalize().unwrap_or(path);
        let has = |suffix: &str| {
            let mut beside = path.clone().into_os_string();
            beside.push(suffix);
            Path::new(&beside).exists()
        };
        // An ordinary reader would leave a `-wal` and a `-shm` file where there were none.
        let (option, unlocked_since) = match (has("-wal") || has("-journal"), has("-shm")) {
            (false, _) => ("immutable=1", file.modified().ok()),
            (true, true) => ("readonly_shm=1", None),
            (true, false) => ("mode=ro", None),
        };
        let location = percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY
            | OpenFlags::SQLITE_OPEN_URI
            | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(format!("file:{location}?{option}"), flags)?;
        connection.busy_timeout(LOCK_PATIENCE)?;
        connection.execute_batch("BEGIN")?;
        Ok(Some(Self { connection, name, path, unlocked_since }))
    }

    /// Fails if what has been read so far cannot be relied on.
    pub fn check_unchanged(&self) -> Result<()> {
        let now = || self.path.metadata().and_then(|file| file.modified()).ok();
        match self.unlocked_since {
            Some(then) if now() != Some(then) => Err(Error::SourceChanged(self.name)),
            _ => Ok(()),
        }
    }

    /// Writes all of it, with what its write-ahead log holds, to a new file.
    pub fn copy_to(&self, destination: &Path) -> rusqlite::Result<()> {
        self.connection.execute_batch("ROLLBACK")?;
        let location = percent_encode(destination.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
        self.connection.execute("VACUUM INTO ?", [format!("file:{location}")]).map(drop)
    }

    /// `names` as SQL, with NULL for those that `table` lacks: Python adds columns at any time.
    pub fn columns(&self, table: &str, names: &str) -> rusqlite::Result<String> {
        let sql = "SELECT name FROM pragma_table_info(?)";
        let present = self.all(sql, [table], |row| row.get::<_, String>(0))?;
        let column = |name: &str| match present.iter().any(|it| it == name) {
            true => name.to_owned(),
            false => format!("NULL AS {name}"),
        };
        Ok(names.split_whitespace().map(column).collect::<Vec<_>>().join(", "))
    }

    pub fn one<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> rusqlite::Result<T> {
        self.connection.prepare_cached(sql)?.query_row(params, read)
    }

    pub fn all<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> rusqlite::Result<Vec<T>> {
        self.connection.prepare_cached(sql)?.query_map(params, read)?.collect()
    }
}

/// SQLite lets any column hold any type. An empty text is `None`.
pub(crate) fn text(row: &Row, index: usize) -> Option<String> {
    match row.get_ref(index).ok()? {
        ValueRef::Null | ValueRef::Text([]) => None,
        ValueRef::Integer(number) => Some(number.to_string()),
        ValueRef::Real(number) => Some(number.to_string()),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => {
            Some(String::from_utf8_lossy(bytes).into_owned())
        }
    }
}

pub(crate) fn number(row: &Row, index: usize) -> Option<f64> {
    row.get(index).ok()
}
