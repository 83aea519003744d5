//! What happens before a counter is read: names, files, and a machine without aqlprofile.

use std::fs;

use rtl_testkit::{Output, Rocm, Scratch, WayIn};

use crate::work;

/// The one message of a run that was refused.
fn refusal(scratch: &Scratch, flags: &[&str]) -> String {
    let output: Output = scratch.run("touch").arg("started").traced(flags).output();
    assert_eq!((output.code(), scratch.join("started").exists()), (2, false), "{}", output.stderr);
    assert_eq!(output.messages().len(), 1, "{}", output.stderr);
    output.stderr
}

#[test]
fn a_wrong_name_gets_the_nearest_before_the_program_starts() {
    let scratch = Scratch::new();
    let message = refusal(&scratch, &["--counters", "SQ_WAVES,FETCH_SISE"]);
    assert!(message.contains("gfx90a has no counter 'FETCH_SISE'; did you mean FETCH_SIZE"), "{message}");
    fs::write(scratch.join("pmc.txt"), "pmc : SQ_WAVES\r\npmc : TCC_EA0_RDREQ\r\n").unwrap();
    assert!(refusal(&scratch, &["-i", "pmc.txt"]).contains("did you mean TCC_EA_RDREQ"));
    scratch.run("true").env("SIMGPU_GFX", "gfx942").traced(&["-i", "pmc.txt"]).ok();
}

#[test]
fn flags_that_cannot_work_are_refused_with_the_fix() {
    for (flags, fix) in [
        ("--counters cache --thread-trace", "make one run for each"),
        ("--rerun", "--counters"),
        ("--counters cache --domains marker_api", "add kernel_dispatch"),
        ("--thread-trace --thread-trace-engines 0", "as in 0x1"),
        ("--thread-trace --thread-trace-engines 0xf --thread-trace-buffer 512KB", "at least 768KB"),
        ("-i missing.txt", "cannot use the counter file missing.txt"),
    ] {
        let message = refusal(&Scratch::new(), &flags.split(' ').collect::<Vec<_>>());
        assert!(message.contains(fix), "{flags}: {message}");
    }
}

#[test]
fn counters_are_listed_and_explained() {
    let scratch = Scratch::new();
    let all = scratch.rtl(["counters", "--json"]).env("SIMGPU_GFX", "gfx950").ok().json();
    assert_eq!((&all["architecture"], &all["sets"][0]["passes"]), (&"gfx950".into(), &3.into()));

    let definitions =
        "MY_HITS:\n  description: Twice the hits\n  architectures:\n    gfx942: {expression: 2*TCC_HIT}";
    fs::write(scratch.join("counter_defs.yaml"), definitions).unwrap();
    let explain = scratch.rtl(["counters", "--gpu", "gfx942", "my_hits", "FETCH_*", "WRITE_SIZE"]);
    let text = explain.env("ROCPROFILER_METRICS_PATH", scratch.path()).without_simgpu().ok().stdout;
    assert!(text.contains("MY_HITS\n  Twice the hits\n  = 2*TCC_HIT\n  Reads TCC_HIT, in 1 pass."), "{text}");
    assert!(text.ends_with("Together they take 2 passes.\n"), "{text}");

    let unknown = scratch.rtl(["counters", "--gpu", "gfx1100"]).output();
    assert!(
        unknown.code() == 2 && unknown.stderr.contains("gfx90a, gfx942 and gfx950"),
        "{}",
        unknown.stderr
    );
}

#[test]
#[ignore = "needs ROCm, without aqlprofile"]
fn without_the_library_there_is_one_message_and_the_trace_goes_on() {
    let program = work().on(Rocm::V5_2).build();
    for (variable, value, subject) in
        [("RTL_COUNTERS", "roofline", "counters"), ("RTL_THREAD_TRACE", "1", "thread trace")]
    {
        let scratch = Scratch::new();
        let output =
            scratch.run(&program).args(["singles", "2"]).env(variable, value).via(WayIn::Linked).ok();
        let (trace, expected) = (
            scratch.trace(),
            format!("no {subject} in this process: libhsa-amd-aqlprofile64.so.1 was not found"),
        );
        assert!(trace.one::<String>("SELECT message FROM warnings").starts_with(&expected));
        assert_eq!((output.stderr.matches(&expected).count(), output.stdout.as_str()), (1, "done\n"));
        assert_eq!((trace.accounting().recorded, trace.count("counters")), (10, 0));
    }
}
