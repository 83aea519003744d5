//! The functions that take the runtime's place in its tables.
//!
//! Each passes its arguments on to what was in the slot before, so what HSA asks of its callers is
//! what makes that call sound. The tracer's own work has its panics caught, and its own calls go through
//! [`NEXT`], past every hook.

mod calls;
mod code;
mod copies;
mod descriptors;
mod event_ages;
mod indices;
mod packets;
mod queues;
mod scratch;
mod signals;
mod waits;

use rtl_journal::format::Word;
use rtl_settings::{Domain, Domains};

use super::hsa::types::{SUCCESS, Status};
use super::hsa::{NEXT, Tables, slots};
use super::lock;
use super::runtime::Runtime;
use super::signals::Scan;
use crate::graphs::follow_hip;
use crate::recorder::{Session, catch_panic};

/// Starts to trace the runtime that owns these tables, unless that is done already.
pub fn install(session: &'static Session, tables: &Tables) -> Result<(), String> {
    match Runtime::current() {
        Some(live) if live.tables_address == tables.address() => return Ok(()),
        Some(_) => return Err("the process has started another copy of the runtime before it".into()),
        None => NEXT.capture(tables),
    }
    check_required()?;
    Runtime::start(session, tables);
    hook_domains(tables, session.settings.domains);
    session.journal.set(Word::RuntimeLoaded, 1);
    Ok(())
}

/// Checks for the functions that the tracer cannot do without.
fn check_required() -> Result<(), String> {
    macro_rules! require {
        ($($slot:ident),*) => {$(
            NEXT.find(slots::$slot).ok_or_else(|| format!("its API table lacks {}", slots::$slot.name))?;
        )*};
    }
    require!(hsa_iterate_agents, hsa_agent_get_info, hsa_queue_create, hsa_queue_destroy);
    require!(hsa_amd_queue_intercept_create, hsa_amd_queue_intercept_register);
    require!(hsa_amd_signal_create, hsa_signal_destroy, hsa_signal_store_screlease);
    require!(hsa_amd_profiling_set_profiler_enabled, hsa_amd_profiling_get_dispatch_time);
    require!(hsa_amd_profiling_convert_tick_to_system_domain);
    require!(hsa_executable_iterate_symbols, hsa_executable_symbol_get_info);
    Ok(())
}

fn hook_domains(tables: &Tables, domains: Domains) {
    let (kernels, copies) = (domains.contains(Domain::KernelDispatch), domains.contains(Domain::MemoryCopy));
    if kernels {
        queues::install(tables);
        descriptors::install(tables);
        indices::install(tables);
        code::install(tables);
        if NEXT.is_rocm_6_4_or_later() {
            event_ages::install(tables);
        }
        tables.hook(slots::hsa_init, init);
        follow_hip();
    }
    if copies {
        copies::install(tables);
    }
    if kernels || copies {
        signals::install(tables);
        waits::install(tables);
        tables.hook(slots::hsa_shut_down, shut_down);
    }
    if domains.contains(Domain::ScratchMemory) {
        scratch::install(tables);
    }
    calls::install(tables, domains);
}

/// HIP calls this as it starts, if another client has started the runtime before it.
unsafe extern "C" fn init() -> Status {
    with_runtime(|_| follow_hip());
    // SAFETY: passed on.
    unsafe { NEXT.get(slots::hsa_init)() }
}

/// ROCm 7.2 refuses every call in `OnUnload`. Since this may not be the last shutdown, only what is
/// harmless at any time is done here.
unsafe extern "C" fn shut_down() -> Status {
    if must_leak() {
        return SUCCESS;
    }
    with_runtime(|runtime| {
        runtime.harvest(Scan::All);
        runtime.cooperative.give_back_unused(&runtime.queues);
    });
    // SAFETY: passed on.
    unsafe { NEXT.get(slots::hsa_shut_down)() }
}

/// On re-entry the tracer cannot let go of what the program destroys, so the hooks do not destroy it.
/// That happens when a signal handler calls `exit`.
#[inline]
fn must_leak() -> bool {
    lock::is_held()
}

/// Does nothing in a forked child, after a panic, or on re-entry.
#[inline]
fn with_runtime<T>(work: impl FnOnce(&'static Runtime) -> T) -> Option<T> {
    catch_panic(None, || Runtime::current().map(work))
}
