//! The parts of HSA that the tracer uses, declared here so that no ROCm is needed to build it.
//! `tests/interceptor/layout.rs` checks every slot and offset against AMD's headers.

pub mod agent;
pub mod capacity;
pub mod clock;
pub mod executable;
pub mod loader;
pub mod memory;
pub mod packet;
pub mod pointer;
pub mod ring;
pub mod signal;
pub mod slots;
pub mod staging;
pub mod table;
pub mod types;

pub use agent::Agent;
pub use clock::GpuClock;
pub use executable::{Executable, Symbol};
pub use packet::{Dispatch, Packet, PacketKind};
pub use ring::{HardwareRing, Ring};
pub use signal::{LiveSignal, OwnSignal, Signal};
pub use table::{Layer, NEXT, Slot, Tables};
