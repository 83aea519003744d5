//! What a forked child takes over from its parent: the regions of the thread that forked, and the pauses.
//!
//! Nothing is done at the fork, since most children only call `exec`. The parent's state is never freed
//! and no thread is left to change it, so it can be read whenever the child's session begins.

use std::ptr::{self, NonNull};
use std::sync::Once;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use rtl_journal::Discreet;

use super::session::begun;
use super::{Session, Thread};

/// These order nothing: they are set while the child has one thread.
static PARENT: AtomicPtr<Session> = AtomicPtr::new(ptr::null_mut());
static FORKER: AtomicPtr<Thread> = AtomicPtr::new(ptr::null_mut());

pub struct Heritage {
    taken: Once,
    /// The state of the thread that forked, until it calls us: the child's other threads may be quicker.
    /// `taken` orders it.
    heir: AtomicPtr<Thread>,
}

impl Heritage {
    pub fn new() -> Self {
        Self { taken: Once::new(), heir: AtomicPtr::default() }
    }

    pub fn take_once(&self, session: &'static Session) {
        self.taken.call_once(|| {
            // SAFETY: each is null or leaked, and nothing changes what it points to.
            let (parent, forker) = unsafe { (PARENT.load(Relaxed).as_ref(), FORKER.load(Relaxed).as_ref()) };
            let (Some(parent), _discreet) = (parent, Discreet::new()) else { return };
            session.obey();
            if let Some(forker) = forker {
                // The thread that forked is the child's first, and so has its pid for an id.
                let mut heir = Box::new(Thread::new(session, session.pid));
                heir.inherit(forker);
                self.heir.store(Box::into_raw(heir), Relaxed);
            }
            session.rules.inherit_pause(&parent.rules);
        });
    }

    /// For the thread that forked, once. It points to a box.
    pub fn claim_heir(&self) -> Option<NonNull<Thread>> {
        NonNull::new(self.heir.swap(ptr::null_mut(), Relaxed))
    }
}

/// `own` is the forking thread's state, and `is_heir` whether it has one coming from an earlier fork.
/// Returns whether it has one coming now.
pub(super) fn after_fork(own: Option<NonNull<Thread>>, is_heir: bool) -> bool {
    let unclaimed = match begun() {
        Some(parent) => {
            PARENT.store(ptr::from_ref(parent).cast_mut(), Relaxed);
            parent.heritage.claim_heir()
        }
        None => NonNull::new(FORKER.load(Relaxed)),
    };
    let forker = own.or(unclaimed.filter(|_| is_heir));
    FORKER.store(forker.map_or(ptr::null_mut(), NonNull::as_ptr), Relaxed);
    forker.is_some()
}
