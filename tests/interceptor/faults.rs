//! A panic or a signal handler that exits, while the tracer holds each of its locks.
#![cfg(debug_assertions)]

use rtl_testkit::{Output, Scratch};

use crate::{linked, program};

const FILES_WITH_LOCKS: [&str; 5] =
    ["queue/registry.rs", "queue/mod.rs", "signals/program.rs", "inject/symbols.rs", "inject/copies.rs"];

fn run(scratch: &Scratch, fault: &str, file: &str) -> Output {
    linked(scratch, program("interrupted.c").linked().hsa().build(), "")
        .env("RTL_DOMAINS", "kernel_dispatch,memory_copy")
        .env("ROCTX_RTL_FAULT", format!("{fault} {file}"))
        .output()
}

#[test]
#[ignore = "needs ROCm"]
fn an_exit_from_a_signal_handler_waits_for_no_lock() {
    for file in FILES_WITH_LOCKS {
        let scratch = Scratch::new();
        let output = run(&scratch, "signal", file);
        assert_eq!((output.code(), &*output.stdout), (3, "tidy\n"), "{file}: {}", output.stderr);
        scratch.rtl(["info", "trace.db"]).ok();
    }
}

/// The program destroys each signal as soon as it has fired, so its times can only be read just before.
#[test]
#[ignore = "needs ROCm"]
fn after_a_panic_signals_are_still_read_before_they_are_destroyed() {
    for file in FILES_WITH_LOCKS {
        let scratch = Scratch::new();
        let output = run(&scratch, "panic", file).ok();
        assert_eq!(output.stderr.matches("internal error").count(), 1, "{file}: {}", output.stderr);
        assert_eq!(scratch.trace().count("kernels WHERE grid_x = 1001 AND end_ns"), 25, "{file}");
    }
}
