//! The two SQLite formats, RPD's and rocprofv3's. SQLite fills them from the trace by itself.

mod rocpd_tables;

use std::collections::BTreeSet;
use std::fmt::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Result, bail};
use rtl_store::{MemoryCopy, Symbol, Trace};
use rusqlite::fallible_iterator::FallibleIterator;
use rusqlite::{Batch, Connection, ErrorCode, OpenFlags, params};

use crate::rocprof::{self, Correlation, MARKER_DOMAIN};
use crate::source::Source;
use crate::staging::Staging;

/// SQLite's `application_id` of a database that we exported: `RTLX`.
const EXPORT_ID: i32 = 0x5254_4c58;
const GENERATOR: &str = concat!("roctx-rtl ", env!("CARGO_PKG_VERSION"));

pub fn is_export(path: &Path) -> bool {
    let id =
        |database: Connection| database.pragma_query_value(None, "application_id", |row| row.get(0)).ok();
    Trace::connect(path).ok().and_then(id) == Some(EXPORT_ID)
}

pub fn write_rpd(source: &Source, staging: &mut Staging, output: &Path) -> Result<()> {
    let database = create(source, staging, output)?;
    database.execute_batch(include_str!("rpd_schema.sql"))?;
    fill(source, database, include_str!("rpd_rows.sql"))
}

pub fn write_rocpd(source: &Source, staging: &mut Staging, output: &Path) -> Result<()> {
    let database = create(source, staging, output)?;
    let random: String = database.query_row("SELECT lower(hex(randomblob(16)))", [], |row| row.get(0))?;
    let guid = [0..8, 8..12, 12..16, 16..20, 20..32].map(|digits| &random[digits]).join("-");
    let suffix = format!("_{}", guid.replace('-', "_"));
    database.execute_batch(&rocpd_tables::create(&guid, &suffix))?;
    database.execute_batch(include_str!("rocpd_views.sql"))?;

    database.execute_batch("CREATE TEMP TABLE direction (text_id INTEGER PRIMARY KEY, kind, name)")?;
    let kinds = source.trace.rows::<MemoryCopy>().map(|copy| Ok(copy?.kind_id));
    for text_id in kinds.collect::<Result<BTreeSet<_>>>()? {
        let kind = source.text(text_id)?;
        database.execute(
            "INSERT INTO direction VALUES (?, ?, ?)",
            (text_id, &*kind, rocprof::copy_direction(&kind)),
        )?;
    }
    let rows = include_str!("rocpd_rows.sql").replace("$GUID", &guid).replace("$SUFFIX", &suffix);
    fill(source, database, &rows.replace("$MARKER_DOMAIN", MARKER_DOMAIN))
}

/// An empty database in which the trace's tables can be read, with `overload` and the one row of `export`.
fn create(source: &Source, staging: &mut Staging, output: &Path) -> Result<Connection> {
    let (_, temporary) = staging.file(output)?;
    let flags =
        OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_URI | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    // Nobody else knows the file, and cluster file systems may have no locks.
    let database = Connection::open_with_flags_and_vfs(temporary, flags, "unix-none")?;
    database.execute_batch(&format!(
        "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA foreign_keys = OFF;
         PRAGMA trusted_schema = OFF; PRAGMA application_id = {EXPORT_ID}"
    ))?;
    let mut uri = String::from("file:");
    for byte in std::path::absolute(source.trace.path())?.as_os_str().as_bytes() {
        write!(uri, "%{byte:02x}")?;
    }
    database.execute("ATTACH ? AS trace", [uri + "?mode=ro&immutable=1"])?;
    database.execute_batch("BEGIN")?;
    let Correlation { ranges, marks, kernels, copies } = Correlation::new(source)?;
    database.execute(
        "CREATE TEMP TABLE export AS
         SELECT ? AS generator, ? AS host_agent, ? AS range_base, ? AS mark_base, ? AS kernel_base, ? AS copy_base",
        params![GENERATOR, rocprof::host_agent(source), ranges, marks, kernels, copies],
    )?;
    database.execute_batch("CREATE TEMP TABLE overload (symbol_id INTEGER PRIMARY KEY, label_id)")?;
    for symbol in source.trace.all::<Symbol>()? {
        if source.trace.is_overloaded(symbol.id)? {
            database.execute("INSERT INTO overload VALUES (?, ?)", [symbol.id, symbol.signature_id])?;
        }
    }
    Ok(database)
}

fn fill(source: &Source, database: Connection, script: &str) -> Result<()> {
    let share = crate::count_events(source.trace)? / script.matches(';').count() as u64;
    let mut statements = Batch::new(&database, script);
    while let Some(mut statement) = statements.next()? {
        match statement.execute([]) {
            // A link that led nowhere gave a NULL.
            Err(error) if error.sqlite_error_code() == Some(ErrorCode::ConstraintViolation) => {
                bail!(source.trace.damaged())
            }
            outcome => outcome?,
        };
        source.did(share);
    }
    database.execute_batch("COMMIT")?;
    Ok(database.close().map_err(|(_, error)| error)?)
}
