//! LLVM 19's OpenMP offload, which runs on HSA without HIP.

use rtl_testkit::{Scratch, library_dir, root};

use crate::PATIENCE;
use crate::truth::whole_trace;

const DEVICE_LIBRARIES: &str = "--rocm-device-lib-path=/usr/lib/x86_64-linux-gnu/amdgcn/bitcode";

#[test]
#[ignore = "needs clang-19 and libomp-19-dev"]
fn target_regions_have_their_names_and_copies_their_directions() {
    let scratch = Scratch::new();
    let folder = library_dir().display().to_string();
    let compile =
        scratch.run("clang-19").without_simgpu().arg(root().join("tests/clients/programs/offload.c"));
    let compile =
        compile.args(["-O2", "-fopenmp", "--offload-arch=gfx90a", DEVICE_LIBRARIES, "-o", "offload", "-I"]);
    let link =
        [format!("-L{folder}"), format!("-Wl,-rpath,{folder}:/usr/lib/llvm-19/lib"), "-lroctx_rtl".into()];
    compile.arg(root().join("include")).args(link).timeout(PATIENCE).ok();

    let run = scratch.run("./offload").env("OMP_TARGET_OFFLOAD", "mandatory");
    run.traced(&["--no-export", "--domains", "marker_api,kernel_dispatch,memory_copy"])
        .timeout(PATIENCE)
        .ok();
    let trace = whole_trace(&scratch);
    let kernels: Vec<String> = trace.column("SELECT name FROM kernels WHERE range_id ORDER BY id");
    assert_eq!(kernels, ["scale:9", "clear:14"].repeat(3));
    let copies: Vec<String> = trace.column(
        "SELECT count(*) || ' ' || kind || ' of ' || bytes FROM copies WHERE range_id GROUP BY kind, bytes",
    );
    let expected = [
        "3 DeviceToHost of 400",
        "3 DeviceToHost of 4194304",
        "3 HostToDevice of 400",
        "3 HostToDevice of 4194304",
    ];
    assert_eq!(copies, expected);
}
