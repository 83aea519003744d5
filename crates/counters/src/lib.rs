//! What can be counted on a GPU, in which passes, and what the counts mean. Nothing here calls ROCm.
//!
//! ```text
//! names ─▶ definitions ─▶ plan ─┬─▶ passes of readings ─▶ the GPU ─▶ values ─▶ roofline
//!                               └─▶ formulas of metrics ─────────────────┘
//! ```
//!
//! An *event* is what one slot of a hardware block counts, once in each instance of the block. A
//! *reading* reduces the instances to one value. A *metric* is a formula over readings.

#![forbid(unsafe_code)]

mod architecture;
mod built_in;
mod definitions;
mod event;
mod formula;
mod installed;
mod occupancy;
mod plan;
mod resolve;
mod roofline;

pub use architecture::{Architecture, Arithmetic};
pub use built_in::{SETS, Set};
pub use definitions::{Definition, Definitions, Source};
pub use event::{Accumulation, Event, Reading, Reduction};
pub use formula::Formula;
pub use installed::Installed;
pub use occupancy::{Descriptor, Occupancy, Registers, Resource};
pub use plan::{PASS_VARIABLE, Pass, Plan};
pub use resolve::{Metric, Topology};
pub use roofline::{Capacity, Limit, Meter, Roofline, Work};
