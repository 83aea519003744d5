//! With the aqlprofile of ROCm 7.2.4, on simgpu. Its README has the rules that give the expected counts.

mod answers;
mod doctor;
mod exports;
mod harmless;
mod layout;
mod thread_trace;
mod values;

use std::fs;
use std::path::PathBuf;

use rtl_testkit::{Program, Rocm, Run, Scratch, Trace};

const GPUS: [&str; 3] = ["gfx90a", "gfx942", "gfx950"];

/// Builds for `gpu`. Clang 19 does not know gfx950, so that program is gfx942's under another name.
fn built(program: Program, gpu: &str, scratch: &Scratch) -> PathBuf {
    let path = program.on(Rocm::V7_2).flags(["--offload-arch=gfx942"]).build();
    if gpu != "gfx950" {
        return path;
    }
    const MACHINE_IN_FLAGS: usize = 48;
    let (mut bytes, renamed) = (fs::read(&path).unwrap(), scratch.join("for-gfx950"));
    for at in 0..bytes.len() {
        if bytes[at..].starts_with(b"gfx942") {
            bytes[at..at + 6].copy_from_slice(b"gfx950");
        } else if bytes[at..].starts_with(b"\x7fELF\x02\x01\x01\x40") && bytes[at + MACHINE_IN_FLAGS] == 0x4c
        {
            bytes[at + MACHINE_IN_FLAGS] = 0x4f;
        }
    }
    // A file that this process has written cannot be run while a child of another test holds it open.
    fs::write(scratch.join("renamed"), bytes).unwrap();
    scratch.run("install").arg("renamed").arg(&renamed).ok();
    renamed
}

/// Prepares `rtl trace FLAGS work CASE`.
fn traced<'s>(scratch: &'s Scratch, gpu: &str, flags: &str, case: &str) -> Run<'s> {
    let flags: Vec<_> = flags.split(' ').chain(["--no-export"]).collect();
    scratch
        .run(built(crate::work(), gpu, scratch))
        .args(case.split(' '))
        .env("SIMGPU_GFX", gpu)
        .traced(&flags)
}

/// Checks that each value of `counter` is `for_each_wave` times its kernel's waves, and returns how many there are.
#[track_caller]
fn exact_values(trace: &Trace, counter: &str, for_each_wave: i64) -> usize {
    let sql = format!(
        "SELECT grid_x / 64, value FROM (SELECT * FROM counters UNION ALL SELECT * FROM metrics) c
         JOIN kernels k ON k.id = kernel_id WHERE c.name = '{counter}'"
    );
    let rows = trace.rows::<(i64, i64)>(&sql);
    rows.iter()
        .for_each(|&(waves, value)| assert_eq!(value, waves * for_each_wave, "{counter} of {waves} waves"));
    rows.len()
}

/// All but the one that says that kernels were serialised.
fn warnings(trace: &Trace) -> Vec<String> {
    trace.column("SELECT message FROM warnings WHERE message NOT LIKE '%were serialised%'")
}
