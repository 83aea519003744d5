//! Unless it is asked to trace, the library does nothing that a program could notice.

use rtl_testkit::{Run, Scratch, gpu_puppet, puppet};

const MARKERS: &str = "mark a; range b { span c { pause; resume } }; pop";
const OBSERVE: &str = "say-status Threads; say-status SigCgt; say-status SigBlk; say-environment";

/// The variables that a command is started with, sorted.
fn given_environment(run: Run) -> Vec<String> {
    let output = run.ok();
    let mut variables: Vec<_> = output.stdout.lines().map(String::from).collect();
    variables.sort();
    variables
}

#[test]
fn no_file_thread_handler_message_or_variable_appears() {
    let leave_it_idle =
        [("UNRELATED", "1"), ("RTL_DEBUG", "2"), ("RTL_OUTPUT", ""), ("ROCPROFSYS_SELECTED_REGIONS", "b")];
    for (name, value) in leave_it_idle {
        let scratch = Scratch::new();
        let output = scratch.run(puppet()).arg(format!("{MARKERS}; {OBSERVE}")).env(name, value).ok();
        assert_eq!(output.stderr, "", "with {name}");
        assert_eq!(scratch.files(), [""; 0], "with {name}");

        let mut lines: Vec<_> = output.stdout.lines().collect();
        let status: Vec<_> = lines.drain(..3).collect();
        assert_eq!(status, ["Threads:\t1", "SigCgt:\t0000000000000000", "SigBlk:\t0000000000000000"]);
        lines.sort();
        assert_eq!(lines, given_environment(scratch.run("env").env(name, value)));
    }
}

#[test]
#[ignore = "needs ROCm"]
fn no_kernel_is_touched() {
    let scratch = Scratch::new();
    let output = scratch.run(gpu_puppet()).arg("range a { kernel A; kernel A }; sync").ok();
    assert_eq!(output.messages(), [""; 0]);
    assert_eq!(scratch.files(), [""; 0]);
    let log = scratch.gpu_log().into_iter().filter(|kernel| kernel.grid[0] == 'A' as i64);
    assert_eq!(log.map(|kernel| kernel.has_signal).collect::<Vec<_>>(), [false, false]);
}

#[test]
fn when_active_it_still_waits_for_the_first_marker() {
    let scratch = Scratch::new();
    let mut program = scratch.play("say-status Threads; obey").spawn();
    assert_eq!(program.expect("Threads:"), "1");
    let journals = scratch.join("trace.db.journal").read_dir().into_iter().flatten();
    assert_eq!(journals.count(), 0);
    program.wait().ok();
}

#[test]
fn when_active_it_installs_no_signal_handler() {
    // The C library takes signals 32 and 33 for itself once there is a thread.
    const C_LIBRARY: u64 = 0b11 << 31;
    let output = Scratch::new().play(&format!("{MARKERS}; say-status SigCgt")).ok();
    let caught = u64::from_str_radix(output.stdout.trim_start_matches("SigCgt:").trim(), 16).unwrap();
    assert_eq!(caught & !C_LIBRARY, 0);
}

#[test]
fn a_bad_setting_is_reported_once_and_the_program_runs_untraced() {
    let scratch = Scratch::new();
    let output = scratch.play(&format!("{MARKERS}; exit 3")).env("RTL_MODE", "turbo").output();
    assert_eq!(output.code(), 3);
    let [message] = output.messages()[..] else { panic!("{output:?}") };
    assert!(["RTL_MODE", "turbo", "lite"].iter().all(|part| message.contains(part)), "{message}");
    assert_eq!(scratch.files(), [""; 0]);
}
