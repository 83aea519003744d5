//! Memory does not follow the number of files or of events.

use std::time::Duration;

use rtl_testkit::{Program, Scratch, rtl};

use crate::sample::process;
use crate::start_trace;

fn peak_kib(scratch: &Scratch, args: &[&str], files: &[String]) -> u64 {
    let meter = Program::new("tests/cluster/programs/peak_memory.c").build();
    let run = scratch.run(meter).without_simgpu().timeout(Duration::from_secs(900));
    run.arg(rtl()).args(args).args(files).ok().stdout.trim().parse().unwrap()
}

#[test]
fn merging_256_files_takes_about_the_memory_of_8() {
    const STEPS: i64 = 300;
    let scratch = Scratch::new();
    let files = Vec::from_iter((0..256).map(|rank| format!("trace.rank{rank}.db")));
    for (file, rank) in files.iter().zip(0..) {
        start_trace(&scratch, file, process(&format!("node{}", rank / 8), rank))
            .steps(1000, STEPS, "")
            .finish();
    }
    let [few, many] = [8, 256].map(|count| peak_kib(&scratch, &["merge", "-o", "trace.db"], &files[..count]));
    assert_eq!(scratch.trace().count("kernels"), 256 * STEPS as usize);
    assert!(many * 2 < few * 3, "{many} KiB for 256 files and {few} KiB for 8");
}

mod slow {
    use super::*;

    #[test]
    #[ignore = "takes minutes"]
    fn exporting_three_times_the_events_takes_about_the_same_memory() {
        let scratch = Scratch::new();
        for (file, steps) in [("small", 70_000), ("large", 210_000)] {
            start_trace(&scratch, file, process("a", 0)).steps(1000, steps, "").finish();
        }
        let check = |format| {
            let convert = ["convert", "-f", format, "-o", format];
            let [small, large] = ["small", "large"].map(|file| peak_kib(&scratch, &convert, &[file.into()]));
            assert!(large * 2 < small * 3, "{format}: {large} KiB against {small} KiB");
        };
        std::thread::scope(|threads| {
            for format in ["perfetto", "pftrace", "csv", "rocprofv3", "rpd", "rocpd", "parquet"] {
                threads.spawn(move || check(format));
            }
        });
    }
}
