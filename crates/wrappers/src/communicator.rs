//! Asks RCCL about a communicator. Its size gives a collective's bytes, and its device tells which of
//! a group's kernels is this collective's.

use core::ffi::{c_int, c_void};
use core::mem::transmute;
use core::ptr;
use core::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use crate::loader;
use crate::thread::keeping_errno;

/// What a template's optional field leaves out.
pub const UNKNOWN: u64 = u64::MAX;

type Query = unsafe extern "C" fn(communicator: u64, answer: &mut c_int) -> c_int;

/// `ncclCommCount` and `ncclCommCuDevice`, of one copy of RCCL. Each is NULL until it is first needed.
/// Relaxed: the address is all there is to see.
pub struct Queries([AtomicPtr<c_void>; 2]);

extern "C" fn missing(_communicator: u64, _answer: &mut c_int) -> c_int {
    1
}

impl Queries {
    pub const fn new() -> Self {
        Self([const { AtomicPtr::new(ptr::null_mut()) }; 2])
    }

    /// The number of ranks, and HIP's number for the device.
    ///
    /// # Safety
    /// The program is about to give `communicator` to `function`, which is the same at each call.
    pub unsafe fn ask(&self, function: *const c_void, communicator: u64) -> [u64; 2] {
        if communicator == 0 {
            return [UNKNOWN; 2];
        }
        [(&self.0[0], c"ncclCommCount"), (&self.0[1], c"ncclCommCuDevice")].map(|(query, name)| {
            keeping_errno(|| {
                if query.load(Relaxed).is_null() {
                    query.store(
                        loader::find_beside(function, name).unwrap_or(missing as *mut c_void),
                        Relaxed,
                    );
                }
                let mut answer = 0;
                // SAFETY: both have this signature, and read what `function` is about to read.
                let status = unsafe {
                    transmute::<*mut c_void, Query>(query.load(Relaxed))(communicator, &mut answer)
                };
                if status == 0 { answer as u64 } else { UNKNOWN }
            })
        })
    }
}
