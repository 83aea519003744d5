//! The nodes of a capture, mostly in 4 to 12 bytes each, so that following it touches few fresh pages.

use std::iter;

use crate::growth::make_room;

/// A word's low bits say what it holds. A step leads from the last node's handle to the next node's, and is a
/// multiple of 4.
const STEP: u32 = 0;
/// The next node's handle follows, in two words.
const WHOLE_HANDLE: u32 = 1;
/// These two hold from the next node on.
const RANGE: u32 = 2;
const SOURCE: u32 = 3;
const KIND_BITS: u32 = 2;
const KIND_MASK: u32 = (1 << KIND_BITS) - 1;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CapturedNode {
    pub handle: usize,
    /// The index of its innermost range.
    pub range: Option<u32>,
    /// The number of what it has in common with other nodes.
    pub source: u32,
}

/// Holds of each node only how it differs from the one before.
#[derive(Clone, Default)]
pub struct NodeList {
    words: Vec<u32>,
    count: usize,
    last: CapturedNode,
}

impl NodeList {
    pub fn count(&self) -> usize {
        self.count
    }

    #[inline(always)]
    pub fn push(&mut self, CapturedNode { handle, range, source }: CapturedNode) {
        if (range, source) != (self.last.range, self.last.source) {
            self.change(range, source);
        }
        match i32::try_from(handle.wrapping_sub(self.last.handle).cast_signed()).map(i32::cast_unsigned) {
            Ok(step) if step & KIND_MASK == STEP => self.add(step),
            _ => self.add_whole(handle),
        }
        self.last.handle = handle;
        self.count += 1;
    }

    #[inline]
    pub fn all(&self) -> impl Iterator<Item = CapturedNode> {
        let (mut words, mut node) = (self.words.iter().copied(), CapturedNode::default());
        iter::from_fn(move || {
            loop {
                let word = words.next()?;
                match word & KIND_MASK {
                    STEP => break node.handle = node.handle.wrapping_add_signed(word.cast_signed() as isize),
                    RANGE => node.range = (word >> KIND_BITS).checked_sub(1),
                    SOURCE => node.source = word >> KIND_BITS,
                    _ => break node.handle = words.next()? as usize | (words.next()? as usize) << 32,
                }
            }
            Some(node)
        })
    }

    #[inline(never)]
    fn change(&mut self, range: Option<u32>, source: u32) {
        if range != self.last.range {
            self.add(word(RANGE, range.map_or(0, |range| range.saturating_add(1))));
        }
        if source != self.last.source {
            self.add(word(SOURCE, source));
        }
        (self.last.range, self.last.source) = (range, source);
    }

    #[cold]
    fn add_whole(&mut self, handle: usize) {
        [WHOLE_HANDLE, handle as u32, (handle >> 32) as u32].into_iter().for_each(|word| self.add(word));
    }

    #[inline(always)]
    fn add(&mut self, word: u32) {
        make_room(&mut self.words, 1);
        self.words.push(word);
    }
}

impl FromIterator<CapturedNode> for NodeList {
    fn from_iter<I: IntoIterator<Item = CapturedNode>>(nodes: I) -> Self {
        let mut list = Self::default();
        nodes.into_iter().for_each(|node| list.push(node));
        list
    }
}

#[inline(always)]
fn word(kind: u32, number: u32) -> u32 {
    number.checked_mul(1 << KIND_BITS).expect("memory runs out before a graph has a billion of anything")
        | kind
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_node_comes_back_whatever_the_one_before_was() {
        let near = 0x7F12_3456_7890;
        let far = 1 << 31;
        let handles = [0, 1, near, near + 2, near + 16, near + far - 4, near + far, near - far, usize::MAX];
        let numbers = [(None, 0), (Some(0), 0), (None, 7), (Some((1 << 30) - 2), (1 << 30) - 1)];
        let of = |handle| numbers.map(|(range, source)| CapturedNode { handle, range, source });
        let nodes = handles.map(of).concat();
        let pairs = Vec::from_iter(nodes.iter().flat_map(|&a| nodes.iter().flat_map(move |&b| [a, b])));
        let list = NodeList::from_iter(pairs.iter().copied());
        assert_eq!((list.count(), Vec::from_iter(list.all())), (pairs.len(), pairs));
    }
}
