//! Runtimes that cannot be run here, played by a program that builds their API tables.

use rtl_testkit::{Output, Scratch};

use crate::{linked, program};

fn play(scratch: &Scratch, case: &str) -> Output {
    linked(scratch, program("newer.c").linked().build(), case).without_simgpu().ok()
}

fn warnings(scratch: &Scratch) -> Vec<String> {
    scratch.trace().column("SELECT message FROM warnings")
}

#[test]
fn described_compute_queues_are_traced_with_their_priority_and_mask() {
    let scratch = Scratch::new();
    let expected = "status 0x1001\n\
                    traced size=128 priority=2 mask=0xf0\n\
                    none\n\
                    plain size=4096 priority=1 mask=0\n\
                    traced size=256 priority=1 mask=0\n";
    assert_eq!(play(&scratch, "descriptors").stdout, expected);
    assert_eq!(warnings(&scratch), [""; 0]);
}

#[test]
fn each_kind_of_queue_that_cannot_be_traced_gets_one_warning() {
    let scratch = Scratch::new();
    play(&scratch, "untraceable-queues");
    let [first, second] = &warnings(&scratch)[..] else { panic!("{:?}", warnings(&scratch)) };
    assert!(first.contains("unknown version") && second.contains("hsa_amd_counted_queue_acquire"));
}

#[test]
fn an_extended_dispatch_is_a_kernel_and_an_unknown_packet_is_left_alone() {
    let scratch = Scratch::new();
    let stdout = play(&scratch, "packets").stdout;
    assert_eq!(stdout, "format 254 unchanged\nformat 3 signalled\nformat 77 unchanged\n");
    let sql = "SELECT format('%s %d,%d,%d %d,%d,%d %d', name, grid_x, grid_y, grid_z,
                      workgroup_x, workgroup_y, workgroup_z, end_ns - start_ns) FROM kernels";
    assert_eq!(scratch.trace().column::<String>(sql), ["unknown kernel at 0x2000 80,72,14 8,4,2 1000"]);
    assert!(warnings(&scratch)[0].contains("unknown format 77"));
}

#[test]
fn a_kernel_that_ends_without_times_is_lost_with_a_warning() {
    let scratch = Scratch::new();
    play(&scratch, "no-times");
    let accounting = scratch.trace().accounting();
    assert_eq!((accounting.lost, accounting.total()), (1, 1));
    assert!(warnings(&scratch)[0].contains("no GPU times"));
}

#[test]
fn a_crash_that_cannot_be_prevented_is_announced_when_the_queue_is_made() {
    let scratch = Scratch::new();
    play(&scratch, "unknown-rocm-7");
    assert!(warnings(&scratch)[0].contains("may crash if more than 256 packets wait"));
}

#[test]
fn no_slot_past_the_end_of_a_table_is_touched() {
    for slots in [55, 76, 86] {
        let scratch = Scratch::new();
        assert_eq!(play(&scratch, &format!("table-of {slots}")).stdout, "0 changed\n");
        assert_eq!(warnings(&scratch), [""; 0]);
    }
}

#[test]
fn a_runtime_that_cannot_be_traced_is_left_alone_with_the_reason() {
    let cases = [
        ("future-version", "0 changed\n", "unknown version 4"),
        ("no-intercepts", "0 changed\n", "lacks hsa_amd_queue_intercept_create"),
        ("no-table", "", "no API table"),
    ];
    for (case, stdout, reason) in cases {
        let output = play(&Scratch::new(), case);
        assert_eq!(output.stdout, stdout);
        assert!(output.stderr.contains(reason), "{}", output.stderr);
    }
}

#[test]
fn being_loaded_twice_hooks_once() {
    assert_eq!(play(&Scratch::new(), "loaded-again").stdout, "0 changed\n");
}
