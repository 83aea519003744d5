//! The texts that have been written, so that each is stored once.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use crate::Id;

/// Past this, the cache starts afresh, and a text may be stored again.
const CAPACITY_BYTES: usize = 16 << 20;
const ENTRY_OVERHEAD: usize = 64;

/// All lie in one string: PyTorch makes nearly every name unique, and an allocation each would be most of the cost.
#[derive(Default)]
pub(super) struct Texts {
    joined: String,
    entries: HashTable<(Range<usize>, Id)>,
    hasher: RandomState,
}

impl Texts {
    /// The id of an equal text. Without one, this text has `new_id` from now on.
    #[inline]
    pub fn get_or_add(&mut self, text: &str, new_id: Id) -> Option<Id> {
        let Self { joined, entries, hasher } = self;
        let hash = hasher.hash_one(text);
        if let Some((_, id)) = entries.find(hash, |(place, _)| joined[place.clone()] == *text) {
            return Some(*id);
        }
        if joined.len() + entries.len() * ENTRY_OVERHEAD > CAPACITY_BYTES {
            joined.clear();
            entries.clear();
        }
        let entry = (joined.len()..joined.len() + text.len(), new_id);
        joined.push_str(text);
        entries.insert_unique(hash, entry, |(place, _)| hasher.hash_one(&joined[place.clone()]));
        None
    }
}
