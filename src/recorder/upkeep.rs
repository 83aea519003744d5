//! The thread that does the journal's slow work. Most programs never get it: it runs only while the
//! journal grows fast, must be flushed, or cannot be mapped.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use rtl_journal::Control;
use rtl_journal::format::Word;
use rtl_sys::{Descriptor, Worker, apart, follow_credentials, monotonic};

use super::Session;

const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// With nothing to do for this long, the thread ends.
const LINGER: Duration = Duration::from_millis(500);

/// Waking the worker orders its atomics.
#[derive(Default)]
pub struct Upkeep {
    worker: Worker,
    wants_preparing: AtomicBool,
    /// The program's threads that have called us. With none left, there is nothing to flush or to poll for.
    threads: AtomicUsize,
}

impl Upkeep {
    pub fn prepare_soon(&self, session: &'static Session) {
        self.wants_preparing.store(true, Relaxed);
        wake(session);
    }

    pub fn thread_began(&self, session: &'static Session) {
        let is_first = self.threads.fetch_add(1, Relaxed) == 0;
        if is_first && session.control.needs_polling() {
            let _ = apart(|| session.journal.open().map(|file| poll(session, &file)));
        }
        if has_routine(session) {
            wake(session);
        }
    }

    pub fn thread_ended(&self) {
        self.threads.fetch_sub(1, Relaxed);
    }
}

/// Without the thread, writers prepare their own space.
fn wake(session: &'static Session) {
    // SAFETY: `work` makes only system calls, and the library's allocator is `Heap`.
    let _ = unsafe { session.upkeep.worker.wake(c"rtl-journal", work, session) };
}

/// Whether there is work that nobody asks for.
fn has_routine(session: &Session) -> bool {
    session.control.needs_polling() || session.settings.flush_interval.is_some()
}

fn work(session: &Session) {
    let Session { upkeep, journal, control, settings, .. } = session;
    let (file, mut flushed) = (journal.open(), monotonic());
    let longest_wait = if control.needs_polling() { POLL_INTERVAL } else { LINGER };
    loop {
        let until_flush = || settings.flush_interval.map(|it| it.saturating_sub(monotonic() - flushed));
        let was_woken = upkeep.worker.wait(until_flush().map_or(longest_wait, |it| it.min(longest_wait)));
        let goes_on = was_woken || (has_routine(session) && upkeep.threads.load(Relaxed) > 0);
        follow_credentials();
        if let Ok(file) = &file {
            if upkeep.wants_preparing.swap(false, Relaxed) {
                journal.prepare(file);
            }
            if until_flush().is_some_and(|left| left.is_zero() || !goes_on) {
                flushed = monotonic();
                let _ = journal.sync(file);
            }
            match control.needs_polling() {
                true if goes_on => poll(session, file),
                true => journal.set_through(file, Word::Polled, Control::NO_NEED_TO_POLL),
                false => {}
            }
        }
        if (!goes_on || file.is_err()) && upkeep.worker.try_stop() {
            // The thread's end closes it, and the next one need not wait for that.
            return std::mem::forget(file);
        }
    }
}

fn poll(session: &Session, journal_file: &Descriptor) {
    session.control.poll();
    session.journal.set_through(journal_file, Word::Polled, session.control.get().receipt());
}
