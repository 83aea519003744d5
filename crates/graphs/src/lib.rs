//! Tells which node of a HIP graph each replayed kernel comes from.
//!
//! A packet does not name its node. But one thread writes all packets of a replay, in an [`Order`] that
//! follows from the [`Graph`]. A [`Plan`] lists the nodes in that order, and a [`Cursor`] checks each
//! packet against it. This is pure logic, with no runtime.

#![forbid(unsafe_code)]

mod candidates;
mod graph;
mod growth;
mod label;
mod node_list;
mod order;
mod plan;
mod steps;

pub use graph::{Blit, Fingerprint, Graph, Kernel, KernelName, Node, Signature, Work};
pub use label::{CapturedRange, CapturedRanges, Label};
pub use node_list::{CapturedNode, NodeList};
pub use order::Order;
pub use plan::{Cursor, Doubt, Placement, Plan};
