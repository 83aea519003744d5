//! Reads a trace, in bounded memory and without locks.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::fmt::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use rusqlite::{Connection, OpenFlags};

use crate::names::Names;
use crate::schema::older::{self, Stored};
use crate::{Content, FORMAT_VERSION, Id, TABLES, Table, identify};

/// An open trace file. Its content is not trusted: an id may lead nowhere, and times may be anything.
pub struct Trace {
    connection: Connection,
    path: PathBuf,
    pub(crate) stored: BTreeMap<String, Stored>,
    pub(crate) names: Names,
    /// For each table, the query for one row.
    by_id: [OnceCell<String>; TABLES.len()],
    unfiltered: Option<Box<Trace>>,
}

impl Trace {
    pub fn open(path: &Path) -> Result<Self> {
        let name = path.display();
        match identify(path).with_context(|| format!("cannot read {name}"))? {
            Content::Trace(1..=FORMAT_VERSION) => {}
            Content::Trace(version) => bail!(
                "{name} has trace format {version}, and this rtl reads 1 to {FORMAT_VERSION}; use a newer rtl"
            ),
            Content::Empty => bail!("{name} is empty"),
            _ => bail!("{name} is not a roctx-rtl trace"),
        }
        let connection = Self::connect(path).with_context(|| format!("{name} is truncated or damaged"))?;
        let stored = older::adapt(&connection).with_context(|| format!("{name} is damaged"))?;
        connection.set_prepared_statement_cache_capacity(64);
        Ok(Self {
            connection,
            path: path.to_owned(),
            stored,
            names: Names::default(),
            by_id: [const { OnceCell::new() }; TABLES.len()],
            unfiltered: None,
        })
    }

    /// Notes that a selector cut this trace out of `whole`.
    pub fn cut_from(self, whole: Self) -> Self {
        Self { unfiltered: Some(Box::new(whole)), ..self }
    }

    /// The whole trace, if a reader's selector cut it down to this one.
    pub fn unfiltered(&self) -> Option<&Self> {
        self.unfiltered.as_deref()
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

    /// For queries of the public views.
    pub fn connection(&self) -> &Connection {
        &self.connection
    }

    /// A whole table in id order. For the small tables; events are read with [`Self::rows`].
    pub fn all<T: Table>(&self) -> Result<Vec<T>> {
        self.rows().collect()
    }

    /// A table in id order, a page at a time.
    pub fn rows<T: Table>(&self) -> impl Iterator<Item = Result<T>> {
        self.rows_from(Id::MIN)
    }

    pub fn rows_from<T: Table>(&self, first: Id) -> impl Iterator<Item = Result<T>> {
        self.rows_where(first, "true")
    }

    pub(crate) fn rows_where<T: Table>(&self, first: Id, condition: &str) -> impl Iterator<Item = Result<T>> {
        let sql = select::<T>(&format!("id >= ? AND {condition} ORDER BY id LIMIT 1024"));
        let (mut page, mut next) = (Vec::new().into_iter(), Some(first));
        std::iter::from_fn(move || {
            if page.len() == 0 {
                let first = next.take()?;
                match self.query::<T>(&sql, [first]) {
                    Ok(rows) => page = rows.into_iter(),
                    Err(error) => return Some(Err(error)),
                }
                // In a damaged file ids may descend, and the pages would never end.
                next =
                    page.as_slice().last().and_then(|row| row.id().checked_add(1)).filter(|&id| id > first);
            }
            page.next().map(Ok)
        })
    }

    /// Up to `count` rows, from the id `first` on.
    pub(crate) fn page<T: Table>(&self, first: Id, count: usize) -> Result<Vec<T>> {
        self.query(&select::<T>(&format!("id >= ? ORDER BY id LIMIT {count}")), [first])
    }

    pub fn get<T: Table>(&self, id: Id) -> Result<Option<T>> {
        let sql = self.by_id[T::INDEX].get_or_init(|| select::<T>("id = ?"));
        Ok(self.query(sql, [id])?.pop())
    }

    /// A row that must be there.
    pub fn row<T: Table>(&self, id: Id) -> Result<T> {
        self.get(id)?.with_context(|| self.missing::<T>(id))
    }

    fn query<T: Table>(&self, sql: &str, id: [Id; 1]) -> Result<Vec<T>> {
        let query = self.connection.prepare_cached(sql);
        query.and_then(|mut query| query.query_map(id, T::read)?.collect()).with_context(|| self.damaged())
    }

    /// The error for a link that leads nowhere.
    pub fn missing<T: Table>(&self, id: Id) -> String {
        format!("{}: {} has no row {id}", self.damaged(), T::NAME)
    }

    /// The context for an error in reading this file.
    pub fn damaged(&self) -> String {
        format!("{} is damaged", self.path.display())
    }
}

fn select<T: Table>(condition: &str) -> String {
    let columns: Vec<_> = T::COLUMNS.iter().map(|column| column.name).collect();
    format!("SELECT {} FROM {} WHERE {condition}", columns.join(","), T::NAME)
}
