//! Writes a trace under a temporary name, in bounded memory and without locks.

mod database;
mod texts;

use std::any::Any;
use std::fs;
use std::hash::Hash;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use foldhash::HashMap;
use tempfile::{NamedTempFile, TempPath};

use self::database::{Database, ROWS_PER_STATEMENT};
use self::texts::Texts;
use crate::{Id, KernelName, Metadata, Shape, Symbol, TABLES, Table, Text, temporary};

/// Rows that come out of order wait for the end. With more of one table, all further rows go through SQL.
const LATE_ROWS: usize = 1 << 14;
/// Past this many rows of a shared table, their cache starts afresh, and a row may be stored again.
const INTERNED_ROWS: usize = 1 << 17;

/// A trace being written. Nothing appears under its name until [`Writer::finish`].
pub struct Writer {
    // Declared first so that it closes before the file is removed.
    database: Database,
    file: NamedTempFile,
    path: PathBuf,
    /// For each table, from its first use on.
    batches: Vec<Option<Box<dyn Batch>>>,
    texts: Texts,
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
            database: Database::create(file.path(), file.as_file()).with_context(failed)?,
            file,
            path: path.to_owned(),
            batches: TABLES.iter().map(|_| None).collect(),
            texts: Texts::default(),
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
    #[inline]
    pub fn insert<T: Table>(&mut self, row: T) -> Result<()> {
        let batch = batch::<T>(&mut self.batches);
        batch.last_id = batch.last_id.max(row.id());
        let written = match &mut self.database.trees {
            Some(trees) if trees.can_append::<T>(row.id()) => trees.append(&row).map_err(Into::into),
            _ => batch.add_for_sql(row, &mut self.database),
        };
        written.with_context(|| self.failed())
    }

    /// Adds the row that `make` builds around the table's next id, and returns that id.
    #[inline]
    pub fn add<T: Table>(&mut self, make: impl FnOnce(Id) -> T) -> Result<Id> {
        let id = self.next_id::<T>();
        self.insert(make(id))?;
        Ok(id)
    }

    pub fn metadata(&mut self, tag: &str, value: &str) -> Result<()> {
        self.add(|id| Metadata { id, tag: tag.into(), value: value.into() }).map(drop)
    }

    pub fn text(&mut self, text: &str) -> Result<Id> {
        let new_id = self.last_id::<Text>() + 1;
        self.texts.get_or_add(text, new_id).map_or_else(|| self.add(|id| Text { id, text: text.into() }), Ok)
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
                batch.flush(&mut self.database)?;
            }
            self.database.finish()?;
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

/// What a new file would get. `umask(2)` cannot be asked without changing it for all threads.
fn usual_permissions() -> fs::Permissions {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let umask =
        status.lines().find_map(|line| u32::from_str_radix(line.strip_prefix("Umask:")?.trim(), 8).ok());
    fs::Permissions::from_mode(0o666 & !umask.unwrap_or(0o077))
}

/// What is kept for one table.
struct Rows<T> {
    /// Those that wait to be inserted through SQL.
    rows: Vec<T>,
    last_id: Id,
    interned: HashMap<T, Id>,
}

impl<T: Table> Rows<T> {
    fn add_for_sql(&mut self, row: T, database: &mut Database) -> Result<()> {
        self.rows.push(row);
        let limit = if database.trees.is_some() { LATE_ROWS } else { ROWS_PER_STATEMENT };
        if self.rows.len() < limit { Ok(()) } else { self.flush(database) }
    }
}

trait Batch: Any {
    fn last_id(&self) -> Id;
    fn flush(&mut self, database: &mut Database) -> Result<()>;
}

impl<T: Table> Batch for Rows<T> {
    fn last_id(&self) -> Id {
        self.last_id
    }

    fn flush(&mut self, database: &mut Database) -> Result<()> {
        database.insert(&self.rows).map(|()| self.rows.clear())
    }
}

#[inline(always)]
fn batch<T: Table>(batches: &mut [Option<Box<dyn Batch>>]) -> &mut Rows<T> {
    let batch = batches[T::INDEX].get_or_insert_with(|| {
        Box::new(Rows::<T> { rows: Vec::new(), last_id: 0, interned: HashMap::default() })
    });
    (&mut **batch as &mut dyn Any).downcast_mut().expect("each table has its own index")
}
