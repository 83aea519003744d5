//! The private tables. Times are nanoseconds on the trace's one axis, and a column that ends in
//! `_id` is the key of another table.

use crate::table::{Column, Id, Table, create_statement, tables};

tables! {
    /// A fact about the file as a whole.
    struct Metadata in "rtl_metadata" {
        tag: String,
        value: String,
    }

    /// A name. Equal texts usually share a row, but need not: the writer's memory is bounded.
    struct Text in "rtl_text" {
        text: String,
    }

    struct Process in "rtl_process" {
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
        start_ns: i64,
        /// Its exit, or else its last event.
        end_ns: i64,
        /// What was added to its `CLOCK_BOOTTIME` to reach the trace's axis.
        clock_offset_ns: i64,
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
    struct Setting in "rtl_setting" {
        process_id: Id,
        name: String,
        value: String,
    }

    /// Something that the user should know before trusting the trace.
    struct Warning in "rtl_warning" {
        /// None if it is about the whole run.
        process_id: Option<Id>,
        message: String,
    }

    struct Thread in "rtl_thread" {
        process_id: Id,
        tid: u32,
        name: Option<String>,
    }

    /// One physical GPU, whichever processes used it. Ids count from 0.
    struct Gpu in "rtl_gpu" {
        host: String,
        model: Option<String>,
        architecture: Option<String>,
        pci_address: Option<String>,
        uuid: Option<String>,
        /// Given through roctx.
        name: Option<String>,
    }

    /// A GPU that a process could see.
    struct VisibleGpu in "rtl_visible_gpu" {
        process_id: Id,
        gpu_id: Id,
    }

    /// An HSA queue.
    struct Queue in "rtl_queue" {
        process_id: Id,
        gpu_id: Id,
        /// Counts the process's queues in order of creation, from 0.
        number: u32,
        address: i64,
    }

    /// A HIP stream.
    struct Stream in "rtl_stream" {
        process_id: Id,
        /// The `hipStream_t`; 0 is the null stream.
        handle: i64,
        name: Option<String>,
    }

    /// A kernel function; see [`crate::KernelName`].
    struct Symbol in "rtl_symbol" {
        name_id: Id,
        signature_id: Id,
        mangled_id: Id,
    }

    /// A kernel function with its launch configuration. Grids count work-items; 0 is unknown.
    #[derive(Copy)]
    struct Shape in "rtl_shape" {
        symbol_id: Id,
        grid_x: u32,
        grid_y: u32,
        grid_z: u32,
        workgroup_x: u32,
        workgroup_y: u32,
        workgroup_z: u32,
        group_bytes: u32,
        private_bytes: u32,
    }

    #[derive(Copy)]
    struct Kernel in "rtl_kernel" {
        thread_id: Id,
        queue_id: Id,
        shape_id: Id,
        launch_ns: i64,
        start_ns: Option<i64>,
        end_ns: Option<i64>,
        range_id: Option<Id>,
        cross_thread: bool,
        call_id: Option<Id>,
    }

    /// A parent's id is lower than its children's.
    #[derive(Copy)]
    struct Range in "rtl_range" {
        thread_id: Id,
        name_id: Id,
        parent_id: Option<Id>,
        cross_thread: bool,
        start_ns: i64,
        /// None if it outlasted the process; the thread's end if it outlasted its thread.
        end_ns: Option<i64>,
        unclosed: bool,
    }

    #[derive(Copy)]
    struct Mark in "rtl_mark" {
        thread_id: Id,
        name_id: Id,
        time_ns: i64,
    }

    /// A call of a HIP, HSA or RCCL function.
    #[derive(Copy)]
    struct Call in "rtl_call" {
        thread_id: Id,
        domain_id: Id,
        name_id: Id,
        args_id: Id,
        stream_id: Option<Id>,
        start_ns: i64,
        end_ns: Option<i64>,
        range_id: Option<Id>,
    }

    /// A transfer by a copy engine.
    #[derive(Copy)]
    struct MemoryCopy in "rtl_copy" {
        thread_id: Id,
        /// A text such as `HostToDevice`.
        kind_id: Id,
        bytes: i64,
        source: Option<i64>,
        destination: Option<i64>,
        gpu_id: Option<Id>,
        launch_ns: i64,
        start_ns: Option<i64>,
        end_ns: Option<i64>,
        range_id: Option<Id>,
        call_id: Option<Id>,
    }
}

impl Gpu {
    /// Whether it can be recognised in another process or file.
    pub fn is_identified(&self) -> bool {
        self.uuid.is_some() || self.pci_address.is_some()
    }
}

impl Shape {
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
            id: 0,
            symbol_id,
            grid_x,
            grid_y,
            grid_z,
            workgroup_x,
            workgroup_y,
            workgroup_z,
            group_bytes,
            private_bytes,
        }
    }
}
