//! Decides each launch, on the launching thread, as it takes its place in a queue. Most kernels of a graph can
//! wait for their callback.

use crate::graphs::with_launch;
use crate::inject::hsa::types::RawQueue;
use crate::inject::hsa::{NEXT, Slot, Tables, slots};
use crate::inject::queue::Queue;
use crate::recorder::{Decision, catch_panic};

const ADD: [Slot<unsafe extern "C" fn(*mut RawQueue, u64) -> u64>; 4] = [
    slots::hsa_queue_add_write_index_scacq_screl,
    slots::hsa_queue_add_write_index_scacquire,
    slots::hsa_queue_add_write_index_relaxed,
    slots::hsa_queue_add_write_index_screlease,
];
const CAS: [Slot<unsafe extern "C" fn(*mut RawQueue, u64, u64) -> u64>; 4] = [
    slots::hsa_queue_cas_write_index_scacq_screl,
    slots::hsa_queue_cas_write_index_scacquire,
    slots::hsa_queue_cas_write_index_relaxed,
    slots::hsa_queue_cas_write_index_screlease,
];
const STORE: [Slot<unsafe extern "C" fn(*mut RawQueue, u64)>; 2] =
    [slots::hsa_queue_store_write_index_relaxed, slots::hsa_queue_store_write_index_screlease];

pub fn install(tables: &Tables) {
    tables.hook_each(ADD, [add::<0>, add::<1>, add::<2>, add::<3>]);
    tables.hook_each(CAS, [cas::<0>, cas::<1>, cas::<2>, cas::<3>]);
    tables.hook_each(STORE, [store::<0>, store::<1>]);
}

/// It fills in the caller's variable, since copying a struct that was just built stalls the processor.
#[inline(never)]
fn decide(decision: &mut Option<Decision>) {
    catch_panic((), || *decision = Decision::now());
}

unsafe extern "C" fn add<const VARIANT: usize>(handle: *mut RawQueue, count: u64) -> u64 {
    // SAFETY: the caller keeps the queue alive.
    let traced = unsafe { Queue::find(handle) };
    // SAFETY: passed on.
    let add = || unsafe { NEXT.get(ADD[VARIANT])(handle, count) };
    let Some(queue) = traced else { return add() };
    with_launch(
        #[inline(always)]
        |launch| {
            if let Some(launch) = launch.filter(|it| count == 1 && queue.can_decide_later(it)) {
                let index = add();
                catch_panic((), || queue.reserve_undecided(index, launch));
                return index;
            }
            let mut decision = None;
            if launch.is_none_or(|it| it.replay.is_some()) {
                decide(&mut decision);
            }
            let first = add();
            catch_panic((), || queue.reserve(first..first.wrapping_add(count), &decision));
            first
        },
    )
}

unsafe extern "C" fn cas<const VARIANT: usize>(handle: *mut RawQueue, expected: u64, index: u64) -> u64 {
    // SAFETY: the caller keeps the queue alive.
    let (traced, mut decision) = (unsafe { Queue::find(handle) }, None);
    traced.inspect(|_| decide(&mut decision));
    // SAFETY: passed on.
    let found = unsafe { NEXT.get(CAS[VARIANT])(handle, expected, index) };
    if let Some(queue) = traced.filter(|_| found == expected) {
        catch_panic((), || queue.reserve(expected..index, &decision));
    }
    found
}

/// The only producer may have written its packets already, so their decisions must precede the store.
unsafe extern "C" fn store<const VARIANT: usize>(handle: *mut RawQueue, index: u64) {
    // SAFETY: the caller keeps the queue alive.
    if let Some(queue) = unsafe { Queue::find(handle) } {
        catch_panic((), || queue.reserve(queue.ring.write_index()..index, &Decision::now()));
    }
    // SAFETY: passed on.
    unsafe { NEXT.get(STORE[VARIANT])(handle, index) }
}
