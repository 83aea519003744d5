//! Every format gives the trace's names and times.

use std::fs;

use rtl_store::{KernelName, Shape};
use rtl_testkit::{Program, Scratch, Trace};

use crate::readers::{self, Event};
use crate::{FORMATS, convert, sample, start_trace};

fn awkward_names() -> Vec<String> {
    let short = [
        "say \"hi\"",
        "C:\\path\\",
        "\\\"",
        "two\nlines\r\n",
        "tab\t, comma",
        "\x1b[2J",
        "\\xFF",
        "é日本🙂",
        "",
        " ",
        "=1+1",
        "+SUM(A1)",
        "-2",
        "@cmd",
        "'; DROP TABLE rocpd_string; --",
        "}]{",
        "123",
        "UserMarker",
        "$SUFFIX",
    ];
    short.into_iter().map(String::from).chain(["long ".repeat(13_108)]).collect()
}

/// What a reader of `format` should find, in its own spelling.
fn expected(trace: &Trace, format: &str) -> Vec<Event> {
    let mut events: Vec<Event> = trace.rows(
        "SELECT 'kernel', name, start_ns, end_ns FROM kernels WHERE end_ns NOT NULL
         UNION ALL SELECT 'copy', kind, start_ns, end_ns FROM copies WHERE end_ns NOT NULL
         UNION ALL SELECT 'marker', name, time_ns, time_ns FROM marks
         UNION ALL SELECT 'marker', name, r.start_ns, coalesce(r.end_ns, p.end_ns)
                   FROM ranges r JOIN processes p USING (process_id)
         UNION ALL SELECT 'call', name, c.start_ns, coalesce(c.end_ns, p.end_ns)
                   FROM calls c JOIN processes p USING (process_id)",
    );
    for (kind, name, ..) in &mut events {
        if kind == "copy" && ["csv", "rocprofv3", "rocpd"].contains(&format) {
            *name = format!("MEMORY_COPY_{}", name.replace("To", "_TO_").to_uppercase());
        } else if format == "csv" && name.starts_with(['=', '+', '-', '@']) {
            name.insert(0, '\'');
        }
    }
    events
}

/// Exports `trace.db`, whose kernels and copies all finished, to every format and reads each back.
fn assert_all_formats_agree(scratch: &Scratch) {
    for format in FORMATS {
        convert(scratch, format);
        let mut wanted = expected(&scratch.trace(), format);
        wanted.sort();
        let by_perfetto = ["perfetto", "pftrace"].contains(&format).then(|| readers::slices(scratch, format));
        let by_script = (format != "perfetto").then(|| readers::events(scratch, format));
        for mut found in by_perfetto.into_iter().chain(by_script) {
            found.sort();
            let difference = wanted.iter().zip(&found).find(|(wanted, found)| wanted != found);
            assert_eq!(difference, None, "{format}");
            assert_eq!(found.len(), wanted.len(), "{format}");
        }
    }
}

#[test]
#[ignore = "needs make venv and Node.js"]
fn two_hosts_with_awkward_names_read_back_from_every_format() {
    let scratch = Scratch::new();
    let mut first = start_trace(&scratch).steps(1000, 3, "");
    for (name, at) in awkward_names().iter().zip((10_001..).step_by(1000)) {
        let range_id = Some(first.range(name, [at, at + 900], |_| {}));
        first.mark(name, at + 1);
        first.kernel(name, [at + 2, at + 103, at + 407], |it| it.range_id = range_id);
    }
    let graph = Some(first.call("hip_runtime_api", "hipGraphLaunch", [50_000, 50_100], None));
    first.kernel("first node", [50_010, 50_200, 50_300], |it| it.call_id = graph);
    first.kernel("second node", [50_010, 50_300, 50_300], |it| it.call_id = graph);
    first.copy("HostToDevice", [50_020, 50_400, 50_500], |_| {});
    for (domain, name) in
        [("hsa_core_api", "hsa_init"), ("rccl_api", "ncclSend"), ("scratch_memory", "alloc")]
    {
        first.call(domain, name, [60_000, 60_100], None);
    }
    first.range("never closed", [70_000, 0], |it| (it.end_ns, it.unclosed) = (None, true));
    first.finish();
    fs::rename(scratch.join("trace.db"), scratch.join("a.db")).unwrap();
    let second =
        sample::Sample::new(&scratch.join("b.db"), sample::process("b", 4), sample::gpu("b", "0000:03:00.0"));
    second.steps(1005, 3, "").finish();
    scratch.rtl(["merge", "a.db", "b.db", "-o", "trace.db"]).ok();

    assert_all_formats_agree(&scratch);
}

#[test]
#[ignore = "needs ROCm, make venv and Node.js"]
fn a_real_run_reads_back_from_every_format() {
    let scratch = Scratch::new();
    let program = Program::new("examples/api_tour.hip").linked().hsa().build();
    scratch.run(program).traced(&["--sys-trace", "--no-export"]).ok();
    for view in ["kernels", "ranges", "marks", "calls"] {
        assert!(scratch.trace().count(view) > 0, "{view}");
    }
    assert_all_formats_agree(&scratch);
}

#[test]
fn csv_has_rocprofv3s_headers_and_statistics() {
    let scratch = Scratch::new();
    let mut trace = start_trace(&scratch);
    for (name, at, length) in [("gemm", 100, 10), ("gemm", 200, 20), ("gemm", 300, 30), ("=fill", 400, 140)] {
        trace.kernel(name, [at - 1, at, at + length], |_| {});
    }
    trace.mark("here", 7);
    trace.finish();
    convert(&scratch, "csv");

    let lines = |name: &str| {
        let text = fs::read_to_string(scratch.join("csv").join(name)).unwrap();
        Vec::from_iter(text.lines().take(3).map(|line| line.replace('"', "")))
    };
    assert_eq!(
        lines("kernel_stats.csv"),
        [
            "Name,Calls,TotalDurationNs,AverageNs,Percentage,MinNs,MaxNs,StdDev",
            "'=fill,1,140,140.0,70.0,140,140,0.0",
            "gemm,3,60,20.0,30.0,10,30,10.0"
        ]
    );
    assert_eq!(
        lines("kernel_trace.csv")[..2],
        [
            "Kind,Agent_Id,Queue_Id,Stream_Id,Thread_Id,Dispatch_Id,Kernel_Id,Kernel_Name,Correlation_Id,\
             Start_Timestamp,End_Timestamp,LDS_Block_Size,Scratch_Size,VGPR_Count,Accum_VGPR_Count,SGPR_Count,\
             Workgroup_Size_X,Workgroup_Size_Y,Workgroup_Size_Z,Grid_Size_X,Grid_Size_Y,Grid_Size_Z",
            "KERNEL_DISPATCH,Agent 0,1,0,700,1,1,gemm,2,100,110,0,0,0,0,0,64,1,1,512,2,1"
        ]
    );
    assert_eq!(
        lines("marker_api_trace.csv"),
        [
            "Domain,Function,Process_Id,Thread_Id,Correlation_Id,Start_Timestamp,End_Timestamp",
            "MARKER_CORE_RANGE_API,here,700,700,1,7,7"
        ]
    );
}

#[test]
fn rpd_links_each_op_to_an_api_row_and_has_markers_in_both_string_tables() {
    let scratch = Scratch::new();
    let mut trace = start_trace(&scratch).steps(1000, 1, "");
    trace.kernel("without a call", [3000, 3100, 3200], |_| {});
    trace.finish();
    convert(&scratch, "rpd");

    let rpd = Trace::open(scratch.join("rpd"));
    let links: Vec<(String, String, i64)> = rpd.rows(
        "SELECT description, apiName, api.start FROM op
         LEFT JOIN rocpd_api_ops ON op_id = op.id LEFT JOIN api ON api.id = api_id ORDER BY op.start",
    );
    let wanted = [
        ("gemm", "hipLaunchKernel", 1030),
        ("DeviceToHost", "hipMemcpy", 1600),
        ("without a call", "KernelLaunch", 3000),
    ];
    assert_eq!(links, wanted.map(|(op, api, start)| (op.into(), api.into(), start)));
    for table in ["rocpd_string", "rocpd_ustring"] {
        let markers = format!(
            "SELECT string FROM rocpd_api a JOIN {table} s ON s.id = args_id JOIN api ON api.id = a.id WHERE apiName = 'UserMarker' ORDER BY a.start"
        );
        assert_eq!(rpd.column::<String>(&markers), ["step", "decode", "token"]);
    }
    assert_eq!(rpd.one::<String>("SELECT value FROM rocpd_metadata WHERE tag = 'schema_version'"), "3");
    assert_eq!(rpd.count("top JOIN busy"), 3);
}

#[test]
fn rocpd_keeps_its_keys_and_each_kernels_range_stream_and_call() {
    let scratch = Scratch::new();
    start_trace(&scratch).steps(1000, 1, "").finish();
    convert(&scratch, "rocpd");

    let rocpd = Trace::open(scratch.join("rocpd"));
    assert_eq!(rocpd.count("pragma_foreign_key_check"), 0);
    let kernel = "SELECT region || ' ' || stream || ' ' || call.name || ' ' || kernels.pid
                  FROM kernels JOIN regions call USING (stack_id)";
    assert_eq!(rocpd.one::<String>(kernel), "decode compute hipLaunchKernel 700");
    assert_eq!(rocpd.one::<String>("SELECT src_agent_type || dst_agent_type FROM memory_copies"), "GPUCPU");
    assert_eq!(rocpd.one::<f64>("SELECT total_duration FROM top_kernels"), 0.402);
}

#[test]
fn overloads_go_by_their_signatures() {
    let scratch = Scratch::new();
    let mut trace = start_trace(&scratch);
    for (symbol, at) in [("_Z2ovPi", 100), ("_Z2ovPf", 200), ("_Z5alonePi", 300)] {
        let symbol_id = trace.writer.symbol(&KernelName::from_symbol(symbol)).unwrap();
        let shape_id = trace.writer.shape(Shape { symbol_id, ..Shape::default() }).unwrap();
        trace.kernel("", [at, at + 1, at + 9], |it| it.shape_id = shape_id);
    }
    trace.finish();
    FORMATS.into_iter().for_each(|format| drop(convert(&scratch, format)));

    let names = ["ov(int*)", "ov(float*)", "alone"];
    for file in ["perfetto", "pftrace", "rocprofv3", "csv/kernel_trace.csv", "csv/kernel_stats.csv"] {
        let text = String::from_utf8_lossy(&fs::read(scratch.join(file)).unwrap()).into_owned();
        assert!(names.iter().all(|name| text.contains(name)), "{file}");
    }
    for (file, query) in [
        ("rpd", "SELECT description FROM op ORDER BY start"),
        ("rpd", "SELECT kernelName FROM kernel ORDER BY start"),
        ("rocpd", "SELECT name FROM kernels ORDER BY start"),
    ] {
        assert_eq!(Trace::open(scratch.join(file)).column::<String>(query), names);
    }
    scratch.rtl(["diff", "trace.db", "rpd", "--fail-over", "0"]).ok();
}

#[test]
fn formats_that_need_an_end_time_say_what_they_left_out() {
    let scratch = Scratch::new();
    let mut trace = start_trace(&scratch).steps(1000, 1, "");
    trace.kernel("hung", [5000, 0, 0], |it| (it.start_ns, it.end_ns) = (None, None));
    trace.copy("HostToDevice", [5001, 0, 0], |it| (it.start_ns, it.end_ns) = (None, None));
    trace.finish();
    let told =
        FORMATS.into_iter().filter(|format| convert(&scratch, format).contains("left out 2 unfinished"));
    assert_eq!(Vec::from_iter(told), ["csv", "rocprofv3", "rpd", "rocpd"]);
}

mod slow {
    use super::*;

    #[test]
    #[ignore = "needs make venv and Node.js"]
    fn a_trace_without_events_reads_back_from_every_format() {
        let scratch = Scratch::new();
        start_trace(&scratch).finish();
        assert_all_formats_agree(&scratch);
    }
}
