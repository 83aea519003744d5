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

/// Keys that are all different, in a table so small that they collide, whatever the hash.
fn model(test: fn(Table, [usize; 3])) {
    for keys in [[8, 16, 24], [16, 24, 8], [24, 8, 16]] {
        loom::model(move || {
            let unused = || Entry { key: atomic::AtomicUsize::new(0), value: atomic::AtomicPtr::default() };
            test(Arc::new(Directory([unused(), unused()])), keys);
        });
    }
}

fn on_another_thread(table: &Table, write: impl FnOnce(&Table) + 'static) -> thread::JoinHandle<()> {
    let table = table.clone();
    thread::spawn(move || write(&table))
}

#[test]
fn a_key_is_never_seen_with_the_value_of_the_one_that_it_replaces() {
    model(|table, [staying, old, new]| {
        assert!(table.insert(staying, value_of(staying)) && table.insert(old, value_of(old)));
        let writer = on_another_thread(&table, move |table| {
            table.remove(old);
            assert!(table.insert(new, value_of(new)));
        });
        assert!(table.get(new).is_none_or(|value| value == value_of(new)));
        writer.join().unwrap();
        assert_eq!((table.get(old), table.get(new)), (None, Some(value_of(new))));
    });
}

#[test]
fn a_key_is_always_found_while_others_come_and_go_in_front_of_it() {
    model(|table, [first, staying, later]| {
        assert!(table.insert(first, value_of(first)) && table.insert(staying, value_of(staying)));
        let writer = on_another_thread(&table, move |table| {
            table.remove(first);
            assert!(table.insert(later, value_of(later)));
            table.remove(later);
        });
        assert_eq!(table.get(staying), Some(value_of(staying)));
        writer.join().unwrap();
    });
}

#[test]
fn a_key_keeps_its_value_or_is_gone_while_the_table_is_cleared() {
    model(|table, [first, second, third]| {
        assert!(table.insert(first, value_of(first)) && table.insert(second, value_of(second)));
        assert!(!table.insert(third, value_of(third)), "the table is full");
        let writer = on_another_thread(&table, |table| table.clear());
        assert!(table.get(second).is_none_or(|value| value == value_of(second)));
        writer.join().unwrap();
        assert_eq!(table.get(second), None);
    });
}
