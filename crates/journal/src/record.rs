//! What a journal holds. Every record has a thread id, a time, one of these bodies, and a text.
//!
//! The end of a kernel, call or copy has the time and thread of its beginning, so that the two are
//! neighbours in time order and are dropped together.

use std::cmp::Ordering;

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::format::RecordHeader;

pub trait Body: Copy + FromBytes + IntoBytes + Immutable {
    const KIND: u8;
}

macro_rules! bodies {
    ($($(#[$meta:meta])* $name:ident = $kind:literal { $($(#[$doc:meta])* $field:ident: $type:ty,)* })*) => {
        $(
            $(#[$meta])*
            #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, FromBytes, IntoBytes, Immutable, KnownLayout)]
            #[repr(C)]
            pub struct $name { $($(#[$doc])* pub $field: $type,)* }

            impl Body for $name {
                const KIND: u8 = $kind;
            }

            const _: () = assert!(size_of::<$name>() % 8 == 0);
        )*

        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Event { $($name($name),)* }

        impl Event {
            #[inline(always)]
            fn decode(kind: u8, bytes: &[u8]) -> Option<(Self, &[u8])> {
                match kind {
                    $($kind => $name::read_from_prefix(bytes).ok().map(|(body, text)| (Self::$name(body), text)),)*
                    _ => None,
                }
            }
        }
    };
}

// Records of equal time are read in the order of these numbers.
bodies! {
    /// A kernel dispatch, at the time and with the thread of its launch. Text: nothing, or the number of
    /// its [`Stack`] as a u32.
    Launch = 1 {
        /// Rises within a queue.
        sequence: u64,
        queue: u32,
        symbol: u32,
        /// In work-items.
        grid: [u32; 3],
        workgroup: [u32; 3],
        group_bytes: u32,
        private_bytes: u32,
    }
    /// The GPU's times for the [`Launch`] with the same time, sequence and queue. Both are 0 if the
    /// kernel finished but its times could not be had; it then counts as lost.
    Completion = 2 {
        sequence: u64,
        queue: u32,
        reserved: u32,
        start_ns: u64,
        end_ns: u64,
    }
    /// A call of a [`Function`]. Text: its arguments, as its template wants them.
    Call = 3 {
        function: u32,
        has_stream: u32,
        stream: u64,
    }
    /// The end of the [`Call`] with the same time and thread.
    Return = 4 {
        end_ns: u64,
    }
    /// A transfer, as it was submitted. Text: its kind, such as `HostToDevice`.
    Transfer = 5 {
        bytes: u64,
        source: u64,
        destination: u64,
        /// A [`Gpu`]'s index, or [`NONE`].
        gpu: u32,
        /// A [`Stack`]'s number, or 0.
        stack: u32,
    }
    /// The GPU's times for the [`Transfer`] with the same time and thread, or 0 as in a [`Completion`].
    Transferred = 6 {
        start_ns: u64,
        end_ns: u64,
    }
    /// Text: its name.
    Mark = 7 {}
    /// Under `RTL_SLOWER_THAN`, a selected range opened, whether or not it is kept.
    InstanceOpen = 8 {}
    /// A kept range opened. Its thread and time identify it. Text: its name.
    Open = 9 {
        /// 1 if a selector item selected it.
        is_selected: u32,
        /// 1 if a pause held it back until its thread seemed to record an event.
        was_held: u32,
    }
    /// A kept range closed. The thread is the one that opened it.
    Close = 10 {
        opened_ns: u64,
    }
    /// Like [`Close`], because its thread ended.
    Abandon = 11 {
        opened_ns: u64,
    }
    /// Like [`Close`], for an [`InstanceOpen`].
    InstanceClose = 12 {
        opened_ns: u64,
    }
    /// The [`Launch`] with the same time, sequence and queue came from a graph.
    Replayed = 13 {
        sequence: u64,
        queue: u32,
        /// Counts the process's instantiations from 0.
        graph: u32,
        /// Counts the graph's launches from 1.
        replay: u32,
        /// Counts the replay's kernels from 0.
        position: u32,
        /// Its innermost [`CapturedRange`], or [`NONE`].
        range: u32,
        reserved: u32,
    }
    /// Under `RTL_SAMPLE`: which threads record from now on. Text: the u32 id of each thread that differs.
    Recording = 23 {
        /// 1 if threads record.
        is_on: u64,
    }
    /// In a journal of samples: `rtl ctl` paused or resumed the run.
    SamplingPaused = 24 {
        is_paused: u64,
    }
    /// In a journal of samples: where a thread was at this time, and then after each interval.
    Samples = 25 {
        pid: u32,
        stack: u32,
        count: u32,
        is_waiting: u32,
    }
    /// The counters of the [`Launch`] with the same time, sequence and queue. Text: an f64 for each name of
    /// the [`CounterPass`]; NaN is no value.
    Counted = 18 {
        sequence: u64,
        queue: u32,
        pass: u32,
    }
    /// That launch's thread trace is on disk. Text: its folder from the trace's, a NUL, and its files with
    /// a space between each.
    ThreadTraced = 19 {
        sequence: u64,
        queue: u32,
        is_truncated: u32,
        bytes: u64,
    }
    /// The thread that wrote a [`ThreadName`] as an event, at `named_ns`, has ended or taken another name.
    ThreadNameEnd = 80 {
        named_ns: u64,
    }

    /// Follows an [`InstanceClose`], with figures of its region's fast instances so far.
    FastInstances = 90 {
        opened_ns: u64,
        /// The region's `rtl_select::region_key`.
        region: u64,
        count: u64,
        median_ns: u64,
        /// 1 if the instance that closed is a fast one whose events stay in the journal, as an example.
        is_example: u64,
    }

    // The rest are declarations.

    /// Text: model, architecture, PCI address and UUID, with a NUL between each. Any may be empty.
    Gpu = 32 {
        /// Its `hsa_agent_t`.
        agent: u64,
        /// Its place among the GPUs that the runtime shows.
        index: u32,
        /// Its number in HIP, or [`NONE`] if HIP hides it.
        hip_device: u32,
    }
    Queue = 33 {
        address: u64,
        /// Counts the process's queues from 0.
        id: u32,
        /// A [`Gpu`]'s index.
        gpu: u32,
    }
    /// Text: a kernel's symbol, as its code object has it.
    Symbol = 34 {
        id: u32,
        reserved: u32,
    }
    /// Text: domain, name and argument template, with a NUL between each. In the template, `{d}`,
    /// `{u}`, `{x}` and `{zero|one|two}` each take a u64 of a [`Call`]'s text, and `{s}` the rest.
    /// `{?name}` takes one too, and gives `, name=N` unless it is `u64::MAX`.
    Function = 35 {
        id: u32,
        reserved: u32,
    }
    /// Text: the name that the program gave to the record's thread. The flight recorder writes it as an event.
    ThreadName = 36 {}
    /// Text: the name.
    AgentName = 37 {
        agent: u64,
    }
    /// Text: the name.
    DeviceName = 38 {
        hip_device: i64,
    }
    /// Text: the name.
    StreamName = 39 {
        stream: u64,
    }
    /// Text: a message that the user was given.
    Warning = 40 {}
    /// Text: a selector that `rtl ctl` set.
    Reselected = 41 {}
    /// Text: one of a bounded sample of the names of ranges.
    NameSeen = 42 {}
    /// Text: a selector item whose name was seen, at another occurrence.
    ItemPassed = 43 {}
    /// Text: a selector item that matched.
    ItemMatched = 44 {}
    /// Text: the symbol of a kernel that `RTL_KERNELS` left out.
    SymbolLeftOut = 45 {}
    /// A range that opened while a graph was captured. Text: its name.
    CapturedRange = 46 {
        id: u32,
        /// The same for all ranges that the graph has at one time. An update may give it others.
        edition: u32,
        /// An earlier one, or [`NONE`].
        parent: u32,
        graph: u32,
    }
    /// An executable or library with a frame in a [`Stack`]. Text: its path, a NUL, and its identity.
    Binary = 60 {
        id: u32,
        reserved: u32,
    }
    /// Text: its name, a NUL, and its file.
    PythonFunction = 61 {
        id: u32,
        reserved: u32,
    }
    /// A call stack. Text: its frames, outermost first, as [`crate::stack`] draws them.
    Stack = 62 {
        id: u32,
        reserved: u32,
    }
    /// Text: the names of the values that one launch can give, with a NUL between each.
    CounterPass = 53 {
        id: u32,
        /// A [`Gpu`]'s index, here and in the next.
        gpu: u32,
    }
    /// Text: the name of a counter that was asked for, a NUL, and its formula over the passes' names.
    Metric = 54 {
        gpu: u32,
        passes: u32,
    }
    /// The words of a [`Symbol`]'s kernel descriptor that hold its registers.
    Registers = 55 {
        symbol: u32,
        resources_1: u32,
        resources_3: u32,
        properties: u32,
    }
    /// More about the [`Gpu`] with this index. 0 is unknown.
    GpuCapacity = 56 {
        index: u32,
        compute_units: u32,
        xccs: u32,
        clock_mhz: u32,
        memory_mb_per_s: u32,
        reserved: u32,
    }
}

/// In a field that may have no value.
pub const NONE: u32 = u32::MAX;

/// A record as it lies in a chunk.
#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    pub tid: u32,
    pub time_ns: u64,
    pub(crate) kind: u8,
    /// Body and text.
    pub(crate) payload: &'a [u8],
}

impl<'a> Record<'a> {
    /// The record that `bytes` begin with, and its size with padding.
    #[inline(always)]
    pub(crate) fn split(bytes: &'a [u8]) -> Option<(Self, usize)> {
        let (header, _) = RecordHeader::read_from_prefix(bytes).ok()?;
        let length = header.bytes();
        let payload = bytes.get(size_of::<RecordHeader>()..length)?;
        let record =
            Self { tid: header.tid, time_ns: header.time_ns, kind: header.kind_and_bytes as u8, payload };
        Some((record, length.next_multiple_of(8)))
    }

    /// The records in `bytes`, up to the first that is malformed.
    #[inline]
    pub(crate) fn all(mut bytes: &'a [u8]) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || {
            let (record, size) = Self::split(bytes)?;
            bytes = bytes.get(size..).unwrap_or_default();
            Some(record)
        })
    }

    /// Its body and its text. None if it is damaged.
    #[inline(always)]
    pub fn decode(&self) -> Option<(Event, &'a [u8])> {
        Event::decode(self.kind, self.payload)
    }

    /// The order of reading. Only a record and its copy are equal in it.
    #[inline]
    pub(crate) fn order(&self, other: &Record) -> Ordering {
        let rest = |record: &Record| {
            let first_word = record.payload.first_chunk().copied().map(u64::from_le_bytes);
            (record.kind, first_word, record.tid)
        };
        (self.time_ns.cmp(&other.time_ns))
            .then_with(|| rest(self).cmp(&rest(other)))
            .then_with(|| self.payload.cmp(other.payload))
    }
}
