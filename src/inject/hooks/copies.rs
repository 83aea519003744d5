//! Sees each asynchronous copy being submitted.

use std::ffi::c_void;

use rtl_journal::record::{NONE, Transfer};
use rtl_journal::stack::NO_STACK;

use super::with_runtime;
use crate::inject::hsa::types::{Dim3, PitchedPointer, SUCCESS, Status};
use crate::inject::hsa::{Agent, LiveSignal, NEXT, Signal, Tables, pointer, slots};
use crate::inject::runtime::Runtime;
use crate::recorder::{launch_stamp, with_thread};

/// In the order of `hsa_amd_copy_direction_t`.
const KINDS: [&str; 4] = ["HostToHost", "HostToDevice", "DeviceToHost", "DeviceToDevice"];

pub fn install(tables: &Tables) {
    tables.hook(slots::hsa_amd_memory_async_copy, copy);
    tables.hook(slots::hsa_amd_memory_async_copy_on_engine, copy_on_engine);
    tables.hook(slots::hsa_amd_memory_async_copy_rect, copy_rectangle);
    tables.hook(slots::hsa_amd_memory_async_batch_copy, copy_batch);
    tables.hook(slots::hsa_amd_profiling_async_copy_enable, keep_profiling);
}

/// Runs `submit`, and records the copy if it is selected and accepted.
///
/// # Safety
/// `signal` is null or exists.
unsafe fn traced(
    signal: Signal,
    describe: impl FnOnce(&Runtime) -> (Transfer, &'static str),
    submit: impl FnOnce() -> Status,
) -> Status {
    let prepared = with_runtime(|runtime| {
        let stamp = (signal != Signal::NONE && runtime.context.is_recording()).then(launch_stamp)??;
        // SAFETY: it exists, and the watch ends before it is destroyed.
        Some((stamp, runtime.copies.prepare(unsafe { LiveSignal::new(signal) }, stamp)))
    });
    let status = submit();
    let Some(Some((stamp, watch))) = prepared else { return status };
    with_runtime(|runtime| {
        if status != SUCCESS {
            return runtime.program_signals.cancel(watch);
        }
        let (transfer, kind) = describe(runtime);
        with_thread(|thread| {
            let transfer = Transfer { stack: thread.stack_id(), ..transfer };
            thread.append(stamp, &transfer, kind.as_bytes())
        });
        runtime.copies.submitted(watch);
        runtime.harvest_soon();
    });
    status
}

fn transfer(to: *mut c_void, from: *mut c_void, bytes: u64, gpu: Option<u32>) -> Transfer {
    Transfer {
        bytes,
        source: from.addr() as u64,
        destination: to.addr() as u64,
        gpu: gpu.unwrap_or(NONE),
        stack: NO_STACK,
    }
}

/// Between two GPUs, the source's engine does the work.
fn linear(
    runtime: &Runtime,
    to: (*mut c_void, Agent),
    from: (*mut c_void, Agent),
    bytes: usize,
) -> (Transfer, &'static str) {
    let (mut to_gpu, mut from_gpu) = (runtime.gpus.index_of(to.1), runtime.gpus.index_of(from.1));
    let gpu = from_gpu.or(to_gpu);
    // OpenMP names the GPU for both ends of every copy.
    if to_gpu.is_some() && from_gpu.is_some() {
        let is_on_host =
            |address: *mut c_void| pointer::is_on_host(address, |it| runtime.gpus.index_of(it).is_some());
        to_gpu.take_if(|_| is_on_host(to.0));
        from_gpu.take_if(|_| is_on_host(from.0));
    }
    let kind = KINDS[usize::from(to_gpu.is_some()) + 2 * usize::from(from_gpu.is_some())];
    (transfer(to.0, from.0, bytes as u64, from_gpu.or(to_gpu).or(gpu)), kind)
}

unsafe extern "C" fn copy(
    to: *mut c_void,
    to_agent: Agent,
    from: *mut c_void,
    from_agent: Agent,
    bytes: usize,
    waits: u32,
    wait_for: *const Signal,
    signal: Signal,
) -> Status {
    let copy = NEXT.get(slots::hsa_amd_memory_async_copy);
    let describe = |runtime: &Runtime| linear(runtime, (to, to_agent), (from, from_agent), bytes);
    // SAFETY: passed on.
    unsafe {
        traced(signal, describe, || copy(to, to_agent, from, from_agent, bytes, waits, wait_for, signal))
    }
}

unsafe extern "C" fn copy_on_engine(
    to: *mut c_void,
    to_agent: Agent,
    from: *mut c_void,
    from_agent: Agent,
    bytes: usize,
    waits: u32,
    wait_for: *const Signal,
    signal: Signal,
    engine: u32,
    force_engine: bool,
) -> Status {
    let copy = NEXT.get(slots::hsa_amd_memory_async_copy_on_engine);
    let describe = |runtime: &Runtime| linear(runtime, (to, to_agent), (from, from_agent), bytes);
    // SAFETY: passed on.
    unsafe {
        traced(signal, describe, || {
            copy(to, to_agent, from, from_agent, bytes, waits, wait_for, signal, engine, force_engine)
        })
    }
}

unsafe extern "C" fn copy_rectangle(
    to: *const PitchedPointer,
    to_offset: *const Dim3,
    from: *const PitchedPointer,
    from_offset: *const Dim3,
    extent: *const Dim3,
    agent: Agent,
    direction: u32,
    waits: u32,
    wait_for: *const Signal,
    signal: Signal,
) -> Status {
    let copy = NEXT.get(slots::hsa_amd_memory_async_copy_rect);
    let describe = |runtime: &Runtime| {
        // SAFETY: the runtime has accepted these pointers.
        let (to, from, extent) = unsafe { ((*to).base, (*from).base, *extent) };
        let bytes = extent.into_iter().map(u64::from).fold(1, u64::saturating_mul);
        (transfer(to, from, bytes, runtime.gpus.index_of(agent)), KINDS[direction as usize % KINDS.len()])
    };
    // SAFETY: passed on.
    unsafe {
        traced(signal, describe, || {
            copy(to, to_offset, from, from_offset, extent, agent, direction, waits, wait_for, signal)
        })
    }
}

unsafe extern "C" fn copy_batch(
    copies: *mut c_void,
    count: u32,
    waits: u32,
    wait_for: *const Signal,
) -> Status {
    with_runtime(|runtime| {
        if launch_stamp().is_some() {
            runtime
                .context
                .warn_once("copies made with hsa_amd_memory_async_batch_copy are missing from the trace");
        }
    });
    // SAFETY: passed on.
    unsafe { NEXT.get(slots::hsa_amd_memory_async_batch_copy)(copies, count, waits, wait_for) }
}

/// HIP turns the timing of copies off whenever it has no need of it itself.
unsafe extern "C" fn keep_profiling(_: bool) -> Status {
    // SAFETY: the call has no preconditions.
    unsafe { NEXT.get(slots::hsa_amd_profiling_async_copy_enable)(true) }
}
