//! A run: the processes that share a trace, and who folds their journals when.
//!
//! Its *leader* is `rtl trace`, or else the first active process. The leader folds when it ends
//! ([`Run::finish`]). A process that outlives it folds its own journal ([`Run::leave`]). If the
//! leader died, the first reader does ([`recover`]).

#![forbid(unsafe_code)]

mod finish;
pub mod gpu_runtime;
mod place;
mod prune;
mod recover;
mod run;
mod survey;
mod write;

pub use finish::{Finished, Leader};
pub use place::{check_output, relative, shown, trace_name, with_suffix};
pub use prune::prune_ended;
pub use recover::{Recovered, recover, set_aside};
pub use run::{RUN_VARIABLE, Run};
pub use survey::{Found, Survey, samples_name};
pub use write::{Written, snapshot};
