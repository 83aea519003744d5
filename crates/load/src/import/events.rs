//! What an importer tells the [`Builder`](super::Builder), in any order. Texts and symbols are ids that
//! the builder gave.

use rtl_store::Id;
use serde::{Deserialize, Serialize};

/// The other tool's number that ties work on the GPU to what launched it.
pub type Correlation = i64;

/// When a thread did something.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Span {
    pub thread_id: Id,
    pub start_ns: i64,
    pub end_ns: i64,
}

#[derive(Serialize, Deserialize)]
pub enum HostEvent {
    Range {
        name_id: Id,
        pass: Option<Pass>,
    },
    Mark {
        name_id: Id,
    },
    Call {
        domain_id: Id,
        name_id: Id,
        args_id: Id,
        stream: Option<i64>,
    },
    /// A call of RCCL or NCCL that holds the launch of its kernel.
    Collective {
        name_id: Id,
        args_id: Id,
    },
    /// A function that runs, below those that are running already.
    Function {
        function_id: Id,
        file_id: Option<Id>,
        line: Option<u32>,
    },
    /// The whole call stack, by its innermost frame.
    Stack {
        frame_id: Id,
    },
    /// A launch of which only the time is known.
    Launch,
}

impl HostEvent {
    /// A roctx range, or a mark if it has no length.
    pub fn marker(span: Span, name_id: Id) -> Self {
        if span.start_ns == span.end_ns {
            Self::Mark { name_id }
        } else {
            Self::Range { name_id, pass: None }
        }
    }
}

/// An operator's part in training. PyTorch runs the backward pass on a thread of its own.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Pass {
    Forward,
    Backward,
}

/// A kernel or a copy.
#[derive(Default, Serialize, Deserialize)]
pub struct Work {
    /// The call that launched it; if the trace has none such, the range. See [`Launcher`].
    pub call: Option<Correlation>,
    pub range: Option<Correlation>,
    /// What is not given here is the launcher's.
    pub process_id: Option<Id>,
    pub tid: Option<u32>,
    pub gpu: Option<Id>,
    pub start_ns: i64,
    pub end_ns: i64,
    pub operation: Operation,
    pub details: Details,
}

#[derive(Default, Serialize, Deserialize)]
pub enum Operation {
    Kernel(Dispatch),
    Copy {
        kind_id: Id,
    },
    /// A packet that does no work.
    #[default]
    Nothing,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Dispatch {
    pub symbol_id: Id,
    /// Any number that tells the GPU's queues apart.
    pub queue: i64,
    pub queue_address: i64,
    pub stream: Option<i64>,
    /// The grid counts workgroups, unless the call takes it in work-items.
    pub grid_counts_groups: bool,
    pub vgprs: Option<u32>,
    pub agprs: Option<u32>,
    pub sgprs: Option<u32>,
    pub is_collective: bool,
    /// What the file's counters know it by.
    pub number: Option<i64>,
}

/// What some tools note with the work, and others with its call.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Details {
    pub grid: Option<[u32; 3]>,
    pub workgroup: Option<[u32; 3]>,
    pub group_bytes: Option<u32>,
    pub private_bytes: Option<u32>,
    pub bytes: Option<i64>,
    pub source: Option<i64>,
    pub destination: Option<i64>,
}

impl Details {
    pub fn or(self, other: Self) -> Self {
        Self {
            grid: self.grid.or(other.grid),
            workgroup: self.workgroup.or(other.workgroup),
            group_bytes: self.group_bytes.or(other.group_bytes),
            private_bytes: self.private_bytes.or(other.private_bytes),
            bytes: self.bytes.or(other.bytes),
            source: self.source.or(other.source),
            destination: self.destination.or(other.destination),
        }
    }
}

/// What lets work find a call or a range. A range's start stands for the time of the launch.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Launcher {
    pub correlation: Correlation,
    pub details: Details,
    pub takes_work_items: bool,
}

impl Launcher {
    pub fn new(correlation: Correlation) -> Self {
        Self { correlation, ..Self::default() }
    }

    /// For the call of this function.
    pub fn call(correlation: Correlation, function: &str, details: Details) -> Self {
        let takes_work_items = matches!(function, "hipExtModuleLaunchKernel" | "hipHccModuleLaunchKernel");
        Self { correlation, details, takes_work_items }
    }
}
