//! HIP and RCCL calls under `rtl trace`.

mod hip;
mod rccl;
mod switches;

use std::path::PathBuf;

use rtl_testkit::{Program, Run, Scratch};

fn program(file: &str) -> Program {
    Program::new(format!("tests/domains/programs/{file}"))
}

fn opener() -> Program {
    program("opener.c").flags(["-ldl"])
}

fn with_domains<'a>(run: Run<'a>, domains: &str) -> Run<'a> {
    run.traced(&["--no-export", "--domains", domains])
}

/// Each call as `name(args)`, in order.
fn calls(scratch: &Scratch) -> Vec<String> {
    scratch.trace().column("SELECT name || '(' || args || ')' FROM calls ORDER BY start_ns")
}

fn names(scratch: &Scratch) -> Vec<String> {
    scratch.trace().column("SELECT name FROM calls ORDER BY start_ns")
}

/// The library of wrappers, if `rtl trace` preloads it for these domains.
fn wrappers(scratch: &Scratch, domains: &str) -> Option<PathBuf> {
    let preloads = with_domains(scratch.run("printenv").arg("LD_PRELOAD"), domains).ok().stdout;
    preloads.trim().split(':').find(|path| path.ends_with("librtl_wrappers.so")).map(PathBuf::from)
}

#[test]
fn the_wrappers_are_preloaded_only_for_their_domains() {
    let scratch = Scratch::new();
    assert_eq!(wrappers(&scratch, "marker_api,kernel_dispatch,memory_copy,hsa_api,scratch_memory"), None);
    for domain in ["hip_runtime_api", "hip_compiler_api", "rccl_api"] {
        assert!(wrappers(&scratch, domain).is_some(), "{domain}");
    }
}

#[test]
fn a_program_that_probes_for_hip_or_rccl_is_not_fooled() {
    let (scratch, opener) = (Scratch::new(), opener().build());
    let probe =
        || scratch.run(&opener).args(["probe", "hipMalloc", "__hipRegisterFatBinary", "ncclSend", "puts"]);
    let expected = "weak 0\nhipMalloc missing missing missing\n__hipRegisterFatBinary missing missing missing\n\
                    ncclSend missing missing missing\nputs found found found\n";
    assert_eq!(probe().ok().stdout, expected);
    assert_eq!(probe().traced(&["--no-export", "--sys-trace"]).ok().stdout, expected);
}

/// It looks up the C library's functions with `dlsym` before it is ready for any of them.
#[test]
#[ignore = "needs libasan"]
fn address_sanitizer_starts_behind_the_wrappers() {
    let (scratch, opener) = (Scratch::new(), opener().flags(["-fsanitize=address"]).build());
    let probe = scratch.run(opener).args(["probe", "ncclSend"]).env("ASAN_OPTIONS", "detect_leaks=0");
    let output = with_domains(probe.without_simgpu(), "rccl_api").ok();
    assert_eq!(output.stdout, "weak 0\nncclSend missing missing missing\n");
}
