//! The traces of PyTorch's profiler and of rocprofv3, as small files of each shape.

mod damage;
mod pytorch;
mod rocprof;
mod spreadsheets;

use std::fs;
use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use rtl_testkit::{Scratch, Trace, root};

fn sample(name: &str) -> String {
    fs::read_to_string(root().join("tests/imports/samples").join(name)).unwrap()
}

/// A scratch folder with these samples.
fn with_samples(names: &[&str]) -> Scratch {
    let scratch = Scratch::new();
    names.iter().for_each(|name| fs::write(scratch.join(name), sample(name)).unwrap());
    scratch
}

/// What `rtl merge` makes of these arguments, and what it says.
#[track_caller]
fn import(scratch: &Scratch, arguments: &str) -> (Trace, String) {
    let said =
        scratch.rtl(["merge", "-o", "trace.db"]).args(arguments.split(' ')).without_simgpu().ok().stderr;
    (scratch.trace(), said)
}

/// The one line with which `rtl summary` refuses a file.
#[track_caller]
fn refusal(scratch: &Scratch, file: &str) -> String {
    let output = scratch.rtl(["summary", file]).without_simgpu().output();
    assert_eq!((output.code(), output.stderr.lines().count()), (1, 1), "{file}: {}", output.stderr);
    assert_has(&output.stderr, file);
    output.stderr
}

/// For each kernel in order of start, its name and the path of its range, without shapes.
fn kernel_paths(trace: &Trace) -> Vec<String> {
    trace.column(
        "WITH RECURSIVE bare AS (SELECT id, parent_id, substr(name, 1, instr(name || ', ', ', ') - 1) AS name FROM ranges),
         path AS (SELECT id, name FROM bare WHERE parent_id IS NULL
                  UNION ALL SELECT bare.id, path.name || '/' || bare.name FROM bare JOIN path ON path.id = parent_id)
         SELECT k.name || ' in ' || coalesce(path.name, 'nothing') FROM kernels k LEFT JOIN path ON path.id = range_id
         ORDER BY start_ns",
    )
}

/// Each row as its values, with `|` between them.
fn lines(trace: &Trace, columns: &str, from: &str) -> Vec<String> {
    let values: Vec<_> = columns.split(", ").map(|column| format!("coalesce({column}, '')")).collect();
    trace.column(&format!("SELECT '' || {} FROM {from}", values.join(" || '|' || ")))
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::none());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}
