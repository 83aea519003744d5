//! `libroctx_rtl.so`: the roctx C ABI and the kernel tracer in one library.
//!
//! [`markers`] takes the program's calls and [`inject`] the runtime's dispatches. Both ask
//! [`recorder`] whether the calling thread records, and append to its journal. [`graphs`] carries
//! ranges from the capture of a HIP graph to its replays.

mod graphs;
mod inject;
mod lifecycle;
mod loader;
mod markers;
mod recorder;
mod registration;
mod sdk;
