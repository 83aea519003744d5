//! The threads that are blocked. Each wait's stack is read once, and stands for all its samples.

use foldhash::HashMap;

/// A long wait is written in pieces, so that a hung run has it too.
const PIECE_NS: u64 = 1_000_000_000;

pub(crate) struct Waits {
    interval_ns: u64,
    by_tid: HashMap<u32, Wait>,
}

struct Wait {
    pid: u32,
    /// What came before has been written.
    since_ns: u64,
    /// The stack, and when it had been read. It counts only if the thread still waited then.
    seen: Option<(u32, u64)>,
}

/// Samples of one stack, an interval apart.
pub(crate) struct Stretch {
    pub pid: u32,
    pub tid: u32,
    pub first_ns: u64,
    pub count: u32,
    pub stack: u32,
}

impl Waits {
    pub fn new(interval_ns: u64) -> Self {
        Self { interval_ns, by_tid: HashMap::default() }
    }

    pub fn begin(&mut self, pid: u32, tid: u32, since_ns: u64) {
        self.by_tid.insert(tid, Wait { pid, since_ns, seen: None });
    }

    pub fn end(&mut self, tid: u32, end_ns: u64) -> Option<Stretch> {
        self.by_tid.remove(&tid)?.take(tid, end_ns, self.interval_ns)
    }

    /// After records were lost, it is unknown who waits.
    pub fn forget_all(&mut self) {
        self.by_tid.clear();
    }

    /// Calls `look` with each process and thread whose stack is not known yet.
    pub fn look_at_new(&mut self, mut look: impl FnMut(u32, u32) -> Option<(u32, u64)>) {
        for (&tid, wait) in self.by_tid.iter_mut().filter(|(_, wait)| wait.seen.is_none()) {
            wait.seen = look(wait.pid, tid);
        }
    }

    /// The samples up to `now_ns` of the waits that have grown long, or of all.
    pub fn take_pieces(&mut self, now_ns: u64, of_all: bool) -> Vec<Stretch> {
        let due = self.by_tid.iter_mut().filter(|(_, wait)| of_all || wait.since_ns + PIECE_NS < now_ns);
        due.filter_map(|(&tid, wait)| wait.take(tid, now_ns, self.interval_ns)).collect()
    }
}

impl Wait {
    fn take(&mut self, tid: u32, end_ns: u64, interval_ns: u64) -> Option<Stretch> {
        let (stack, _) = self.seen.filter(|&(_, read_ns)| read_ns <= end_ns)?;
        let length_ns = end_ns.checked_sub(self.since_ns)?;
        // A wait shorter than the interval is seen with a chance in proportion, so it counts as one.
        let count = ((length_ns + interval_ns / 2) / interval_ns).max(1);
        let first_ns = self.since_ns + length_ns.min(interval_ns) / 2;
        self.since_ns = end_ns;
        Some(Stretch { pid: self.pid, tid, first_ns, count: count as u32, stack })
    }
}
