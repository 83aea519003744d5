//! The file that a [`super::Writer`] fills: as pages while that is possible, and then through SQL.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Result;
use rusqlite::{Connection, OpenFlags};

use crate::pages::{PAGE_BYTES, Trees};
use crate::{APPLICATION_ID, FORMAT_VERSION, TABLES, Table, schema};

/// Inserting rows together is several times faster than one by one.
pub(super) const ROWS_PER_STATEMENT: usize = 100;

pub(super) struct Database {
    path: PathBuf,
    /// None from the first use of SQL on.
    pub trees: Option<Trees>,
    connection: Option<Connection>,
}

impl Database {
    /// Makes the tables and views in `file`, which is empty and lies at `path`.
    pub fn create(path: &Path, file: &File) -> Result<Self> {
        let connection = connect(path)?;
        connection.execute_batch(&format!(
            "PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT_VERSION}; {} {}",
            schema::create_tables(),
            schema::VIEWS
        ))?;
        let mut find_root = connection.prepare("SELECT rootpage FROM sqlite_schema WHERE name = ?")?;
        let roots = TABLES.iter().map(|table| find_root.query_row([table.name], |row| row.get(0)));
        let roots = roots.collect::<Result<_, _>>()?;
        drop(find_root);
        commit(connection)?;
        Ok(Self { path: path.into(), trees: Some(Trees::new(file.try_clone()?, roots)?), connection: None })
    }

    /// Inserts rows in any order. After this, no row can be appended to the trees.
    pub fn insert<T: Table>(&mut self, rows: &[T]) -> Result<()> {
        let row = format!("({})", vec!["?"; T::COLUMNS.len()].join(","));
        let (mut sql, mut rows_in_sql) = (String::new(), 0);
        for rows in rows.chunks(ROWS_PER_STATEMENT) {
            if std::mem::replace(&mut rows_in_sql, rows.len()) != rows.len() {
                // With FAIL, SQLite keeps no statement journal; a failed trace is thrown away whole.
                sql = format!("INSERT OR FAIL INTO {} VALUES {}", T::NAME, vec![&*row; rows.len()].join(","));
            }
            // The cache clears the parameters of a statement that it takes back.
            let mut statement = self.connection()?.prepare_cached(&sql)?;
            for (index, row) in rows.iter().enumerate() {
                row.bind(&mut statement, index * T::COLUMNS.len())?;
            }
            statement.raw_execute()?;
        }
        Ok(())
    }

    pub fn finish(self) -> Result<()> {
        self.trees.map(Trees::finish).transpose()?;
        self.connection.map_or(Ok(()), commit)
    }

    fn connection(&mut self) -> Result<&Connection> {
        self.trees.take().map(Trees::finish).transpose()?;
        let connection = self.connection.take().map_or_else(|| connect(&self.path), Ok)?;
        Ok(self.connection.insert(connection))
    }
}

fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let flags =
        OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX | OpenFlags::SQLITE_OPEN_NOFOLLOW;
    // Nobody else knows the file, and cluster file systems may have no locks.
    let connection = Connection::open_with_flags_and_vfs(path, flags, "unix-none")?;
    connection.set_prepared_statement_cache_capacity(64);
    connection.execute_batch(&format!(
        "PRAGMA page_size = {PAGE_BYTES}; PRAGMA auto_vacuum = NONE; PRAGMA journal_mode = OFF;
         PRAGMA synchronous = OFF; BEGIN"
    ))?;
    Ok(connection)
}

fn commit(connection: Connection) -> Result<()> {
    connection.execute_batch("COMMIT")?;
    Ok(connection.close().map_err(|(_, error)| error)?)
}
