//! The memory that aqlprofile asks for, for its commands and their results.

use std::ffi::c_void;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize, Ordering::Relaxed};
use std::thread::sleep;
use std::time::{Duration, Instant};

use super::abi::{HOST_ACCESS, OUT_OF_RESOURCES};
use crate::inject::hsa::memory::{COARSE_GRAINED, FOR_KERNEL_ARGUMENTS, Pool};
use crate::inject::hsa::types::{SUCCESS, Status};
use crate::inject::hsa::{Agent, NEXT, OwnSignal, slots};

/// The callbacks' data. It is never freed, because the library may call them until the process ends.
/// The atomics order nothing: the callbacks run under the gate's lock.
pub struct Buffers {
    gpu: Agent,
    host: Pool,
    /// The one buffer on the GPU, which holds a thread trace.
    on_device: AtomicPtr<c_void>,
    device_bytes: AtomicUsize,
    /// The library ignores the status of a copy, so a failure is kept here.
    fetch_has_failed: AtomicBool,
}

impl Buffers {
    pub fn new(gpu: Agent) -> Result<&'static Self, String> {
        let host = Agent::cpus().find_map(|cpu| Pool::find(cpu, FOR_KERNEL_ARGUMENTS));
        let host = host.ok_or("the runtime has no host memory that the GPU can write")?;
        let (on_device, device_bytes, fetch_has_failed) = Default::default();
        Ok(Box::leak(Box::new(Self { gpu, host, on_device, device_bytes, fetch_has_failed })))
    }

    pub fn as_data(&'static self) -> *mut c_void {
        ptr::from_ref(self).cast_mut().cast()
    }

    pub fn take_failure(&self) -> bool {
        self.fetch_has_failed.swap(false, Relaxed)
    }

    /// # Safety
    /// No packet that uses the buffer on the GPU will run any more.
    pub unsafe fn free_on_device(&self) {
        if let Some(buffer) = NonNull::new(self.on_device.swap(ptr::null_mut(), Relaxed)) {
            // SAFETY: promised by the caller.
            unsafe { Pool::free(buffer) };
        }
    }

    /// # Safety
    /// `from` lies on the GPU and `to` on the host, each with that many bytes.
    unsafe fn fetch(&self, to: *mut c_void, from: *const c_void, bytes: usize) -> Option<()> {
        const PATIENCE: Duration = Duration::from_secs(30);
        let (staging, signal) = (self.host.allocate(bytes, self.gpu)?, OwnSignal::create()?);
        let (copy, started) = (NEXT.find(slots::hsa_amd_memory_async_copy)?, Instant::now());
        let (host, source) = (self.host.owner, from.cast_mut());
        // SAFETY: both buffers have that size. They and the signal are freed only once the copy has ended.
        unsafe {
            let status =
                copy(staging.as_ptr(), host, source, self.gpu, bytes, 0, ptr::null(), signal.handle());
            while status == SUCCESS && !signal.has_fired() {
                (started.elapsed() < PATIENCE).then(|| sleep(Duration::from_micros(100)))?;
            }
            to.copy_from(staging.as_ptr(), bytes);
            signal.destroy();
            Pool::free(staging);
            (status == SUCCESS).then_some(())
        }
    }
}

/// # Safety
/// For this and the next two: aqlprofile calls them, with the result of [`Buffers::as_data`].
pub unsafe extern "C" fn allocate(
    result: *mut *mut c_void,
    bytes: u64,
    flags: u32,
    data: *mut c_void,
) -> Status {
    // SAFETY: see above.
    let (buffers, bytes) = (unsafe { &*data.cast::<Buffers>() }, bytes as usize);
    let is_on_host = flags & HOST_ACCESS != 0;
    let pool = if is_on_host { Some(buffers.host) } else { Pool::find(buffers.gpu, COARSE_GRAINED) };
    let Some(start) = pool.and_then(|pool| pool.allocate(bytes, buffers.gpu)) else {
        return OUT_OF_RESOURCES;
    };
    // SAFETY: the memory is ours, and `result` is writable. The library reads fields that no packet writes.
    unsafe {
        if is_on_host {
            start.write_bytes(0, bytes);
        } else {
            buffers.on_device.store(start.as_ptr(), Relaxed);
            buffers.device_bytes.store(bytes, Relaxed);
        }
        result.write(start.as_ptr());
    }
    SUCCESS
}

/// Frees nothing: the library calls it from its destructors, when the runtime may be gone.
pub unsafe extern "C" fn keep(_: *mut c_void, _: *mut c_void) {}

pub unsafe extern "C" fn copy(
    to: *mut c_void,
    from: *const c_void,
    bytes: usize,
    data: *mut c_void,
) -> Status {
    // SAFETY: see `allocate`. All memory but that one buffer is the host's.
    unsafe {
        let buffers = &*data.cast::<Buffers>();
        let offset = from.addr().wrapping_sub(buffers.on_device.load(Relaxed).addr());
        if offset >= buffers.device_bytes.load(Relaxed) {
            to.copy_from(from, bytes);
        } else if bytes > 0 && buffers.fetch(to, from, bytes).is_none() {
            buffers.fetch_has_failed.store(true, Relaxed);
            return OUT_OF_RESOURCES;
        }
    }
    SUCCESS
}
