//! Opens another tool's SQLite file, which is only ever read, and takes its rows as they come.

use std::borrow::Cow;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::Result;
use rtl_store::{Trace, text_from_bytes};
use rusqlite::Connection;
use rusqlite::types::ValueRef;

use super::numbers;

/// `copy` is where a copy may be made.
pub fn open(file: &Path, copy: &Path) -> Result<Connection> {
    if !fs::metadata(log_of(file)).is_ok_and(|log| log.is_file() && log.len() > 0) {
        return Trace::connect(file);
    }
    // A run that was killed leaves its rows in a write-ahead log, which SQLite reads only by changing it.
    for (from, to) in [(file.to_owned(), copy.to_owned()), (log_of(file), log_of(copy))] {
        io::copy(&mut File::open(from)?, &mut File::create(to)?)?;
    }
    Connection::open(copy)?.pragma_update(None, "journal_mode", "delete")?;
    Trace::connect(copy)
}

fn log_of(file: &Path) -> PathBuf {
    let mut name = file.as_os_str().to_owned();
    name.push("-wal");
    name.into()
}

/// Whether a table or a view has this column.
pub fn has(connection: &Connection, table: &str, column: &str) -> bool {
    let query = connection.prepare("SELECT 1 FROM pragma_table_info(?) WHERE name = ?");
    query.and_then(|mut query| query.exists([table, column])).unwrap_or(false)
}

/// A number from `rocpd_metadata`.
pub fn fact(connection: &Connection, tag: &str) -> Option<i64> {
    let sql = "SELECT CAST(value AS INTEGER) FROM rocpd_metadata WHERE tag = ?";
    connection.query_row(sql, [tag], |row| row.get(0)).ok()
}

pub fn for_each(
    connection: &Connection,
    sql: &str,
    mut take: impl FnMut(&mut Row) -> Result<()>,
) -> Result<()> {
    let mut query = connection.prepare(sql)?;
    let mut rows = query.query([])?;
    while let Some(row) = rows.next()? {
        take(&mut Row { row, next: 0 })?;
    }
    Ok(())
}

/// Gives its columns one after the other. They are loosely typed: a value of the wrong type counts as none.
pub struct Row<'r> {
    row: &'r rusqlite::Row<'r>,
    next: usize,
}

impl<'r> Row<'r> {
    fn value(&mut self) -> ValueRef<'r> {
        self.next += 1;
        self.row.get_ref(self.next - 1).unwrap_or(ValueRef::Null)
    }

    pub fn number(&mut self) -> Option<i64> {
        match self.value() {
            ValueRef::Integer(number) => Some(number),
            ValueRef::Text(text) => numbers::integer(str::from_utf8(text).ok()?),
            _ => None,
        }
    }

    /// With 0 for none.
    pub fn numbers<const COUNT: usize>(&mut self) -> [i64; COUNT] {
        std::array::from_fn(|_| self.number().unwrap_or(0))
    }

    pub fn small(&mut self) -> Option<u32> {
        self.number()?.try_into().ok()
    }

    /// Three columns: x, y and z.
    pub fn size(&mut self) -> Option<[u32; 3]> {
        let [x, y, z] = [(); 3].map(|()| self.small());
        Some([x?, y?, z?])
    }

    pub fn text(&mut self) -> Cow<'r, str> {
        text_from_bytes(self.value().as_bytes().unwrap_or(b""))
    }
}
