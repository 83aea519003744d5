//! Builds programs, runs them on simgpu in a scratch folder, and reads what they leave.
//!
//! ```no_run
//! use rtl_testkit::{Program, Scratch};
//!
//! let program = Program::new("examples/selective_region.hip").linked().build();
//! let scratch = Scratch::new();
//! scratch.run(&program).env("RTL_SELECTED_REGIONS", "Region1").ok();
//! let signalled = scratch.gpu_log().iter().filter(|kernel| kernel.has_signal).count();
//! assert_eq!(scratch.trace().count("kernels"), signalled);
//! ```
//!
//! Everything here panics when it fails, with a message that is meant for a test's output.

mod fixtures;
mod gpu_log;
mod paths;
mod program;
mod puppet;
mod rocm;
mod run;
mod running;
mod scratch;
mod trace;

pub use fixtures::unpack_fixtures;
pub use gpu_log::LoggedKernel;
pub use paths::{library, library_dir, python, root, rtl, simgpu_library};
pub use program::Program;
pub use puppet::{gpu_puppet, puppet};
pub use rocm::Rocm;
pub use run::{Run, WayIn};
pub use running::{Output, Running, wait_until};
pub use scratch::Scratch;
pub use trace::{Accounting, Trace};
