//! Finds, for a few ranges, the selector that names each.
//!
//! Counting every name during the walk would take memory without bound, so these few are counted after it.

mod replayed;

use anyhow::Result;
use foldhash::HashMap;
use rtl_select::Selector;
use rtl_store::replay::for_each_range;
use rtl_store::{Id, Trace};

use crate::measure::bare;

/// With PyTorch's tails, one name may have millions of texts. Each batch of them takes a scan of the ranges.
const TEXTS_PER_BATCH: usize = 1 << 19;

/// A range among those of its name in its process.
#[derive(Clone, Copy, Default)]
pub struct Occurrence {
    /// From 1.
    pub number: u64,
    of: u64,
}

/// `ranges` holds each one's id, process and bare name.
pub fn occurrences(trace: &Trace, ranges: &[(Id, Id, &str)]) -> Result<Vec<Occurrence>> {
    let names: HashMap<&str, usize> = ranges.iter().enumerate().map(|(at, it)| (it.2, at)).collect();
    let mut by_id: Vec<(Id, usize)> = ranges.iter().enumerate().map(|(at, it)| (it.0, at)).collect();
    by_id.sort_unstable();
    let keys: Vec<_> = ranges.iter().map(|&(_, process, name)| (process, names[name])).collect();
    let mut found = vec![Occurrence::default(); ranges.len()];
    let mut first_text = (!ranges.is_empty()).then_some(Id::MIN);
    while let Some(first) = first_text {
        let (texts, next) = texts_named(trace, &names, first)?;
        let mut counts: HashMap<_, u64> = keys.iter().map(|&key| (key, 0)).collect();
        let mut ahead = &by_id[..];
        for_each_range(trace, |process, range| {
            if let Some(count) = texts.get(&range.name_id).and_then(|&name| counts.get_mut(&(process, name)))
            {
                *count += 1;
            }
            if let [(id, at), rest @ ..] = ahead
                && *id == range.id
            {
                found[*at].number += counts[&keys[*at]];
                ahead = rest;
            }
        })?;
        found.iter_mut().zip(&keys).for_each(|(occurrence, key)| occurrence.of += counts[key]);
        // In a damaged file ids may descend.
        first_text = next.filter(|&next| next > first);
    }
    if !ranges.is_empty() {
        replayed::add_replayed(trace, ranges, &mut found)?;
    }
    Ok(found)
}

/// A batch of the texts that have one of `names`, and where the next batch begins.
fn texts_named(
    trace: &Trace,
    names: &HashMap<&str, usize>,
    first: Id,
) -> Result<(HashMap<Id, usize>, Option<Id>)> {
    let (mut texts, mut next) = (HashMap::default(), None);
    trace.texts_while(first, |id, text| {
        next = (texts.len() == TEXTS_PER_BATCH).then_some(id);
        texts.extend(names.get(bare(text)).filter(|_| next.is_none()).map(|&name| (id, name)));
        next.is_none()
    })?;
    Ok((texts, next))
}

impl Occurrence {
    /// What follows the name in a selector.
    pub fn index(self) -> String {
        if self.of > 1 { format!("[{}]", self.number) } else { String::new() }
    }

    /// `name`, with a backslash before what a selector would not take as it stands.
    pub fn escape(self, name: &str) -> String {
        Selector::quote_label(name, self.of > 1)
    }
}
