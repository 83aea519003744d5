//! The `scratch_memory` domain: the runtime's own events, from ROCm 6.1 on, each recorded as a call.

use std::cell::Cell;

use rtl_settings::Domain;

use super::with_runtime;
use crate::inject::hsa::types::{SUCCESS, ScratchEvent, Status};
use crate::inject::hsa::{NEXT, Slot, Tables, slots};
use crate::inject::queue::Queue;
use crate::recorder::calls::{self, Function};
use crate::recorder::{Stamp, catch_panic, launch_stamp};

type Handler = unsafe extern "C" fn(*const ScratchEvent) -> Status;

const ALLOC: usize = 0;
const START: [Slot<Handler>; 3] = [
    slots::hsa_amd_tool_scratch_event_alloc_start,
    slots::hsa_amd_tool_scratch_event_free_start,
    slots::hsa_amd_tool_scratch_event_async_reclaim_start,
];
const END: [Slot<Handler>; 3] = [
    slots::hsa_amd_tool_scratch_event_alloc_end,
    slots::hsa_amd_tool_scratch_event_free_end,
    slots::hsa_amd_tool_scratch_event_async_reclaim_end,
];
static FUNCTIONS: [Function; 3] = [
    Function::new(Domain::ScratchMemory, c"scratch_alloc", c"queue={d}, flags={x}, bytes={u}"),
    Function::new(Domain::ScratchMemory, c"scratch_free", c"queue={d}, flags={x}"),
    Function::new(Domain::ScratchMemory, c"scratch_async_reclaim", c"queue={d}, flags={x}"),
];

thread_local! {
    /// The size is known only at the end, so that is when an event is written.
    static STARTED: [Cell<Option<Stamp>>; 3] = const { [const { Cell::new(None) }; 3] };
}

pub fn install(tables: &Tables) {
    let handlers: [Handler; 6] = [start::<0>, start::<1>, start::<2>, end::<0>, end::<1>, end::<2>];
    if !START.into_iter().chain(END).zip(handlers).all(|(slot, handler)| tables.set(slot, handler)) {
        with_runtime(|runtime| {
            runtime.context.warn_once("scratch_memory is left out: it needs ROCm 6.1 or later")
        });
    }
}

unsafe extern "C" fn start<const KIND: usize>(event: *const ScratchEvent) -> Status {
    STARTED.with(|started| started[KIND].set(catch_panic(None, launch_stamp)));
    // SAFETY: passed on.
    NEXT.find(START[KIND]).map_or(SUCCESS, |earlier_tool| unsafe { earlier_tool(event) })
}

unsafe extern "C" fn end<const KIND: usize>(event: *const ScratchEvent) -> Status {
    if let Some(stamp) = STARTED.with(|started| started[KIND].take()) {
        // SAFETY: every event has a queue, which exists, and flags; this one of an allocation has a size.
        let words = unsafe {
            let queue = Queue::find((*event).queue.cast_mut()).map_or(u64::MAX, |queue| queue.id.into());
            [queue, (*event).flags.into(), if KIND == ALLOC { (*event).bytes as u64 } else { 0 }]
        };
        catch_panic((), || {
            calls::finished(&FUNCTIONS[KIND], words.map(u64::to_le_bytes).as_flattened(), stamp)
        });
    }
    // SAFETY: passed on.
    NEXT.find(END[KIND]).map_or(SUCCESS, |earlier_tool| unsafe { earlier_tool(event) })
}
