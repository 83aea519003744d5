//! Turns what PyTorch reports to observers (`ATen/record_function.h`) into ranges.
//!
//! That hook is C++ only. Unlike any in Python, it covers every thread, leaves `torch.profiler` free,
//! and cannot be seen by the compiler. `python/roctx/_frameworks/observer.py` first checks the types
//! below against the header that came with the PyTorch in use.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::null_mut;
use std::sync::OnceLock;

use crate::{function, markers};

/// An `at::RecordFunction`.
pub type Event = *const c_void;

/// A `std::unique_ptr<at::ObserverContext>`, which C++ returns through a hidden first argument.
pub type Returned = *mut *mut OpenRange;

type Begin = unsafe extern "C" fn(Returned, Event) -> Returned;

/// `at::RecordFunctionCallback`.
#[repr(C)]
struct Callback {
    begin: Begin,
    end: unsafe extern "C" fn(Event, *mut OpenRange),
    sampling_probability: f64,
    scopes: [bool; 10],
    needs_inputs_outputs_ids: [bool; 3],
}

/// An `at::ObserverContext`. The range is a started one, since a collective ends on another thread.
#[repr(C)]
pub struct OpenRange {
    /// The virtual destructor: in place, and with `delete`.
    destructors: &'static [unsafe extern "C" fn(*mut OpenRange); 2],
    id: u64,
}

static NAME_OF: OnceLock<unsafe extern "C" fn(Event) -> *const c_char> = OnceLock::new();

/// Observes the scopes whose bits are set. Returns whether `torch` has the hook.
///
/// # Safety
/// `torch` is a `dlopen` handle of a `libtorch_cpu.so` whose types are those of this file.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rtl_python_observe_torch(
    torch: *mut c_void,
    scopes: c_int,
    only_compiled: bool,
) -> bool {
    // SAFETY: the caller's promise.
    unsafe { observe(torch, scopes, if only_compiled { begin::<true> } else { begin::<false> }) }
}

/// # Safety
/// As for [`rtl_python_observe_torch`].
pub unsafe fn observe(torch: *mut c_void, scopes: c_int, begin: Begin) -> bool {
    let callback = Callback {
        begin,
        end,
        sampling_probability: 1.0,
        scopes: std::array::from_fn(|scope| scopes >> scope & 1 != 0),
        needs_inputs_outputs_ids: [false; 3],
    };
    // SAFETY: the caller's promise; a mangled name fixes the types of the arguments.
    unsafe {
        let add: Option<unsafe extern "C" fn(Callback) -> u64> =
            function(torch, c"_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE");
        let Some((add, name_of)) = add.zip(function(torch, c"_ZNK2at14RecordFunction4nameEv")) else {
            return false;
        };
        NAME_OF.get_or_init(|| name_of);
        add(callback);
    }
    true
}

/// Starts a range with the event's name.
pub unsafe extern "C" fn begin<const ONLY_COMPILED: bool>(returned: Returned, event: Event) -> Returned {
    // SAFETY: PyTorch passes a live event, whose name is a C string, and room for the result.
    unsafe {
        let name = NAME_OF.get().map(|name_of| CStr::from_ptr(name_of(event)));
        let name = name.filter(|it| !ONLY_COMPILED || it.to_bytes().starts_with(b"Torch-Compiled Region"));
        returned.write(name.map_or(null_mut(), |name| {
            let id = (markers().start)(name.as_ptr());
            Box::into_raw(Box::new(OpenRange { destructors: &[destroy, delete], id }))
        }));
    }
    returned
}

unsafe extern "C" fn end(_: Event, range: *mut OpenRange) {
    // SAFETY: it is what `begin` returned, and PyTorch deletes it only afterwards.
    if let Some(range) = unsafe { range.as_ref() } {
        (markers().stop)(range.id);
    }
}

unsafe extern "C" fn destroy(_: *mut OpenRange) {}

unsafe extern "C" fn delete(range: *mut OpenRange) {
    // SAFETY: `begin` boxed it, and its one owner deletes it once.
    drop(unsafe { Box::from_raw(range) });
}
