//! Every released format opens, whole. The files in `v1/` were written by the first release, on the
//! simulated GPU, and never change. They hold one run of three processes: a HIP program that is killed
//! with a kernel stalled, one under `RTL_SLOWER_THAN`, and one under `RTL_KEEP_LAST`.
//! `scripts/write-fixtures` recorded those in `v2/`: such a HIP program, with a graph and with stacks.
//! Those in `v2-short/` are of the same program, with short records for its kernels.

use std::fs;
use std::path::Path;

use rtl_testkit::{Scratch, Trace, root, unpack_fixtures};

/// The columns that the first release had. Of the flight recorder's many marks, the ends will do.
const CONTENT: [&str; 11] = [
    "SELECT process_id, pid, rank, host, command, complete, recorded, unfinished, not_selected, skipped, discarded, lost
     FROM processes",
    "SELECT id, name, signature, mangled_name, process_id, tid, gpu, queue, stream, launch_ns, start_ns, end_ns, range_id,
            cross_thread, call_id, grid_x, workgroup_x FROM kernels",
    "SELECT id, name, process_id, tid, parent_id, cross_thread, start_ns, end_ns, unclosed FROM ranges",
    "SELECT process_id, count(*), rtrim(min(name)), max(name), min(time_ns), max(time_ns) FROM marks GROUP BY process_id",
    "SELECT id, domain, name, args, tid, start_ns, end_ns, range_id FROM calls",
    "SELECT id, kind, bytes, gpu, start_ns, end_ns, range_id, call_id FROM copies",
    "SELECT process_id, tid, name FROM threads",
    "SELECT process_id, stream, name FROM streams",
    "SELECT gpu, name, model, architecture, pci_address, uuid FROM gpus",
    "SELECT process_id, name, value FROM settings",
    "SELECT process_id, message FROM warnings WHERE process_id IS NOT NULL",
];

/// The names of frames depend on the binaries that the machine has.
const ADDED_IN_FORMAT_2: [&str; 3] = [
    "SELECT id, vgprs, agprs, sgprs, waves_per_simd, graph_id, replay, graph_position, captured_range_id,
            stack_id IN (SELECT id FROM frames) AS has_stack FROM kernels",
    "SELECT id, name, parent_id, graph_id, process_id FROM captured_ranges",
    "SELECT id, stack_id IN (SELECT id FROM frames) AS has_stack FROM copies",
];

fn content(trace: &Path, version: &str) -> String {
    let database = rusqlite::Connection::open(trace).unwrap();
    let mut text = String::new();
    for query in CONTENT.iter().chain(ADDED_IN_FORMAT_2.iter().filter(|_| version != "v1")) {
        let mut statement = database.prepare(query).unwrap();
        let columns = statement.column_names().join("|");
        let cell = |row: &rusqlite::Row, index| match row.get_ref(index).ok()? {
            rusqlite::types::ValueRef::Integer(number) => Some(number.to_string()),
            other => Some(other.as_str().unwrap_or_default().to_owned()),
        };
        let line =
            |row: &rusqlite::Row| Ok((0..).map_while(|index| cell(row, index)).collect::<Vec<_>>().join("|"));
        let mut lines: Vec<String> = statement.query_map([], line).unwrap().map(Result::unwrap).collect();
        lines.sort();
        text += &format!("# {columns}\n{}\n", lines.join("\n"));
    }
    text
}

fn assert_read_whole(scratch: &Scratch, version: &str) {
    scratch.rtl(["merge", "trace.db", "-o", "read.db"]).ok();
    let path = root().join("tests/durability").join(version).join("content.txt");
    let found = content(&scratch.join("read.db"), version);
    let Ok(expected) = fs::read_to_string(&path) else {
        fs::write(&path, found).unwrap();
        panic!("{} was missing and is now written: check it", path.display());
    };
    assert_eq!(found, expected);
    assert_eq!(Trace::open(scratch.join("read.db")).accounting().unfinished, 1);
    assert!(scratch.rtl(["summary", "trace.db"]).ok().stdout.contains("stalled"));
}

#[test]
fn a_trace_of_each_format() {
    for version in ["v1", "v2"] {
        let scratch = Scratch::new();
        unpack_fixtures(version, ".db", scratch.path());
        assert_read_whole(&scratch, version);
    }
}

#[test]
fn every_command_reads_format_1_and_leaves_it_as_it_is() {
    let scratch = Scratch::new();
    unpack_fixtures("v1", ".db", scratch.path());
    let before = fs::read(scratch.join("trace.db")).unwrap();
    for command in ["info", "regions", "status"] {
        scratch.rtl([command, "trace.db"]).ok();
    }
    assert!(scratch.rtl(["summary", "trace.db", "-r", "held"]).ok().stdout.contains("scale<float>"));
    for format in ["perfetto", "pftrace", "csv", "rocprofv3", "rpd", "rocpd", "parquet"] {
        scratch.rtl(["convert", "trace.db", "-f", format, "-o", format]).ok();
    }
    assert_eq!(Trace::open(scratch.join("rocpd")).count("kernels"), 2);
    assert!(fs::read(scratch.join("trace.db")).unwrap() == before);
}

#[test]
fn journals_of_format_2() {
    for version in ["v2", "v2-short"] {
        let scratch = Scratch::new();
        unpack_fixtures(version, ".journal", &scratch.join("trace.db.journal"));
        assert_read_whole(&scratch, version);
    }
}

#[test]
fn journals_of_format_1() {
    let scratch = Scratch::new();
    unpack_fixtures("v1", ".journal", &scratch.join("trace.db.journal"));
    let journals = || {
        let entries = fs::read_dir(scratch.join("trace.db.journal")).unwrap().map(|it| it.unwrap().path());
        entries
            .map(|path| (path.clone(), fs::read(path).unwrap()))
            .collect::<std::collections::BTreeMap<_, _>>()
    };
    let before = journals();
    assert_read_whole(&scratch, "v1");
    assert!(journals() == before, "reading changed the journals");
}

#[test]
fn a_trace_of_a_later_format_is_refused_with_the_reason() {
    let scratch = Scratch::new();
    unpack_fixtures("v1", ".db", scratch.path());
    rusqlite::Connection::open(scratch.join("trace.db"))
        .unwrap()
        .pragma_update(None, "user_version", 999)
        .unwrap();
    let output = scratch.rtl(["summary", "trace.db"]).output();
    assert!(
        !output.status.success() && output.stderr.contains("trace.db has trace format 999"),
        "{}",
        output.stderr
    );
}
