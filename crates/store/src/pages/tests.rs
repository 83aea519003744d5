//! SQLite itself checks what is written here, and is checked against what is read here.

use std::fmt::Debug;

use tempfile::TempDir;

use super::{Leaves, PAGE_BYTES};
use crate::{Call, CounterValue, Id, Kernel, Mark, MemoryCopy, Range, Sample, Table, Text, Trace, Writer};

fn written(write: impl FnOnce(&mut Writer)) -> (Trace, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("trace.db");
    let mut writer = Writer::create(&path).unwrap();
    write(&mut writer);
    writer.finish().unwrap();
    let trace = Trace::open(&path).unwrap();
    let verdict: String =
        trace.connection().query_row("PRAGMA integrity_check", [], |row| row.get(0)).unwrap();
    assert_eq!(verdict, "ok");
    (trace, folder)
}

fn through_sql<T: Table>(trace: &Trace) -> Vec<T> {
    trace.rows_from(Id::MIN).map(Result::unwrap).collect()
}

/// Writes a row for each id, and reads them both ways.
fn reads_back<T: Table + Clone + PartialEq + Debug>(ids: impl IntoIterator<Item = Id>, make: fn(Id) -> T) {
    let mut rows: Vec<_> = ids.into_iter().map(make).collect();
    let (trace, _folder) = written(|writer| rows.iter().for_each(|row| writer.insert(row.clone()).unwrap()));
    rows.sort_by_key(T::id);

    let (mut leaves, mut read) = (Leaves::of::<T>(&trace).unwrap(), Vec::<T>::new());
    while leaves.read(&mut read).unwrap() {}
    assert!(read == rows, "{}", T::NAME);
    assert!(through_sql::<T>(&trace) == rows, "{}", T::NAME);
}

/// Differs for each row and column, and has every size.
fn number(id: Id, column: i64) -> i64 {
    (id ^ column << 32).wrapping_mul(0x1e37_79b9_7f4a_7c15) >> (id.wrapping_add(column) & 63)
}

fn maybe(id: Id, column: i64) -> Option<i64> {
    (id >> (column % 8) & 1 == 0).then(|| number(id, column))
}

fn mark(id: Id) -> Mark {
    Mark { id, thread_id: number(id, 1), name_id: number(id, 2), time_ns: number(id, 3) }
}

fn kernel(id: Id) -> Kernel {
    Kernel {
        id,
        thread_id: number(id, 1),
        queue_id: number(id, 2),
        shape_id: number(id, 3),
        launch_ns: number(id, 4),
        start_ns: maybe(id, 5),
        end_ns: maybe(id, 6),
        range_id: maybe(id, 7),
        cross_thread: id % 3 == 0,
        call_id: maybe(id, 9),
        node_id: maybe(id, 10),
        replay: maybe(id, 11).map(|it| it as u32),
        stack_id: maybe(id, 12),
    }
}

fn range(id: Id) -> Range {
    Range {
        id,
        thread_id: number(id, 1),
        name_id: number(id, 2),
        parent_id: maybe(id, 3),
        cross_thread: number(id, 4) & 1 == 0,
        start_ns: number(id, 5),
        end_ns: maybe(id, 6),
        unclosed: number(id, 7) & 1 == 0,
    }
}

fn sample(id: Id) -> Sample {
    Sample {
        id,
        thread_id: number(id, 1),
        time_ns: number(id, 2),
        range_id: maybe(id, 3),
        stack_id: maybe(id, 4),
        is_waiting: number(id, 5) & 1 == 0,
        interval_ns: number(id, 6),
    }
}

fn call(id: Id) -> Call {
    Call {
        id,
        thread_id: number(id, 1),
        domain_id: number(id, 2),
        name_id: number(id, 3),
        args_id: number(id, 4),
        stream_id: maybe(id, 5),
        start_ns: number(id, 6),
        end_ns: maybe(id, 7),
        range_id: maybe(id, 8),
    }
}

fn copy(id: Id) -> MemoryCopy {
    MemoryCopy {
        id,
        thread_id: number(id, 1),
        kind_id: number(id, 2),
        bytes: number(id, 3),
        source: maybe(id, 4),
        destination: maybe(id, 5),
        gpu_id: maybe(id, 6),
        launch_ns: number(id, 7),
        start_ns: maybe(id, 8),
        end_ns: maybe(id, 9),
        range_id: maybe(id, 10),
        call_id: maybe(id, 11),
        stack_id: maybe(id, 12),
    }
}

#[test]
fn every_event_table_reads_back() {
    let ids = || [Id::MIN, -1].into_iter().chain(0..1000).chain([1 << 56, Id::MAX]);
    reads_back(ids(), mark);
    reads_back(ids(), kernel);
    reads_back(ids(), range);
    reads_back(ids(), sample);
    reads_back(ids(), call);
    reads_back(ids(), copy);
    // Enough for two levels of interior pages.
    reads_back(1..=120_000, copy);
    reads_back([], mark);
}

#[test]
fn rows_may_come_in_any_order() {
    reads_back((1..5000).filter(|id| id % 100 != 0).chain((100..5000).step_by(100)), kernel);
    reads_back((1..40_000).rev().chain(40_000..41_000), mark);
}

#[test]
fn an_id_that_is_taken_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let mut writer = Writer::create(&folder.path().join("trace.db")).unwrap();
    [1, 2, 2].into_iter().for_each(|id| writer.insert(mark(id)).unwrap());
    assert!(format!("{:#}", writer.finish().unwrap_err()).contains("UNIQUE"));
}

/// Writes texts of these lengths.
fn texts_read_back(lengths: impl Iterator<Item = usize>) {
    let text =
        |(id, length): (Id, usize)| Text { id, text: format!("{id} ").repeat(length)[..length].into() };
    // The writer has made two of its own.
    let texts: Vec<_> = (3..).zip(lengths).map(text).collect();
    let (trace, _folder) = written(|writer| texts.iter().for_each(|it| writer.insert(it.clone()).unwrap()));
    assert!(through_sql::<Text>(&trace)[2..] == texts);
    assert!(texts.iter().all(|text| trace.row::<Text>(text.id).unwrap() == *text));
}

#[test]
fn a_text_of_any_length_reads_back() {
    let near = |length: usize| length - 60..length + 20;
    texts_read_back(
        (0..200).chain([1, 2, 3].into_iter().flat_map(|pages| near(pages * PAGE_BYTES))).chain(near(9200)),
    );
}

#[test]
fn a_tree_is_whole_around_the_size_where_it_gains_a_level() {
    // Each of these fills a leaf.
    for leaves in [1, 2, 3, 512, 513, 514, 515, 1026] {
        texts_read_back(std::iter::repeat_n(PAGE_BYTES - 100, leaves));
    }
}

#[test]
fn a_whole_number_is_stored_as_an_integer() {
    let values = [0.0, 1.0, -3.0, 0.5, 1e18, 1e19, -1e300, f64::INFINITY];
    let row = |(id, value)| CounterValue { id, value, ..CounterValue::default() };
    let rows: Vec<_> = (1..).zip(values).map(row).collect();
    let (trace, _folder) = written(|writer| rows.iter().for_each(|&row| writer.insert(row).unwrap()));
    assert_eq!(through_sql::<CounterValue>(&trace), rows);
    let sql = "SELECT group_concat(typeof(value), ' ') FROM rtl_counter_value";
    let types: String = trace.connection().query_row(sql, [], |row| row.get(0)).unwrap();
    assert_eq!(types, "integer integer integer real integer real real real");
}

mod slow {
    use super::*;

    #[test]
    #[ignore = "writes 2 GB"]
    fn the_page_for_locks_is_left_free() {
        // First among leaves, then inside a chain of overflow pages.
        for (count, length) in [(135_000, PAGE_BYTES - 100), (110, 10_000_000)] {
            let text = "x".repeat(length);
            let add = |writer: &mut Writer| writer.add(|id| Text { id, text: text.clone() }).unwrap();
            let (trace, _folder) = written(|writer| (0..count).for_each(|_| _ = add(writer)));
            assert!(trace.path().metadata().unwrap().len() > 1 << 30);
            assert!(trace.row::<Text>(count + 2).unwrap().text == text);
        }
    }
}
