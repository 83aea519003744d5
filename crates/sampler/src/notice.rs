//! Reads the kernel's records, as `perf_event_open(2)` lays them out for the attributes in `events`.

use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use perf_event_open_sys::bindings as perf;
use rtl_unwind::Registers;

pub(crate) struct Notice<'a> {
    pub pid: u32,
    pub tid: u32,
    pub time_ns: u64,
    pub what: What<'a>,
}

pub(crate) enum What<'a> {
    /// The stack is a copy, from `registers.sp` up.
    Sample {
        registers: Registers,
        stack: &'a [u8],
    },
    /// Of executable memory.
    Mapped {
        addresses: Range<u64>,
        file_offset: u64,
        path: &'a Path,
    },
    /// The thread that is named may be another than the one that named it.
    Named {
        tid: u32,
        name: &'a [u8],
        by_exec: bool,
    },
    /// A new thread, or a new process if `pid` is not the notice's.
    Forked {
        pid: u32,
        tid: u32,
    },
    Exited,
    Blocked,
    Resumed,
    Lost {
        records: u64,
    },
    Other,
}

impl<'a> Notice<'a> {
    /// None if the record is shorter than its kind needs.
    pub fn parse(record: &'a [u8]) -> Option<Self> {
        let word = |index: usize| record.as_chunks().0.get(index).copied().map(u64::from_le_bytes);
        let halves = |index| word(index).map(|word| (word as u32, (word >> 32) as u32));
        let text = |index: usize| record.get(8 * index..)?.split(|&byte| byte == 0).next();
        let (kind, flags) = halves(0)?;
        // Any other record than a sample ends with its thread and time.
        let origin = if kind == perf::PERF_RECORD_SAMPLE { 1 } else { (record.len() / 8).checked_sub(2)? };
        let ((pid, tid), time_ns) = (halves(origin)?, word(origin + 1)?);
        let what = match kind {
            perf::PERF_RECORD_SAMPLE if word(3)? == u64::from(perf::PERF_SAMPLE_REGS_ABI_64) => {
                let registers = Registers { bp: word(4), sp: word(5)?, ip: word(6)? };
                // After the room for the stack comes how much of it was filled.
                let filled = word(8 + word(7)? as usize / 8).unwrap_or(0);
                What::Sample { registers, stack: record.get(64..64 + filled as usize)? }
            }
            perf::PERF_RECORD_MMAP => What::Mapped {
                addresses: word(2)?..word(2)?.saturating_add(word(3)?),
                file_offset: word(4)?,
                path: OsStr::from_bytes(text(5)?).as_ref(),
            },
            perf::PERF_RECORD_COMM => What::Named {
                tid: halves(1)?.1,
                name: text(2)?,
                by_exec: flags & perf::PERF_RECORD_MISC_COMM_EXEC != 0,
            },
            perf::PERF_RECORD_FORK => {
                let ((pid, parent_pid), (tid, parent_tid)) = (halves(1)?, halves(2)?);
                return Some(Self {
                    pid: parent_pid,
                    tid: parent_tid,
                    time_ns,
                    what: What::Forked { pid, tid },
                });
            }
            perf::PERF_RECORD_EXIT => {
                return Some(Self { pid: halves(1)?.0, tid: halves(2)?.0, time_ns, what: What::Exited });
            }
            perf::PERF_RECORD_SWITCH if flags & perf::PERF_RECORD_MISC_SWITCH_OUT == 0 => What::Resumed,
            perf::PERF_RECORD_SWITCH if flags & perf::PERF_RECORD_MISC_SWITCH_OUT_PREEMPT == 0 => {
                What::Blocked
            }
            perf::PERF_RECORD_LOST => What::Lost { records: word(2)? },
            _ => What::Other,
        };
        Some(Self { pid, tid, time_ns, what })
    }
}
