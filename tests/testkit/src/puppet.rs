//! A program that does what a short script says. `tests/testkit/puppet/puppet.c` lists the verbs.

use std::path::PathBuf;

use crate::{Program, Run, Running, Scratch, WayIn};

/// Linked with `-lroctx_rtl`. It needs no ROCm, and cannot launch kernels.
pub fn puppet() -> PathBuf {
    source().build()
}

/// Linked with `-lroctx_rtl` and HIP.
pub fn gpu_puppet() -> PathBuf {
    let gpu = Program::new("tests/testkit/puppet/gpu.hip").shared("libpuppet_gpu.so").build();
    source().hsa().flags([gpu.display().to_string()]).build()
}

fn source() -> Program {
    Program::new("tests/testkit/puppet/puppet.c").linked()
}

impl Scratch {
    /// Prepares to trace the puppet, as a linked program.
    pub fn play(&self, script: &str) -> Run<'_> {
        self.play_via(WayIn::Linked, script)
    }

    /// The puppet has a GPU if the script uses one.
    pub fn play_via(&self, way: WayIn, script: &str) -> Run<'_> {
        let uses_gpu = ["kernel ", "sync", "wait-across-streams"].iter().any(|verb| script.contains(verb));
        self.run(if uses_gpu { gpu_puppet() } else { puppet() }).arg(script).via(way)
    }
}

impl Running {
    /// Has a puppet that has reached `obey` play these steps, and waits until it has.
    #[track_caller]
    pub fn tell(&mut self, script: &str) {
        self.send_line(script);
        self.expect("done");
    }
}
