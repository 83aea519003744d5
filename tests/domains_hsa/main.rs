//! The domains that are recorded through HSA's tables: copies, HSA calls and scratch events.

use rtl_testkit::{Output, Program, Rocm, Run, Scratch, Trace, WayIn};

fn program(source: &str) -> Program {
    Program::new(format!("tests/domains_hsa/programs/{source}")).linked()
}

/// Records `domains` inside the range "on".
fn selected<'s>(scratch: &'s Scratch, program: Program, domains: &str) -> Run<'s> {
    let settings = [("RTL_DOMAINS", domains), ("RTL_SELECTED_REGIONS", "on")];
    scratch.run(program.build()).envs(settings).via(WayIn::Linked)
}

fn known_calls(scratch: &Scratch, domains: &str) -> Trace {
    selected(scratch, program("calls.c").hsa(), domains).ok();
    scratch.trace()
}

/// Checks that each row of `view` belongs to the one range, and began and ended inside it.
#[track_caller]
fn assert_inside_the_range(trace: &Trace, view: &str) {
    assert_eq!(trace.column::<String>("SELECT name FROM ranges"), ["on"]);
    let inside = format!(
        "{view} v JOIN ranges r ON r.id = v.range_id
         WHERE r.tid = v.tid AND r.start_ns <= v.start_ns AND v.start_ns <= v.end_ns AND v.end_ns <= r.end_ns"
    );
    assert_eq!(trace.count(&inside), trace.count(view));
}

fn copies(trace: &Trace) -> Vec<String> {
    trace.column("SELECT kind || ' ' || bytes FROM copies ORDER BY launch_ns")
}

/// Each call with its arguments, but for the addresses.
fn calls(trace: &Trace) -> Vec<String> {
    let describe = |(domain, name, args): (String, String, String)| {
        let args =
            Vec::from_iter(args.split(", ").filter(|it| !it.contains("=0x") || it.starts_with("flags")));
        format!("{domain} {name}({})", args.join(", "))
    };
    trace.rows("SELECT domain, name, args FROM calls ORDER BY start_ns").into_iter().map(describe).collect()
}

#[test]
#[ignore = "needs ROCm"]
fn hips_copies_are_timed_inside_the_selection_only() {
    let scratch = Scratch::new();
    selected(&scratch, program("copies.hip"), "marker_api,memory_copy").env("SIMGPU_GPUS", "2").ok();
    let trace = scratch.trace();
    let mut expected = Vec::from_iter((0..100).map(|extra| format!("HostToDevice {}", (1 << 20) + extra)));
    // On this GPU, HIP 7.2 makes the copy to the host with a kernel.
    expected.extend((Rocm::chosen() < Rocm::V7_2).then(|| format!("DeviceToHost {}", 3 << 20)));
    assert_eq!(copies(&trace), expected);
    assert_inside_the_range(&trace, "copies");

    let overlaps = "copies a JOIN copies b WHERE a.launch_ns < b.launch_ns AND a.end_ns > b.start_ns + 20";
    assert_eq!(trace.count(overlaps), 0, "one stream's copies run one after another");
    let gpus = "SELECT DISTINCT pci_address FROM copies JOIN gpus USING (gpu)";
    assert_eq!(trace.column::<String>(gpus), ["0000:11:00.0"]);
}

#[test]
#[ignore = "needs ROCm"]
fn every_accepted_copy_is_timed_though_its_signal_is_reused_at_once() {
    let trace = known_calls(&Scratch::new(), "marker_api,memory_copy");
    assert_eq!(copies(&trace), ["HostToDevice 4096", "DeviceToHost 2048", "HostToDevice 512"]);
    assert_inside_the_range(&trace, "copies");
    assert_eq!((trace.count("calls"), trace.count("kernels")), (0, 0));
}

const WAIT: &str = "hsa_core_api hsa_signal_wait_scacquire(condition=lt, value=1)";
const KNOWN_CALLS: [&str; 13] = [
    "hsa_core_api hsa_queue_create(size=128, kind=single)",
    "hsa_api hsa_amd_queue_set_priority(priority=high)",
    WAIT,
    "hsa_core_api hsa_queue_destroy()",
    "hsa_api hsa_amd_memory_pool_allocate(bytes=8192)",
    "hsa_api hsa_amd_memory_async_copy(bytes=4096)",
    WAIT,
    "hsa_api hsa_amd_memory_async_copy(bytes=2048)",
    WAIT,
    "hsa_api hsa_amd_memory_async_copy_rect(kind=HostToDevice)",
    WAIT,
    "hsa_api hsa_amd_memory_async_copy(bytes=1)",
    "hsa_api hsa_amd_memory_pool_free()",
];

#[test]
#[ignore = "needs ROCm"]
fn the_programs_calls_are_recorded_and_none_of_the_tracers() {
    let trace = known_calls(&Scratch::new(), "marker_api,kernel_dispatch,memory_copy,hsa_api");
    assert_eq!(calls(&trace), KNOWN_CALLS);
    assert_inside_the_range(&trace, "calls");
    assert_eq!((trace.count("kernels WHERE end_ns"), trace.count("copies WHERE end_ns")), (1, 3));
}

#[test]
#[ignore = "needs ROCm"]
fn the_core_domain_leaves_out_amds_extensions() {
    let trace = known_calls(&Scratch::new(), "hsa_core_api");
    assert_eq!(
        calls(&trace),
        Vec::from_iter(KNOWN_CALLS.into_iter().filter(|it| it.starts_with("hsa_core")))
    );
}

#[test]
#[ignore = "needs ROCm"]
fn by_default_there_are_no_calls_or_copies() {
    let trace = known_calls(&Scratch::new(), "");
    assert_eq!((trace.count("kernels"), trace.count("calls"), trace.count("copies")), (1, 0, 0));
}

fn scratch_events(scratch: &Scratch, arguments: &[&str]) -> Output {
    selected(scratch, program("scratch.c"), "marker_api,kernel_dispatch,scratch_memory").args(arguments).ok()
}

#[test]
fn scratch_events_are_recorded_and_passed_on() {
    let scratch = Scratch::new();
    assert_eq!(scratch_events(&scratch, &[]).stdout, "the earlier tool saw 65536 bytes\n".repeat(2));
    let expected = [
        "scratch_memory scratch_alloc(queue=1, flags=0x1, bytes=65536)",
        "scratch_memory scratch_free(queue=1, flags=0x2)",
        "scratch_memory scratch_async_reclaim(queue=1, flags=0x0)",
    ];
    assert_eq!(calls(&scratch.trace()), expected);
    assert_inside_the_range(&scratch.trace(), "calls");
}

#[test]
fn a_runtime_without_scratch_events_says_so() {
    let stderr = scratch_events(&Scratch::new(), &["6.0"]).stderr;
    assert!(stderr.contains("scratch_memory is left out"), "{stderr}");
}
