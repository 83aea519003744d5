//! Tells one region of a thread from another, so that counters can take turns within each.

use std::hash::{BuildHasher, Hasher};

use foldhash::fast::FixedState;

/// Of more open ranges than this, the later ones are ignored.
const MAX_OPEN: usize = 256;

/// A hash of the name of each open range. Kept only while counters are on.
#[derive(Default)]
pub struct Region {
    /// With its depth.
    pushed: Vec<(i32, u64)>,
    /// With its id. Any thread may stop one, so those that have stopped are dropped when we look.
    started: Vec<(u64, u64)>,
}

impl Region {
    #[cold]
    pub fn push(&mut self, name: &[u8], depth: i32) {
        self.pushed.extend((self.pushed.len() < MAX_OPEN).then(|| (depth, hash(name))));
    }

    #[cold]
    pub fn pop(&mut self, depth: i32) {
        while self.pushed.pop_if(|(pushed_at, _)| *pushed_at >= depth).is_some() {}
    }

    #[cold]
    pub fn start(&mut self, name: &[u8], id: u64, is_open: impl Fn(u64) -> bool) {
        self.started.retain(|&(id, _)| is_open(id));
        self.started.extend((self.started.len() < MAX_OPEN).then(|| (id, hash(name))));
    }

    #[cold]
    pub fn key(&mut self, is_open: impl Fn(u64) -> bool) -> u32 {
        self.started.retain(|&(id, _)| is_open(id));
        let names = self.started.iter().map(|it| it.1).chain(self.pushed.iter().map(|it| it.1));
        names.fold(0, |key, name| FixedState::default().hash_one((key, name))) as u32
    }
}

/// As in the reports, `step 1` and `step 2` are one region, and `Region1` and `Region2` are two.
fn hash(name: &[u8]) -> u64 {
    let mut hasher = FixedState::default().build_hasher();
    let words = rtl_select::without_torch_tail(name).split(|it| it.is_ascii() && !it.is_ascii_alphanumeric());
    let is_number = |word: &[u8]| word.starts_with(b"0x") || word.iter().all(u8::is_ascii_digit);
    words.filter(|word| !is_number(word)).for_each(|word| hasher.write(word));
    hasher.finish()
}
