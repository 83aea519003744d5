//! The selector language, and the rules that decide whether a thread records.
//!
//! This is pure logic, with no runtime, file or clock. It is a crate of its own because the readers
//! replay the same rules over a finished trace.

#![forbid(unsafe_code)]

mod abbreviation;
mod captured;
mod kernels;
mod matcher;
mod parse;
mod pattern;
mod pause;
mod period;
mod policy;
mod region_key;
mod regions;
mod rules;
mod selector;
mod sightings;

pub use abbreviation::abbreviate;
pub use captured::{CapturedMatches, ReplaySelection};
pub use kernels::{KernelFilter, KernelSightings};
pub use parse::SyntaxError;
pub use pattern::without_torch_tail;
pub use pause::Switch;
pub use period::Period;
pub use policy::{PauseStyle, Policy, Scope};
pub use region_key::region_key;
pub use rules::{Claim, Rules, Standing, ThreadRules};
pub use selector::Selector;
pub use sightings::{Sighting, Sightings};
