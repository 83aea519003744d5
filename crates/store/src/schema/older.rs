//! Reads a file that is older than some of the tables or columns, without changing it.
//!
//! Formats only ever add. So temporary views stand in front of the file's own tables and views, and give
//! what the file lacks: no rows for a table, and NULL or zero for a column.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use rusqlite::Connection;

use super::rows::TABLES;
use super::{Column, VIEWS};

/// What every format has. A file that lacks any of this is damaged, not old.
const FIRST_FORMAT: &str = "\
    rtl_metadata id tag value; rtl_text id text; rtl_setting id process_id name value; \
    rtl_process id pid rank host boot_id command journal complete runtime_loaded start_ns end_ns clock_offset_ns \
        wall_offset_ns recorded unfinished not_selected skipped discarded lost lost_events was_running; \
    rtl_warning id process_id message; rtl_thread id process_id tid name; \
    rtl_gpu id host model architecture pci_address uuid name; rtl_visible_gpu id process_id gpu_id; \
    rtl_queue id process_id gpu_id number address; rtl_stream id process_id handle name; \
    rtl_symbol id name_id signature_id mangled_id; \
    rtl_shape id symbol_id grid_x grid_y grid_z workgroup_x workgroup_y workgroup_z group_bytes private_bytes; \
    rtl_kernel id thread_id queue_id shape_id launch_ns start_ns end_ns range_id cross_thread call_id; \
    rtl_range id thread_id name_id parent_id cross_thread start_ns end_ns unclosed; \
    rtl_mark id thread_id name_id time_ns; \
    rtl_call id thread_id domain_id name_id args_id stream_id start_ns end_ns range_id; \
    rtl_copy id thread_id kind_id bytes source destination gpu_id launch_ns start_ns end_ns range_id call_id";

/// A table as the file has it.
#[derive(Default)]
pub(crate) struct Stored {
    pub root_page: u32,
    pub columns: Vec<String>,
}

/// Makes the file read as today's format. Returns the tables that it really has, by name.
pub(crate) fn adapt(connection: &Connection) -> Result<BTreeMap<String, Stored>> {
    let stored = stored_tables(connection)?;
    let has = |table: &str, column: &str| {
        stored.get(table).is_some_and(|it| it.columns.iter().any(|it| it == column))
    };
    for (table, columns) in FIRST_FORMAT.split("; ").filter_map(|words| words.split_once(' ')) {
        ensure!(stored.contains_key(table), "it has no table {table}");
        ensure!(columns.split(' ').all(|column| has(table, column)), "the table {table} was altered");
    }
    let mut views = String::new();
    for table in TABLES.iter().filter(|table| !table.columns.iter().all(|it| has(table.name, it.name))) {
        let name = table.name;
        let value =
            |it: &Column| format!("{} AS {}", if has(name, it.name) { it.name } else { it.default }, it.name);
        let values = table.columns.iter().map(value).collect::<Vec<_>>().join(", ");
        let rows = if stored.contains_key(name) { format!("FROM main.{name}") } else { "WHERE 0".into() };
        views += &format!("CREATE TEMP VIEW {name} AS SELECT {values} {rows};");
    }
    if !views.is_empty() {
        connection.execute_batch(&(views + &VIEWS.replace("CREATE VIEW", "CREATE TEMP VIEW")))?;
    }
    Ok(stored)
}

fn stored_tables(connection: &Connection) -> rusqlite::Result<BTreeMap<String, Stored>> {
    let mut query = connection.prepare(
        "SELECT t.name, t.rootpage, c.name FROM sqlite_schema t, pragma_table_info(t.name) c
         WHERE t.type = 'table' AND t.name GLOB 'rtl_*' ORDER BY c.cid",
    )?;
    let mut tables = BTreeMap::<String, Stored>::new();
    for row in query.query_map([], |row| row.try_into())? {
        let (name, root_page, column) = row?;
        let table = tables.entry(name).or_default();
        table.root_page = root_page;
        table.columns.push(column);
    }
    Ok(tables)
}
