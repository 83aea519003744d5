//! Enlarges a buffer that ROCm 7.2 overruns.
//!
//! When the waiting packets of a proxy span the end of its ring, that release copies them all into a
//! `std::vector` of 256. No call changes its size, so the vector is found in the proxy's C++ object:
//!
//! ```text
//! doorbell handle ─▶ amd_signal_t | u64 | object | SIGNAL_MAGIC
//! object          ─▶ vtable | doorbell handle | ... | ring's address | ring's size | the vector
//! ```

use std::ffi::{CStr, c_void};
use std::{mem, ptr};

use super::{Packet, Ring};

const STAGING_PACKETS: u64 = 256;
const SIGNAL_MAGIC: usize = 0x71FC_CA6A_3D5D_5276;
/// The ring's address is about 20 words into the object.
const WORDS_SEARCHED: usize = 40;

type New = unsafe extern "C" fn(usize, &u8) -> *mut c_void;
type Delete = unsafe extern "C" fn(*mut c_void);

/// The C++ allocator that the runtime uses, since it will free the new buffer itself.
#[derive(Clone, Copy)]
pub struct CxxHeap {
    new: New,
    delete: Delete,
}

impl CxxHeap {
    /// Takes the loader's lock.
    pub fn find() -> Self {
        unsafe extern "C" fn malloc(bytes: usize, _nothrow: &u8) -> *mut c_void {
            // SAFETY: it has no preconditions.
            unsafe { libc::malloc(bytes) }
        }
        // SAFETY: these are the mangled names of functions of these types.
        let global = unsafe {
            let symbol = |name: &CStr| libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr());
            let new = mem::transmute::<*mut c_void, Option<New>>(symbol(c"_ZnwmRKSt9nothrow_t"));
            let delete = mem::transmute::<*mut c_void, Option<Delete>>(symbol(c"_ZdlPv"));
            libc::dlerror();
            new.zip(delete)
        };
        // Without a global one, the runtime has the C++ library's own, which calls `malloc`.
        let (new, delete) = global.unwrap_or((malloc, libc::free));
        Self { new, delete }
    }

    /// Makes the proxy's buffer as long as its ring. False if the runtime may still overrun it.
    ///
    /// # Safety
    /// `proxy` is an intercepted queue of ROCm 6 or later, which nobody has used yet.
    pub unsafe fn enlarge_staging(self, proxy: Ring) -> bool {
        let bytes_of = |packets: u64| packets as usize * size_of::<Packet>();
        // SAFETY: promised by the caller.
        let Some([begin, end, capacity]) = (unsafe { member_after_ring(proxy) }) else { return false };
        // Releases without the fault have another vector here, or a longer one.
        let is_short = end.wrapping_sub(*begin) == bytes_of(STAGING_PACKETS) && end == capacity;
        if !is_short || proxy.size() <= STAGING_PACKETS {
            return true;
        }
        let bytes = bytes_of(proxy.size());
        // SAFETY: the old buffer came from this heap, and holds nothing between two doorbells.
        unsafe {
            let buffer = (self.new)(bytes, &0).expose_provenance();
            if buffer == 0 {
                return false;
            }
            (self.delete)(ptr::with_exposed_provenance_mut(*begin));
            (*begin, *end, *capacity) = (buffer, buffer + bytes, buffer + bytes);
        }
        true
    }
}

/// # Safety
/// As for [`CxxHeap::enlarge_staging`].
unsafe fn member_after_ring<'a>(proxy: Ring) -> Option<&'a mut [usize; 3]> {
    let doorbell = proxy.doorbell().0 as usize;
    // SAFETY: see the picture above. A pointer is followed only after its neighbour was as expected.
    unsafe {
        let [.., object, magic] = *ptr::with_exposed_provenance::<[usize; 11]>(doorbell).as_ref()?;
        let object = ptr::with_exposed_provenance_mut::<usize>(object);
        if magic != SIGNAL_MAGIC || object.is_null() || object.add(1).read() != doorbell {
            return None;
        }
        let ring = [proxy.base_address() as usize, proxy.size() as usize];
        let mut words = (2..WORDS_SEARCHED).map(|word| object.add(word));
        words.find(|word| word.cast::<[usize; 2]>().read() == ring)?.add(2).cast::<[usize; 3]>().as_mut()
    }
}
