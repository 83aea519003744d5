//! Ranges inside HIP graphs. `programs/graphs.hip` lists the steps that the scripts here use.

mod mapping;
mod random;
mod reports;
mod selecting;
mod ways_in;

use rtl_testkit::{Program, Run, Scratch, Trace, WayIn};

/// Two captured ranges in each of two layers, and three replays inside `decode`.
const DECODE: &str = "push setup; capture
    push layer 1; push attention; k 4; k 8; pop; push mlp; k 12; pop; pop
    push layer 2; push attention; k 16; pop; push mlp; k 20; pop; pop; k 24
    end g; pop; instantiate g; destroy g
    push decode; replay g; pop; push decode; replay g; pop; push decode; replay g; pop";

/// The captured ranges with their paths.
const PATHS: &str = "WITH RECURSIVE paths(id, path) AS (
    SELECT id, name FROM captured_ranges WHERE parent_id IS NULL
    UNION ALL SELECT r.id, path || '/' || r.name FROM captured_ranges r JOIN paths ON paths.id = r.parent_id)";

fn program() -> Program {
    Program::new("tests/graphs/programs/graphs.hip").linked()
}

/// Prepares to play the script, untraced.
fn script<'a>(scratch: &'a Scratch, script: &str) -> Run<'a> {
    std::fs::write(scratch.join("script"), script).unwrap();
    scratch.run(program().build()).arg("script")
}

fn play<'a>(scratch: &'a Scratch, steps: &str) -> Run<'a> {
    script(scratch, steps).via(WayIn::Linked)
}

/// For each replayed kernel in the order of launch, its tag or HIP's `fill` or `copy`, and its captured ranges.
fn replayed(trace: &Trace) -> Vec<String> {
    trace.column(&format!(
        "{PATHS} SELECT rtrim(iif(name = 'tagged', group_bytes, substr(name, 14, 4)) || ' ' || ifnull(path, ''))
         FROM kernels LEFT JOIN paths ON paths.id = captured_range_id
         WHERE graph_id IS NOT NULL ORDER BY launch_ns, graph_position"
    ))
}

/// The same without repeats, for where the order or the number of HIP's kernels depends on the release.
fn distinct(trace: &Trace) -> Vec<String> {
    let mut kernels = replayed(trace);
    kernels.sort_by_key(|it| (it.split(' ').next().and_then(|tag| tag.parse::<u32>().ok()), it.clone()));
    kernels.dedup();
    kernels
}

fn warnings(trace: &Trace) -> Vec<String> {
    trace.column("SELECT message FROM warnings")
}

#[track_caller]
fn assert_warns_once(trace: &Trace, words: &str) {
    let warnings = warnings(trace);
    assert!(matches!(&warnings[..], [only] if only.contains(words)), "{warnings:?}");
}
