//! Wrappers that record HIP and RCCL calls. `rtl trace` preloads them when such a domain is on.
//!
//! Each is exported under a *hidden* symbol version, as `hipMalloc@hip_4.2`. The loader binds a
//! program's calls to such a symbol, but `dlsym` passes it over, so a program that probes for HIP
//! finds it only if the real library is there.

#![no_std]
#![cfg_attr(feature = "switches-only", allow(dead_code, unused_macro_rules))]

#[macro_use]
mod arguments;
#[macro_use]
mod function;
mod call;
mod communicator;
#[allow(dead_code, reason = "only some domains have wrappers")]
#[path = "../../settings/src/domain.rs"]
mod domain;
mod loader;
mod switches;
mod symbols;
#[cfg(not(feature = "switches-only"))]
mod table;
mod thread;
mod tracer;

#[cfg(not(feature = "switches-only"))]
const TABLES: &[&[&[&function::Function]]] = &[table::FUNCTIONS, switches::FUNCTIONS];
#[cfg(feature = "switches-only")]
const TABLES: &[&[&[&function::Function]]] = &[switches::FUNCTIONS];

fn wrapped() -> impl Iterator<Item = &'static function::Function> {
    TABLES.iter().copied().flatten().copied().flatten().copied()
}

#[cfg(preloaded)]
include!("../../companions/src/freestanding.rs");
