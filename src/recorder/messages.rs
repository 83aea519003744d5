//! The library's lines on stderr.

use std::fmt::Display;
use std::io;

use rtl_journal::Discreet;
use rtl_store::printable;

use super::fence::BlockedSignals;

/// Prints one line, in one write and with no lock that a forked child could inherit. A closed pipe or
/// a full file does not become the program's `SIGPIPE` or `SIGXFSZ`.
pub fn say(message: impl Display) {
    let (_discreet, blocked) = (Discreet::new(), BlockedSignals::all());
    let line = format!("rtl: {}\n", printable(&message.to_string()));
    // SAFETY: the pointer and the length are those of `line`.
    if unsafe { libc::write(libc::STDERR_FILENO, line.as_ptr().cast(), line.len()) } < 0 {
        match io::Error::last_os_error().raw_os_error() {
            Some(libc::EPIPE) => blocked.discard(libc::SIGPIPE),
            Some(libc::EFBIG) => blocked.discard(libc::SIGXFSZ),
            _ => {}
        }
    }
}
