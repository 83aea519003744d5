//! Reads the head of a journal.

use std::fs::File;
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result, bail, ensure};
use zerocopy::FromBytes;

use crate::Description;
use crate::format::{Counter, DESCRIPTION_AT, LANES, MAGIC, Preamble, VERSION, Word, refused_end_offset};

/// The head as it was at one moment.
pub struct Head {
    pub description: Description,
    words: Vec<u8>,
    pub(super) bytes: u64,
}

impl Head {
    pub fn read(file: &File) -> Result<Self> {
        let mut words = vec![0; DESCRIPTION_AT];
        file.read_exact_at(&mut words, 0).context("it is cut short")?;
        let Ok((preamble @ Preamble { magic: MAGIC, .. }, _)) = Preamble::read_from_prefix(&words) else {
            bail!("it is not a journal");
        };
        let version = preamble.version;
        ensure!(version != 0, "its head is damaged");
        ensure!(
            version <= VERSION,
            "it has journal format {version}, and this rtl reads up to {VERSION}; use a newer rtl"
        );
        ensure!(u64::from(preamble.description_bytes) <= file.metadata()?.len(), "it is cut short");

        let mut text = vec![0; preamble.description_bytes as usize];
        file.read_exact_at(&mut text, DESCRIPTION_AT as u64).context("it is cut short")?;
        let description =
            Description::decode(&String::from_utf8_lossy(&text)).context("its head is damaged")?;
        Ok(Self { description, words, bytes: preamble.head_bytes() as u64 })
    }

    pub fn word(&self, word: Word) -> u64 {
        self.at(word.offset())
    }

    pub fn total(&self, counter: Counter) -> u64 {
        (0..LANES).fold(0, |sum, lane| sum.saturating_add(self.at(counter.offset(lane))))
    }

    /// Up to this time, a launch on `queue` that has no completion is not known to be unfinished: the disk
    /// refused the completion of one.
    pub fn refused_end_ns(&self, queue: u32) -> u64 {
        self.at(refused_end_offset(queue))
    }

    fn at(&self, offset: usize) -> u64 {
        self.words[offset..].first_chunk().copied().map_or(0, u64::from_le_bytes)
    }
}
