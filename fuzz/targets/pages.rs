//! Damages the pages of a trace's event tables, and replays it. That may fail, but must end without a panic.

#![no_main]

use std::fs;
use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use rtl_store::replay::{Marks, Replay};
use rtl_store::{Kernel, Mark, Range, Table, Thread, Trace, Writer};

/// A whole trace, and where each page of its events begins.
struct Original {
    bytes: Vec<u8>,
    pages: Vec<usize>,
}

const PAGE_BYTES: usize = 8192;

static ORIGINAL: LazyLock<Original> = LazyLock::new(|| {
    let scratch = tempfile::tempdir().unwrap();
    let path = scratch.path().join("trace.db");
    let mut writer = Writer::create(&path).unwrap();
    writer.add(|id| Thread { id, process_id: 1, ..Thread::default() }).unwrap();
    // Enough for the kernels to have an interior page.
    for launch_ns in (0..600).map(|step| 1 << (step % 63)) {
        writer.add(|id| Kernel { id, thread_id: 1, launch_ns, ..Kernel::default() }).unwrap();
    }
    writer.add(|id| Range { id, thread_id: 1, end_ns: Some(9), ..Range::default() }).unwrap();
    writer.add(|id| Mark { id, thread_id: 1, ..Mark::default() }).unwrap();
    writer.finish().unwrap();

    let trace = Trace::open(&path).unwrap();
    let sql = "SELECT pageno FROM dbstat WHERE name IN (?, ?, ?)";
    let mut query = trace.connection().prepare(sql).unwrap();
    let numbers =
        query.query_map([Kernel::NAME, Range::NAME, Mark::NAME], |row| row.get::<_, usize>(0)).unwrap();
    let pages = numbers.map(|number| (number.unwrap() - 1) * PAGE_BYTES).collect();
    Original { bytes: fs::read(&path).unwrap(), pages }
});

fuzz_target!(|changes: Vec<(u8, i16, u8)>| {
    let Original { bytes, pages } = &*ORIGINAL;
    let mut bytes = bytes.clone();
    // A page has its header at the start and its first rows at the end, so small offsets reach both.
    for (page, offset, value) in changes {
        bytes[pages[usize::from(page) % pages.len()] + usize::from(offset.cast_unsigned()) % PAGE_BYTES] =
            value;
    }
    let file = tempfile::NamedTempFile::new_in("/dev/shm").unwrap();
    fs::write(file.path(), bytes).unwrap();
    let trace = Trace::open(file.path()).unwrap();
    let Ok(mut events) = Replay::new(&trace, Marks::Include) else { return };
    while events.next_process().is_some_and(|process| events.next_of(process).is_ok()) {}
});
