//! While a capture runs, every range that opens or closes is noted here, selected or not.
//!
//! Marker calls may take no lock, so they only append to a ring. The next captured launch reads it.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{self, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

use rtl_journal::format::MAX_TEXT_BYTES;
use zerocopy::{FromBytes, IntoBytes, transmute};

use super::this_thread;

/// 8 MB: some 130,000 ranges with short names.
const WORDS: u32 = 1 << 20;
/// An entry is a header, the thread, the key's number, and then the name.
const FIXED_WORDS: u32 = 3;
/// The reader frees at least this many at a time.
const BATCH_WORDS: u32 = 256;
/// How long to wait for a thread that is halfway through an entry.
const PATIENCE: Duration = Duration::from_secs(2);

/// The bits of a header, below the length of the name.
const IS_WRITTEN: u64 = 1;
const IS_STARTED: u64 = 2;
const OPENS: u64 = 4;
const FLAG_BITS: u32 = 3;

/// By what the program closes a range.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Key {
    Pushed { depth: i32 },
    Started { id: u64 },
}

pub(super) struct Entry<'a> {
    pub thread: u64,
    pub key: Key,
    /// None if it closes.
    pub name: Option<&'a mut Name>,
}

/// A range's name as the ring had it. Whoever keeps one swaps it, so that it is not copied again.
#[derive(Default)]
pub(super) struct Name {
    words: Vec<[u8; 8]>,
    length: usize,
}

impl Name {
    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        &self.words.as_flattened()[..self.length]
    }
}

type Words = [AtomicU64; WORDS as usize];

struct Ring {
    /// Releasing a header publishes the words after it. All words are 0 while they are free.
    words: Box<Words>,
    /// A [`Taken`]. Releasing it frees the words before its start.
    taken: AtomicU64,
    /// Orders nothing.
    has_overflowed: AtomicBool,
}

/// The words that are not free. Both numbers wrap around, and change together.
#[derive(Clone, Copy, Default, FromBytes, IntoBytes)]
#[repr(C)]
struct Taken {
    start: u32,
    end: u32,
}

static RING: OnceLock<Ring> = OnceLock::new();
/// Orders nothing: a thread that launches into a capture has synchronised with its beginning.
static IS_ON: AtomicBool = AtomicBool::new(false);

/// Whether any capture is running.
#[inline(always)]
pub fn is_on() -> bool {
    IS_ON.load(Relaxed)
}

pub(super) fn switch(is_on: bool) {
    RING.get_or_init(|| Ring {
        words: zeroed_words(),
        taken: AtomicU64::new(0),
        has_overflowed: AtomicBool::new(false),
    });
    IS_ON.store(is_on, Relaxed);
    crate::markers::heed_capture(is_on);
}

/// Zeroed memory of this size costs nothing until it is touched.
fn zeroed_words() -> Box<Words> {
    let words = vec![0_u64; WORDS as usize].into_boxed_slice();
    // SAFETY: it has that length, and on x86-64 the two types have the same size, alignment and valid values.
    unsafe { Box::from_raw(Box::into_raw(words).cast()) }
}

/// Notes that a range opens under this `name`, or else that it closes.
#[inline(always)]
pub fn note(key: Key, name: Option<&[u8]>) {
    let Some(ring) = RING.get() else { return };
    let text = name.map_or(&[][..], |name| &name[..name.len().min(MAX_TEXT_BYTES)]);
    let size = FIXED_WORDS + text.len().div_ceil(8) as u32;
    let fits = |Taken { start, end }| {
        (end.wrapping_sub(start) + size <= WORDS).then_some(Taken { start, end: end.wrapping_add(size) })
    };
    let Some(Taken { end: first, .. }) = ring.update(Acquire, fits) else {
        return ring.has_overflowed.store(true, Relaxed);
    };
    let (kind, number) = match key {
        Key::Pushed { depth } => (0, i64::from(depth).cast_unsigned()),
        Key::Started { id } => (IS_STARTED, id),
    };
    let mut last = first;
    let mut put = |word| {
        last = last.wrapping_add(1);
        ring.word(last).store(word, Relaxed);
    };
    put(this_thread());
    put(number);
    let (whole, rest) = text.as_chunks();
    whole.iter().for_each(|&bytes| put(u64::from_le_bytes(bytes)));
    if !rest.is_empty() {
        put(rest.iter().rev().fold(0, |word, &it| word << 8 | u64::from(it)));
    }
    let flags = IS_WRITTEN | kind | if name.is_some() { OPENS } else { 0 };
    ring.word(first).store((text.len() as u64) << FLAG_BITS | flags, Release);
}

/// The reading end. There must be only one.
#[derive(Default)]
pub(super) struct Reader {
    /// The first word that it has not read.
    next: u32,
    name: Name,
    /// A thread never finished its entry, so nothing after it can be read.
    is_stuck: bool,
}

impl Reader {
    /// False only if [`Self::drain`] would find nothing, and miss nothing.
    #[inline(always)]
    pub fn has_news(&self) -> bool {
        RING.get().is_some_and(|ring| ring.taken().end != self.next || ring.has_overflowed.load(Relaxed))
    }

    /// Gives up all entries so far. False if some are missing.
    #[inline]
    pub fn drain(&mut self, mut take: impl FnMut(Entry)) -> bool {
        let Some(ring) = RING.get() else { return true };
        let Taken { start, end } = ring.taken();
        let mut next = self.next;
        while next != end && !self.is_stuck {
            let Some(header) = ring.await_header(next) else {
                self.is_stuck = true;
                break;
            };
            let mut take_word = || {
                let slot = ring.word(next);
                next = next.wrapping_add(1);
                let word = slot.load(Relaxed);
                slot.store(0, Relaxed);
                word
            };
            let [_, thread, number] = [(); FIXED_WORDS as usize].map(|()| take_word());
            let key = match header & IS_STARTED {
                0 => Key::Pushed { depth: number as i32 },
                _ => Key::Started { id: number },
            };
            let name = (header & OPENS != 0).then(|| {
                let Name { words, length } = &mut self.name;
                *length = (header >> FLAG_BITS) as usize;
                words.clear();
                (0..length.div_ceil(8)).for_each(|_| words.push(take_word().to_le_bytes()));
                &mut self.name
            });
            // First, so that a panic leaves the reader at an entry.
            self.next = next;
            take(Entry { thread, key, name });
        }
        if next.wrapping_sub(start) >= BATCH_WORDS {
            self.free_what_was_read(ring);
        }
        let has_overflowed = ring.has_overflowed.load(Relaxed) && ring.has_overflowed.swap(false, Relaxed);
        !self.is_stuck && !has_overflowed
    }

    /// An empty ring begins again at its first word, since fresh pages cost more than the entries in them.
    fn free_what_was_read(&mut self, ring: &Ring) {
        let start = self.next;
        let rest = |Taken { end, .. }| if end == start { Taken::default() } else { Taken { start, end } };
        ring.update(Release, |taken| Some(rest(taken))).inspect(|&before| self.next = rest(before).start);
    }
}

impl Ring {
    fn word(&self, index: u32) -> &AtomicU64 {
        &self.words[(index % WORDS) as usize]
    }

    #[inline(always)]
    fn taken(&self) -> Taken {
        transmute!(self.taken.load(Relaxed))
    }

    /// Returns what `change` replaced.
    #[inline(always)]
    fn update(&self, order: Ordering, change: impl Fn(Taken) -> Option<Taken>) -> Option<Taken> {
        let change = |word: u64| change(transmute!(word)).map(|taken| transmute!(taken));
        self.taken.fetch_update(order, Relaxed, change).ok().map(|word| transmute!(word))
    }

    #[inline(always)]
    fn await_header(&self, index: u32) -> Option<u64> {
        #[cold]
        fn wait(slot: &AtomicU64) -> Option<u64> {
            let since = Instant::now();
            loop {
                match slot.load(Acquire) {
                    0 if since.elapsed() > PATIENCE => return None,
                    0 => std::thread::yield_now(),
                    header => return Some(header),
                }
            }
        }
        match self.word(index).load(Acquire) {
            0 => wait(self.word(index)),
            header => Some(header),
        }
    }
}
