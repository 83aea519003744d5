//! `--stacks`, `--sample`, symbols, `rtl profile` and its exports.

mod exports;
mod imported;
mod native;
mod python;
mod samples;
mod slow;
mod symbols;

use std::path::{Path, PathBuf};

use rtl_testkit::{Program, Scratch, Trace};
use serde_json::Value;

/// Its function, file, line and module.
type Frame = (Option<String>, Option<String>, Option<u32>, Option<String>);

fn source(name: &str) -> Program {
    Program::new(Path::new("tests/stacks/programs").join(name)).flags(["-O2", "-g"])
}

fn lines() -> PathBuf {
    source("lines.hip").flags(["-Wl,--build-id"]).build()
}

fn gpu_library() -> PathBuf {
    source("gpu.hip").shared("libgpu.so").build()
}

/// The stack of the first row in `from`, outermost first.
#[track_caller]
fn stack(trace: &Trace, from: &str) -> Vec<Frame> {
    trace.rows(&format!(
        "WITH RECURSIVE stack(id, depth) AS (
             SELECT * FROM (SELECT stack_id, 0 FROM {from} LIMIT 1)
             UNION ALL SELECT parent_id, depth + 1 FROM frames JOIN stack USING (id))
         SELECT function, file, line, module FROM stack JOIN frames USING (id) ORDER BY depth DESC"
    ))
}

/// The functions in the files whose names end so.
fn functions_in(stack: &[Frame], endings: &[&str]) -> Vec<String> {
    let is_wanted = |file: &String| endings.iter().any(|ending| file.ends_with(ending));
    stack
        .iter()
        .filter(|frame| frame.1.as_ref().is_some_and(is_wanted))
        .filter_map(|frame| frame.0.clone())
        .collect()
}

#[track_caller]
fn profile(scratch: &Scratch, flags: &[&str]) -> Value {
    scratch.rtl(["profile", "trace.db", "--json"]).args(flags).ok().json()
}

fn list<'a>(report: &'a Value, name: &str) -> &'a [Value] {
    report[name].as_array().unwrap()
}

/// The programs launch as many workgroups of one as their line's number.
#[track_caller]
fn assert_gpu_time_by_line(scratch: &Scratch) {
    let figures =
        |line: &Value| ["line", "time_ns", "count"].map(|field| line[field].as_i64().unwrap()).into();
    let mut reported: Vec<(i64, i64, i64)> =
        list(&profile(scratch, &[]), "lines").iter().map(figures).collect();
    reported.sort_unstable();
    let launched = scratch
        .trace()
        .rows("SELECT grid_x, sum(end_ns - start_ns), count(*) FROM kernels GROUP BY 1 ORDER BY 1");
    assert_eq!(reported, launched);
}
