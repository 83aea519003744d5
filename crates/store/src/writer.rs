//! Writes a trace under a temporary name, in bounded memory and without locks.

use std::any::Any;
use std::fs;
use std::hash::Hash;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use foldhash::HashMap;
use rusqlite::{Connection, OpenFlags};
use tempfile::{NamedTempFile, TempPath};

use crate::{
    APPLICATION_ID, FORMAT_VERSION, Id, KernelName, Metadata, Shape, Symbol, TABLES, Table, Text, schema,
    temporary,
};

const ROWS_PER_STATEMENT: usize = 100;
/// Past this, the cache of names starts afresh, and a name may be stored again.
const TEXT_CACHE_BYTES: usize = 16 << 20;
/// Likewise for the rows of a shared table.
const INTERNED_ROWS: usize = 1 << 17;

/// A trace being written. Nothing appears under its name until [`Writer::finish`].
pub struct Writer {
    // Declared first so that it closes before the file is removed.
    connection: Connection,
    file: NamedTempFile,
    path: PathBuf,
    /// For each table, from its first use on.
    batches: Vec<Option<Box<dyn Batch>>>,
    texts: HashMap<Box<str>, Id>,
    text_bytes: usize,
}

impl Writer {
    pub fn create(path: &Path) -> Result<Self> {
        Self::create_in(path, path.parent().unwrap_or(Path::new(".")))
    }

    /// Like [`Writer::create`], with the temporary file in `scratch`, on the same file system.
    pub fn create_in(path: &Path, scratch: &Path) -> Result<Self> {
        let failed = || format!("cannot write {}", path.display());
        let scratch = fs::canonicalize(Path::new(".").join(scratch)).with_context(failed)?;
        let file = temporary::file_in(&scratch, 0o600).with_context(failed)?;
        let mut writer = Self {
            connection: prepare(file.path()).with_context(failed)?,
            file,
            path: path.to_owned(),
            batches: TABLES.iter().map(|_| None).collect(),
            texts: HashMap::default(),
            text_bytes: 0,
        };
        // `rocpd_op` relies on these two having the ids 1 and 2.
        writer.text("KernelExecution")?;
        writer.text("UserMarker")?;
        writer.metadata("generator", concat!("roctx-rtl ", env!("CARGO_PKG_VERSION")))?;
        Ok(writer)
    }

    /// Takes the next id of a table, from 1.
    pub fn next_id<T: Table>(&mut self) -> Id {
        let batch = batch::<T>(&mut self.batches);
        batch.last_id += 1;
        batch.last_id
    }

    /// The highest id that [`Writer::next_id`] gave or an inserted row had; 0 at first.
    pub fn last_id<T: Table>(&mut self) -> Id {
        batch::<T>(&mut self.batches).last_id
    }

    /// [`Writer::last_id`] for each table.
    pub(crate) fn last_ids(&self) -> impl Iterator<Item = Id> {
        self.batches.iter().map(|batch| batch.as_ref().map_or(0, |batch| batch.last_id()))
    }

    /// Adds a row. Rows may come in any order, but ascending ids are the fastest.
    pub fn insert<T: Table>(&mut self, row: T) -> Result<()> {
        let batch = batch::<T>(&mut self.batches);
        batch.last_id = batch.last_id.max(row.id());
        batch.rows.push(row);
        if batch.rows.len() < ROWS_PER_STATEMENT {
            return Ok(());
        }
        batch.flush(&self.connection).with_context(|| self.failed())
    }

    /// Adds the row that `make` builds around the table's next id, and returns that id.
    pub fn add<T: Table>(&mut self, make: impl FnOnce(Id) -> T) -> Result<Id> {
        let id = self.next_id::<T>();
        self.insert(make(id))?;
        Ok(id)
    }

    pub fn metadata(&mut self, tag: &str, value: &str) -> Result<()> {
        self.add(|id| Metadata { id, tag: tag.into(), value: value.into() }).map(drop)
    }

    pub fn text(&mut self, text: &str) -> Result<Id> {
        const ENTRY_OVERHEAD: usize = 64;
        if let Some(&id) = self.texts.get(text) {
            return Ok(id);
        }
        self.text_bytes += text.len() + ENTRY_OVERHEAD;
        if self.text_bytes > TEXT_CACHE_BYTES {
            self.texts.clear();
            self.text_bytes = 0;
        }
        let id = self.add(|id| Text { id, text: text.into() })?;
        self.texts.insert(text.into(), id);
        Ok(id)
    }

    pub fn symbol(&mut self, name: &KernelName) -> Result<Id> {
        let symbol = Symbol {
            id: 0,
            name_id: self.text(&name.name)?,
            signature_id: self.text(&name.signature)?,
            mangled_id: self.text(&name.mangled)?,
        };
        self.intern(symbol)
    }

    pub fn shape(&mut self, shape: Shape) -> Result<Id> {
        self.intern(shape)
    }

    /// The id of a row of a shared table that equals `row`, whose own id is ignored. It is added if need be.
    pub fn intern<T: Table + Clone + Eq + Hash>(&mut self, mut row: T) -> Result<Id> {
        row.set_id(0);
        let batch = batch::<T>(&mut self.batches);
        if let Some(&id) = batch.interned.get(&row) {
            return Ok(id);
        }
        if batch.interned.len() == INTERNED_ROWS {
            batch.interned.clear();
        }
        let id = batch.last_id + 1;
        batch.interned.insert(row.clone(), id);
        row.set_id(id);
        self.insert(row).map(|()| id)
    }

    /// Forces the file to disk and gives it its name, replacing any file of that name.
    pub fn finish(self) -> Result<()> {
        let (path, failed) = (self.path.clone(), self.failed());
        self.finish_unnamed()?.persist(path).map_err(|failure| failure.error).context(failed)
    }

    /// Forces the file to disk, and leaves it to the caller to name.
    pub fn finish_unnamed(mut self) -> Result<TempPath> {
        let failed = self.failed();
        let finish = || -> Result<TempPath> {
            for batch in self.batches.iter_mut().flatten() {
                batch.flush(&self.connection)?;
            }
            self.connection.execute_batch("COMMIT")?;
            self.connection.close().map_err(|(_, error)| error)?;
            self.file.as_file().sync_all()?;
            // Some file systems have no permissions; the trace is whole all the same.
            let _ = self.file.as_file().set_permissions(usual_permissions());
            Ok(self.file.into_temp_path())
        };
        finish().context(failed)
    }

    fn failed(&self) -> String {
        format!("cannot write {}", self.path.display())
    }
}

fn prepare(path: &Path) -> rusqlite::Result<Connection> {
    let flags =
        OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX | OpenFlags::SQLITE_OPEN_NOFOLLOW;
    // Nobody else knows the file, and cluster file systems may have no locks.
    let connection = Connection::open_with_flags_and_vfs(path, flags, "unix-none")?;
    connection.set_prepared_statement_cache_capacity(64);
    connection.execute_batch(&format!(
        "PRAGMA page_size = 8192; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;
         PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT_VERSION};
         BEGIN; {}",
        schema::create_tables()
    ))?;
    connection.execute_batch(schema::VIEWS)?;
    Ok(connection)
}

/// What a new file would get. `umask(2)` cannot be asked without changing it for all threads.
fn usual_permissions() -> fs::Permissions {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let umask =
        status.lines().find_map(|line| u32::from_str_radix(line.strip_prefix("Umask:")?.trim(), 8).ok());
    fs::Permissions::from_mode(0o666 & !umask.unwrap_or(0o077))
}

/// Rows that wait to be inserted together, which is several times faster than one by one.
struct Rows<T> {
    rows: Vec<T>,
    last_id: Id,
    full_statement: String,
    interned: HashMap<T, Id>,
}

trait Batch: Any {
    fn last_id(&self) -> Id;
    fn flush(&mut self, connection: &Connection) -> rusqlite::Result<()>;
}

impl<T: Table> Batch for Rows<T> {
    fn last_id(&self) -> Id {
        self.last_id
    }

    fn flush(&mut self, connection: &Connection) -> rusqlite::Result<()> {
        // The cache clears the parameters of a statement that it takes back.
        let mut statement = match self.rows.len() {
            0 => return Ok(()),
            ROWS_PER_STATEMENT => connection.prepare_cached(&self.full_statement)?,
            rows => connection.prepare_cached(&insert_statement::<T>(rows))?,
        };
        for (index, row) in self.rows.drain(..).enumerate() {
            row.bind(&mut statement, index * T::COLUMNS.len())?;
        }
        statement.raw_execute().map(drop)
    }
}

fn insert_statement<T: Table>(rows: usize) -> String {
    let row = format!("({})", vec!["?"; T::COLUMNS.len()].join(","));
    // With FAIL, SQLite keeps no statement journal; a failed trace is thrown away whole.
    format!("INSERT OR FAIL INTO {} VALUES {}", T::NAME, vec![row; rows].join(","))
}

fn batch<T: Table>(batches: &mut [Option<Box<dyn Batch>>]) -> &mut Rows<T> {
    let batch = batches[T::INDEX].get_or_insert_with(|| {
        let full_statement = insert_statement::<T>(ROWS_PER_STATEMENT);
        Box::new(Rows::<T> { rows: Vec::new(), last_id: 0, full_statement, interned: HashMap::default() })
    });
    (&mut **batch as &mut dyn Any).downcast_mut().expect("each table has its own index")
}
