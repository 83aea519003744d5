//! The ground truth: a line in `SIMGPU_LOG` for each finished kernel.

use std::fs::File;
use std::io::Write;
use std::ops::Range;

use super::Place;
use super::packet::Kernel;
use crate::die;
use crate::knobs::KNOBS;

const BUFFER_BYTES: usize = 1 << 16;

#[derive(Default)]
pub struct Log {
    file: Option<File>,
    pid: u32,
    /// Whole lines, so that processes can append to one file.
    pending: Vec<u8>,
}

impl Log {
    pub fn open(&mut self) {
        self.pid = std::process::id();
        self.file = KNOBS.log.as_ref().map(|path| {
            let opened = File::options().create(true).append(true).open(path);
            opened.unwrap_or_else(|error| die(format_args!("cannot open {}: {error}", path.display())))
        });
    }

    pub fn append(&mut self, place: Place, kernel: &Kernel, has_signal: bool, time: Range<u64>) {
        if self.file.is_none() {
            return;
        }
        let (pid, has_signal) = (self.pid, u8::from(has_signal));
        let Place { gpu, serial } = place;
        let Kernel { object, grid: [x, y, z], .. } = kernel;
        let Range { start, end } = time;
        // Writing to a `Vec` cannot fail.
        let _ =
            writeln!(self.pending, "{pid} {gpu} {serial} {object:#x} {x} {y} {z} {has_signal} {start} {end}");
        if self.pending.len() >= BUFFER_BYTES {
            self.flush();
        }
    }

    pub fn flush(&mut self) {
        if let Some(Err(error)) = self.file.as_mut().map(|file| file.write_all(&self.pending)) {
            die(format_args!("cannot write to SIMGPU_LOG: {error}"));
        }
        self.pending.clear();
    }
}
