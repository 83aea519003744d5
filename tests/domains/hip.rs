//! HIP's calls, on the real runtime.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rtl_testkit::{Output, Rocm, Run, Scratch};

use crate::{calls, names, opener, program, with_domains, wrappers};

fn run<'a>(scratch: &'a Scratch, case: &str) -> Run<'a> {
    scratch.run(program("calls.hip").linked().build()).arg(case)
}

fn hip() -> PathBuf {
    Rocm::chosen().library_dir().join("libamdhip64.so")
}

/// Puts the addresses that the program printed in the place of their names.
fn with_addresses(text: &str, output: &Output) -> String {
    let addresses = output.stdout.lines().filter_map(|line| line.split_once(' '));
    addresses
        .fold(text.into(), |text, (name, address)| text.replace(&format!("={name}"), &format!("={address}")))
}

#[test]
#[ignore = "needs ROCm"]
fn the_known_calls_are_found_inside_the_selection_and_linked_to_what_they_caused() {
    let scratch = Scratch::new();
    let domains = "marker_api,kernel_dispatch,memory_copy,hip_runtime_api";
    let output = with_domains(run(&scratch, "known").env("RTL_SELECTED_REGIONS", "selected"), domains).ok();
    let expected = [
        "hipMalloc(bytes=4096)",
        "hipMemcpyAsync(dst=DEVICE, src=HOST, bytes=4194304, kind=HostToDevice, stream=STREAM)",
        "hipLaunchKernel(function=PLAIN, grid=2x3x4, block=5x6x7, shared=128, stream=STREAM)",
        "hipExtLaunchKernel(function=WITH_EVENTS, grid=8x1x1, block=9x1x1, shared=0, stream=0x0, start=START, \
         stop=STOP, flags=0)",
        "hipGraphLaunch(executable=GRAPH, stream=STREAM)",
        "hipStreamSynchronize(stream=STREAM)",
        "hipMemcpy(dst=HOST, src=DEVICE, bytes=2097152, kind=DeviceToHost)",
        "hipFree(address=EXTRA)",
    ];
    assert_eq!(calls(&scratch), expected.map(|call| with_addresses(call, &output)));

    let trace = scratch.trace();
    let inside = "calls c JOIN ranges r ON r.id = c.range_id
                  WHERE r.start_ns <= c.start_ns AND c.start_ns <= c.end_ns AND c.end_ns <= r.end_ns";
    assert_eq!(trace.count(inside), expected.len());

    let kernels = trace.column::<String>(
        "SELECT k.name || ' by ' || c.name || ' on ' || coalesce(s.name, 'another') FROM kernels k
         JOIN calls c ON c.id = k.call_id JOIN streams s ON s.stream = k.stream
         WHERE k.name NOT LIKE '__amd%' ORDER BY k.launch_ns",
    );
    let replay = "captured by hipGraphLaunch on compute";
    let launches = ["plain by hipLaunchKernel on compute", "with_events by hipExtLaunchKernel on another"];
    assert_eq!(kernels, [launches, [replay; 2]].concat());

    let copies = trace.column::<String>(
        "SELECT y.kind || ' ' || y.bytes || ' by ' || c.name FROM copies y
         LEFT JOIN calls c ON c.id = y.call_id ORDER BY y.start_ns",
    );
    // ROCm 7.2 makes the second copy with a kernel.
    let by_kernel = trace.count("kernels k JOIN calls c ON c.id = k.call_id WHERE c.name = 'hipMemcpy'");
    assert_eq!(by_kernel, usize::from(Rocm::chosen() == Rocm::V7_2));
    let both = ["HostToDevice 4194304 by hipMemcpyAsync", "DeviceToHost 2097152 by hipMemcpy"];
    assert_eq!(copies, both[..2 - by_kernel]);

    let counts = ["rocpd_api", "rocpd_copyapi"].map(|view| trace.count(view));
    assert_eq!(counts, [expected.len(), copies.len()]);
    assert_eq!(trace.count("rocpd_kernelapi WHERE workgroupX = 5"), 1);
}

#[test]
#[ignore = "needs ROCm"]
fn the_compilers_calls_are_a_domain_of_their_own() {
    let scratch = Scratch::new();
    with_domains(run(&scratch, "known"), "hip_compiler_api").ok();
    let trace = scratch.trace();
    assert_eq!(trace.count("calls WHERE domain != 'hip_compiler_api'"), 0);
    let count = |name| trace.count(&format!("calls WHERE name = '__hip{name}'"));
    let names = ["RegisterFatBinary", "RegisterFunction", "PushCallConfiguration", "PopCallConfiguration"];
    assert_eq!(names.map(count), [1, 4, 5, 5]);
    assert_eq!(trace.count("calls WHERE args LIKE 'grid=2x3x4, block=5x6x7, shared=128, stream=%'"), 1);
}

#[test]
#[ignore = "needs ROCm"]
fn a_planted_synchronize_is_named_as_the_cause_of_a_slow_step() {
    let scratch = Scratch::new();
    let stalled = run(&scratch, "slow").envs([("SIMGPU_STALL_GRID", "77"), ("SIMGPU_STALL_MS", "500")]);
    stalled.traced(&["--no-export", "--mode", "hip", "-r", "step *"]).ok();
    let report = scratch.rtl(["regions", "trace.db"]).ok().stdout;
    let slow = report.lines().skip_while(|line| !line.starts_with("Slow instances"));
    let step = slow.skip_while(|line| !line.contains("step 17")).take(2).collect::<String>();
    assert!(step.contains("hipDeviceSynchronize"), "{report}");
}

#[test]
#[ignore = "needs ROCm"]
fn hip_is_found_when_it_was_opened_locally() {
    let (scratch, opener) = (Scratch::new(), opener().hsa().build());
    let plugin = program("hip_plugin.c").shared("libplugin.so").hsa().flags(["-lamdhip64"]).build();
    with_domains(scratch.run(&opener).arg("call").arg(plugin).arg("run"), "hip_runtime_api").ok();
    // HIP's own call of hipHostMalloc is not among them.
    assert_eq!(names(&scratch), ["hipMalloc", "hipMallocHost", "hipMemcpy", "hipDeviceSynchronize"]);
}

#[test]
#[ignore = "needs ROCm"]
fn functions_from_dlsym_and_hip_get_proc_address_are_recorded() {
    let (scratch, opener) = (Scratch::new(), opener().hsa().build());
    let mut ways = vec![scratch.run(&opener).arg("call").arg(hip()).arg("hipDeviceSynchronize")];
    ways.extend((Rocm::chosen() > Rocm::V5_2).then(|| scratch.run(&opener).arg("lookup").arg(hip())));
    for way in ways {
        with_domains(way, "hip_runtime_api").ok();
        assert_eq!(names(&scratch), ["hipDeviceSynchronize"]);
    }
}

/// A wrapper under another version would be passed over in silence.
#[test]
#[ignore = "needs ROCm"]
fn every_wrapper_has_the_symbol_version_of_the_real_function() {
    let scratch = Scratch::new();
    let versions = |library: &Path| -> BTreeMap<String, String> {
        let listed = scratch.run("nm").args(["-D", "--defined-only"]).arg(library).ok().stdout;
        let symbols = listed.lines().filter_map(|line| line.rsplit(' ').next()?.split_once('@'));
        symbols.map(|(name, version)| (name.into(), version.trim_start_matches('@').into())).collect()
    };
    let (mut ours, mut real) = (versions(&wrappers(&scratch, "hip_runtime_api").unwrap()), versions(&hip()));
    ours.retain(|name, version| {
        let is_too_new = Rocm::chosen() < Rocm::V7_2 && !real.contains_key(name);
        version.starts_with("hip_") && !is_too_new
    });
    real.retain(|name, _| ours.contains_key(name));
    assert!(ours.len() > 90, "{ours:?}");
    assert_eq!(ours, real);
}
