//! The journal as its process sees it. Its locks are only taken `uninterrupted`.

mod chunk;
mod counts;
mod disk;
mod fast;
mod file_thread;
mod instances;
mod kernels;
mod ranges;
mod reclaim;
mod space;
mod supply;
mod writer;

use std::io;
use std::path::Path;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};

use rtl_sys::{Descriptor, Lock, uninterrupted, unless_reentered};
use zerocopy::IntoBytes;

pub use self::chunk::Place;
use self::chunk::{Chunk, record_size};
pub use self::counts::DispatchCounts;
use self::disk::Disk;
use self::instances::Instances;
pub use self::kernels::{CompletionWriter, LaunchWriter};
pub use self::ranges::RecentNames;
use self::reclaim::Reclaimer;
use self::space::Space;
use self::writer::Appender;
pub use self::writer::EventWriter;
use crate::clock::now_ns;
use crate::format::{
    Counter, DESCRIPTION_AT, MAGIC, MAX_TEXT_BYTES, Preamble, Role, VERSION, Word, refused_end_offset,
};
use crate::mapping::Mapping;
use crate::record::{Body, Record};
use crate::{Description, RunCounters};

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
    head_writes: Lock<()>,
    space: Space,
    /// Chunks of writers that ended, with room left.
    parked: Lock<Vec<Chunk>>,
    declarations: Lock<Appender>,
    reclaimer: Lock<Reclaimer>,
    instances: Instances,
    /// Orders nothing.
    retry_at_ns: AtomicU64,
    /// For the flight recorder, which must know when ended processes have left too much.
    run_counters: Option<RunCounters>,
}

impl Journal {
    /// Starts a journal in the folder of the trace `output`, which is an absolute path. It opens files, so a
    /// traced process does it `apart`.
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
            run_counters: description
                .keep_last_bytes
                .and_then(|_| RunCounters::open(output, &description.run).ok()),
            description,
            hooks,
            disk,
            head,
            head_writes: Lock::default(),
            space: Space::default(),
            parked: Lock::default(),
            declarations: Lock::new(Appender::new(Role::Declarations)),
            reclaimer: Lock::new(Reclaimer::new()),
            retry_at_ns: AtomicU64::new(0),
        };
        journal.set(Word::PlainWrites, journal.disk.plain.into());
        journal.report_growth(journal.disk.length());
        Ok(journal)
    }

    /// Its name in the folder.
    pub fn name(&self) -> &str {
        self.disk.name()
    }

    pub fn writer(&self) -> EventWriter<'_> {
        EventWriter::new(self, uninterrupted(|| self.parked.lock().pop()))
    }

    /// Adds a record that is never dropped, and that readers see before any event. Takes a lock.
    pub fn declare<B: Body>(&self, tid: u32, body: &B, text: &[u8]) {
        let payload = [body.as_bytes(), &text[..text.len().min(MAX_TEXT_BYTES)]].concat();
        let record = Record { tid, time_ns: now_ns(), kind: B::KIND, payload: &payload };
        let is_written = unless_reentered(|| self.declarations.lock().append(self, &record, &mut Vec::new()));
        if is_written != Some(true) || text.len() > MAX_TEXT_BYTES {
            self.count(Counter::LostEvents, 0, 1);
        }
    }

    /// Adds to a counter. Writers that pick different lanes, such as their queue's id, do not contend.
    #[inline]
    pub fn count(&self, counter: Counter, lane: usize, amount: u64) {
        // Release: a launch that is counted is in its chunk.
        self.head.word(counter.offset(lane)).fetch_add(amount, Release);
        self.write_through_if_plain(counter.offset(lane));
    }

    /// Notes that the disk refused the end of what was launched at this time, on this queue or else as a copy.
    /// It must not pass for work that never finished.
    #[cold]
    pub fn note_refused_end(&self, queue: Option<u32>, launch_ns: u64) {
        let offset = queue.map_or(Word::RefusedCopyEndNs.offset(), refused_end_offset);
        self.head.word(offset).fetch_max(launch_ns, Relaxed);
        self.write_through_if_plain(offset);
    }

    /// The sum of a counter's lanes.
    pub fn total(&self, counter: Counter) -> u64 {
        (0..crate::format::LANES).map(|lane| self.head.word(counter.offset(lane)).load(Relaxed)).sum()
    }

    /// The words are sequentially consistent: the reclaimer and a reader each set one, then look at the other's.
    pub fn set(&self, word: Word, value: u64) {
        self.head.word(word.offset()).store(value, SeqCst);
        self.write_through_if_plain(word.offset());
    }

    /// Like [`Self::set`], for a worker that has the file open, and a word that nobody else sets.
    pub fn set_through(&self, file: &Descriptor, word: Word, value: u64) {
        let _ = file.write_all_at(value.as_bytes(), word.offset() as u64);
    }

    pub fn get(&self, word: Word) -> u64 {
        match word {
            Word::Hold if self.disk.plain => self.disk.read_word(word.offset() as u64).unwrap_or(0),
            _ => self.head.word(word.offset()).load(SeqCst),
        }
    }

    /// Opens its file in the calling thread's table. A worker may call this and the next two.
    pub fn open(&self) -> io::Result<Descriptor> {
        self.disk.open()
    }

    /// Makes space ready, so that writers meet neither system calls nor page faults.
    pub fn prepare(&self, file: &Descriptor) {
        self.space.prepare(&self.disk, file);
    }

    /// Asks for space to be made ready from now on, and not only once the journal has grown large. A writer
    /// that grows the file itself sleeps meanwhile, and may lose its core.
    pub fn expect_growth(&self) {
        if !self.description.discards() {
            uninterrupted(|| self.space.expect_growth());
            (self.hooks.wants_preparing)();
        }
    }

    /// Forces all that was appended to disk.
    pub fn sync(&self, file: &Descriptor) -> io::Result<()> {
        self.disk.sync(file)
    }

    #[inline]
    fn write_through_if_plain(&self, offset: usize) {
        if self.disk.plain {
            self.write_through(offset);
        }
    }

    #[cold]
    fn write_through(&self, offset: usize) {
        uninterrupted(|| {
            let _in_order = self.head_writes.lock();
            let _ = self.disk.write(&[(offset as u64, self.head.word(offset).load(Relaxed).as_bytes())]);
        });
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
            |chunk: &mut Chunk| chunk.write_through(&self.disk, record_size(body.len() + text.len()));
        chunk.append(kind, tid, time_ns, body, text)
            && (!self.disk.plain || self.note(write_through(chunk)).is_some())
    }
}
