//! Folded stacks and pprof, each read by a program that others wrote.

use rtl_testkit::{Scratch, WayIn, python};

/// Kernels of 5 us: two in a range whose name holds the separators of folded stacks, and one outside.
pub fn traced() -> Scratch {
    let scratch = Scratch::new();
    let script = r"range a\x3b b\x0a 7x { repeat 2 { kernel A } }; kernel B; sync";
    scratch.play_via(WayIn::Launcher, script).env("RTL_STACKS", "1").ok();
    scratch
}

#[test]
#[ignore = "needs ROCm and gprof2dot"]
fn gprof2dot_reads_the_folded_stacks() {
    let scratch = traced();
    scratch.rtl(["convert", "trace.db", "-f", "folded"]).ok();
    let script = "import gprof2dot, json
functions = gprof2dot.CollapseParser(open('trace.folded')).parse().functions.values()
print(json.dumps({it.name: [it[gprof2dot.SAMPLES], list(it.calls)] for it in functions}))";
    let read = scratch.run(python()).without_simgpu().args(["-c", script]).ok().json();
    let trace = scratch.trace();
    let time_of = |name: &str| {
        trace.one::<i64>(&format!("SELECT sum(end_ns - start_ns) FROM kernels WHERE name = '{name}'"))
    };
    assert!(
        read["kernel_A"][0] == time_of("kernel_A") && read["kernel_B"][0] == time_of("kernel_B"),
        "{read:#}"
    );
    assert_eq!(read[r"[a, b\n 7x]"][1], serde_json::json!(["main"]), "{read:#}");

    let refused = scratch.rtl(["convert", "trace.db", "--host"]).output();
    assert!(refused.code() == 1 && refused.stderr.contains("-f folded"), "{}", refused.stderr);
}
