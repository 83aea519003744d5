//! Reads a trace, in bounded memory and without locks.

use std::fmt::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use rusqlite::{Connection, OpenFlags, OptionalExtension};

use crate::table::column_list;
use crate::{Content, FORMAT_VERSION, Id, Table, identify};

/// An open trace file. Its content is not trusted: an id may lead nowhere, and times may be anything.
pub struct Trace {
    connection: Connection,
    path: PathBuf,
}

impl Trace {
    pub fn open(path: &Path) -> Result<Self> {
        let name = path.display();
        match identify(path).with_context(|| format!("cannot read {name}"))? {
            Content::Trace(FORMAT_VERSION) => {}
            Content::Trace(version) => bail!(
                "{name} has trace format {version}, and this rtl reads format {FORMAT_VERSION}; use a newer rtl"
            ),
            Content::Empty => bail!("{name} is empty"),
            _ => bail!("{name} is not a roctx-rtl trace"),
        }
        let connection = Self::connect(path).with_context(|| format!("{name} is truncated or damaged"))?;
        Ok(Self { connection, path: path.to_owned() })
    }

    /// Opens any SQLite file read-only. It takes no lock and makes no side file.
    pub fn connect(path: &Path) -> Result<Connection> {
        let mut uri = String::from("file:");
        for &byte in std::path::absolute(path)?.as_os_str().as_bytes() {
            write!(uri, "%{byte:02x}")?;
        }
        let flags =
            OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(uri + "?immutable=1", flags)?;
        connection.pragma_update(None, "trusted_schema", false)?;
        let count = |pragma| connection.pragma_query_value(None, pragma, |row| row.get::<_, i64>(0));
        connection.query_row("SELECT count(*) FROM sqlite_schema", [], |_| Ok(()))?;
        let (expected, found) = (count("page_count")? * count("page_size")?, path.metadata()?.len());
        if (found as i64) < expected {
            bail!("it has {found} of {expected} bytes");
        }
        Ok(connection)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn connection(&self) -> &Connection {
        &self.connection
    }

    /// A whole table in id order. For the small tables; events are read with [`Self::rows`].
    pub fn all<T: Table>(&self) -> Result<Vec<T>> {
        self.rows().collect()
    }

    /// A table in id order, a page at a time.
    pub fn rows<T: Table>(&self) -> impl Iterator<Item = Result<T>> {
        let (mut page, mut next) = (Vec::new().into_iter(), Some(Id::MIN));
        std::iter::from_fn(move || {
            if page.len() == 0 {
                let first = next.take()?;
                match self.page::<T>(first) {
                    Ok(rows) => page = rows.into_iter(),
                    Err(error) => return Some(Err(error).context(self.damaged())),
                }
                // In a damaged file ids may descend, and the pages would never end.
                next =
                    page.as_slice().last().and_then(|row| row.id().checked_add(1)).filter(|&id| id > first);
            }
            page.next().map(Ok)
        })
    }

    fn page<T: Table>(&self, first: Id) -> rusqlite::Result<Vec<T>> {
        let sql =
            format!("SELECT {} FROM {} WHERE id >= ? ORDER BY id LIMIT 1024", column_list::<T>(), T::NAME);
        self.connection.prepare_cached(&sql)?.query_map([first], T::read)?.collect()
    }

    pub fn get<T: Table>(&self, id: Id) -> Result<Option<T>> {
        let sql = format!("SELECT {} FROM {} WHERE id = ?", column_list::<T>(), T::NAME);
        let row = self.connection.prepare_cached(&sql).and_then(|mut query| query.query_row([id], T::read));
        row.optional().with_context(|| self.damaged())
    }

    pub fn text(&self, id: Id) -> Result<String> {
        self.connection
            .prepare_cached("SELECT text FROM rtl_text WHERE id = ?")
            .and_then(|mut query| query.query_row([id], |row| row.get(0)))
            .with_context(|| self.damaged())
    }

    pub fn count<T: Table>(&self) -> Result<i64> {
        let sql = format!("SELECT count(*) FROM {}", T::NAME);
        self.connection.query_row(&sql, [], |row| row.get(0)).with_context(|| self.damaged())
    }

    /// The context for an error in reading this file.
    pub fn damaged(&self) -> String {
        format!("{} is damaged", self.path.display())
    }
}
