//! An output that is written from start to end. A second thread compresses and writes it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::{mem, thread};

use anyhow::{Result, anyhow};
use flate2::Compression;
use flate2::write::GzEncoder;

use crate::staging::Staging;

/// The output that stands for this process's own stdout.
pub const STDOUT: &str = "/dev/stdout";

const BLOCK_BYTES: usize = 256 << 10;
const BLOCKS_IN_FLIGHT: usize = 8;

pub struct Sink {
    /// Append to this, and call [`Sink::pass_on`] between records.
    pub block: Vec<u8>,
    full_blocks: SyncSender<Vec<u8>>,
}

impl Sink {
    pub fn pass_on(&mut self) -> Result<()> {
        if self.block.len() < BLOCK_BYTES { Ok(()) } else { self.send() }
    }

    fn send(&mut self) -> Result<()> {
        let block = mem::replace(&mut self.block, Vec::with_capacity(BLOCK_BYTES + BLOCK_BYTES / 8));
        self.full_blocks.send(block).map_err(|_| anyhow!("the writing thread has stopped"))
    }
}

pub fn is_gzipped(output: &Path) -> bool {
    output.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("gz"))
}

/// Lets `fill` write `output`, which is gzipped if its name says so. It may be a pipe or a device.
pub fn write(staging: &mut Staging, output: &Path, fill: impl FnOnce(&mut Sink) -> Result<()>) -> Result<()> {
    let file = if output == Path::new(STDOUT) {
        // Opening the name anew would lose the offset of `>>`, and fail on a socket.
        io::stdout().as_fd().try_clone_to_owned()?.into()
    } else if staging.is_explicit(output)
        && fs::metadata(output).is_ok_and(|found| !found.is_file() && !found.is_dir())
    {
        File::options().write(true).open(output)?
    } else {
        staging.file(output)?.0
    };
    let gzipped = is_gzipped(output);
    let (full_blocks, blocks) = mpsc::sync_channel(BLOCKS_IN_FLIGHT);
    let writer = thread::Builder::new().spawn(move || write_blocks(&blocks, file, gzipped))?;

    let mut stream = Sink { block: Vec::new(), full_blocks };
    let filled = fill(&mut stream).and_then(|()| stream.send());
    drop(stream);
    // If the writer failed, that is why `fill` did.
    writer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
    filled
}

fn write_blocks(blocks: &Receiver<Vec<u8>>, mut file: File, gzipped: bool) -> io::Result<()> {
    if !gzipped {
        return blocks.iter().try_for_each(|block| file.write_all(&block));
    }
    let mut encoder = GzEncoder::new(file, Compression::fast());
    blocks.iter().try_for_each(|block| encoder.write_all(&block))?;
    encoder.finish().map(drop)
}
