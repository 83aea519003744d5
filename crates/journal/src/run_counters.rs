//! Counts that the processes of a run share, in its control file. They tell of processes that have no journal.

use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::atomic::AtomicU64;

use crate::folder::Folder;
use crate::mapping::Mapping;

const COUNTERS_AT: usize = 576;
pub(crate) const COUNTERS_END: usize = 640;

/// Each is 0 at first, and orders nothing.
#[derive(Clone, Copy)]
pub enum RunCounter {
    /// By how much the flight recorder's journals have grown since those of ended processes were last pruned.
    GrownBytes,
    /// The ended processes whose journals were pruned, and the kernels that they had recorded.
    PrunedProcesses,
    PrunedKernels,
    /// The processes that could not make a journal, and the last one's error.
    UntracedProcesses,
    UntracedErrno,
}

impl RunCounter {
    /// Its value now. 0 if the run has no control file.
    pub fn read(self, folder: &Folder, run: &str) -> u64 {
        let mut bytes = [0; 8];
        let file = folder.read_only(&format!("{run}.control"));
        file.and_then(|file| file.read_exact_at(&mut bytes, self.offset() as u64))
            .map_or(0, |()| u64::from_le_bytes(bytes))
    }

    fn offset(self) -> usize {
        COUNTERS_AT + 8 * self as usize
    }
}

/// A mapping, so it works on in a forked child, and after the process has lost its right to open the file.
pub struct RunCounters(Mapping);

impl RunCounters {
    pub fn open(output: &Path, run: &str) -> io::Result<Self> {
        let file = Folder::open(output)?.read_write(&format!("{run}.control"))?;
        if file.metadata()?.len() < COUNTERS_END as u64 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Mapping::shared(file.as_raw_fd(), 0, COUNTERS_END).map(Self)
    }

    pub fn get(&self, counter: RunCounter) -> &AtomicU64 {
        self.0.word(counter.offset())
    }
}
