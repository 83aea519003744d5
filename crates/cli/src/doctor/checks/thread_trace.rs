//! A fill's thread trace is captured, and AMD's decoder, where it is installed, finds waves in it.

use std::fs;

use anyhow::{Context, Result, ensure};

use super::counters::without_results;
use super::{Check, Runs};
use crate::doctor::decoder::Decoder;
use crate::doctor::gpu::{Gpu, LARGE_FILL, in_range};

/// The header, and the markers that every capture has.
const EMPTY_BYTES: usize = 200;

pub const CHECK: Check = Check {
    name: "capture",
    flags: &["--thread-trace", "--thread-trace-buffer", "64MB", "--regions", "fill"],
    work,
    judge,
    remedy: "do not rely on --thread-trace here; follow the warning if there is one, or send us this report",
};

fn work(gpu: &Gpu) -> Result<Vec<i64>> {
    let stream = gpu.stream()?;
    in_range("fill", || stream.fill(LARGE_FILL / 64).and_then(|()| stream.synchronize()))?;
    Ok(Vec::new())
}

fn judge(runs: &Runs) -> Result<String> {
    let text =
        |column| runs.column::<String>(&format!("SELECT {column} FROM thread_traces")).map(|mut it| it.pop());
    let Some((folder, files)) = text("folder")?.zip(text("files")?) else {
        return without_results(runs, "thread trace");
    };
    let read = |ending: &str| {
        let name = files
            .split(' ')
            .find(|it| it.ends_with(ending))
            .with_context(|| format!("it has no {ending} file"))?;
        fs::read(runs.beside_the_trace(&folder).join(name)).with_context(|| format!("cannot read {name}"))
    };
    let tokens = read(".att")?;
    ensure!(read(".out")?.starts_with(b"\x7fELF"), "its code object is no ELF file");
    ensure!(tokens.len() > EMPTY_BYTES, "the thread trace has only {} bytes", tokens.len());
    let captured = format!("a thread trace of {} bytes, with its code object", tokens.len());
    let Some(decoder) = Decoder::find() else {
        return Ok(format!("{captured}; AMD's decoder is not installed"));
    };
    let events = decoder.count_wave_events(tokens)?;
    ensure!(events > 0, "AMD's decoder finds no wave in {captured}");
    Ok(format!("{captured}; AMD's decoder finds {events} starts and ends of waves"))
}
