//! The library's lines on stderr.

use std::fmt::Display;
use std::io;
use std::mem::MaybeUninit;
use std::sync::OnceLock;

use rtl_store::printable;
use rtl_sys::{discard_pending, uninterrupted};

/// What descriptor 2 was when the library became active.
static STDERR: OnceLock<Option<(u64, u64)>> = OnceLock::new();

pub(super) fn remember_stderr() {
    STDERR.get_or_init(|| identity(libc::STDERR_FILENO));
}

/// A program that closes descriptor 2 may get that number for a data file or a socket.
fn is_stderr_still() -> bool {
    let now = identity(libc::STDERR_FILENO);
    // SAFETY: `isatty` has no preconditions.
    let is_terminal = || unsafe { libc::isatty(libc::STDERR_FILENO) } == 1;
    STDERR.get().is_none_or(|at_first| *at_first == now)
        || now == identity(libc::STDOUT_FILENO)
        || is_terminal()
}

fn identity(descriptor: libc::c_int) -> Option<(u64, u64)> {
    let mut status = MaybeUninit::<libc::stat>::uninit();
    // SAFETY: `status` is valid to write, and is read only if `fstat` has filled it.
    let status =
        unsafe { (libc::fstat(descriptor, status.as_mut_ptr()) == 0).then(|| status.assume_init()) }?;
    Some((status.st_dev, status.st_ino))
}

/// Prints one line, in one write and with no lock that a forked child could inherit. A closed pipe or
/// a full file does not become the program's `SIGPIPE` or `SIGXFSZ`.
pub fn say(message: impl Display) {
    uninterrupted(|| write_line(&message));
}

fn write_line(message: &dyn Display) {
    if !is_stderr_still() {
        return;
    }
    let line = format!("rtl: {}\n", printable(&message.to_string()));
    // SAFETY: the pointer and the length are those of `line`.
    if unsafe { libc::write(libc::STDERR_FILENO, line.as_ptr().cast(), line.len()) } < 0 {
        match io::Error::last_os_error().raw_os_error() {
            Some(libc::EPIPE) => discard_pending(libc::SIGPIPE),
            Some(libc::EFBIG) => discard_pending(libc::SIGXFSZ),
            _ => {}
        }
    }
}
