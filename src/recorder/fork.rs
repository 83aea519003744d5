//! What a forked child takes over from its parent: the regions of the thread that forked, and the pauses.
//!
//! Nothing is done at the fork, since most children only call `exec`. The parent's state is never freed
//! and no thread is left to change it, so it can be read whenever the child's session begins.

use std::ptr::{self, NonNull};
use std::sync::Once;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use super::session::begun;
use super::{Session, Thread};

/// These order nothing: they are set while the child has one thread.
static PARENT: AtomicPtr<Session> = AtomicPtr::new(ptr::null_mut());
static FORKING_THREAD: AtomicPtr<Thread> = AtomicPtr::new(ptr::null_mut());

pub struct ForkState {
    once: Once,
    /// The state of the thread that forked, until it calls us: the child's other threads may be quicker.
    /// `once` orders it.
    inherited: AtomicPtr<Thread>,
}

impl ForkState {
    pub fn new() -> Self {
        Self { once: Once::new(), inherited: AtomicPtr::default() }
    }

    pub fn inherit_once(&self, session: &'static Session) {
        self.once.call_once(|| {
            // SAFETY: each is null or leaked, and nothing changes what it points to.
            let (parent, forking) =
                unsafe { (PARENT.load(Relaxed).as_ref(), FORKING_THREAD.load(Relaxed).as_ref()) };
            let Some(parent) = parent else { return };
            session.obey();
            if let Some(forking) = forking {
                // The thread that forked is the child's first, and so has its pid for an id.
                let mut inherited = Box::new(Thread::new(session, session.pid));
                inherited.inherit(forking);
                self.inherited.store(Box::into_raw(inherited), Relaxed);
            }
            session.rules.inherit_pause(&parent.rules);
        });
    }

    /// Gives the thread that forked its state, which is a leaked box. A second call finds none.
    pub fn take_inherited(&self) -> Option<NonNull<Thread>> {
        NonNull::new(self.inherited.swap(ptr::null_mut(), Relaxed))
    }
}

/// Notes, in a new child, what it is to inherit. `own` is the forking thread's state. That thread may have
/// none because it made the parent by an earlier fork and has not called us since (`may_inherit`); the state
/// that was waiting for it is then passed on. Returns whether there is a state to inherit.
pub(super) fn after_fork(own: Option<NonNull<Thread>>, may_inherit: bool) -> bool {
    let unclaimed = match begun() {
        Some(parent) => {
            PARENT.store(ptr::from_ref(parent).cast_mut(), Relaxed);
            parent.fork_state.take_inherited()
        }
        None => NonNull::new(FORKING_THREAD.load(Relaxed)),
    };
    let forking = own.or(unclaimed.filter(|_| may_inherit));
    FORKING_THREAD.store(forking.map_or(ptr::null_mut(), NonNull::as_ptr), Relaxed);
    forking.is_some()
}
