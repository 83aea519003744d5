//! `RTL_STACKS`: numbers the call stack of each selected launch and copy.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::HashMap;
use rtl_journal::CriticalSection;
use rtl_journal::stack::NO_STACK;
use rtl_sys::{Lock, uninterrupted};
use rtl_unwind::{CallingThread, StackTable, Walker};

use super::Session;

/// When a thread knows this many, it starts afresh.
const KNOWN_STACKS: usize = 1 << 16;

/// Orders nothing: it is set while the child has one thread.
static IS_FORKED: AtomicBool = AtomicBool::new(false);

/// The stacks that a process has declared.
#[derive(Default)]
pub struct Stacks {
    table: Lock<StackTable>,
    /// Orders nothing.
    has_warned: AtomicBool,
}

/// What one thread walks its stack with.
pub struct ThreadStacks {
    thread: CallingThread,
    walker: Walker,
    /// Numbers by hash, so that a repeated stack takes no lock.
    known: HashMap<u64, u32>,
}

impl ThreadStacks {
    /// None if this process must not walk stacks.
    #[cold]
    fn new(session: &Session) -> Option<Box<Self>> {
        let _critical = CriticalSection::new();
        if !(IS_FORKED.load(Relaxed) && rtl_unwind::takes_loader_lock()) {
            return Some(Box::new(Self {
                thread: CallingThread::new(),
                walker: Walker::default(),
                known: HashMap::default(),
            }));
        }
        if !session.stacks.has_warned.swap(true, Relaxed) {
            session.warn("a forked process has no call stacks, since that needs glibc 2.35 or later");
        }
        None
    }

    #[inline(never)]
    pub fn id(this: &mut Option<Box<Self>>, session: &Session) -> u32 {
        *this = this.take().or_else(|| Self::new(session));
        let Some(Self { thread, walker, known }) = this.as_deref_mut() else { return NO_STACK };
        thread.walk(walker);
        let hash = walker.hash();
        known.get(&hash).copied().unwrap_or_else(|| {
            uninterrupted(|| {
                let id =
                    session.stacks.table.lock().id(walker, thread, &session.journal, |it| session.warn(it));
                if known.len() == KNOWN_STACKS {
                    known.clear();
                }
                *known.entry(hash).or_insert(id)
            })
        })
    }
}

pub(super) fn after_fork() {
    IS_FORKED.store(true, Relaxed);
}
