//! Runs variants in turn, and takes medians.

use std::collections::VecDeque;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::Options;
use crate::variant::{Process, Sample, Variant};

pub const LIBRARY: &str = "libroctx_rtl.so";
pub const EARLIER: &str = "the earlier build";

pub struct Bench {
    pub rounds: u16,
    pub peer_roctx: Option<PathBuf>,
    pub peer_tool: Option<PathBuf>,
    pub peer_command: Option<PathBuf>,
    pub peer_python: Option<PathBuf>,
    pub peer_rocprofv3: Option<PathBuf>,
    earlier: Option<PathBuf>,
    /// `target/release`.
    built: PathBuf,
}

impl Bench {
    pub fn new(options: &Options) -> Result<Self> {
        let found = |path: &Option<PathBuf>| {
            path.as_ref()
                .map(|it| it.canonicalize().with_context(|| format!("cannot find {}", it.display())))
                .transpose()
        };
        let built = std::env::current_exe()?.with_file_name("");
        ensure!(built.join(LIBRARY).exists(), "build first; `make bench` does");
        Ok(Self {
            rounds: options.rounds,
            peer_roctx: found(&options.peer_roctx)?,
            peer_tool: found(&options.peer_tool)?,
            peer_command: found(&options.peer_command)?,
            peer_rocprofv3: found(&options.peer_rocprofv3)?,
            earlier: found(&options.earlier)?,
            // A virtual environment is found by the link's own place.
            peer_python: options.peer_python.as_ref().map(std::path::absolute).transpose()?,
            built,
        })
    }

    pub fn built(&self, name: &str) -> PathBuf {
        self.built.join(name)
    }

    /// The same file of the earlier build, if one was given.
    pub fn earlier(&self, name: &str) -> Option<PathBuf> {
        self.earlier.as_ref().map(|folder| folder.join(name))
    }

    /// On a disk, as a user's trace would be; `/tmp` may be memory.
    pub fn scratch(&self) -> Result<TempDir> {
        Ok(TempDir::with_prefix_in("bench-", &self.built)?)
    }

    /// The medians of each variant. They take turns, so that a change in the machine's load hits all.
    pub fn compare<const N: usize>(
        &self,
        rounds: u16,
        variants: [Option<Variant>; N],
    ) -> Result<[Option<Sample>; N]> {
        let mut samples = [const { Vec::new() }; N];
        for round in 0..usize::from(rounds) {
            // A variant is started at its first turn, and most end in that.
            let mut waiting = VecDeque::from_iter(
                variants
                    .iter()
                    .enumerate()
                    .filter_map(|(index, variant)| Some((index, variant.as_ref()?, None))),
            );
            // A turn is quicker or slower for its place in the order, so each variant gets every place.
            waiting.rotate_left(round.checked_rem(waiting.len()).unwrap_or(0));
            while let Some((index, variant, stopped)) = waiting.pop_front() {
                let (mut process, scratch) = match stopped {
                    None => self.start(variant)?,
                    Some((process, scratch)) => (Process::resumed(process), scratch),
                };
                match process.finish_turn()? {
                    Some(sample) => samples[index].push(sample),
                    None => waiting.push_back((index, variant, Some((process, scratch)))),
                }
            }
        }
        Ok(samples.map(|samples| medians(&samples)))
    }

    fn start(&self, variant: &Variant) -> Result<(Process, TempDir)> {
        if variant.is_warmed_up {
            variant.run_in(self.scratch()?.path())?;
        }
        let scratch = self.scratch()?;
        Ok((variant.start_in(scratch.path())?, scratch))
    }
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// One of the printed numbers, in each round.
pub fn by_round(sample: &Option<Sample>, index: usize) -> Option<Vec<f64>> {
    sample.as_ref()?.printed_by_round.iter().map(|printed| printed.get(index).copied()).collect()
}

fn medians(samples: &[Sample]) -> Option<Sample> {
    let numbers = samples.iter().map(|it| it.printed.len()).min()?;
    Some(Sample {
        printed: (0..numbers).map(|index| median(samples.iter().map(|it| it.printed[index]))).collect(),
        printed_by_round: samples.iter().map(|it| it.printed.clone()).collect(),
        seconds: median(samples.iter().map(|it| it.seconds)),
        peak_mb: median(samples.iter().map(|it| it.peak_mb)),
    })
}
