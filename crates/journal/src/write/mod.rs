//! The journal as its process sees it.

mod chunk;
mod disk;
mod instances;
mod reclaim;
mod space;
mod writer;

use std::cell::Cell;
use std::io;
use std::path::Path;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use std::sync::{Mutex, MutexGuard, PoisonError};

use zerocopy::IntoBytes;

use self::chunk::{Chunk, record_size};
use self::disk::Disk;
use self::instances::Instances;
use self::reclaim::Reclaimer;
use self::space::Space;
use self::writer::Appender;
pub use self::writer::EventWriter;
use crate::clock::now_ns;
use crate::format::{
    BLOCK_BYTES, CHUNK_HEADER_BYTES, Counter, DESCRIPTION_AT, MAGIC, MAX_TEXT_BYTES, Preamble, Role, VERSION,
    Word,
};
use crate::mapping::Mapping;
use crate::record::{Body, Record};
use crate::{CriticalSection, Description};

/// How long a disk that refused is left alone, so that each lost event costs no system call.
const RETRY_NS: u64 = 100_000_000;

/// How the journal reaches its owner. Neither may call back into the journal.
#[derive(Clone, Copy)]
pub struct Hooks {
    /// Called once, when the disk first refuses.
    pub disk_failed: fn(&io::Error),
    /// Another thread should call [`Journal::prepare`] soon.
    pub wants_preparing: fn(),
}

pub struct Journal {
    description: Description,
    hooks: Hooks,
    disk: Disk,
    head: Mapping,
    /// Keeps the copies of the head's words in order, when the file is not mapped.
    head_writes: Mutex<()>,
    space: Space,
    /// Chunks of writers that ended, with room left.
    parked: Mutex<Vec<Chunk>>,
    declarations: Mutex<Appender>,
    reclaimer: Mutex<Reclaimer>,
    instances: Instances,
    /// Orders nothing.
    retry_at_ns: AtomicU64,
}

impl Journal {
    /// Starts a journal in the folder of the trace `output`, which is an absolute path.
    pub fn create(output: &Path, description: Description, hooks: Hooks) -> io::Result<Self> {
        let name =
            format!("{}.{}-{}.journal", description.run, description.process.pid, description.started_ns);
        Self::create_named(output, &name, description, hooks)
    }

    /// Like [`Self::create`], for a journal that is no traced process's.
    pub fn create_named(
        output: &Path,
        name: &str,
        description: Description,
        hooks: Hooks,
    ) -> io::Result<Self> {
        let text = description.encode();
        let preamble = Preamble { magic: MAGIC, version: VERSION, description_bytes: text.len() as u32 };
        let mut head = preamble.as_bytes().to_vec();
        head.resize(DESCRIPTION_AT, 0);
        head.extend(text.bytes());
        let (disk, head) = Disk::create(output, name, &head, preamble.head_bytes())?;
        let journal = Self {
            instances: Instances::new(description.slower_than_ns.unwrap_or(0), description.thread_scope),
            description,
            hooks,
            disk,
            head,
            head_writes: Mutex::default(),
            space: Space::default(),
            parked: Mutex::default(),
            declarations: Mutex::new(Appender::new(Role::Declarations)),
            reclaimer: Mutex::new(Reclaimer::new()),
            retry_at_ns: AtomicU64::new(0),
        };
        journal.set(Word::PlainWrites, journal.disk.plain.into());
        Ok(journal)
    }

    /// Its name in the folder.
    pub fn name(&self) -> &str {
        self.disk.name()
    }

    pub fn writer(&self) -> EventWriter<'_> {
        EventWriter::new(self, lock(&self.parked).pop())
    }

    pub fn stream(&self) -> EventWriter<'_> {
        self.writer()
    }

    /// Adds a record that is never dropped, and that readers see before any event. Takes a lock.
    pub fn declare<B: Body>(&self, tid: u32, body: &B, text: &[u8]) {
        let _critical = CriticalSection::new();
        let payload = [body.as_bytes(), &text[..text.len().min(MAX_TEXT_BYTES)]].concat();
        let record = Record { tid, time_ns: now_ns(), kind: B::KIND, payload: &payload };
        let is_written = unless_reentered(|| lock(&self.declarations).append(self, &record, &mut Vec::new()));
        if !is_written || text.len() > MAX_TEXT_BYTES {
            self.count(Counter::LostEvents, 0, 1);
        }
    }

    /// Adds to a counter. Writers that pick different lanes, such as their queue's id, do not contend.
    #[inline]
    pub fn count(&self, counter: Counter, lane: usize, amount: u64) {
        // Release: a launch that is counted is in its chunk.
        self.head.word(counter.offset(lane)).fetch_add(amount, Release);
        if self.disk.plain {
            self.write_through(counter.offset(lane));
        }
    }

    /// Counts a dispatch. Calls for one `queue` must not overlap: the first queues have a lane each, which
    /// spares their launches a locked instruction, and the others share the last.
    #[inline]
    pub fn count_dispatch(&self, counter: Counter, queue: usize) {
        const SHARED_LANE: usize = crate::format::LANES - 1;
        if queue >= SHARED_LANE || self.disk.plain {
            return self.count(counter, SHARED_LANE, 1);
        }
        let word = self.head.word(counter.offset(queue));
        word.store(word.load(Relaxed) + 1, Release);
    }

    /// The sum of a counter's lanes.
    pub fn total(&self, counter: Counter) -> u64 {
        (0..crate::format::LANES).map(|lane| self.head.word(counter.offset(lane)).load(Relaxed)).sum()
    }

    /// The words are sequentially consistent: the reclaimer and a reader each set one, then look at the other's.
    pub fn set(&self, word: Word, value: u64) {
        self.head.word(word.offset()).store(value, SeqCst);
        if self.disk.plain {
            self.write_through(word.offset());
        }
    }

    pub fn get(&self, word: Word) -> u64 {
        match word {
            Word::HoldUntilNs if self.disk.plain => self.disk.read_word(word.offset() as u64).unwrap_or(0),
            _ => self.head.word(word.offset()).load(SeqCst),
        }
    }

    /// Makes space ready, so that writers meet neither system calls nor page faults.
    pub fn prepare(&self) {
        self.space.prepare(&self.disk);
    }

    /// Forces all that was appended to disk.
    pub fn sync(&self) -> io::Result<()> {
        self.disk.sync()
    }

    #[cold]
    fn write_through(&self, offset: usize) {
        let (_critical, _in_order) = (CriticalSection::new(), lock(&self.head_writes));
        let _ = self.disk.write(&[(offset as u64, self.head.word(offset).load(Relaxed).as_bytes())]);
    }

    fn append_to(
        &self,
        chunk: &mut Chunk,
        kind: u8,
        tid: u32,
        time_ns: u64,
        body: &[u8],
        text: &[u8],
    ) -> bool {
        let write_through =
            |chunk: &Chunk| chunk.write_through(&self.disk, record_size(body.len() + text.len()));
        chunk.append(kind, tid, time_ns, body, text)
            && (!self.disk.plain || self.note(write_through(chunk)).is_some())
    }

    /// A chunk with room for a record of `size`, after dropping what need not be kept.
    fn chunk_for_events(&self, size: usize, wanted: usize) -> Option<Chunk> {
        if !self.description.discards() {
            return self.new_chunk(Role::Events, size, wanted);
        }
        let mut reclaimer = lock(&self.reclaimer);
        self.set(Word::Reclaiming, 1);
        if self.get(Word::HoldUntilNs) < now_ns() {
            reclaimer.drop_fast(self);
            // The block to spare is for the reclaimer's own leftovers.
            let room = (chunk_bytes(size) + BLOCK_BYTES) as u64;
            let is_exceeded = |&limit: &u64| self.disk.length() + room > limit + self.space.unused_bytes();
            while self
                .description
                .keep_last_bytes
                .filter(is_exceeded)
                .is_some_and(|it| reclaimer.drop_oldest(self, it))
            {}
        }
        self.set(Word::Reclaiming, 0);
        self.new_chunk(Role::Events, size, BLOCK_BYTES)
    }

    fn new_chunk(&self, role: Role, size: usize, wanted: usize) -> Option<Chunk> {
        let needed = chunk_bytes(size);
        let wanted = wanted.max(needed);
        let grow = || {
            if now_ns() < self.retry_at_ns.load(Relaxed) {
                return None;
            }
            let room =
                self.description.keep_last_bytes.unwrap_or(u64::MAX).saturating_sub(self.disk.length());
            self.note(self.space.grow(&self.disk, needed, wanted, room))
        };
        self.space.take(needed, wanted).or_else(grow).map(|chunk| begin(chunk, role))
    }

    fn seal(&self, chunk: Chunk) {
        if self.description.discards() {
            lock(&self.reclaimer).accept(self, chunk);
        } else if self.space.retire(chunk) {
            (self.hooks.wants_preparing)();
        }
    }

    fn park(&self, chunk: Chunk) {
        lock(&self.parked).push(chunk);
    }

    fn recycle(&self, mut chunk: Chunk) {
        if self.note(chunk.clear(&self.disk)).is_some() {
            self.space.reuse(chunk);
        }
    }

    /// Remembers a failure of the disk, and reports the first.
    fn note<T>(&self, result: io::Result<T>) -> Option<T> {
        let failed = |error: &io::Error| {
            if self.retry_at_ns.swap(now_ns() + RETRY_NS, Relaxed) == 0 {
                self.set(Word::Errno, error.raw_os_error().unwrap_or(libc::EIO) as u64);
                (self.hooks.disk_failed)(error);
            }
        };
        result.inspect_err(failed).ok()
    }
}

fn chunk_bytes(record_size: usize) -> usize {
    (CHUNK_HEADER_BYTES + record_size).next_multiple_of(BLOCK_BYTES)
}

fn begin(mut chunk: Chunk, role: Role) -> Chunk {
    chunk.begin(role);
    chunk
}

/// A panic under a lock is caught at the C boundary; the journal goes on.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `append`, which takes locks. False if it interrupts another on this thread, which holds them.
fn unless_reentered(append: impl FnOnce() -> bool) -> bool {
    thread_local!(static IS_APPENDING: Cell<bool> = const { Cell::new(false) });
    if IS_APPENDING.replace(true) {
        return false;
    }
    let is_written = append();
    IS_APPENDING.set(false);
    is_written
}
