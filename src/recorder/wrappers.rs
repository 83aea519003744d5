//! Hands the recorder to the library that wraps HIP and RCCL, if `rtl trace` preloaded it.

use std::ffi::c_void;

use rtl_select::Switch;
use rtl_settings::{Domain, Settings};

use super::calls::{self, Function};
use super::environment::forget_loader_error;
use super::{catch_panic, say, with_thread};

/// The two libraries ship together, but a linked `libroctx_rtl.so` may be of another release.
const VERSION: u32 = 2;

/// `crates/wrappers/src/tracer.rs` lays out the same.
#[repr(C)]
struct Recorder {
    version: u32,
    /// A bit for each domain that is on, by its number.
    domains: u32,
    begin: unsafe extern "C" fn(&Function, *const u8, usize, Option<&u64>) -> u64,
    end: extern "C" fn(u64),
    switch: Option<extern "C" fn(bool)>,
}

pub(super) fn attach(settings: &Settings) {
    let domains = settings.domains;
    type Attach = extern "C" fn(&'static Recorder);
    // SAFETY: the name is a C string, and only our wrapper library defines it, with this type.
    let attach = unsafe {
        std::mem::transmute::<*mut c_void, Option<Attach>>(libc::dlsym(
            libc::RTLD_DEFAULT,
            c"rtl_wrappers_attach".as_ptr(),
        ))
    };
    match attach {
        Some(attach) => {
            let switch = settings.policy.start_paused.then_some(switch as _);
            attach(Box::leak(Box::new(Recorder {
                version: VERSION,
                domains: domains.bits(),
                begin,
                end,
                switch,
            })))
        }
        None => {
            forget_loader_error();
            let wrapped = [Domain::HipRuntimeApi, Domain::HipCompilerApi, Domain::RcclApi];
            let wanted = wrapped.into_iter().filter(|&domain| domains.contains(domain));
            let wanted = wanted.map(Domain::name).collect::<Vec<_>>().join(" and ");
            if !wanted.is_empty() {
                say(format_args!(
                    "{wanted} can be recorded only under `rtl trace`, and only if LD_PRELOAD keeps what \
                     that puts in it; the other domains go on"
                ));
            }
        }
    }
}

/// Returns what to give to [`end`], or 0 if the call is not recorded. It keeps `errno`.
///
/// # Safety
/// `arguments` is not NULL, and points to `bytes` bytes.
unsafe extern "C" fn begin(
    function: &Function,
    arguments: *const u8,
    bytes: usize,
    stream: Option<&u64>,
) -> u64 {
    // SAFETY: the caller's promise.
    let arguments = unsafe { std::slice::from_raw_parts(arguments, bytes) };
    catch_panic(0, || calls::begin(function, arguments, stream.copied()).map_or(0, |stamp| stamp.time_ns))
}

extern "C" fn end(begun_ns: u64) {
    catch_panic((), || calls::end(begun_ns));
}

extern "C" fn switch(resume: bool) {
    let switch = if resume { Switch::Resume } else { Switch::Pause };
    catch_panic(None, || with_thread(|thread| thread.switch(switch, 0)));
}
