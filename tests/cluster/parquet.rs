//! The query in docs/clusters.md, on ranks that were converted apart.

use std::fs;

use rtl_store::{CounterValue, Frame, Process};
use rtl_testkit::{Run, Scratch, python, root};
use serde_json::json;

use crate::sample::process;
use crate::start_trace;

/// The page's block of code in this language that holds `word`.
fn documented(language: &str, word: &str) -> String {
    let page = fs::read_to_string(root().join("docs/clusters.md")).unwrap();
    let blocks = page.split("```").skip(1).step_by(2).filter_map(|block| block.strip_prefix(language));
    blocks.into_iter().find(|block| block.contains(word)).expect("the page has such a block").to_owned()
}

fn assert_the_query_runs_in(engine: &str, configure: impl FnOnce(Run) -> Run) {
    let scratch = Scratch::new();
    // All have one pid, and ids that count from 1.
    let processes =
        [process("a", 0), process("b", 1), process("c", 10), Process { rank: None, ..process("d", 0) }];
    let files = ["a", "b", "c", "d"];
    for ((file, process), steps) in files.into_iter().zip(processes).zip(1..) {
        start_trace(&scratch, file, process).steps(1000, steps, file).finish();
    }
    // The process without a rank is there before the ranks, and is converted again beside them.
    scratch.rtl(["convert", "d", "-o", "job.parquet"]).ok();
    let at_once = files.map(|file| scratch.rtl(["convert", file, "-o", "job.parquet"]).spawn());
    at_once.into_iter().for_each(|running| drop(running.wait().ok()));
    scratch.rtl(["convert", "b", "c", "-o", "job.parquet"]).ok();

    fs::create_dir(scratch.join("no-ranks")).unwrap();
    scratch.rtl(["convert", "d", "-o", "no-ranks/job.parquet"]).ok();

    fs::write(scratch.join("query.sql"), documented("sql", "kernels")).unwrap();
    let query = documented("python", engine);
    let again = query.replace("job.parquet", "no-ranks/job.parquet");
    let script = format!("{query}first = rows\n{again}import json; print(json.dumps([first, rows]))");
    let rows = configure(scratch.run(python()).without_simgpu().args(["-c", &script])).ok().json();
    let wanted = json!([
        [null, "decoded", 4, 1608],
        [10, "decodec", 3, 1206],
        [1, "decodeb", 2, 804],
        [0, "decodea", 1, 402]
    ]);
    assert_eq!(rows, json!([wanted, [wanted[0]]]));
}

#[test]
#[ignore = "needs make venv"]
fn the_documented_query_runs_in_duckdb() {
    assert_the_query_runs_in("duckdb", |run| run);
}

#[test]
#[ignore = "needs make venv"]
fn pandas_reads_every_view_with_and_without_ranks() {
    let script = "
import json, pathlib, pandas
views = {view.name: pandas.read_parquet(view) for view in pathlib.Path('job.parquet').iterdir()}
print(json.dumps([views['kernels'].name.tolist(), json.loads(views['kernels']['rank'].to_json(orient='values'))]))";
    for rank in [None, Some(2)] {
        let scratch = Scratch::new();
        start_trace(&scratch, "a", Process { rank, ..process("a", 0) }).steps(1000, 2, "").finish();
        scratch.rtl(["convert", "a", "-o", "job.parquet"]).ok();
        let read = scratch.run(python()).without_simgpu().args(["-c", script]).ok().json();
        assert_eq!(read, json!([["gemm", "gemm"], [rank, rank]]));
    }
}

#[test]
#[ignore = "needs make venv"]
fn counters_keep_their_fractions_and_stacks_their_frames() {
    let scratch = Scratch::new();
    let mut trace = start_trace(&scratch, "a", process("a", 0));
    let [hits, main] = ["L2CacheHit", "main"].map(|text| trace.writer.text(text).unwrap());
    trace.writer.insert(Frame { id: 1, function_id: Some(main), ..Frame::default() }).unwrap();
    for (id, value) in [(1, 87.5), (2, 90.0)] {
        trace.kernel("gemm", [id, 10 * id, 10 * id + 5], |kernel| kernel.stack_id = Some(1));
        trace
            .writer
            .insert(CounterValue { id, kernel_id: id, name_id: hits, value, is_derived: true })
            .unwrap();
    }
    trace.finish();
    scratch.rtl(["convert", "a", "-o", "job.parquet"]).ok();
    let script = "
import json, pandas
kernels, metrics, frames = (pandas.read_parquet(f'job.parquet/{it}') for it in ('kernels', 'metrics', 'frames'))
kernels = kernels.merge(metrics, left_on=['process', 'id'], right_on=['process', 'kernel_id'])
kernels = kernels.merge(frames, left_on=['process', 'stack_id'], right_on=['process', 'id'])
print(json.dumps(kernels[['value', 'function']].values.tolist()))";
    let read = scratch.run(python()).without_simgpu().args(["-c", script]).ok().json();
    assert_eq!(read, json!([[87.5, "main"], [90.0, "main"]]));
}

#[test]
fn a_rerun_into_the_same_folder_gets_a_warning() {
    let scratch = Scratch::new();
    let rerun = Process { pid: 800, ..process("a", 0) };
    for (file, process) in [("0", process("a", 0)), ("1", process("b", 1)), ("rerun", rerun)] {
        start_trace(&scratch, file, process).steps(1000, 1, "").finish();
    }
    let convert = |file| scratch.rtl(["convert", file, "-o", "job.parquet"]).ok().stderr;
    for file in ["0", "1", "0"] {
        assert!(!convert(file).contains("warning"));
    }
    let said = convert("rerun");
    assert!(said.contains("holds 1 other process under the same ranks, such as a-700-0,"), "{said}");
    assert_eq!(fs::read_dir(scratch.join("job.parquet/kernels/rank=0")).unwrap().count(), 2);
}

mod slow {
    #[test]
    #[ignore = "needs PySpark and Java"]
    fn the_documented_query_runs_in_spark() {
        let local = "--master local[1] --conf spark.ui.enabled=false --conf spark.driver.host=127.0.0.1 pyspark-shell";
        super::assert_the_query_runs_in("pyspark", |run| {
            run.envs([
                ("SPARK_LOCAL_IP", "127.0.0.1"),
                ("SPARK_LOCAL_HOSTNAME", "localhost"),
                ("PYSPARK_SUBMIT_ARGS", local),
            ])
            // Java starts slowly on a busy machine.
            .timeout(std::time::Duration::from_secs(600))
        });
    }
}
