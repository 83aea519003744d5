//! Whatever is declared survives a merge, a selection and the opening of an older file. The traces here
//! are made from the declarations, so a new table or column is covered as soon as it is declared.

use std::fs;
use std::path::{Path, PathBuf};

use rtl_load::{Selection, load};
use rtl_select::Scope;
use rtl_store::{Column, Declaration, Kind, Role, TABLES, Trace, Writer};
use rusqlite::Connection;
use rusqlite::types::Value;

/// Every table has these two rows. Each links to the rows of its own id, and happens at 1000 times that.
const IDS: [i64; 2] = [11, 12];

fn write(folder: &Path, name: &str, booted_ns: i64) -> PathBuf {
    let path = folder.join(name);
    Writer::create(&path).unwrap().finish().unwrap();
    let file = Connection::open(&path).unwrap();
    file.execute_batch("PRAGMA synchronous = OFF").unwrap();
    for (index, table) in TABLES.iter().enumerate() {
        for id in IDS {
            let value = |column: &Column| match (column.name, column.role) {
                ("id", _) => id.to_string(),
                ("wall_offset_ns", _) => booted_ns.to_string(),
                ("clock_offset_ns", _) => "0".into(),
                (_, Role::Link(to)) if to == index => format!("nullif({id} - 1, 10)"),
                (_, Role::Link(_)) => id.to_string(),
                ("end_ns", _) => format!("{id}900"),
                (_, Role::Time) => format!("{id}000"),
                _ if is_text(&file, table, column) => format!("'{name}{id}'"),
                _ => (id - IDS[0]).to_string(),
            };
            let values: Vec<_> = table.columns.iter().map(value).collect();
            file.execute(&format!("INSERT INTO {} VALUES ({})", table.name, values.join(",")), []).unwrap();
        }
    }
    path
}

fn is_text(file: &Connection, table: &Declaration, column: &Column) -> bool {
    let sql = "SELECT type = 'TEXT' FROM pragma_table_info(?) WHERE name = ?";
    file.query_row(sql, [table.name, column.name], |row| row.get(0)).unwrap()
}

fn cell(trace: &Trace, table: &Declaration, id: i64, column: &str) -> Value {
    let sql = format!("SELECT {column} FROM {} WHERE id = {id}", table.name);
    trace.connection().query_row(&sql, [], |row| row.get(0)).unwrap()
}

/// What a merge added to the times of a row.
fn shift(trace: &Trace, table: &Declaration, id: i64) -> i64 {
    let column = if table.name == "rtl_process" { "clock_offset_ns" } else { table.columns[1].name };
    match (cell(trace, table, id, column), table.columns[1].role) {
        (Value::Integer(owner), Role::Link(to)) => shift(trace, &TABLES[to], owner),
        (Value::Integer(ns), _) => ns,
        other => panic!("{} has times, but no process: {other:?}", table.name),
    }
}

/// A row without its ids: a link is spelled out, and a time is on its own process's clock.
fn describe(trace: &Trace, table: &Declaration, id: i64) -> String {
    if table.name == "rtl_process" {
        return format!("{:?}", cell(trace, table, id, "command"));
    }
    let value = |column: &Column| match (cell(trace, table, id, column.name), column.role) {
        (Value::Integer(id), Role::Link(to)) => describe(trace, &TABLES[to], id),
        (Value::Integer(ns), Role::Time) => format!("@{}", ns - shift(trace, table, id)),
        (value, _) => format!("{value:?}"),
    };
    format!("{}({})", table.name, table.columns[1..].iter().map(value).collect::<Vec<_>>().join(", "))
}

/// Shared rows appear where they are linked to.
fn content(trace: &Trace) -> Vec<String> {
    let mut rows = Vec::new();
    for table in TABLES.iter().filter(|table| matches!(table.kind, Kind::Owned | Kind::Event)) {
        let mut ids = trace.connection().prepare(&format!("SELECT id FROM {}", table.name)).unwrap();
        let ids = ids.query_map([], |row| row.get(0)).unwrap();
        rows.extend(ids.map(|id| describe(trace, table, id.unwrap())));
    }
    rows.sort();
    rows
}

fn content_of(path: &Path) -> Vec<String> {
    content(&Trace::open(path).unwrap())
}

#[test]
fn a_merge_keeps_every_row_and_link() {
    let folder = tempfile::tempdir().unwrap();
    let files = [write(folder.path(), "a", 0), write(folder.path(), "b", 5_000_000)];
    let mut expected = [content_of(&files[0]), content_of(&files[1])].concat();
    expected.sort();
    let merged = load(&files, None).unwrap();
    assert_eq!(content(&merged), expected);
    let latest = merged.connection().query_row("SELECT max(time_ns) FROM samples", [], |row| row.get(0));
    assert_eq!(latest, Ok(5_012_000));
}

#[test]
fn a_selection_keeps_what_belongs_to_the_selected_events() {
    let folder = tempfile::tempdir().unwrap();
    let file = write(folder.path(), "a", 0);
    let (expected, left_out): (Vec<_>, Vec<_>) =
        content_of(&file).into_iter().partition(|it| !it.contains("@12"));
    let selection =
        Selection { selector: "a11".parse().unwrap(), scope: Scope::Process, kernels: Default::default() };
    assert_eq!(content(&load(&[file], Some(&selection)).unwrap()), expected);
    assert!(left_out.iter().any(|row| row.starts_with("rtl_counter_value")));
}

#[test]
fn a_file_that_is_older_than_a_column_reads_as_if_it_were_empty() {
    let folder = tempfile::tempdir().unwrap();
    let [old, new, other] = ["a", "a", "b"].map(|name| {
        let path = write(&tempfile::tempdir_in(&folder).unwrap().keep(), name, 0);
        let file = Connection::open(&path).unwrap();
        file.execute_batch("PRAGMA synchronous = OFF").unwrap();
        (path, file)
    });
    let drop_views = "SELECT group_concat('DROP VIEW ' || name, ';') FROM sqlite_schema WHERE type = 'view'";
    let drop_views: String = old.1.query_row(drop_views, [], |row| row.get(0)).unwrap();
    old.1.execute_batch(&drop_views).unwrap();
    // One column is from the middle of its table, and one must not be NULL.
    old.1
        .execute_batch(
            "ALTER TABLE rtl_kernel DROP node_id; ALTER TABLE rtl_sample DROP is_waiting;
             DROP TABLE rtl_counter_value; PRAGMA user_version = 1",
        )
        .unwrap();
    let emptied = "UPDATE rtl_kernel SET node_id = NULL; UPDATE rtl_sample SET is_waiting = 0;
                   DELETE FROM rtl_counter_value";
    new.1.execute_batch(emptied).unwrap();

    let before = fs::read(&old.0).unwrap();
    let selection =
        Selection { selector: "a11".parse().unwrap(), scope: Scope::Process, kernels: Default::default() };
    for (more, selection) in [(None, None), (Some(&other.0), None), (None, Some(&selection))] {
        let [old, new] = [&old.0, &new.0].map(|path| {
            let files: Vec<_> = [path].into_iter().chain(more).cloned().collect();
            load(&files, selection).unwrap()
        });
        assert_eq!(content(&old), content(&new));
        let sql = "SELECT count(*) FROM kernels JOIN frames ON frames.id = stack_id WHERE graph_id IS NULL";
        assert!(old.connection().query_row(sql, [], |row| row.get::<_, i64>(0)).unwrap() > 0);
    }
    assert!(fs::read(&old.0).unwrap() == before);

    old.1.execute_batch("ALTER TABLE rtl_kernel DROP end_ns").unwrap();
    let error = format!("{:#}", Trace::open(&old.0).err().unwrap());
    assert!(error.ends_with("is damaged: the table rtl_kernel was altered"), "{error}");
}
