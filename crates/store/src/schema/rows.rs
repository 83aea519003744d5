//! The private tables.
//!
//! `=> Time` marks a time on the trace's one axis, and `=> Row` a link to that table; [`Kind`] says which
//! rows a merge or a selection takes. To add a column or a table, declare it here and, if users should see
//! it, add it to `views.sql`. Older files then read as if it were empty.

use super::table::{link_target, role, tables};
use super::{Column, Declaration, Field, Id, Kind, Meaning, Role, Table, Time, Timed, Visitor};
use crate::Copier;
use crate::pages::{Integers, Record};

tables! {
    /// A fact about the file as a whole.
    struct Metadata in "rtl_metadata", Special {
        tag: String,
        value: String,
    }

    /// A name. Equal texts usually share a row, but need not: the writer's memory is bounded.
    struct Text in "rtl_text", Special {
        text: String,
    }

    struct Process in "rtl_process", Special {
        pid: u32,
        rank: Option<u32>,
        host: String,
        /// Processes with equal, non-empty boot ids share a clock.
        boot_id: String,
        command: String,
        /// The name of the journal that it came from, unique among all runs. Empty if imported.
        journal: String,
        /// It reached `exit`.
        complete: bool,
        /// The GPU runtime loaded the tracer.
        runtime_loaded: bool,
        start_ns: i64 => Time,
        /// Its exit, or else its last event.
        end_ns: i64 => Time,
        /// What was added to its `CLOCK_BOOTTIME` to reach the trace's axis.
        clock_offset_ns: i64 => Time,
        /// What to add to a time on the trace's axis to get its `CLOCK_REALTIME`.
        wall_offset_ns: Option<i64>,
        recorded: i64,
        unfinished: i64,
        not_selected: i64,
        skipped: i64,
        discarded: i64,
        lost: i64,
        /// Selected events other than kernels that are missing or cut short.
        lost_events: i64,
        /// It was alive when its journal was read, as for a snapshot.
        was_running: bool,
    }

    /// An `RTL_` variable that was in force.
    struct Setting in "rtl_setting", Owned {
        process_id: Id => Process,
        name: String,
        value: String,
    }

    /// Something that the user should know before trusting the trace.
    struct Warning in "rtl_warning", Owned {
        /// None if it is about the whole run.
        process_id: Option<Id> => Process,
        message: String,
    }

    struct Thread in "rtl_thread", Owned {
        process_id: Id => Process,
        tid: u32,
        name: Option<String>,
    }

    /// One physical GPU, whichever processes used it. Ids count from 0.
    struct Gpu in "rtl_gpu", Special {
        host: String,
        model: Option<String>,
        architecture: Option<String>,
        pci_address: Option<String>,
        uuid: Option<String>,
        /// Given through roctx.
        name: Option<String>,
        compute_units: Option<u32>,
        clock_mhz: Option<u32>,
        memory_mb_per_s: Option<u32>,
        /// Its compute dies.
        xccs: Option<u32>,
    }

    /// A GPU that a process could see.
    struct VisibleGpu in "rtl_visible_gpu", Owned {
        process_id: Id => Process,
        gpu_id: Id => Gpu,
    }

    /// A HIP stream.
    struct Stream in "rtl_stream", Owned {
        process_id: Id => Process,
        /// The `hipStream_t`; 0 is the null stream.
        handle: i64,
        name: Option<String>,
    }

    /// An HSA queue.
    struct Queue in "rtl_queue", Owned {
        process_id: Id => Process,
        gpu_id: Id => Gpu,
        /// Counts the process's queues in order of creation, from 0.
        number: u32,
        address: i64,
        /// Set where an imported trace knows the stream of each kernel, and not its queue.
        stream_id: Option<Id> => Stream,
    }

    /// A kernel function; see [`crate::KernelName`].
    #[derive(Copy, Eq, Hash)]
    struct Symbol in "rtl_symbol", Shared {
        name_id: Id => Text,
        signature_id: Id => Text,
        mangled_id: Id => Text,
    }

    /// A kernel function with its launch configuration. Grids count work-items; 0 is unknown.
    #[derive(Copy, Eq, Hash)]
    struct Shape in "rtl_shape", Shared {
        symbol_id: Id => Symbol,
        grid_x: u32,
        grid_y: u32,
        grid_z: u32,
        workgroup_x: u32,
        workgroup_y: u32,
        workgroup_z: u32,
        group_bytes: u32,
        private_bytes: u32,
        /// The registers that it is allocated.
        vgprs: Option<u32>,
        agprs: Option<u32>,
        sgprs: Option<u32>,
        /// Its theoretical occupancy.
        waves_per_simd: Option<u32>,
    }

    /// A function on a call stack, below its caller. A stack is known by its innermost frame.
    #[derive(Copy, Eq, Hash)]
    struct Frame in "rtl_frame", Shared {
        /// Lower than the frame's own id.
        parent_id: Option<Id> => Frame,
        function_id: Option<Id> => Text,
        file_id: Option<Id> => Text,
        line: Option<u32>,
        /// The path of a native frame's binary, and the place in it.
        module_id: Option<Id> => Text,
        offset: Option<i64>,
    }

    /// A native frame, of the same id, whose function and line `rtl` has not looked up yet.
    #[derive(Copy)]
    struct PendingFrame in "rtl_pending_frame", Special {
        /// Which build of its module ran.
        identity_id: Id => Text,
    }

    /// A HIP graph that can be launched.
    #[derive(Copy)]
    struct Graph in "rtl_graph", Owned {
        process_id: Id => Process,
    }

    /// A range that opened while a graph was captured. A parent's id is lower than its children's.
    #[derive(Copy)]
    struct CapturedRange in "rtl_captured_range", Owned {
        graph_id: Id => Graph,
        name_id: Id => Text,
        parent_id: Option<Id> => CapturedRange,
        /// A replay opens all ranges of one graph and edition. An update may give a graph a new edition.
        edition: u32,
    }

    /// What is the same about a kernel at each replay of its graph.
    #[derive(Copy, Eq, Hash)]
    struct GraphNode in "rtl_graph_node", Shared {
        graph_id: Id => Graph,
        /// Counts the graph's kernels from 0.
        position: Option<u32>,
        captured_range_id: Option<Id> => CapturedRange,
    }

    /// A parent's id is lower than its children's.
    #[derive(Copy)]
    struct Range in "rtl_range", Event at start_ns {
        thread_id: Id => Thread,
        name_id: Id => Text,
        parent_id: Option<Id> => Range,
        cross_thread: bool,
        start_ns: i64 => Time,
        /// None if it outlasted the process; the thread's end if it outlasted its thread.
        end_ns: Option<i64> => Time,
        unclosed: bool,
    }

    #[derive(Copy)]
    struct Mark in "rtl_mark", Event at time_ns {
        thread_id: Id => Thread,
        name_id: Id => Text,
        time_ns: i64 => Time,
    }

    /// A call of a HIP, HSA or RCCL function.
    #[derive(Copy)]
    struct Call in "rtl_call", Event at start_ns {
        thread_id: Id => Thread,
        domain_id: Id => Text,
        name_id: Id => Text,
        args_id: Id => Text,
        stream_id: Option<Id> => Stream,
        start_ns: i64 => Time,
        end_ns: Option<i64> => Time,
        range_id: Option<Id> => Range,
    }

    #[derive(Copy)]
    struct Kernel in "rtl_kernel", Event at launch_ns {
        thread_id: Id => Thread,
        queue_id: Id => Queue,
        shape_id: Id => Shape,
        launch_ns: i64 => Time,
        start_ns: Option<i64> => Time,
        end_ns: Option<i64> => Time,
        range_id: Option<Id> => Range,
        cross_thread: bool,
        call_id: Option<Id> => Call,
        /// What it is in its graph, and which launch of the graph this is, from 1.
        node_id: Option<Id> => GraphNode,
        replay: Option<u32>,
        stack_id: Option<Id> => Frame,
    }

    /// A transfer by a copy engine.
    #[derive(Copy)]
    struct MemoryCopy in "rtl_copy", Event at launch_ns {
        thread_id: Id => Thread,
        /// A text such as `HostToDevice`.
        kind_id: Id => Text,
        bytes: i64,
        source: Option<i64>,
        destination: Option<i64>,
        gpu_id: Option<Id> => Gpu,
        launch_ns: i64 => Time,
        start_ns: Option<i64> => Time,
        end_ns: Option<i64> => Time,
        range_id: Option<Id> => Range,
        call_id: Option<Id> => Call,
        stack_id: Option<Id> => Frame,
    }

    /// Where a host thread was at one moment.
    #[derive(Copy)]
    struct Sample in "rtl_sample", Event at time_ns {
        thread_id: Id => Thread,
        time_ns: i64 => Time,
        range_id: Option<Id> => Range,
        stack_id: Option<Id> => Frame,
        /// The thread was blocked, not running.
        is_waiting: bool,
        /// How much of the thread's time it stands for.
        interval_ns: i64,
    }

    /// What a hardware counter counted during a kernel.
    #[derive(Copy)]
    struct CounterValue in "rtl_counter_value", Owned {
        kernel_id: Id => Kernel,
        name_id: Id => Text,
        value: f64,
        /// It is worked out from other counters.
        is_derived: bool,
    }

    /// Under `RTL_SLOWER_THAN`, a selected region's fast instances, which the trace lacks.
    #[derive(Copy)]
    struct Discarded in "rtl_discarded", Owned {
        process_id: Id => Process,
        /// Of one of the region's instances.
        name_id: Id => Text,
        threshold_ns: i64,
        count: i64,
        /// None if there was no fast instance.
        median_ns: Option<i64>,
    }

    /// The things of one name in a discarded instance of about the median's length.
    struct DiscardedPart in "rtl_discarded_part", Owned {
        discarded_id: Id => Discarded,
        /// `range`, `call`, `copy`; or `kernel`, which has a symbol in place of a name.
        kind: String,
        name_id: Option<Id> => Text,
        symbol_id: Option<Id> => Symbol,
        count: i64,
        total_ns: i64,
        longest_ns: i64,
        bytes: i64,
    }

    /// A counter that was asked for, raw or derived.
    struct Metric in "rtl_metric", Owned {
        process_id: Id => Process,
        gpu_id: Id => Gpu,
        name: String,
        /// Of numbers and the names of raw values.
        formula: String,
        /// How many passes all the metrics took together.
        passes: u32,
    }

    /// Where the thread trace of a kernel is.
    struct ThreadTrace in "rtl_thread_trace", Owned {
        kernel_id: Id => Kernel,
        /// Relative to the folder in which the trace was written.
        folder: String,
        /// Their names, with a space between each.
        files: String,
        /// Of the tokens.
        bytes: i64,
        /// The buffer filled up.
        truncated: bool,
    }
}

/// The ids of recorded frames are this far apart, which leaves room for the callers that were inlined.
pub const FRAME_SPACING: Id = 64;

impl Gpu {
    /// Whether it can be recognised in another process or file.
    pub fn is_identified(&self) -> bool {
        self.uuid.is_some() || self.pci_address.is_some()
    }
}

impl Shape {
    pub fn grid(&self) -> [u32; 3] {
        [self.grid_x, self.grid_y, self.grid_z]
    }

    pub fn workgroup(&self) -> [u32; 3] {
        [self.workgroup_x, self.workgroup_y, self.workgroup_z]
    }

    /// A shape without an id, for [`crate::Writer::shape`].
    pub fn new(
        symbol_id: Id,
        grid: [u32; 3],
        workgroup: [u32; 3],
        group_bytes: u32,
        private_bytes: u32,
    ) -> Self {
        let ([grid_x, grid_y, grid_z], [workgroup_x, workgroup_y, workgroup_z]) = (grid, workgroup);
        Self {
            symbol_id,
            grid_x,
            grid_y,
            grid_z,
            workgroup_x,
            workgroup_y,
            workgroup_z,
            group_bytes,
            private_bytes,
            ..Self::default()
        }
    }
}
