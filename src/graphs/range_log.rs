//! While a capture runs, every range that opens or closes is noted here, selected or not.
//!
//! Marker calls may take no lock, so they only append to a ring. The next captured launch reads it.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

use rtl_journal::format::MAX_TEXT_BYTES;

use super::this_thread;

/// 8 MB: some 130,000 ranges with short names.
const WORDS: u64 = 1 << 20;
/// An entry is a header, the thread, the key's number, and then the name.
const FIXED_WORDS: u64 = 3;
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
    pub name: Option<&'a [u8]>,
}

struct Ring {
    /// Releasing a header publishes the words after it. All words are 0 while they are free.
    words: Box<[AtomicU64]>,
    /// Orders nothing.
    reserved_until: AtomicU64,
    /// Releasing it frees the words below.
    read_until: AtomicU64,
    /// Orders nothing.
    has_overflowed: AtomicBool,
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
        reserved_until: AtomicU64::new(0),
        read_until: AtomicU64::new(0),
        has_overflowed: AtomicBool::new(false),
    });
    IS_ON.store(is_on, Relaxed);
    crate::markers::heed_capture(is_on);
}

/// Zeroed memory of this size costs nothing until it is touched.
fn zeroed_words() -> Box<[AtomicU64]> {
    let words = vec![0_u64; WORDS as usize].into_boxed_slice();
    // SAFETY: on x86-64 the two types have the same size, alignment and valid values.
    unsafe { Box::from_raw(Box::into_raw(words) as *mut [AtomicU64]) }
}

/// Notes that a range opens under this `name`, or else that it closes.
#[cold]
pub fn note(key: Key, name: Option<&[u8]>) {
    let Some(ring) = RING.get() else { return };
    let text = name.map_or(&[][..], |name| &name[..name.len().min(MAX_TEXT_BYTES)]);
    let size = FIXED_WORDS + text.len().div_ceil(8) as u64;
    let fits = |start: u64| (start + size <= ring.read_until.load(Acquire) + WORDS).then_some(start + size);
    let Ok(start) = ring.reserved_until.fetch_update(Relaxed, Relaxed, fits) else {
        return ring.has_overflowed.store(true, Relaxed);
    };
    let (kind, number) = match key {
        Key::Pushed { depth } => (0, i64::from(depth).cast_unsigned()),
        Key::Started { id } => (IS_STARTED, id),
    };
    let packed =
        text.chunks(8).map(|bytes| bytes.iter().rev().fold(0, |word, &it| word << 8 | u64::from(it)));
    for (index, word) in (start + 1..).zip([this_thread(), number].into_iter().chain(packed)) {
        ring.word(index).store(word, Relaxed);
    }
    let flags = IS_WRITTEN | kind | if name.is_some() { OPENS } else { 0 };
    ring.word(start).store((text.len() as u64) << FLAG_BITS | flags, Release);
}

/// The reading end. There must be only one.
#[derive(Default)]
pub(super) struct Reader {
    name: Vec<u8>,
    /// A thread never finished its entry, so nothing after it can be read.
    is_stuck: bool,
}

impl Reader {
    /// False only if [`Self::drain`] would find nothing, and miss nothing.
    #[inline(always)]
    pub fn has_news(&self) -> bool {
        RING.get().is_some_and(|ring| {
            ring.read_until.load(Relaxed) < ring.reserved_until.load(Relaxed)
                || ring.has_overflowed.load(Relaxed)
        })
    }

    /// Gives up all entries so far. False if some are missing.
    #[inline]
    pub fn drain(&mut self, mut take: impl FnMut(Entry)) -> bool {
        let Some(ring) = RING.get() else { return true };
        let (mut next, end) = (ring.read_until.load(Relaxed), ring.reserved_until.load(Relaxed));
        while next < end && !self.is_stuck {
            let Some(header) = ring.await_header(next) else {
                self.is_stuck = true;
                break;
            };
            let mut take_word = || {
                next += 1;
                let word = ring.word(next - 1).load(Relaxed);
                ring.word(next - 1).store(0, Relaxed);
                word
            };
            let [_, thread, number] = [(); FIXED_WORDS as usize].map(|()| take_word());
            let length = (header >> FLAG_BITS) as usize;
            self.name.clear();
            (0..length.div_ceil(8)).for_each(|_| self.name.extend(take_word().to_le_bytes()));
            ring.read_until.store(next, Release);
            let key = match header & IS_STARTED {
                0 => Key::Pushed { depth: number as i32 },
                _ => Key::Started { id: number },
            };
            take(Entry { thread, key, name: (header & OPENS != 0).then(|| &self.name[..length]) });
        }
        let has_overflowed = ring.has_overflowed.load(Relaxed) && ring.has_overflowed.swap(false, Relaxed);
        !self.is_stuck && !has_overflowed
    }
}

impl Ring {
    fn word(&self, index: u64) -> &AtomicU64 {
        &self.words[(index % WORDS) as usize]
    }

    fn await_header(&self, index: u64) -> Option<u64> {
        let mut since = None;
        loop {
            match self.word(index).load(Acquire) {
                0 if since.get_or_insert_with(Instant::now).elapsed() > PATIENCE => return None,
                0 => std::thread::yield_now(),
                header => return Some(header),
            }
        }
    }
}
