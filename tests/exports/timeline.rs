//! What Perfetto shows, from both of its formats.

use std::fs;

use rtl_store::Process;
use rtl_testkit::Scratch;
use serde_json::{Value, json};

use crate::sample::{self, Sample, WORKER};
use crate::{convert, readers, start_trace};

/// The slices, each with the names of its track and its process.
const SHOWN: &str = "
    WITH shown AS (
        SELECT s.*, coalesce(thread.name, track.name) AS place, coalesce(process.name, '') AS owner
        FROM slice s
        JOIN track ON track.id = s.track_id
        LEFT JOIN thread_track ON thread_track.id = s.track_id
        LEFT JOIN thread USING (utid)
        LEFT JOIN process_track ON process_track.id = s.track_id
        LEFT JOIN process ON process.upid = coalesce(thread.upid, process_track.upid))";

/// The rows that these queries of `shown` give, which must be the same in both formats.
fn shown<const N: usize>(scratch: &Scratch, queries: [&str; N]) -> [Value; N] {
    let [json, protobuf] = [("perfetto", "args"), ("pftrace", "debug")].map(|(format, prefix)| {
        convert(scratch, format);
        let queries = queries.map(|query| format!("{SHOWN} {}", query.replace("$ARGS", prefix)));
        readers::perfetto(scratch, format, queries.each_ref().map(String::as_str))
    });
    assert_eq!(json, protobuf);
    json
}

#[test]
#[ignore = "needs make venv and Node.js"]
fn a_step_has_its_tracks_arrows_and_gpu_ranges() {
    let scratch = Scratch::new();
    let mut trace = start_trace(&scratch).steps(1000, 1, "");
    trace.kernel("norm", [1850, 1950, 1990], |it| {
        (it.thread_id, it.queue_id, it.range_id) = (WORKER, 2, Some(1))
    });
    trace.finish();
    let [slices, arrows, arguments, owners] = shown(
        &scratch,
        [
            "SELECT place, depth, name, ts, dur FROM shown ORDER BY 1, ts, depth",
            "SELECT tail.ts, head.name FROM flow
             JOIN slice tail ON tail.id = slice_out JOIN slice head ON head.id = slice_in ORDER BY 1",
            "SELECT name, replace(key, '$ARGS.', ''), display_value FROM shown JOIN args USING (arg_set_id)
             WHERE key GLOB '$ARGS.*' AND name IN ('gemm', 'DeviceToHost', 'step', 'hipMemcpy') ORDER BY 1, 2",
            "SELECT DISTINCT owner FROM shown",
        ],
    );
    let wanted = json!([
        ["rank 3 GPU 0 (trainer) copies", 0, "DeviceToHost", 1710, 170],
        ["rank 3 GPU 0 (trainer) queue 0 (compute)", 0, "gemm", 1301, 402],
        ["rank 3 GPU 0 (trainer) queue 1", 0, "norm", 1950, 40],
        ["rank 3 GPU 0 (trainer) ranges", 0, "step", 1301, 689],
        ["rank 3 GPU 0 (trainer) ranges", 1, "decode", 1301, 402],
        ["rank 3 loader", 0, "launch", 1850, 0],
        ["rank 3 thread", 0, "step", 1000, 900],
        ["rank 3 thread", 1, "decode", 1010, 490],
        ["rank 3 thread", 2, "token", 1020, 0],
        ["rank 3 thread", 2, "hipLaunchKernel", 1030, 30],
        ["rank 3 thread", 3, "launch", 1040, 0],
        ["rank 3 thread", 1, "hipMemcpy", 1600, 290],
        ["rank 3 thread", 2, "launch", 1610, 0],
    ]);
    assert_eq!(slices, wanted);
    assert_eq!(arrows, json!([[1040, "gemm"], [1610, "DeviceToHost"], [1850, "norm"]]));
    let wanted = json!([
        ["DeviceToHost", "bytes", "4096"],
        ["DeviceToHost", "stream", "compute"],
        ["gemm", "grid", "512,2,1"],
        ["gemm", "stream", "compute"],
        ["gemm", "workgroup", "64,1,1"],
        ["hipMemcpy", "args", "size=4"],
        ["step", "kernels", "2"],
    ]);
    assert_eq!(arguments, wanted);
    assert_eq!(owners, json!([["rank 3: train"]]));
}

#[test]
#[ignore = "needs make venv and Node.js"]
fn overlaps_get_lanes_and_what_never_ended_is_flagged() {
    let scratch = Scratch::new();
    let mut trace = start_trace(&scratch);
    trace.range("request 1", [100, 300], |_| {});
    trace.range("request 2", [200, 400], |_| {});
    trace.range("open", [500, 0], |it| (it.end_ns, it.unclosed) = (None, true));
    trace.kernel("launched first", [101, 150, 160], |_| {});
    trace.kernel("ran first", [102, 110, 120], |it| it.thread_id = WORKER);
    trace.kernel("overlapping", [103, 155, 170], |_| {});
    trace.kernel("empty", [180, 180, 180], |_| {});
    for (name, at) in [("hung", 600), ("behind it", 700)] {
        trace.kernel(name, [at, 0, 0], |it| (it.start_ns, it.end_ns) = (None, None));
    }
    trace.finish();
    let [slices] = shown(
        &scratch,
        ["SELECT replace(replace(place, 'rank 3 ', ''), 'GPU 0 (trainer) ', ''), name, ts, ts + dur,
                 (SELECT replace(key, '$ARGS.', '') FROM args a WHERE a.arg_set_id = shown.arg_set_id AND key GLOB '$ARGS.un*')
          FROM shown WHERE category != 'launch' ORDER BY ts"],
    );
    let wanted = json!([
        ["thread", "request 1", 100, 300, null],
        ["queue 0", "ran first", 110, 120, null],
        ["queue 0", "launched first", 150, 160, null],
        ["queue 0 lane 2", "overlapping", 155, 170, null],
        ["queue 0", "empty", 180, 180, null],
        ["thread lane 2", "request 2", 200, 400, null],
        ["thread", "open", 500, 1_000_000_000, "unclosed"],
        ["queue 0 unfinished", "hung", 600, 1_000_000_000, "unfinished"],
        ["queue 0 unfinished", "behind it", 700, 700, "unfinished"],
    ]);
    assert_eq!(slices, wanted);
}

#[test]
#[ignore = "needs make venv and Node.js"]
fn deep_and_crowded_hosts_with_equal_pids_lose_nothing() {
    let scratch = Scratch::new();
    for (rank, host) in ["a", "b"].into_iter().enumerate() {
        let mut trace =
            Sample::new(&scratch.join(host), sample::process(host, rank as u32), sample::gpu(host, "3"));
        for index in 0..600 {
            trace.range("nested", [index, 2000 - index], |_| {});
        }
        for index in 0..150 {
            trace.range("staggered", [3000 + index, 4000 + index], |_| {});
        }
        trace.finish();
    }
    scratch.rtl(["merge", "a", "b", "-o", "trace.db"]).ok();
    let [counts] = shown(&scratch, ["SELECT owner, name, count(*), sum(dur) FROM shown GROUP BY 1, 2"]);
    let wanted = json!([
        ["rank 0: train on a", "nested", 600, 840_600],
        ["rank 0: train on a", "staggered", 150, 150_000],
        ["rank 1: train on b (pid 700)", "nested", 600, 840_600],
        ["rank 1: train on b (pid 700)", "staggered", 150, 150_000],
    ]);
    assert_eq!(counts, wanted);
}

#[test]
#[ignore = "needs make venv and Node.js"]
fn json_keeps_nanoseconds_on_a_host_that_has_been_up_for_a_year() {
    const YEAR_NS: i64 = 365 * 86_400_000_000_000;
    let scratch = Scratch::new();
    let process = Process { start_ns: YEAR_NS + 5, end_ns: YEAR_NS + 99_999, ..sample::process("a", 0) };
    Sample::new(&scratch.join("trace.db"), process, sample::gpu("a", "3"))
        .steps(YEAR_NS + 1000, 1, "")
        .finish();
    convert(&scratch, "perfetto");

    let document: Value = serde_json::from_slice(&fs::read(scratch.join("perfetto")).unwrap()).unwrap();
    assert_eq!(document["otherData"]["time_origin_ns"], YEAR_NS.to_string());
    let [kernel] = readers::perfetto(&scratch, "perfetto", ["SELECT ts, dur FROM slice WHERE name = 'gemm'"]);
    assert_eq!(kernel, json!([[1301, 402]]));
}

mod slow {
    use super::*;

    /// More ranges than wait in memory for their GPU spans, and more text than is cached or interned.
    #[test]
    #[ignore = "needs make venv and Node.js"]
    fn a_trace_that_overflows_every_cache_is_whole() {
        let scratch = Scratch::new();
        let mut trace = start_trace(&scratch);
        let all = Some(trace.range("all", [0, 900_000_000], |_| {}));
        for step in 0..70_000 {
            let at = 1000 * (step + 1);
            let range = trace.range(&format!("{step:0>300}"), [at, at + 500], |it| it.parent_id = all);
            trace.kernel("gemm", [at + 1, at + 100, at + 200], |it| it.range_id = Some(range));
        }
        trace.finish();
        let [all, misnamed] = shown(
            &scratch,
            [
                "SELECT ts, ts + dur, extract_arg(arg_set_id, '$ARGS.kernels') FROM shown
                 WHERE name = 'all' AND category = 'gpu_range'",
                "SELECT count(*), sum(cast(name AS INT) != ts / 1000 - 1) FROM slice
                 WHERE depth = 1 AND category GLOB '*range'",
            ],
        );
        assert_eq!(all, json!([[1100, 70_000_200, 70_000]]));
        assert_eq!(misnamed, json!([[140_000, 0]]));
    }
}
