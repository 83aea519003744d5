//! Kernels reach the trace exactly as simgpu ran them, on the runtime that `RTL_TEST_ROCM` chooses.

mod clocks;
mod faults;
mod identity;
mod layout;
mod life;
mod modes;
mod newer;
mod pressure;
mod rings;
mod sdk;
mod signals;
mod slow;
mod truth;

use std::path::PathBuf;

use rtl_testkit::{Program, Run, Scratch, WayIn};

fn program(source: &str) -> Program {
    Program::new(format!("tests/interceptor/programs/{source}"))
}

fn linked<'s>(scratch: &'s Scratch, program: PathBuf, arguments: &str) -> Run<'s> {
    scratch.run(program).args(arguments.split(' ')).via(WayIn::Linked)
}

/// A traced run of one case of `cases.hip`.
fn hip<'s>(scratch: &'s Scratch, arguments: &str) -> Run<'s> {
    linked(scratch, program("cases.hip").linked().build(), arguments)
}

/// A traced run of one case of `raw.c`.
fn raw<'s>(scratch: &'s Scratch, case: &str) -> Run<'s> {
    linked(scratch, program("raw.c").linked().hsa().build(), case)
}
