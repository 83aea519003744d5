//! What `rtl convert` writes in rocprofv3's formats, `rtl` reads back.

use rtl_store::{KernelName, Shape};
use rtl_testkit::{Scratch, Trace};

use crate::sample::WORKER;
use crate::{convert, start_trace};

const CONTENT: [&str; 5] = [
    "SELECT printf('%s %d %d %d %d %d %d %d %s %d', k.name, k.tid, gpu, k.start_ns, k.end_ns, grid_x, vgprs, sgprs, r.name,
                   k.cross_thread) FROM kernels k LEFT JOIN ranges r ON r.id = range_id ORDER BY k.start_ns",
    "SELECT printf('%s %d %d %d %s', r.name, r.tid, r.start_ns, r.end_ns, up.name)
     FROM ranges r LEFT JOIN ranges up ON up.id = r.parent_id ORDER BY r.start_ns",
    "SELECT printf('%s %d %d %s', kind, gpu, c.start_ns, r.name) FROM copies c LEFT JOIN ranges r ON r.id = range_id",
    "SELECT printf('%s %s %d', domain, name, start_ns) FROM calls",
    "SELECT printf('%s %d', name, time_ns) FROM marks",
];

#[test]
fn each_of_rocprofv3s_formats_gives_the_same_kernels_and_ranges() {
    let scratch = Scratch::new();
    let mut trace = start_trace(&scratch).steps(1000, 3, "");
    let symbol_id = trace.writer.symbol(&KernelName::from_symbol("_Z5scaleIfEvPT_")).unwrap();
    let shape =
        Shape { symbol_id, grid_x: 64, vgprs: Some(24), agprs: Some(0), sgprs: Some(32), ..Shape::default() };
    let shape_id = trace.writer.shape(shape).unwrap();
    // These have no calls, and run while another range is open.
    let range_id = Some(trace.range("=a, \"b\"\n", [5000, 5100], |_| {}));
    trace.range("later", [5200, 5900], |_| {});
    trace.kernel("", [5010, 5300, 5400], |it| (it.range_id, it.shape_id) = (range_id, shape_id));
    trace.kernel("helper", [5020, 5400, 5500], |it| {
        (it.range_id, it.thread_id, it.cross_thread) = (range_id, WORKER, true)
    });
    trace.copy("HostToDevice", [5030, 5500, 5600], |it| it.range_id = range_id);
    trace.kernel("outside", [5150, 5600, 5700], |_| {});
    trace.finish();

    let content = |file| CONTENT.map(|sql| Trace::open(scratch.join(file)).column::<String>(sql));
    for format in ["csv", "rocprofv3", "rocpd"] {
        convert(&scratch, format);
        scratch.rtl(["merge", format, "-o", "again.db"]).ok();
        assert_eq!(content("again.db"), content("trace.db"), "{format}");
    }
}

#[test]
fn rocpd_has_the_views_of_a_real_one() {
    let scratch = Scratch::new();
    start_trace(&scratch).steps(1000, 2, "").finish();
    convert(&scratch, "rocpd");
    let rocpd = Trace::open(scratch.join("rocpd"));
    let counts = [
        ("processes WHERE hostname = 'a' AND pid = 700", 1),
        ("threads WHERE pid = 700", 2),
        ("top", 6),
        ("busy WHERE type = 'GPU' AND GpuTime = 804 AND WallTime = 1579", 1),
        ("kernel_symbols WHERE formatted_kernel_name = 'gemm(int)'", 1),
        ("code_objects", 1),
        ("regions_and_samples", 10),
        ("region_args", 4),
        ("events_args", 4),
        ("pmc_info, pmc_events, counters_collection, stream_args, memory_allocations, scratch_memory", 0),
    ];
    counts.iter().for_each(|&(view, count)| assert_eq!(rocpd.count(view), count, "{view}"));
}
