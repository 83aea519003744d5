//! The table of queues, compiled with loom's atomics in place of the standard library's.

#[path = "../../src/inject/queue/directory.rs"]
mod directory;

use std::ptr::without_provenance;

use loom::sync::{Arc, atomic};
use loom::thread;

use self::directory::{Directory, Entry};

type Table = Arc<Directory<u8, 2>>;

fn value_of(key: usize) -> *const u8 {
    without_provenance(key + 1)
}

/// Of three keys in a table of two entries, some two collide, whatever the hash.
fn model(test: fn(Table, [usize; 3])) {
    for keys in [[8, 16, 24], [16, 24, 8], [24, 8, 16]] {
        loom::model(move || {
            let unused = || Entry { key: atomic::AtomicUsize::new(0), value: atomic::AtomicPtr::default() };
            test(Arc::new(Directory([unused(), unused()])), keys);
        });
    }
}

/// The writer stays on the first thread: loom does not move a later thread's store in front of a load
/// if that thread has itself loaded the value in between, as a writer does.
fn race(table: &Table, read: impl FnOnce(&Table) + 'static, write: impl FnOnce()) {
    let shared = table.clone();
    let reader = thread::spawn(move || read(&shared));
    write();
    reader.join().unwrap();
}

#[test]
fn a_key_is_never_seen_with_the_value_of_the_one_that_it_replaces() {
    model(|table, [staying, old, new]| {
        assert!(table.insert(staying, value_of(staying)) && table.insert(old, value_of(old)));
        let read = move |table: &Table| assert!(table.get(new).is_none_or(|value| value == value_of(new)));
        race(&table, read, || {
            table.remove(old);
            assert!(table.insert(new, value_of(new)));
        });
        assert_eq!((table.get(old), table.get(new)), (None, Some(value_of(new))));
    });
}

#[test]
fn a_key_is_always_found_while_others_come_and_go_in_front_of_it() {
    model(|table, [first, staying, later]| {
        assert!(table.insert(first, value_of(first)) && table.insert(staying, value_of(staying)));
        let read = move |table: &Table| assert_eq!(table.get(staying), Some(value_of(staying)));
        race(&table, read, || {
            table.remove(first);
            assert!(table.insert(later, value_of(later)));
            table.remove(later);
        });
    });
}

#[test]
fn a_key_keeps_its_value_or_is_gone_while_the_table_is_cleared() {
    model(|table, [first, second, third]| {
        assert!(table.insert(first, value_of(first)) && table.insert(second, value_of(second)));
        assert!(!table.insert(third, value_of(third)), "the table is full");
        let read =
            move |table: &Table| assert!(table.get(second).is_none_or(|value| value == value_of(second)));
        race(&table, read, || table.clear());
        assert_eq!(table.get(second), None);
    });
}
