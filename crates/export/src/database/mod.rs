//! The two SQLite formats, RPD's and rocprofv3's.

pub mod rocpd;
mod rocpd_owners;
mod rocpd_tables;
pub mod rpd;

use std::path::Path;

use anyhow::Result;
use rtl_store::Trace;
use rusqlite::types::Value;
use rusqlite::{Connection, OpenFlags, params_from_iter};

use crate::staging::Staging;

/// SQLite's `application_id` of a database that we exported: `RTLX`.
const EXPORT_ID: i32 = 0x5254_4c58;
const GENERATOR: &str = concat!("roctx-rtl ", env!("CARGO_PKG_VERSION"));
const ROWS_PER_STATEMENT: usize = 64;
/// Both formats keep repeated pids and tids apart by adding multiples of this.
const PID_STRIDE: i64 = 10_000_000;

/// The values of a row, of any types.
macro_rules! row {
    ($($value:expr),* $(,)?) => {
        [$(rusqlite::types::Value::from($value)),*]
    };
}
use row;

pub fn is_export(path: &Path) -> bool {
    let id =
        |database: Connection| database.pragma_query_value(None, "application_id", |row| row.get(0)).ok();
    Trace::connect(path).ok().and_then(id) == Some(EXPORT_ID)
}

/// A database being filled. Rows wait to be inserted together, which is several times faster.
struct Database {
    connection: Connection,
    batches: Vec<Batch>,
    /// What the name of every table ends in.
    suffix: String,
}

struct Batch {
    table: &'static str,
    columns: usize,
    values: Vec<Value>,
}

impl Database {
    fn create(staging: &mut Staging, output: &Path) -> Result<Self> {
        let (_, temporary) = staging.file(output)?;
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        // Nobody else knows the file, and cluster file systems may have no locks.
        let connection = Connection::open_with_flags_and_vfs(temporary, flags, "unix-none")?;
        connection.set_prepared_statement_cache_capacity(64);
        connection.execute_batch(&format!(
            "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA foreign_keys = OFF;
             PRAGMA application_id = {EXPORT_ID}; BEGIN"
        ))?;
        Ok(Self { connection, batches: Vec::new(), suffix: String::new() })
    }

    /// `table` is its name, and then perhaps the columns in parentheses.
    fn insert<const COLUMNS: usize>(&mut self, table: &'static str, row: [Value; COLUMNS]) -> Result<()> {
        let at = self.batches.iter().position(|batch| batch.table == table).unwrap_or_else(|| {
            self.batches.push(Batch { table, columns: COLUMNS, values: Vec::new() });
            self.batches.len() - 1
        });
        let batch = &mut self.batches[at];
        batch.values.extend(row);
        if batch.values.len() < ROWS_PER_STATEMENT * COLUMNS {
            return Ok(());
        }
        batch.flush(&self.connection, &self.suffix)
    }

    fn finish(mut self) -> Result<()> {
        self.batches.iter_mut().try_for_each(|batch| batch.flush(&self.connection, &self.suffix))?;
        self.connection.execute_batch("COMMIT")?;
        Ok(self.connection.close().map_err(|(_, error)| error)?)
    }
}

impl Batch {
    fn flush(&mut self, connection: &Connection, suffix: &str) -> Result<()> {
        let Some(more_rows) = (self.values.len() / self.columns).checked_sub(1) else { return Ok(()) };
        let (name, columns) = self.table.split_once(' ').unwrap_or((self.table, ""));
        let row = format!("(?{})", ",?".repeat(self.columns - 1));
        let sql = format!(
            "INSERT OR FAIL INTO {name}{suffix} {columns} VALUES {}{row}",
            format!("{row},").repeat(more_rows)
        );
        connection.prepare_cached(&sql)?.execute(params_from_iter(self.values.drain(..)))?;
        Ok(())
    }
}
