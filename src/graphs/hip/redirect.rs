//! Leads calls of a loaded library's functions to hooks.
//!
//! Two things are rewritten in memory: the library's table of exports, which decides what the loader and
//! `dlsym` find from now on, and the addresses that the loader has already given to other objects.

use std::ffi::{CStr, c_void};
use std::io;
use std::mem::transmute;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Relaxed, Release};

use foldhash::{HashMap, HashSet};

use super::loaded::{self, Object, PAGE_BYTES};

pub struct Hook {
    pub name: &'static CStr,
    pub function: *const (),
    /// The library's own function. Whatever leads to the hook is released after this is stored.
    pub real: &'static AtomicUsize,
}

// SAFETY: the pointer is to a function.
unsafe impl Sync for Hook {}

/// A hook whose function the library lacks is left out.
pub fn redirect<'h>(library: &Object, hooks: impl Iterator<Item = &'h Hook>) -> Result<(), String> {
    let refused = |error: io::Error| format!("the system refused to change a table of symbols ({error})");
    pin(library)?;
    let mut hook_of: HashMap<usize, usize> = HashMap::default();
    for Hook { name, function, real } in hooks {
        let Some((symbol, address)) = library.export(name).zip(library.address_of(name)) else { continue };
        let hook = function.expose_provenance();
        real.store(address, Relaxed);
        hook_of.insert(address, hook);
        // SAFETY: the loader adds the base to this value, and the hook has the type of the function.
        unsafe { overwrite(library, (&raw mut (*symbol).st_value).cast(), hook.wrapping_sub(library.base)) }
            .map_err(refused)?;
    }

    // What is loaded from here on finds the hooks by itself. Pinning waits for the loads in progress.
    let mut earlier = HashSet::default();
    loaded::for_each(&mut |object| _ = earlier.insert(object.base));
    pin(library)?;
    let mut result = Ok(());
    loaded::for_each(&mut |object| {
        for word in earlier.contains(&object.base).then(|| object.imports()).into_iter().flatten() {
            // SAFETY: the word is aligned and mapped. Lazy binding may store to it, as one word.
            if let Some(&hook) = hook_of.get(&unsafe { AtomicUsize::from_ptr(word) }.load(Relaxed)) {
                // SAFETY: it holds the function that the hook stands for.
                result =
                    unsafe { overwrite(&object, word, hook) }.and(std::mem::replace(&mut result, Ok(())));
            }
        }
    });
    reroute_wrappers(&hook_of);
    result.map_err(refused)
}

/// Keeps the library loaded for good. This takes the loader's lock.
fn pin(library: &Object) -> Result<(), String> {
    // SAFETY: the path is a C string, and nothing new is loaded.
    let handle = unsafe { libc::dlopen(library.path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
    crate::recorder::forget_loader_error();
    if handle.is_null() { Err("the loader no longer knows it by that name".into()) } else { Ok(()) }
}

/// # Safety
/// `word` is an aligned word of `object`, which is relocated, and may take this value at any time.
unsafe fn overwrite(object: &Object, word: *mut usize, value: usize) -> io::Result<()> {
    let usual = object.protection(word.addr()).ok_or(io::ErrorKind::InvalidInput)?;
    let page = word.map_addr(|address| address / PAGE_BYTES * PAGE_BYTES).cast::<c_void>();
    let protect = |protection| {
        // SAFETY: the page is the object's, and never allows less than usual.
        let is_done =
            usual & libc::PROT_WRITE != 0 || unsafe { libc::mprotect(page, PAGE_BYTES, protection) } == 0;
        if is_done { Ok(()) } else { Err(io::Error::last_os_error()) }
    };
    protect(usual | libc::PROT_WRITE)?;
    // SAFETY: the caller's promise; the page is writable now.
    unsafe { AtomicUsize::from_ptr(word) }.store(value, Release);
    protect(usual)
}

/// The wrappers that record HIP's calls, if they are preloaded, keep addresses of their own.
fn reroute_wrappers(hook_of: &HashMap<usize, usize>) {
    for wrappers in loaded::named(b"librtl_wrappers") {
        let Some(address) = wrappers.address_of(c"rtl_wrappers_reroute") else { continue };
        // SAFETY: `crates/wrappers/src/function.rs` defines it with this type.
        let reroute = unsafe { transmute::<usize, extern "C" fn(usize, usize)>(address) };
        hook_of.iter().for_each(|(&real, &hook)| reroute(real, hook));
    }
}
