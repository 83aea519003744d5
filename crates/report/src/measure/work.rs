//! What an instance launched, in a form that tells quickly whether two instances can be compared.

use super::NodeId;
use super::catalog::Launch;

/// A backlog below this makes no instance slow.
const SLIGHT_BACKLOG_NS: f64 = 1e6;

#[derive(Clone, Copy, Default)]
pub struct Work {
    /// Each pair of a kernel function and the region that launched it.
    kinds: Bits,
    /// The same, told apart further by the size of the grid, within a factor of four.
    sized_kinds: Bits,
    pub kernels: f64,
    pub work_items: f64,
    largest_grid: f64,
    /// How far the GPU was behind when the range opened: a wait inside it lasts at least that long.
    pub backlog_ns: f64,
}

/// A set as one bit for each member's hash, so that a few members may pass for one.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Bits([u64; 4]);

impl Bits {
    #[inline]
    fn insert(&mut self, member: u64) {
        let bit = member.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56;
        self.0[bit as usize / 64] |= 1 << (bit % 64);
    }

    #[inline]
    fn union(self, other: Self) -> Self {
        Self(std::array::from_fn(|at| self.0[at] | other.0[at]))
    }

    fn common(self, other: Self) -> u32 {
        self.len() + other.len() - self.union(other).len()
    }

    fn len(self) -> u32 {
        self.0.iter().map(|word| word.count_ones()).sum()
    }
}

impl Work {
    #[inline]
    pub fn note_kernel(&mut self, node: NodeId, launch: Launch) {
        let kind = (node as u64) << 32 ^ launch.function as u64;
        let size = (launch.work_items as u64).max(1).ilog2() / 2;
        self.kinds.insert(kind);
        self.sized_kinds.insert(kind ^ u64::from(size) << 24);
        self.kernels += 1.0;
        self.work_items += launch.work_items;
        self.largest_grid = self.largest_grid.max(launch.work_items);
    }

    #[inline]
    pub fn absorb(&mut self, inner: &Self) {
        self.kinds = self.kinds.union(inner.kinds);
        self.sized_kinds = self.sized_kinds.union(inner.sized_kinds);
        self.kernels += inner.kernels;
        self.work_items += inner.work_items;
        self.largest_grid = self.largest_grid.max(inner.largest_grid);
    }

    #[inline]
    pub fn resembles(&self, other: &Self, backlog_ratio: f64) -> bool {
        let near = |a: f64, b: f64, ratio: f64| a.max(b) <= a.min(b) * ratio;
        near(self.kernels, other.kernels, 1.25)
            && near(self.work_items, other.work_items, 1.5)
            && near(self.backlog_ns + SLIGHT_BACKLOG_NS, other.backlog_ns + SLIGHT_BACKLOG_NS, backlog_ratio)
            && (self.kinds == other.kinds
                || 4 * self.kinds.common(other.kinds) >= 3 * self.kinds.union(other.kinds).len())
    }

    /// Whether it does what `usual` does, at about that size, and perhaps more. A prefill does not include a decode.
    pub fn includes(&self, usual: &Self) -> bool {
        let covers = |own: Bits, usual: Bits| 8 * own.common(usual) >= 7 * usual.len();
        let is_no_larger =
            || self.largest_grid <= 4.0 * usual.largest_grid && covers(self.kinds, usual.kinds);
        (usual.kernels > 0.0 || self.kernels == 0.0)
            && (covers(self.sized_kinds, usual.sized_kinds) || is_no_larger())
    }

    pub fn has_kinds_beyond(&self, usual: &Self) -> bool {
        self.kinds.union(usual.kinds) != usual.kinds
    }
}
