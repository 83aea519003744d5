//! One range, with what it and the ranges inside it have launched.

use rtl_store::{Id, Range};

use super::work::Work;
use super::{NodeId, Totals, span};

#[derive(Clone, Copy, Default)]
pub struct Instance {
    pub range: Range,
    /// Its region, or the one that it counts as a part of.
    pub node: NodeId,
    pub is_own_node: bool,
    /// Its number, if it is no range but a replay of a graph.
    pub replay: Option<u32>,
    /// Which of the names that fold into its region it has.
    pub variant: Option<u16>,
    /// Its end, or its process's.
    pub end_ns: i64,
    /// How long the GPU had been busy when it opened.
    pub busy_before_ns: i64,
    pub totals: Totals,
    pub work: Work,
    /// The rows read when it opened and when it closed. Its contents lie between.
    pub opened_after: RowsRead,
    pub closed_after: RowsRead,
}

/// The last id of each event table.
#[derive(Clone, Copy, Default)]
pub struct RowsRead {
    pub range: Id,
    pub kernel: Id,
    pub copy: Id,
    pub call: Id,
}

impl Instance {
    /// `busy_ns` is how long the GPU has been busy by its end; None if the process has no GPU work.
    #[inline]
    pub fn close(&mut self, busy_ns: Option<i64>, read: RowsRead) {
        let host_ns = span(self.range.start_ns, self.end_ns);
        self.totals.count = 1;
        self.totals.host_ns = host_ns;
        self.totals.gpu_idle_ns = busy_ns.map_or(0, |busy| span(span(self.busy_before_ns, busy), host_ns));
        self.closed_after = read;
    }

    #[inline]
    pub fn absorb(&mut self, child: &Self) {
        let mut work = child.totals;
        if child.range.thread_id != self.range.thread_id {
            work.cross_thread_kernels = work.kernels;
        }
        self.totals.absorb_work(&work);
        self.work.absorb(&child.work);
    }
}
