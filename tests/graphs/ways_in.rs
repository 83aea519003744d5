//! Graphs are followed however the library comes into the program, and the program notices nothing.

use rtl_testkit::{Scratch, WayIn, library};

use crate::{play, program, replayed, script};

const STEPS: &str = "capture; push a; k 4; looked-up 8; pop; end g; instantiate g; replay g";
const EXPECTED: [&str; 2] = ["4 a", "8 a"];

#[test]
#[ignore = "needs ROCm"]
fn under_rtl_trace_with_and_without_the_wrappers() {
    let scratch = Scratch::new();
    script(&scratch, STEPS).traced(&[]).ok();
    assert_eq!(replayed(&scratch.trace()), EXPECTED);

    // The wrappers also see a pointer that was looked up before HIP started.
    script(&scratch, &STEPS.replace("looked-up", "early")).traced(&["--mode", "hip"]).ok();
    assert_eq!(replayed(&scratch.trace()), EXPECTED);
    let calls =
        scratch.trace().column::<String>("SELECT name FROM calls WHERE name LIKE '%Launch%' ORDER BY id");
    assert_eq!(calls, ["hipLaunchKernel", "hipLaunchKernel", "hipGraphLaunch"]);
}

#[test]
#[ignore = "needs ROCm"]
fn with_addresses_bound_at_the_start_and_sealed() {
    let scratch = Scratch::new();
    play(&scratch, STEPS).env("LD_BIND_NOW", "1").ok();
    assert_eq!(replayed(&scratch.trace()), EXPECTED);

    let sealed = program().flags(["-Wl,-z,relro,-z,now"]).build();
    scratch.run(sealed).arg("script").env("HSA_TOOLS_LIB", library()).via(WayIn::Linked).ok();
    assert_eq!(replayed(&scratch.trace()), EXPECTED);
}

#[test]
#[ignore = "needs ROCm"]
fn the_last_error_is_as_it_would_be_untraced() {
    let scratch = Scratch::new();
    let steps = "capture; fail; push a; last-error; fail; ext 4; last-error; fail; pop; last-error; end h
                 capture; fail; bare 8; last-error; end g; fail; instantiate h; last-error
                 fail; instantiate g; last-error; fail; replay g; last-error; fail; destroy g; last-error";
    let untraced = script(&scratch, steps).ok().stdout;
    assert!(untraced.lines().any(|error| error != "0"), "{untraced}");
    assert_eq!(play(&scratch, steps).ok().stdout, untraced);
}

#[test]
#[ignore = "needs ROCm"]
fn on_the_stream_of_the_thread() {
    let scratch = Scratch::new();
    play(&scratch, &format!("per-thread; {STEPS}")).ok();
    assert_eq!(replayed(&scratch.trace()), EXPECTED);
}
