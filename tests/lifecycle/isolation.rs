//! The library shares nothing with the program that either could trip over.

use rtl_testkit::{Program, Run, Scratch, WayIn};

use crate::{program, with_faults};

/// Each has slow paths of its own.
const MODES: [&[(&str, &str)]; 5] = [
    &[],
    &[("RTL_FLUSH_INTERVAL", "1")],
    &[("RTL_KEEP_LAST", "1MB"), ("RTL_SELECTED_REGIONS", "step/inner,never"), ("RTL_SLOWER_THAN", "1us")],
    &[("FAULTS", "no-close-range no-fallocate full-at=2500000")],
    &[("FAULTS", "no-mappings")],
];

fn guarded() -> Program {
    // Otherwise the loader would use the stack, to bind each function at its first call.
    program("guarded.c").linked().flags(["-Wl,-z,now"])
}

fn check<'s>(scratch: &'s Scratch, what: &str, mode: &[(&str, &str)]) -> Run<'s> {
    let run = scratch.run(guarded().build()).arg(what).without_simgpu();
    with_faults(run, "").envs(mode.iter().copied()).via(WayIn::Linked)
}

#[test]
fn no_descriptor_of_ours_is_ever_in_the_program_s_table() {
    for mode in MODES {
        let scratch = Scratch::new();
        assert_eq!(check(&scratch, "descriptors", mode).ok().stdout, "", "{mode:?}");
    }
}

#[test]
fn no_call_uses_the_program_s_allocator() {
    for mode in MODES {
        let scratch = Scratch::new();
        let mut program = check(&scratch, "heap", mode).env("LC_ALL", "C.UTF-8").spawn();
        program.expect("waiting");
        scratch.rtl(["ctl", "trace.db", "select", "re:^st.p$"]).ok();
        program.send_line("");
        program.wait().ok();
    }
}

#[test]
fn no_call_needs_more_stack_than_the_manual_says() {
    let regex: &[_] = &[("RTL_SELECTED_REGIONS", "re:^s.*p$")];
    for mode in MODES.into_iter().chain([regex]) {
        let scratch = Scratch::new();
        let used: usize = check(&scratch, "stack", mode).ok().stdout.trim().parse().unwrap();
        assert!((1..=8 << 10).contains(&used), "{used} bytes with {mode:?}");
    }
}

#[test]
fn the_system_s_libgcc_is_not_loaded() {
    let scratch = Scratch::new();
    let maps = scratch.run("cat").arg("/proc/self/maps").without_simgpu().via(WayIn::Launcher).ok().stdout;
    assert!(maps.contains("libroctx_rtl.so") && !maps.contains("libgcc_s"), "{maps}");
}

#[test]
fn a_build_with_a_sanitizer_keeps_its_status_down_to_its_grandchildren() {
    for sanitizer in ["-fsanitize=thread", "-fsanitize=address"] {
        let built = guarded().flags([sanitizer]).build();
        for (way, mode) in [WayIn::Launcher, WayIn::Linked, WayIn::Linked].into_iter().zip(MODES) {
            let scratch = Scratch::new();
            let run = scratch.run(&built).arg("family").without_simgpu().envs(mode.iter().copied());
            // These versions of the sanitizers cannot bear with all of a new kernel's random addresses.
            let output = run.via(way).under(["setarch", "-R"]).output();
            assert!(
                output.code() == 3 && !output.stderr.contains("Sanitizer"),
                "{sanitizer} {mode:?}: {output:?}"
            );
            assert_eq!(scratch.trace().count("processes"), 3);
        }
    }
}

#[test]
fn a_program_that_can_start_no_thread_is_recorded() {
    let scratch = Scratch::new();
    let script = format!("repeat 3000 {{ mark {} }}", "x".repeat(1000));
    with_faults(scratch.play(&script).without_simgpu(), "no-threads").ok();
    assert_eq!(scratch.trace().count("marks"), 3000);
}

#[test]
fn the_summary_shows_what_dropping_privileges_cost() {
    for (when, loss) in
        [("privileges_first", "1 process could not make a journal"), ("privileges_later", "other events")]
    {
        let scratch = Scratch::new();
        scratch.run(guarded().build()).arg(when).without_simgpu().via(WayIn::Launcher).ok();
        let output = scratch.rtl(["summary", "trace.db"]).ok();
        let summary = output.stdout.split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(summary.contains(loss) && summary.contains("Permission denied"), "{output:?}");
    }
}
