//! A file's content, unzipped if need be.

use std::fs::File;
use std::io::{self, BufReader, ErrorKind, Read};
use std::path::Path;

use anyhow::{Context, Result};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use rtl_store::{Content, identify};

const BUFFER_BYTES: usize = 1 << 18;

/// Is told what part of the work is done, from 0 to 1.
pub type Progress<'p> = &'p dyn Fn(f64);

/// A gzipped file that is cut off gives what it holds, and then an error for which [`is_cut_off`] is true.
pub fn bytes<'p>(path: &Path, progress: Progress<'p>) -> Result<Box<dyn Read + 'p>> {
    let open = || -> io::Result<Box<dyn Read + 'p>> {
        let (is_gzipped, file) = (identify(path)? == Content::Gzip, File::open(path)?);
        let counted = Counted { size: file.metadata()?.len(), read: 0, file, progress };
        let buffered = BufReader::with_capacity(BUFFER_BYTES, counted);
        Ok(if is_gzipped { Box::new(MultiGzDecoder::new(buffered)) } else { Box::new(buffered) })
    };
    open().with_context(|| format!("cannot read {}", path.display()))
}

/// The content as UTF-8, if a byte order mark says that it is in another encoding, and without that mark.
pub fn text<'p>(path: &Path, progress: Progress<'p>) -> Result<impl Read + 'p> {
    Ok(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes(path, progress)?))
}

pub fn is_cut_off(error: &io::Error) -> bool {
    error.kind() == ErrorKind::UnexpectedEof
}

struct Counted<'p> {
    file: File,
    size: u64,
    read: u64,
    progress: Progress<'p>,
}

impl Read for Counted<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read(buffer)?;
        self.read += count as u64;
        (self.progress)(self.read as f64 / self.size.max(1) as f64);
        Ok(count)
    }
}
