//! Keeps the runtime's event thread from spinning in an idle program, as it would from ROCm 7 on.
//!
//! The driver counts how often each event has fired, its *age*, and a wait returns at once if it names
//! an older age. That thread resets the age of any event that follows a duplicate in its list. An
//! intercepted queue puts an event there, and once that has fired the thread never sleeps again.
//! So for those events its waits are given the ages that the driver last reported.
//!
//! The program's own events are left alone. The thread also spins while a handler waits for one of
//! those, untraced too, and waking it instead would slow the program.

use std::cell::Cell;
use std::ffi::{c_int, c_ulong, c_void};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{ptr, slice};

use crate::inject::hsa::{NEXT, Ring, Tables, slots};
use crate::inject::imports::Library;

const AMDKFD_IOC_WAIT_EVENTS: c_ulong = 0xC018_4B0C;
/// The age of an event that has never fired, to which the runtime resets.
const FIRST_AGE: u64 = 1;

/// The start of `kfd_ioctl_wait_events_args`.
#[repr(C)]
struct Wait {
    events: *mut Event,
    count: u32,
}

/// `kfd_event_data`, for the event of a signal.
#[repr(C)]
#[derive(Clone, Copy)]
struct Event {
    age: u64,
    other_kinds: [u64; 4],
    id: u32,
}

thread_local! {
    /// The events of the last wait, as the driver left them. Null on every other thread; never freed.
    static LAST_WAIT: Cell<*mut Vec<Event>> = const { Cell::new(ptr::null_mut()) };
}

/// Whether the event with this id has been an intercepted queue's. The driver gives a process 4,096 events.
/// Orders nothing: a thread that spins soon sees the change.
fn is_of_a_queue(id: u32) -> &'static AtomicBool {
    static BY_ID: [AtomicBool; 4096] = [const { AtomicBool::new(false) }; _];
    &BY_ID[id as usize % BY_ID.len()]
}

pub fn add_queue(proxy: Ring) {
    is_of_a_queue(proxy.doorbell_event()).store(true, Relaxed);
}

pub fn install(tables: &Tables) {
    unsafe extern "C" fn on_event_thread(_: *mut c_void) {
        LAST_WAIT.set(Box::into_raw(Box::default()));
    }
    let Some(run_on_event_thread) = NEXT.find(slots::hsa_amd_async_function) else { return };
    // SAFETY: the runtime holds its tables and is calling us; `ioctl` is passed three arguments in registers.
    unsafe {
        if let Some(runtime) = Library::containing(tables.address()) {
            runtime.redirect(c"ioctl", ioctl as *mut c_void);
            run_on_event_thread(on_event_thread, ptr::null_mut());
        }
    }
}

/// No wake-up is missed: the thread has looked at its signals since the driver reported those ages.
unsafe extern "C" fn ioctl(file: c_int, request: c_ulong, argument: *mut c_void) -> c_int {
    // SAFETY: passed on.
    let call = || unsafe { libc::ioctl(file, request, argument) };
    // SAFETY: only this thread uses its list.
    let last_wait = unsafe { LAST_WAIT.get().as_mut() };
    let Some(last_wait) = last_wait.filter(|_| request == AMDKFD_IOC_WAIT_EVENTS) else { return call() };
    // SAFETY: this request has that argument, and no slice is used across the call.
    let events = || unsafe {
        let Wait { events, count } = *argument.cast::<Wait>();
        if events.is_null() { &mut [] } else { slice::from_raw_parts_mut(events, count as usize) }
    };
    for (event, last) in events().iter_mut().zip(&*last_wait) {
        if event.id == last.id && event.age == FIRST_AGE && is_of_a_queue(event.id).load(Relaxed) {
            event.age = last.age;
        }
    }
    last_wait.clear();
    // Before the call, so that its `errno` stands.
    last_wait.reserve(events().len());
    let result = call();
    last_wait.extend_from_slice(events());
    result
}
