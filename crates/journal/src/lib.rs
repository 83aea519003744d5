//! The crash-proof journal that a traced process appends to.
//!
//! It is a file mapped into the process, so what was appended outlives `SIGKILL` without any signal
//! handler. [`format`] draws its layout, and [`record`] lists what it can hold.

pub mod clock;
mod control;
mod description;
mod folder;
pub mod format;
mod mapping;
mod process;
mod read;
pub mod record;
mod run_counters;
pub mod stack;
mod write;

pub use control::{Control, ControlFile, ControlWatch, ControlWord};
pub use description::Description;
pub use folder::Folder;
pub use process::{Liveness, ProcessIdentity, host_name};
pub use read::{Events, Head, Reader};
pub use rtl_sys::{CriticalSection, apart};
pub use run_counters::{RunCounter, RunCounters};
pub use write::{
    CompletionWriter, DispatchCounts, EventWriter, Hooks, Journal, LaunchWriter, Place, RecentNames,
};
