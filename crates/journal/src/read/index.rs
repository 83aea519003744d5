//! Finds the records of a chunk.

use super::entry::Entry;
use super::short::Expander;

/// Lists the records in `bytes`, up to the first that is malformed, and says whether those are all. Whole
/// records for the short ones are added to `bytes`.
pub(super) fn index(bytes: &mut Vec<u8>) -> (Vec<Entry>, bool) {
    let (mut entries, mut next, end) = (Vec::new(), 0, bytes.len());
    let mut expander = Expander::new(bytes);
    while let Some((entry, size)) = (next < end).then(|| expander.expand(next)).flatten() {
        entries.push(entry);
        next += size;
    }
    (entries, next == end)
}
