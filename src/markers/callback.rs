//! The one callback of `roctxRegisterTracerCallback`, through which roctracer hears of markers.

use std::ffi::{c_int, c_void};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::Name;

pub(super) type Callback = unsafe extern "C" fn(u32, u32, *mut c_void) -> c_int;

const ROCTX_DOMAIN: u32 = 6;

#[derive(Clone, Copy)]
pub(super) enum Operation {
    Mark,
    Push,
    Pop,
    Start,
    Stop,
}

#[repr(C)]
struct Data {
    message: Name,
    id: u64,
}

/// Release and acquire: the callback sees what its tool set up before registering it.
static CALLBACK: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());

pub(super) fn register(callback: Option<Callback>) {
    CALLBACK.store(callback.map_or(std::ptr::null_mut(), |it| it as *mut c_void), Release);
    super::stack::heed_callback();
}

#[inline(always)]
pub(super) fn notify(operation: Operation, message: Name, id: u64) {
    let callback = CALLBACK.load(Acquire);
    if !callback.is_null() {
        call(callback, operation, Data { message, id });
    }
}

#[cold]
fn call(callback: *mut c_void, operation: Operation, mut data: Data) {
    // SAFETY: `register` stored a `Callback`, and it gets the arguments that AMD's library gives.
    unsafe {
        let callback = std::mem::transmute::<*mut c_void, Callback>(callback);
        callback(ROCTX_DOMAIN, operation as u32, (&raw mut data).cast());
    }
}
