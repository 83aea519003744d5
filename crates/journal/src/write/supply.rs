//! Where writers get their chunks, and what becomes of the full ones. All of it runs `uninterrupted`.

use std::io;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::Journal;
use super::chunk::Chunk;
use crate::clock::now_ns;
use crate::format::{BLOCK_BYTES, CHUNK_HEADER_BYTES, Hold, Role, Word};
use crate::{RunCounter, process};

/// How long a disk that refused is left alone, so that each lost event does not ask it again.
const RETRY_NS: u64 = 100_000_000;

impl Journal {
    /// A chunk with room for a record of `size`, after dropping what need not be kept.
    pub(super) fn chunk_for_events(&self, size: usize, wanted: usize) -> Option<Chunk> {
        if !self.description.discards() {
            return self.new_chunk(Role::Events, size, wanted);
        }
        let (mut reclaimer, limit) = (self.reclaimer.lock(), self.description.keep_last_bytes);
        self.unless_held(|| {
            reclaimer.drop_fast(self);
            if let Some(limit) = limit {
                reclaimer.stay_within(self, limit, chunk_bytes(size));
            }
        });
        self.new_chunk(Role::Events, size, BLOCK_BYTES).or_else(|| {
            limit?;
            self.unless_held(|| reclaimer.make_room(self, chunk_bytes(size)));
            self.new_chunk(Role::Events, size, BLOCK_BYTES)
        })
    }

    /// Runs `reclaim`, unless a living reader is copying the journal.
    fn unless_held(&self, reclaim: impl FnOnce()) {
        self.set(Word::Reclaiming, 1);
        let hold = Hold(self.get(Word::Hold));
        if hold.until_ns() < now_ns() || !process::exists(hold.pid()) {
            reclaim();
        }
        self.set(Word::Reclaiming, 0);
    }

    pub(super) fn new_chunk(&self, role: Role, size: usize, wanted: usize) -> Option<Chunk> {
        let needed = chunk_bytes(size);
        let wanted = wanted.max(needed);
        let mut chunk = self.space.take(needed, wanted).or_else(|| self.grow(needed, wanted))?;
        if self.head.word(Word::Length.offset()).fetch_max(chunk.end(), SeqCst) < chunk.end() {
            self.write_through_if_plain(Word::Length.offset());
        }
        chunk.begin(role);
        Some(chunk)
    }

    fn grow(&self, needed: usize, wanted: usize) -> Option<Chunk> {
        if now_ns() < self.retry_at_ns.load(Relaxed) {
            return None;
        }
        let before = self.disk.length();
        let room = self.description.keep_last_bytes.unwrap_or(u64::MAX).saturating_sub(before);
        let chunk = self.note(self.space.grow(&self.disk, needed, wanted, room));
        self.report_growth(self.disk.length() - before);
        chunk
    }

    pub(super) fn report_growth(&self, bytes: u64) {
        if let Some(counters) = &self.run_counters {
            counters.get(RunCounter::GrownBytes).fetch_add(bytes, Relaxed);
        }
    }

    pub(super) fn seal(&self, chunk: Chunk) {
        if self.description.discards() {
            self.reclaimer.lock().accept(self, chunk);
        } else if self.space.retire(chunk) {
            (self.hooks.wants_preparing)();
        }
    }

    pub(super) fn recycle(&self, mut chunk: Chunk) {
        if self.note(chunk.clear(&self.disk)).is_some() {
            self.space.reuse(chunk);
        }
    }

    /// Remembers a failure of the disk, and reports the first.
    pub(super) fn note<T>(&self, result: io::Result<T>) -> Option<T> {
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
