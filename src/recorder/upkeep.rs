//! The thread that does the journal's slow work. Most programs never get it: it runs only while the
//! journal grows fast, must be flushed, or cannot be mapped.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rtl_journal::Control;
use rtl_journal::format::Word;

use super::{Session, catch_panic, spawn};

const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// With nothing to do for this long, the thread ends.
const LINGER: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Upkeep {
    state: Mutex<State>,
    wake: Condvar,
}

#[derive(Default)]
struct State {
    is_running: bool,
    wants_preparing: bool,
    /// The program's threads that have called us. With none left, ours must end too, or a program whose
    /// threads all call `pthread_exit` never would.
    threads: usize,
}

impl Upkeep {
    pub fn prepare_soon(&self, session: &'static Session) {
        let mut state = self.lock();
        state.wants_preparing = true;
        self.rouse(state, session);
    }

    pub fn thread_began(&self, session: &'static Session) {
        let mut state = self.lock();
        state.threads += 1;
        if !state.is_running && tick(session).is_some() {
            poll(session);
            self.rouse(state, session);
        }
    }

    pub fn thread_ended(&self) {
        let mut state = self.lock();
        state.threads -= 1;
        if state.threads == 0 {
            self.wake.notify_one();
        }
    }

    fn rouse(&self, mut state: MutexGuard<State>, session: &'static Session) {
        if state.is_running {
            self.wake.notify_one();
        } else {
            state.is_running =
                spawn("rtl-journal", move || catch_panic((), || session.upkeep.work(session))).is_ok();
        }
    }

    fn work(&self, session: &Session) {
        let (tick, mut flushed) = (tick(session), Instant::now());
        loop {
            let is_waiting = |state: &mut State| !state.wants_preparing && state.threads > 0;
            let woken = self.wake.wait_timeout_while(self.lock(), tick.unwrap_or(LINGER), is_waiting);
            let mut state = woken.unwrap_or_else(PoisonError::into_inner).0;
            let wants_preparing = std::mem::take(&mut state.wants_preparing);
            let goes_on = wants_preparing || (tick.is_some() && state.threads > 0);
            state.is_running = goes_on;
            if !goes_on && session.control.needs_polling() {
                session.journal.set(Word::Polled, Control::NO_NEED_TO_POLL);
            }
            drop(state);

            if wants_preparing {
                session.journal.prepare();
            }
            if session
                .settings
                .flush_interval
                .is_some_and(|interval| flushed.elapsed() >= interval || !goes_on)
            {
                flushed = Instant::now();
                let _ = session.journal.sync();
            }
            if !goes_on {
                return;
            }
            poll(session);
        }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// How often there is work that nobody asks for.
fn tick(session: &Session) -> Option<Duration> {
    session
        .control
        .needs_polling()
        .then_some(POLL_INTERVAL)
        .into_iter()
        .chain(session.settings.flush_interval)
        .min()
}

fn poll(session: &Session) {
    if session.control.needs_polling() {
        session.control.poll();
        session.journal.set(Word::Polled, session.control.get().receipt());
    }
}
