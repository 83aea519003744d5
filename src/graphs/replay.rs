//! One launch of a graph: which of its kernels are selected, and where each stands in it.

use std::cell::Cell;
use std::ptr;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};

use rtl_graphs::{Cursor, Fingerprint, Kernel, Placement};
use rtl_journal::record::{NONE, Replayed};
use rtl_journal::stack::NO_STACK;
use rtl_select::ReplaySelection;

use super::executables::{self, Executable};
use super::hip::ExecutableHandle;
use super::{Gap, lock};
use crate::recorder::{catch_panic, session, with_thread};

// The cell points into the frame of `launch`, while HIP runs below it.
rtl_sys::zeroed_thread_local!(fn with_current: Cell<*const Launch> = "rtl_graph_launch");

/// A call of `hipGraphLaunch` that has not returned.
pub struct Launch {
    /// None if none of its kernels is selected.
    pub replay: Option<Arc<Replay>>,
    /// The handle of the queue that it last wrote to, and the end of its span there.
    pub last_span: Cell<Option<(usize, Arc<AtomicU64>)>>,
}

/// A launch with selected kernels. It lasts until the last of its packets has been seen.
pub struct Replay {
    graph: u32,
    number: u32,
    /// The call stack of the launch.
    pub stack: u32,
    first_range_id: u32,
    selection: ReplaySelection,
    cursor: Mutex<Cursor>,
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

/// Gives `work` the launch that the calling thread is inside, if any.
#[inline(always)]
pub fn with_launch<T>(work: impl FnOnce(Option<&Launch>) -> T) -> T {
    // SAFETY: `launch` resets the pointer before its frame ends, and that frame is above this one.
    work(unsafe { with_current(Cell::get).as_ref() })
}

/// Runs `hip_launch`, which replays the graph `handle` and returns whether it could.
pub(super) fn launch(handle: ExecutableHandle, hip_launch: impl FnOnce() -> bool) {
    struct Leave;
    impl Drop for Leave {
        fn drop(&mut self) {
            with_current(|it| it.set(ptr::null()));
        }
    }

    // One of HIP's launch functions may call another.
    if !with_current(Cell::get).is_null() {
        hip_launch();
        return;
    }
    let mut is_unknown = false;
    let replay = catch_panic(None, || {
        let executable = executables::find(handle).unwrap_or_else(|| {
            is_unknown = true;
            executables::add(handle, Executable::default())
        });
        decide(&mut lock(&executable))
    });
    let launch = Launch { replay, last_span: Cell::new(None) };
    let leave = Leave;
    with_current(|it| it.set(&launch));
    let has_launched = hip_launch();
    drop(leave);
    catch_panic((), || match (is_unknown, has_launched) {
        (true, true) => Gap::UnseenInstantiation.report(),
        (true, false) => executables::remove(handle),
        (false, true) => {}
        (false, false) => executables::change(handle, |executable| executable.replays -= 1),
    });
}

fn decide(executable: &mut Executable) -> Option<Arc<Replay>> {
    static IS_INDIRECT: LazyLock<bool> =
        LazyLock::new(|| std::env::var_os("AMD_DIRECT_DISPATCH").is_some_and(|value| value == "0"));
    executable.replays = executable.replays.saturating_add(1);
    if *IS_INDIRECT {
        Gap::IndirectDispatch.report();
        return None;
    }
    let ranges = executable.ranges.all().map(|range| (range.name, range.parent));
    let selection = with_thread(|thread| thread.select_replay(ranges, &mut executable.matches))??;
    let session = session()?;
    if session.settings.slower_than.is_some() && !selection.records(None) {
        Gap::NoHostTime.report();
    }
    let (plan, first_range_id) = executable.prepare(session);
    let (graph, number, cursor) = (executable.id, executable.replays, Mutex::new(Cursor::new(plan)));
    let stack = with_thread(|thread| thread.stack_id())?;
    Some(Arc::new(Replay { graph, number, stack, first_range_id, selection, cursor }))
}

impl Replay {
    #[inline(always)]
    pub fn placer(&self) -> Placer<'_> {
        Placer { replay: self, cursor: lock(&self.cursor) }
    }
}

/// Places a replay's next kernels. HIP submits up to hundreds at once, so they share one lock.
pub struct Placer<'r> {
    replay: &'r Replay,
    cursor: MutexGuard<'r, Cursor>,
}

/// A packet's kernel, its workgroup, and its grid in work-items.
pub type Described = (Kernel, [u32; 3], [u32; 3]);

impl Placer<'_> {
    /// Takes the kernels in the order in which the launching thread wrote them. A `fingerprint` only makes it quicker.
    #[inline(always)]
    pub fn place(
        &mut self,
        fingerprint: Option<Fingerprint>,
        describe: impl FnOnce() -> Described,
    ) -> Placed {
        #[inline(never)]
        fn place_unexpected(cursor: &mut Cursor, (kernel, workgroup, grid): Described) -> Placement {
            let placement = cursor.place(kernel, workgroup, grid);
            placement.doubt.into_iter().for_each(|doubt| Gap::Doubt(doubt).report());
            placement
        }
        let (replay, expected) = (self.replay, fingerprint.and_then(|it| self.cursor.place_expected(it)));
        let Placement { position, label, .. } =
            expected.unwrap_or_else(|| place_unexpected(&mut self.cursor, describe()));
        Placed {
            is_selected: replay.selection.records(label.range),
            stack: if label.stack == NO_STACK { replay.stack } else { label.stack },
            graph: replay.graph,
            replay: replay.number,
            position,
            range: label.range.map_or(NONE, |range| replay.first_range_id + range),
        }
    }
}
