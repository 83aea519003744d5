//! `simgpu CMD...`: runs a command with the simulated driver preloaded.

use std::env;
use std::io::ErrorKind;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

const USAGE: &str = "\
Usage: simgpu COMMAND [ARGUMENT]...

Runs COMMAND on simulated AMD GPUs.

  SIMGPU_GPUS          Number of GPUs, 1 to 8 [1]
  SIMGPU_GFX           gfx90a, gfx942 or gfx950 [gfx90a]
  SIMGPU_KERNEL_NS     How long each kernel takes [5000]
  SIMGPU_DURATIONS     Other times for some x grid sizes, as in 7=1000,64=90000
  SIMGPU_JITTER        By how many percent a kernel's time varies [0]
  SIMGPU_SEED          The seed of that variation [0]
  SIMGPU_LOG           File that gets a line for each finished kernel
  SIMGPU_STALL_KERNEL  Hold the Nth kernel of the process, counted from 1
  SIMGPU_STALL_GRID    Count only kernels of this x grid size
  SIMGPU_STALL_MS      How long the held kernel takes [for ever]
  SIMGPU_STAMPS        False timestamps: swapped, early, future, wrong or zero
  SIMGPU_STAMPS_NS     By how much early and future are off [200000, 2500000]
  SIMGPU_STAMPS_EVERY  Only every Nth kernel gets them [1]
  SIMGPU_STAMPS_GRID   Count only kernels of this x grid size
  SIMGPU_READ_STEP     A queue's read index moves by this many packets [1]
  SIMGPU_PAIRED_GRID   Of two kernels of this x grid size, the first waits for the second
  SIMGPU_FIRMWARE      The command processor's version [78 on gfx90a, else 186]
  SIMGPU_PROFILER_ERRNO  The driver refuses its counters with this error
  SIMGPU_DEBUG         1 prints each ioctl and its result";

fn main() -> ExitCode {
    let mut args = env::args_os().skip(1).skip_while(|arg| arg == "--");
    let Some(program) = args.next() else {
        eprintln!("{USAGE}");
        return ExitCode::from(2);
    };
    if program == "-h" || program == "--help" {
        println!("{USAGE}");
        return ExitCode::SUCCESS;
    }
    let Some(library) = find_library() else {
        eprintln!("simgpu: libsimgpu.so is not beside this program; `cargo build` puts it there");
        return ExitCode::from(125);
    };

    let mut preload = env::var_os("LD_PRELOAD").unwrap_or_default();
    if !preload.is_empty() {
        preload.push(":");
    }
    preload.push(library);
    let error = Command::new(&program).args(args).env("LD_PRELOAD", preload).exec();
    eprintln!("simgpu: cannot run {}: {error}", program.display());
    ExitCode::from(if error.kind() == ErrorKind::NotFound { 127 } else { 126 })
}

/// Cargo always writes the library to `deps`, but `cargo test` does not copy it up from there.
fn find_library() -> Option<PathBuf> {
    let program = env::current_exe().ok()?;
    let places = ["deps/libsimgpu.so", "libsimgpu.so"];
    places.into_iter().map(|place| program.with_file_name(place)).find(|path| path.exists())
}
