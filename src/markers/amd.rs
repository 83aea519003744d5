//! Gets the program's markers when AMD's roctx library takes its calls, as the copy that rocprofv3 preloads
//! does in a linked program. That library calls through tables, which it offers to rocprofiler-register.

use std::ffi::{c_int, c_void};

use rtl_journal::record::{AgentName, DeviceName, StreamName};
use rtl_select::Switch;

use super::{Name, give_name, sdk, stack, switch};
use crate::recorder::is_active;

/// Puts this library's functions in the tables, so that each call arrives here after the SDK has seen it.
/// The exported ones would not do: their names stand for AMD's in this process.
///
/// # Safety
/// These are the tables that [`sdk::Tables`] describes, and nobody calls through them yet.
pub unsafe fn fill_amds_tables(core: *mut c_void, control: *mut c_void, names: *mut c_void) {
    if !is_active() || !sdk::withdraw() {
        return;
    }
    let fill = |table: *mut c_void, functions: &[*const ()]| {
        // SAFETY: a table is its size, and then functions of these types in this order.
        unsafe { table.cast::<*const ()>().add(1).copy_from(functions.as_ptr(), functions.len()) };
    };
    fill(core, &[mark as _, push as _, pop as _, start as _, stop as _]);
    fill(control, &[pause as _, resume as _]);
    fill(names, &[name_thread as _, name_agent as _, name_device as _, name_stream as _]);
}

extern "C" fn mark(name: Name) {
    super::mark(name);
}

extern "C" fn push(name: Name) -> c_int {
    stack::push(name)
}

extern "C" fn pop() -> c_int {
    stack::pop()
}

extern "C" fn start(name: Name) -> u64 {
    super::start(name)
}

extern "C" fn stop(id: u64) {
    super::stop(id);
}

extern "C" fn pause(tid: u64) -> c_int {
    switch(Switch::Pause, tid)
}

extern "C" fn resume(tid: u64) -> c_int {
    switch(Switch::Resume, tid)
}

extern "C" fn name_thread(name: Name) -> c_int {
    super::name_thread(name)
}

extern "C" fn name_agent(name: Name, agent: Option<&u64>) -> c_int {
    agent.map_or(0, |&agent| give_name(AgentName { agent }, name))
}

extern "C" fn name_device(name: Name, device: c_int) -> c_int {
    give_name(DeviceName { hip_device: device.into() }, name)
}

extern "C" fn name_stream(name: Name, stream: u64) -> c_int {
    give_name(StreamName { stream }, name)
}
