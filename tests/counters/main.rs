//! Kernels' resources, hardware counters and thread trace. Those in `slow` run AMD's aqlprofile.

mod asking;
mod resources;
mod slow {
    mod with_aqlprofile;
}

use rtl_testkit::Program;

fn work() -> Program {
    Program::new("tests/counters/programs/work.hip").linked()
}

/// The library's own bindings, for the test of their layout.
#[allow(dead_code, unused_imports)]
#[path = "../../src/inject"]
mod inject {
    pub mod hsa;
}
