//! Tells the foreign formats apart, and reads either as one stream of rows.

use anyhow::{Result, bail};
use rtl_store::{Id, text_from_bytes};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OptionalExtension};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Lite { links_ranges: bool },
    Rpd { schema: u8 },
}

pub struct Source<'c> {
    connection: &'c Connection,
    pub format: Format,
    query: String,
}

/// The columns of `lite.sql` and `rpd.sql`.
#[derive(Clone, Copy)]
pub enum Column {
    Pid,
    Tid,
    /// When the host acted.
    Time,
    Start = 4,
    End,
    /// A call's id. For an op, that of what launched it: a call in RPD, a range in rocm-trace-lite.
    Link,
    IsOp,
    /// A call's name, or an op's type.
    Kind,
    /// A call's arguments, a marker's text, or the id of an op's name.
    Detail,
    Gpu,
    Queue,
    Stream,
    /// Words such as `grid=256,1,1`.
    Dispatch,
    Bytes,
    From,
    To,
}

/// The tools' columns are loosely typed, so a value of the wrong type counts as absent.
pub struct Row<'r>(&'r rusqlite::Row<'r>);

impl Row<'_> {
    pub fn number(&self, column: Column) -> Option<i64> {
        match self.0.get_ref(column as usize).ok()? {
            ValueRef::Integer(number) => Some(number),
            ValueRef::Text(text) => hexadecimal(str::from_utf8(text).ok()?),
            _ => None,
        }
    }

    pub fn text(&self, column: Column) -> std::borrow::Cow<'_, str> {
        text_from_bytes(self.0.get_ref(column as usize).ok().and_then(|it| it.as_bytes().ok()).unwrap_or(b""))
    }
}

pub fn hexadecimal(text: &str) -> Option<i64> {
    u64::from_str_radix(text.strip_prefix("0x")?, 16).ok().map(u64::cast_signed)
}

impl<'c> Source<'c> {
    /// None if the file is of neither tool.
    pub fn of(connection: &'c Connection) -> Result<Option<Self>> {
        let has = |table: &str, column: &str| connection.column_exists(None, table, column).unwrap_or(false);
        if !has("rocpd_op", "gpuId") {
            return Ok(None);
        }
        let fact = |tag| {
            let sql = "SELECT CAST(value AS INTEGER) FROM rocpd_metadata WHERE tag = ?";
            connection.query_row(sql, [tag], |row| row.get::<_, i64>(0)).ok()
        };
        let (format, query) = if has("rocpd_kernelapi", "api_ptr_id") {
            let schema = if has("rocpd_ustring", "string") { 3 } else { 2 };
            if let Some(version @ 4..) = fact("schema_version") {
                bail!("it has RPD schema {version}, and rtl reads schemas 2 and 3");
            }
            let query = include_str!("rpd.sql")
                .replace("{arguments}", if schema == 3 { "rocpd_ustring" } else { "rocpd_string" })
                .replace(
                    "{grids_count_groups}",
                    if schema == 2 || counts_groups(connection)? { "1" } else { "0" },
                );
            (Format::Rpd { schema }, query)
        } else {
            let links_ranges = has("rocpd_op", "roctxId");
            let query = include_str!("lite.sql")
                .replace("{pid}", &fact("pid").unwrap_or(0).to_string())
                .replace("{range}", if links_ranges { "o.roctxId" } else { "NULL" })
                .replace(
                    "{dispatch}",
                    if has("rocpd_op", "completionSignal") { "o.completionSignal" } else { "NULL" },
                );
            (Format::Lite { links_ranges }, query)
        };
        Ok(Some(Self { connection, format, query }))
    }

    /// Process by process in host time. At equal times the longest range comes first, and an op after its call.
    pub fn for_each(&self, mut take: impl FnMut(Row) -> Result<()>) -> Result<()> {
        let order = "pid, time, is_late > 0, iif(is_late, 0, finish) DESC, link, is_late, start";
        let mut query =
            self.connection.prepare(&format!("SELECT * FROM ({}) ORDER BY {order}", self.query))?;
        let mut rows = query.query([])?;
        while let Some(row) = rows.next()? {
            take(Row(row))?;
        }
        Ok(())
    }

    pub fn string(&self, id: Id) -> Result<String> {
        let mut query = self.connection.prepare_cached("SELECT string FROM rocpd_string WHERE id = ?")?;
        let read =
            |row: &rusqlite::Row| Ok(text_from_bytes(row.get_ref(0)?.as_bytes().unwrap_or(b"")).into());
        Ok(query.query_row([id], read).optional()?.unwrap_or_default())
    }

    pub fn origin(&self) -> String {
        match self.format {
            Format::Lite { .. } => "rocm-trace-lite".into(),
            Format::Rpd { schema } => format!("RPD schema {schema}"),
        }
    }

    pub fn caveat(&self) -> Option<&str> {
        (self.format == Format::Lite { links_ranges: false })
            .then_some("this version of rocm-trace-lite did not record which range launched a kernel")
    }
}

/// RPD stores a grid in workgroups or in work-items, depending on the library that it traced with.
fn counts_groups(connection: &Connection) -> Result<bool> {
    let sql = "SELECT EXISTS (SELECT 1 FROM rocpd_kernelapi k JOIN rocpd_api a ON a.id = k.api_ptr_id
               JOIN rocpd_string s ON s.id = a.apiName_id
               WHERE s.string = 'hipLaunchKernel' AND k.gridX % k.workgroupX != 0)";
    Ok(connection.query_row(sql, [], |row| row.get(0))?)
}
