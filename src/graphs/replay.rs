//! One launch of a graph: which of its kernels are selected, and where each stands in it.

use std::sync::{Arc, LazyLock};

use rtl_graphs::{Cursor, Fingerprint, Kernel, Placement};
use rtl_journal::record::{NONE, Replayed};
use rtl_journal::stack::NO_STACK;
use rtl_select::ReplaySelection;

use super::Gap;
use super::executables::Executable;
use crate::recorder::with_thread;

/// A launch with selected kernels. It lasts until the last of its packets has been seen.
pub struct Replay {
    graph: u32,
    number: u32,
    /// The call stack of the launch.
    pub stack: u32,
    first_range_id: u32,
    selection: ReplaySelection,
    cursor: Cursor,
}

/// What is known of a replayed kernel.
#[derive(Clone, Copy)]
pub struct Placed {
    pub is_selected: bool,
    /// That of its capture, or else that of the launch.
    pub stack: u32,
    graph: u32,
    replay: u32,
    position: u32,
    /// The journal's id of its innermost captured range.
    pub range: u32,
}

impl Placed {
    #[inline(always)]
    pub fn record(&self, queue: u32, sequence: u64) -> Replayed {
        let Self { graph, replay, position, range, .. } = *self;
        Replayed { sequence, queue, graph, replay, position, range, reserved: 0 }
    }
}

/// For a launch by the calling thread. None if none of its kernels is selected.
pub(super) fn decide(executable: &mut Executable) -> Option<Arc<Replay>> {
    static IS_INDIRECT: LazyLock<bool> =
        LazyLock::new(|| std::env::var_os("AMD_DIRECT_DISPATCH").is_some_and(|value| value == "0"));
    executable.replays = executable.replays.saturating_add(1);
    if *IS_INDIRECT {
        Gap::IndirectDispatch.report();
        return None;
    }
    let ranges = executable.ranges.all().map(|range| (range.name, range.parent));
    let (selection, session) = with_thread(|thread| {
        Some((thread.select_replay(ranges, &mut executable.matches)?, thread.session))
    })??;
    if session.settings.slower_than.is_some() && !selection.records(None) {
        Gap::NoHostTime.report();
    }
    let (plan, first_range_id) = executable.prepare(session);
    let (graph, number, cursor) = (executable.id, executable.replays, Cursor::new(plan));
    let stack = with_thread(|thread| thread.stack_id())?;
    Some(Arc::new(Replay { graph, number, stack, first_range_id, selection, cursor }))
}

/// A packet's kernel, its workgroup, and its grid in work-items.
pub type Described = (Kernel, [u32; 3], [u32; 3]);

/// Kernels are placed in the order in which the launching thread wrote them, so those who place them must take turns.
impl Replay {
    #[inline(always)]
    pub fn is_in_order(&self) -> bool {
        self.cursor.is_in_order()
    }

    /// A `fingerprint` only makes it quicker.
    #[inline(always)]
    pub fn place(&self, fingerprint: Option<Fingerprint>, describe: impl FnOnce() -> Described) -> Placed {
        #[inline(never)]
        fn place_unexpected(cursor: &Cursor, (kernel, workgroup, grid): Described) -> Placement {
            let placement = cursor.place(kernel, workgroup, grid);
            placement.doubt.into_iter().for_each(|doubt| Gap::Doubt(doubt).report());
            placement
        }
        let expected = fingerprint.and_then(|it| self.cursor.place_expected(it));
        self.placed(expected.unwrap_or_else(|| place_unexpected(&self.cursor, describe())))
    }

    /// Takes no lock. None, with nothing changed, unless it is the kernel that the plan expects next.
    #[inline(always)]
    pub fn place_expected(&self, fingerprint: Fingerprint) -> Option<Placed> {
        Some(self.placed(self.cursor.place_expected(fingerprint)?))
    }

    #[inline(always)]
    fn placed(&self, Placement { position, label, .. }: Placement) -> Placed {
        Placed {
            is_selected: self.selection.records(label.range),
            stack: if label.stack == NO_STACK { self.stack } else { label.stack },
            graph: self.graph,
            replay: self.number,
            position,
            range: label.range.map_or(NONE, |range| self.first_range_id + range),
        }
    }
}
