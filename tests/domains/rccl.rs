//! RCCL's calls, against a stand-in that prints what it is given.

use std::fs;
use std::path::PathBuf;

use rtl_testkit::{Program, Run, Scratch, WayIn};

use crate::{calls, names, opener, program, with_domains};

const ROUND: [&str; 6] = [
    "ncclAllReduce(count=8589934592, type=bfloat16, op=avg, comm=0xc0, stream=0x50)",
    "ncclReduce(count=3, type=77, op=max, root=5, comm=0xc0, stream=0x0)",
    "ncclSend(count=10, type=float32, peer=3, comm=0xc0, stream=0x50)",
    "ncclRecv(count=20, type=int8, peer=-1, comm=0xc0, stream=0x60)",
    "ncclAllToAll(count=30, type=float16, comm=0xc0, stream=0x50)",
    "ncclGroupEnd()",
];

fn rccl() -> PathBuf {
    program("rccl.c").shared("librccl.so").build()
}

fn user() -> Program {
    program("rccl_user.c").flags([rccl().display().to_string(), "-O2".into()])
}

/// The stand-in and its user see the same arguments, results and `errno` as they do untraced.
#[track_caller]
fn assert_unchanged<'a>(run: impl Fn() -> Run<'a>, domains: &str) {
    let plain = run().ok().stdout;
    assert!(plain.contains("ncclGroupEnd errno="), "{plain}");
    assert_eq!(with_domains(run(), domains).ok().stdout, plain);
}

#[test]
fn collectives_are_recorded_with_count_type_and_peer() {
    let (scratch, user) = (Scratch::new(), user().build());
    assert_unchanged(|| scratch.run(&user), "rccl_api");
    assert_eq!(calls(&scratch), ROUND.repeat(2));
    assert_eq!(scratch.trace().count("calls WHERE domain = 'rccl_api' AND end_ns >= start_ns"), 12);
}

#[test]
fn a_domain_that_is_off_records_and_changes_nothing() {
    let (scratch, user) = (Scratch::new(), user().build());
    assert_unchanged(|| scratch.run(&user), "hip_runtime_api");
    assert_eq!(scratch.trace().count("calls"), 0);
}

#[test]
fn a_library_that_was_opened_locally_is_found() {
    let (scratch, opener, plugin) = (Scratch::new(), opener().build(), user().shared("libuser.so").build());
    let call = |function| scratch.run(&opener).arg("call").arg(&plugin).arg(function);
    assert_unchanged(|| call("run"), "rccl_api");
    assert_eq!(calls(&scratch), ROUND.repeat(2));

    assert_unchanged(|| call("tail_call"), "rccl_api");
    assert_eq!(names(&scratch), ["ncclGroupEnd"]);
}

#[test]
fn a_function_from_dlsym_is_recorded() {
    let (scratch, opener) = (Scratch::new(), opener().build());
    assert_unchanged(|| scratch.run(&opener).arg("call").arg(rccl()).arg("ncclGroupEnd"), "rccl_api");
    assert_eq!(names(&scratch), ["ncclGroupEnd"]);
}

#[test]
fn the_users_own_wrapper_is_still_called() {
    let (scratch, user) = (Scratch::new(), user().build());
    let shim = program("shim.c").shared("libshim.so").flags(["-ldl"]).build();
    let run = || scratch.run(&user).preload(&shim);
    assert!(run().ok().stdout.contains("shim\nncclGroupEnd"));
    assert_unchanged(run, "rccl_api");
    assert_eq!(calls(&scratch), ROUND.repeat(2));
}

/// As when a Python package opens the system's RCCL beside the one that PyTorch bundles.
#[test]
fn a_second_copy_that_is_used_through_dlsym_gets_only_its_own_calls() {
    let (scratch, opener, plugin) = (Scratch::new(), opener().build(), user().shared("libuser.so").build());
    let second = program("rccl.c").shared("librccl.so").flags(["-DCOPY=2"]).build();
    let run = || {
        let steps = [(&second, "ncclGroupEnd"), (&plugin, "run"), (&rccl(), "ncclGroupEnd")];
        steps.iter().fold(scratch.run(&opener).arg("call"), |run, (library, name)| run.arg(library).arg(name))
    };
    assert_unchanged(run, "rccl_api");
    assert_eq!(calls(&scratch), [&["ncclGroupEnd()"][..], &ROUND, &ROUND].concat());
}

#[test]
fn a_preset_and_amds_variable_choose_domains_too() {
    let (scratch, user) = (Scratch::new(), user().build());
    let preset = r#"{"metadata": {"name": "x"}, "domains": {"rocm": {"enabled": true, "api_domains": {
        "rccl_api": {"enabled": true}, "rocdecode_api": {"enabled": true}}}}}"#;
    fs::write(scratch.join("preset.json"), format!("\u{feff}{}", preset.replace('\n', "\r\n"))).unwrap();
    let by_preset = scratch.run(&user).traced(&["--no-export", "--preset", "preset.json"]);
    let by_variable = scratch.run(&user).env("ROCPROFSYS_ROCM_DOMAINS", "rccl_api,rocdecode_api");
    for run in [by_preset, by_variable.via(WayIn::Launcher)] {
        let output = run.ok();
        assert!(output.messages()[0].contains("'rocdecode_api' is not supported"), "{output:?}");
        assert_eq!(calls(&scratch), ROUND.repeat(2));
        fs::remove_file(scratch.join("trace.db")).unwrap();
    }
}

#[test]
fn a_preset_without_rocm_gives_the_defaults_and_an_endless_one_is_refused() {
    let scratch = Scratch::new();
    let with_preset =
        |path| scratch.run("printenv").arg("RTL_DOMAINS").traced(&["--no-export", "--preset", path]);
    for preset in [r#"{"domains": {"gpu": {"enabled": true}}}"#, r#"{"tracing": {"enabled": true}}"#] {
        fs::write(scratch.join("preset.json"), preset).unwrap();
        assert_eq!(with_preset("preset.json").ok().stdout, "marker_api,kernel_dispatch\n");
    }
    let output = with_preset("/dev/zero").output();
    assert!(output.code() != 0 && output.stderr.contains("larger than 1 MiB"), "{output:?}");
}

#[test]
fn a_program_that_only_links_the_library_is_told_why_it_gets_no_calls() {
    let (scratch, user) = (Scratch::new(), user().linked().build());
    let output = scratch.run(&user).env("RTL_DOMAINS", "rccl_api").ok();
    assert_eq!(output.stdout, scratch.run(&user).ok().stdout);
    assert!(output.messages()[0].contains("rccl_api can be recorded only under `rtl trace`"), "{output:?}");
}

#[test]
fn a_child_whose_preloads_were_replaced_is_told_so() {
    let (scratch, user) = (Scratch::new(), user().linked().build());
    let output = with_domains(scratch.run("env").arg("LD_PRELOAD=").arg(&user), "rccl_api").ok();
    assert!(output.messages()[0].contains("only if LD_PRELOAD keeps"), "{output:?}");
}

/// As rocBLAS registers its kernels: before the constructor of any preloaded library.
#[test]
fn a_call_from_a_librarys_constructor_is_recorded() {
    let early = user().flags(["-Wl,-init=tail_call"]).shared("libearly.so").build();
    let opener = opener().flags(["-Wl,--no-as-needed".into(), early.display().to_string()]).build();
    let scratch = Scratch::new();
    assert_unchanged(|| scratch.run(&opener).args(["probe", "puts"]), "rccl_api");
    assert_eq!(names(&scratch), ["ncclGroupEnd"]);
    // A descendant inherits variables that send the library's activation another way.
    assert_unchanged(|| scratch.run("env").arg(&opener).args(["probe", "puts"]), "rccl_api");
    assert_eq!(names(&scratch), ["ncclGroupEnd"]);
}
