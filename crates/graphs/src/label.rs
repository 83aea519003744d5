//! What a node keeps from the moment of its capture.

use crate::growth::make_room;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Label {
    /// The innermost range that was open, as an index into the graph's [`CapturedRanges`].
    pub range: Option<u32>,
    /// The number of the call stack that launched it, or 0.
    pub stack: u32,
}

impl Label {
    /// What is true of a kernel that came from either of two nodes.
    pub(crate) fn common(self, other: Self, ranges: &CapturedRanges) -> Self {
        let stack = if self.stack == other.stack { self.stack } else { 0 };
        Self { range: ranges.enclosing(self.range, other.range), stack }
    }

    /// The same label, once its ranges have been appended to others at `offset`.
    pub fn shifted(mut self, offset: u32) -> Self {
        self.range = self.range.map(|range| range + offset);
        self
    }
}

/// One opening of a range during a capture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CapturedRange<'n> {
    pub name: &'n [u8],
    pub parent: Option<u32>,
}

/// A graph's ranges. A parent comes before its children.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CapturedRanges {
    /// One after another, so that a range allocates nothing of its own.
    names: Vec<u8>,
    /// Where each one's name ends, and its parent.
    ranges: Vec<(usize, Option<u32>)>,
}

impl CapturedRanges {
    pub fn count(&self) -> u32 {
        self.ranges.len() as u32
    }

    pub fn all(&self) -> impl Iterator<Item = CapturedRange<'_>> {
        self.ranges.iter().scan(0, |start, &(end, parent)| {
            Some(CapturedRange { name: &self.names[std::mem::replace(start, end)..end], parent })
        })
    }

    #[inline]
    pub fn add(&mut self, CapturedRange { name, parent }: CapturedRange) -> u32 {
        make_room(&mut self.names, name.len());
        make_room(&mut self.ranges, 1);
        self.names.extend_from_slice(name);
        self.ranges.push((self.names.len(), parent));
        self.count() - 1
    }

    /// Adds the ranges of another graph, and returns the offset for [`Label::shifted`].
    pub fn append(&mut self, other: &Self) -> u32 {
        let offset = self.count();
        for range in other.all() {
            self.add(CapturedRange { parent: range.parent.map(|parent| parent + offset), ..range });
        }
        offset
    }

    /// Drops the ranges that hold none of `labels`, and renumbers the rest.
    pub(crate) fn keep_used(&mut self, mut labels: Vec<&mut Label>) {
        let mut is_used = vec![false; self.ranges.len()];
        for label in &labels {
            let mut range = label.range;
            while let Some(index) = range.map(|it| it as usize).filter(|&it| !is_used[it]) {
                is_used[index] = true;
                range = self.ranges[index].1;
            }
        }
        let mut renumbered = vec![0; self.ranges.len()];
        for (index, mut range) in std::mem::take(self).all().enumerate() {
            if is_used[index] {
                range.parent = range.parent.map(|parent| renumbered[parent as usize]);
                renumbered[index] = self.add(range);
            }
        }
        for label in &mut labels {
            label.range = label.range.map(|range| renumbered[range as usize]);
        }
    }

    /// The innermost range that is or holds both.
    fn enclosing(&self, mut first: Option<u32>, mut second: Option<u32>) -> Option<u32> {
        while first? != second? {
            let later = if first > second { &mut first } else { &mut second };
            *later = self.ranges[(*later)? as usize].1;
        }
        first
    }
}
