//! Changes a few rows of a finished trace. Readers take no locks, so it works on a copy.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::Result;
use foldhash::HashMap;
use rusqlite::{Connection, OpenFlags};
use tempfile::NamedTempFile;

use crate::{Id, Table, Text, Trace, temporary};

pub struct Amendment {
    // Declared first so that it closes before the file is removed.
    connection: Connection,
    file: NamedTempFile,
    output: PathBuf,
    texts: HashMap<String, Id>,
}

impl Amendment {
    /// Nothing appears at `output` until [`Self::finish`]. It may be the trace's own path, but no link.
    pub fn of(trace: &Trace, output: &Path) -> Result<Self> {
        let mut file = temporary::file_in(&std::path::absolute(output)?.with_file_name(""), 0o600)?;
        let mut original = File::open(trace.path())?;
        io::copy(&mut original, file.as_file_mut())?;
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags_and_vfs(file.path(), flags, "unix-none")?;
        connection.execute_batch(
            "PRAGMA trusted_schema = OFF; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN",
        )?;
        // Some file systems have no permissions.
        let _ = file.as_file().set_permissions(original.metadata()?.permissions());
        Ok(Self { connection, file, output: output.into(), texts: HashMap::default() })
    }

    pub fn next_id<T: Table>(&self) -> Result<Id> {
        let sql = format!("SELECT coalesce(max(id), 0) + 1 FROM {}", T::NAME);
        Ok(self.connection.prepare_cached(&sql)?.query_row([], |row| row.get(0))?)
    }

    pub fn text(&mut self, text: &str) -> Result<Id> {
        if let Some(&id) = self.texts.get(text) {
            return Ok(id);
        }
        let id = self.next_id::<Text>()?;
        self.put(&Text { id, text: text.into() })?;
        self.texts.insert(text.into(), id);
        Ok(id)
    }

    /// Adds a row, or replaces the one with its id.
    pub fn put<T: Table>(&self, row: &T) -> Result<()> {
        let sql = format!("REPLACE INTO {} VALUES ({})", T::NAME, vec!["?"; T::COLUMNS.len()].join(","));
        let mut statement = self.connection.prepare_cached(&sql)?;
        row.bind(&mut statement, 0)?;
        Ok(statement.raw_execute().map(drop)?)
    }

    pub fn remove<T: Table>(&self, id: Id) -> Result<()> {
        self.connection.prepare_cached(&format!("DELETE FROM {} WHERE id = ?", T::NAME))?.execute([id])?;
        Ok(())
    }

    pub fn finish(self) -> Result<()> {
        self.connection.execute_batch("COMMIT")?;
        self.connection.close().map_err(|(_, error)| error)?;
        self.file.as_file().sync_all()?;
        Ok(self.file.persist(self.output).map(drop).map_err(|failure| failure.error)?)
    }
}
