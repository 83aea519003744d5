//! The exported functions. `include/roctx.h` is generated from this file, comments included.

#![allow(non_camel_case_types, non_snake_case)]

use std::ffi::{c_char, c_int, c_void};

use rtl_journal::record::{AgentName, DeviceName, StreamName};
use rtl_select::Switch;

use super::forward::tracer;
use super::sdk::tell;
use super::stack::{pop, push};
use super::{Name, callback, give_name, mark, name_thread, start, stop, switch};
use crate::recorder::{catch_panic, is_active};

/// Identifies a started range. Ids are unique in the process, and the first is 1.
pub type roctx_range_id_t = u64;

/// The operating system's id of a thread.
pub type roctx_thread_id_t = u64;

#[repr(C)]
pub struct hsa_agent_s {
    handle: u64,
}

#[repr(C)]
pub struct ihipStream_t {
    _opaque: [u8; 0],
}

/// Marks this moment. Here and below, a message is copied and may be reused at once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn roctxMarkA(message: *const c_char) {
    tracer().map_or_else(|| mark(Name(message)), |other| (other.mark)(Name(message)));
}

/// Opens a range on this thread's stack. Returns how many were open there before.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn roctxRangePushA(message: *const c_char) -> c_int {
    push(Name(message))
}

/// Closes this thread's newest pushed range. Returns what its push returned, or -1 if there is none.
#[unsafe(no_mangle)]
pub extern "C" fn roctxRangePop() -> c_int {
    pop()
}

/// Opens a range that any thread may stop, in any order.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn roctxRangeStartA(message: *const c_char) -> roctx_range_id_t {
    tracer().map_or_else(|| start(Name(message)), |other| (other.start)(Name(message)))
}

/// Closes a started range.
#[unsafe(no_mangle)]
pub extern "C" fn roctxRangeStop(id: roctx_range_id_t) {
    tracer().map_or_else(|| stop(id), |other| (other.stop)(id));
}

/// `roctxMarkA`, for callers that look functions up by name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn roctxMark(message: *const c_char) {
    tracer().map_or_else(|| mark(Name(message)), |other| (other.mark)(Name(message)));
}

/// `roctxRangePushA`, for callers that look functions up by name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn roctxRangePush(message: *const c_char) -> c_int {
    push(Name(message))
}

/// `roctxRangeStartA`, for callers that look functions up by name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn roctxRangeStart(message: *const c_char) -> roctx_range_id_t {
    tracer().map_or_else(|| start(Name(message)), |other| (other.start)(Name(message)))
}

/// Returns 4: this library stands in for version 4.1 of AMD's libroctx64.
#[unsafe(no_mangle)]
pub extern "C" fn roctx_version_major() -> u32 {
    // The wrapper library calls this when it is reached before our constructor has run.
    catch_panic(false, is_active);
    4
}

/// Returns 1.
#[unsafe(no_mangle)]
pub extern "C" fn roctx_version_minor() -> u32 {
    1
}

/// Sets the one function that hears of every mark, push, pop, start and stop. NULL clears it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn roctxRegisterTracerCallback(
    callback: Option<unsafe extern "C" fn(domain: u32, operation: u32, data: *mut c_void) -> c_int>,
) {
    tracer().map_or_else(|| callback::register(callback), |other| (other.register)(callback));
}

/// Stores the calling thread's id in `*tid`. Returns 0, or -1 if `tid` is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn roctxGetThreadId(tid: *mut roctx_thread_id_t) -> c_int {
    if tid.is_null() {
        return -1;
    }
    // SAFETY: the API requires it to be valid to write, and `gettid` has no preconditions.
    unsafe { tid.write(libc::syscall(libc::SYS_gettid) as u64) };
    tell(0, |tables| (tables.thread_id)(tid));
    0
}

/// Stops recording thread `tid`, or all threads for 0. Returns 0.
#[unsafe(no_mangle)]
pub extern "C" fn roctxProfilerPause(tid: roctx_thread_id_t) -> c_int {
    tell(0, |tables| (tables.pause)(tid));
    tracer().map_or_else(|| switch(Switch::Pause, tid), |other| (other.pause)(tid))
}

/// Records thread `tid` again, or all threads for 0. Returns 0.
#[unsafe(no_mangle)]
pub extern "C" fn roctxProfilerResume(tid: roctx_thread_id_t) -> c_int {
    tell(0, |tables| (tables.resume)(tid));
    tracer().map_or_else(|| switch(Switch::Resume, tid), |other| (other.resume)(tid))
}

/// Names the calling thread in the trace. The thread itself is not renamed. Returns 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn roctxNameOsThread(name: *const c_char) -> c_int {
    tell(0, |tables| (tables.name_thread)(Name(name)));
    tracer().map_or_else(|| name_thread(Name(name)), |other| (other.name_thread)(Name(name)))
}

/// Names the GPU that is the HSA agent `*agent`. Returns 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn roctxNameHsaAgent(name: *const c_char, agent: *const hsa_agent_s) -> c_int {
    tell(0, |tables| (tables.name_agent)(Name(name), agent.cast()));
    if let Some(other) = tracer() {
        return (other.name_agent)(Name(name), agent.cast());
    }
    // The handle is only ever compared, since programs pass made-up ones.
    // SAFETY: the API requires the pointer to be NULL or valid to read.
    let agent = unsafe { agent.as_ref() };
    agent.map_or(0, |agent| give_name(AgentName { agent: agent.handle }, Name(name)))
}

/// Names the GPU that HIP calls `device`. Returns 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn roctxNameHipDevice(name: *const c_char, device: c_int) -> c_int {
    tell(0, |tables| (tables.name_device)(Name(name), device));
    let here = || give_name(DeviceName { hip_device: device.into() }, Name(name));
    tracer().map_or_else(here, |other| (other.name_device)(Name(name), device))
}

/// Names a HIP stream; NULL is the null stream. Returns 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn roctxNameHipStream(name: *const c_char, stream: *const ihipStream_t) -> c_int {
    tell(0, |tables| (tables.name_stream)(Name(name), stream.cast()));
    let here = || give_name(StreamName { stream: stream.addr() as u64 }, Name(name));
    tracer().map_or_else(here, |other| (other.name_stream)(Name(name), stream.cast()))
}
