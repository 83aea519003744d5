//! Ends `rtl` on Ctrl-C and the like without leaving its temporary files, which may be gigabytes.

use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::{ptr, thread};

use rtl_store::temporary;

use crate::sigset::{mask, set_of};

/// Call it before other threads start, since they must inherit the mask.
pub fn clean_up_on(signals: &[c_int]) {
    let fatal = set_of(&Vec::from_iter(signals.iter().copied().filter(|&signal| !is_ignored(signal))));
    temporary::keep_track();
    mask(libc::SIG_BLOCK, &fatal);
    let wait_and_die = move || {
        let mut signal = 0;
        // SAFETY: the set is valid, and `signal` is writable.
        unsafe { libc::sigwait(&fatal, &mut signal) };
        temporary::remove_all();
        die_of(signal);
    };
    if thread::Builder::new().name("interrupt".into()).spawn(wait_and_die).is_err() {
        mask(libc::SIG_UNBLOCK, &fatal);
    }
}

/// A shell stops its loop or script only for a command that died of the signal. Returns if it is ignored.
pub fn die_of(signal: c_int) {
    mask(libc::SIG_UNBLOCK, &set_of(&[signal]));
    // SAFETY: it has no preconditions.
    unsafe { libc::raise(signal) };
}

/// As under `nohup`.
fn is_ignored(signal: c_int) -> bool {
    let mut action = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: with no new action this only reads the present one, and zeroes are a valid action.
    unsafe {
        libc::sigaction(signal, ptr::null(), action.as_mut_ptr());
        action.assume_init().sa_sigaction == libc::SIG_IGN
    }
}
