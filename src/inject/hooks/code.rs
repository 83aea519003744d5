//! Follows which code is loaded, selected or not: a kernel may be launched much later.

use std::ffi::c_char;

use super::with_runtime;
use crate::inject::hsa::types::{SUCCESS, Status};
use crate::inject::hsa::{Executable, NEXT, Tables, slots};

pub fn install(tables: &Tables) {
    tables.hook(slots::hsa_executable_freeze, freeze);
    tables.hook(slots::hsa_executable_destroy, destroy);
}

unsafe extern "C" fn freeze(executable: Executable, options: *const c_char) -> Status {
    // SAFETY: passed on.
    let status = unsafe { NEXT.get(slots::hsa_executable_freeze)(executable, options) };
    if status == SUCCESS {
        // SAFETY: it is frozen, and `destroy` removes it.
        with_runtime(|runtime| unsafe {
            runtime.symbols.add(executable);
            runtime.profiler.inspect(|profiler| profiler.captures.loaded(executable));
        });
    }
    status
}

unsafe extern "C" fn destroy(executable: Executable) -> Status {
    with_runtime(|runtime| {
        runtime.symbols.remove(executable);
        runtime.profiler.inspect(|profiler| profiler.captures.unloaded(executable));
    });
    // SAFETY: passed on.
    unsafe { NEXT.get(slots::hsa_executable_destroy)(executable) }
}
