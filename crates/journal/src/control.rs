//! How `rtl ctl` steers a run: through one word in a file, which every process looks at before each
//! decision. A store is therefore obeyed at once, with no thread, socket or signal.
//!
//! ```text
//! RUN.control    0  u8 paused    1  u8 resumed once    2  u8 closed    4  u32 selector edition
//!                8  the identity of the run's leader, as text
//!              576  a u64 for every `RunCounter`
//! RUN.selector   the selector of that edition
//! ```
//!
//! Each field is written on its own, so two commands at once cannot undo each other.

use std::ffi::CString;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rtl_sys::{Descriptor, apart};

use crate::folder::{Folder, check_size_limit};
use crate::mapping::Mapping;
use crate::process::ProcessIdentity;
use crate::run_counters::COUNTERS_END;

const PAUSED_AT: usize = 0;
const RESUMED_AT: usize = 1;
const CLOSED_AT: usize = 2;
const EDITION_AT: usize = 4;
const LEADER_AT: u64 = 8;

/// A value of the word.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Control(u64);

impl Control {
    /// In `Word::Polled`: the file is mapped, or else no thread records and the next will look first.
    pub const NO_NEED_TO_POLL: u64 = 0;

    #[inline]
    pub fn is_paused(self) -> bool {
        self.flag(PAUSED_AT)
    }

    /// `rtl ctl resume` has been given, which lifts `RTL_START_PAUSED` for good.
    pub fn was_resumed(self) -> bool {
        self.flag(RESUMED_AT)
    }

    /// The run's leader has stopped waiting for processes.
    pub fn is_closed(self) -> bool {
        self.flag(CLOSED_AT)
    }

    /// 0 while the selector is the one that the run began with.
    pub fn selector_edition(self) -> u32 {
        (self.0 >> (8 * EDITION_AT)) as u32
    }

    /// What a process that polls puts in `Word::Polled` once it has read this.
    pub fn receipt(self) -> u64 {
        self.0.wrapping_add(1)
    }

    /// Whether a process with this in `Word::Polled` acts on these orders.
    pub fn was_read(self, polled: u64) -> bool {
        [Self::NO_NEED_TO_POLL, self.receipt()].contains(&polled)
    }

    #[inline]
    fn flag(self, at: usize) -> bool {
        self.0.to_le_bytes()[at] != 0
    }
}

/// The side that gives orders.
pub struct ControlFile<'f> {
    folder: &'f Folder,
    run: &'f str,
    file: File,
}

impl<'f> ControlFile<'f> {
    pub fn create(folder: &'f Folder, run: &'f str, leader: &ProcessIdentity) -> io::Result<Self> {
        let file = folder.open_file(&format!("{run}.control"), libc::O_RDWR | libc::O_CREAT)?;
        // The word and the counters are left alone, since they may be in use. This reserves their page too.
        check_size_limit(COUNTERS_END as u64 + 1)?;
        file.write_all_at(leader.encode().as_bytes(), LEADER_AT)?;
        file.write_all_at(&[0], COUNTERS_END as u64)?;
        Ok(Self { folder, run, file })
    }

    pub fn open(folder: &'f Folder, run: &'f str) -> io::Result<Self> {
        Ok(Self { folder, run, file: folder.read_write(&format!("{run}.control"))? })
    }

    pub fn read(&self) -> io::Result<Control> {
        let mut word = [0; 8];
        self.file.read_exact_at(&mut word, 0)?;
        Ok(Control(u64::from_le_bytes(word)))
    }

    pub fn leader(&self) -> Option<ProcessIdentity> {
        let mut text = [0; 512];
        let length = self.file.read_at(&mut text, LEADER_AT).ok()?;
        ProcessIdentity::decode(str::from_utf8(&text[..length]).ok()?.trim_end_matches('\0'))
    }

    pub fn pause(&self) -> io::Result<()> {
        self.write(PAUSED_AT, &[1])
    }

    pub fn resume(&self) -> io::Result<()> {
        self.write(RESUMED_AT, &[1])?;
        self.write(PAUSED_AT, &[0])
    }

    pub fn close(&self) -> io::Result<()> {
        self.write(CLOSED_AT, &[1])
    }

    pub fn select(&self, selector: &str) -> io::Result<()> {
        self.folder.replace(&format!("{}.selector", self.run), selector.as_bytes())?;
        // From the clock, so that commands which race still differ.
        self.write(EDITION_AT, &(crate::clock::now_ns() as u32 | 1).to_le_bytes())
    }

    fn write(&self, at: usize, bytes: &[u8]) -> io::Result<()> {
        self.file.write_all_at(bytes, at as u64)
    }
}

/// The side that obeys. It holds no descriptor.
pub struct ControlWatch {
    output: PathBuf,
    run: String,
    /// The folder and the name of the file.
    path: (CString, CString),
    memory: Mapping,
    needs_polling: bool,
}

/// All that the hot path needs of a [`ControlWatch`].
#[derive(Clone, Copy)]
pub struct ControlWord<'w>(&'w AtomicU64);

impl ControlWord<'_> {
    /// The selector's file is in place before its edition is, so the word orders no memory.
    #[inline(always)]
    pub fn get(self) -> Control {
        Control(self.0.load(Relaxed))
    }
}

impl ControlWatch {
    pub fn new(output: &Path, run: &str, leader: &ProcessIdentity) -> io::Result<Self> {
        let folder = Folder::create(output)?;
        let shared = Mapping::shared(ControlFile::create(&folder, run, leader)?.file.as_raw_fd(), 0, 8);
        let needs_polling = shared.is_err();
        let memory = shared.or_else(|_| Mapping::anonymous(8))?;
        let path = (
            CString::new(Folder::path_for(output).into_os_string().into_vec())?,
            CString::new(format!("{run}.control"))?,
        );
        let watch = Self { output: output.into(), run: run.into(), path, memory, needs_polling };
        watch.poll();
        Ok(watch)
    }

    pub fn get(&self) -> Control {
        self.word().get()
    }

    pub fn word(&self) -> ControlWord<'_> {
        ControlWord(self.memory.word(0))
    }

    /// The file cannot be mapped, so [`Self::get`] changes only after [`Self::poll`].
    pub fn needs_polling(&self) -> bool {
        self.needs_polling
    }

    /// Opens a file, so it is for a worker, or for work that is done [`apart`].
    pub fn poll(&self) {
        if !self.needs_polling {
            return;
        }
        let word = self.memory.word(0);
        match Descriptor::open_in(&self.path.0, &self.path.1, libc::O_RDONLY)
            .and_then(|file| file.read_word(0))
        {
            Ok(control) => word.store(control, Relaxed),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                word.fetch_or(1 << (8 * CLOSED_AT), Relaxed);
            }
            Err(_) => {}
        }
    }

    pub fn selector(&self) -> io::Result<String> {
        let mut text = String::new();
        apart(|| {
            Folder::open(&self.output)?
                .read_only(&format!("{}.selector", self.run))?
                .read_to_string(&mut text)
        })??;
        Ok(text)
    }
}
