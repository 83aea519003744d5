//! The cost of folding, exporting and reporting, on traces that the simulated driver gave.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use rtl_run::Survey;
use rusqlite::Connection;
use tempfile::TempDir;

use crate::launches::launches;
use crate::markers::markers;
use crate::measure::{Bench, EARLIER, LIBRARY};
use crate::table::{figure, heading, ratio};
use crate::variant::{Sample, Variant};

const KERNELS: u64 = 1_000_000;
const WORK: [&str; 4] = ["Folding", "Perfetto export", "`summary`", "`regions`"];

/// A run's journal, and its trace under another name, both made by the build in the folder `built`.
struct Recording {
    scratch: TempDir,
    built: PathBuf,
}

impl Recording {
    /// `program` is given the library.
    fn of(bench: &Bench, built: PathBuf, program: impl Fn(&Path) -> Variant) -> Result<Self> {
        let recording = Self { scratch: bench.scratch()?, built };
        program(&recording.built.join(LIBRARY)).run_in(recording.scratch.path())?;
        recording.fold().run_in(recording.scratch.path())?;
        Ok(recording)
    }

    fn trace(&self) -> PathBuf {
        self.scratch.path().join("folded.db")
    }

    fn fold(&self) -> Variant {
        own_step(&self.built, "fold", self.scratch.path().join("trace.db"))
    }

    /// One for each of [`WORK`].
    fn variants(&self) -> [Variant; 4] {
        let [convert, summary, regions] = readers(&self.built.join("rtl"), &self.trace());
        [self.fold(), convert, summary, regions]
    }
}

fn readers(command: &Path, trace: &Path) -> [Variant; 3] {
    let [convert, summary, regions] =
        ["convert", "summary", "regions"].map(|it| Variant::new(command).args([it]).args([trace]));
    [convert.args(["-o", "out.json.gz"]), summary, regions]
}

fn own_step(built: &Path, step: &str, argument: impl Into<PathBuf>) -> Variant {
    Variant::new(built.join("rtl-bench")).args(["--step", step]).args([argument.into()])
}

fn seconds(sample: &Option<Sample>) -> Option<f64> {
    sample.as_ref().map(|it| it.seconds)
}

fn peak(sample: &Option<Sample>) -> Option<f64> {
    sample.as_ref().map(|it| it.peak_mb)
}

pub fn run(bench: &Bench) -> Result<()> {
    let steps = |tool: &Path| launches(bench, Some(tool), "steps", KERNELS);
    let ours = Recording::of(bench, bench.built(""), steps)?;
    let earlier = bench.earlier("").map(|built| Recording::of(bench, built, steps)).transpose()?;
    let (theirs, mut peers) = (bench.scratch()?, [const { None }; 4]);
    if let (Some(tool), Some(command)) = (&bench.peer_tool, &bench.peer_command) {
        steps(tool).exiting_normally().run_in(theirs.path())?;
        let [convert, summary, _] = readers(command, &theirs.path().join("trace.db"));
        (peers[1], peers[2]) = (Some(convert), Some(summary));
    }
    let count = "SELECT (SELECT count(*) FROM kernels) + (SELECT count(*) FROM ranges)";
    let rows: i64 = Connection::open(ours.trace())?.query_row(count, [], |row| row.get(0))?;
    peers[0] = Some(own_step(&ours.built, "insert", rows.to_string()));

    heading("A million kernels in 150,000 ranges");
    for (at, (variant, peer)) in ours.variants().into_iter().zip(peers).enumerate() {
        let earlier = earlier.as_ref().map(|it| it.variants()[at].clone());
        let [ours, peer, earlier] = bench.compare(bench.rounds, [Some(variant), peer, earlier])?;
        let peer_name = if at == 0 { "bare inserts through SQL" } else { "the peer" };
        against(WORK[at], seconds(&ours), [(peer_name, seconds(&peer)), (EARLIER, seconds(&earlier))], "s");
        against("Its peak memory", peak(&ours), [("the peer", peak(&peer).filter(|_| at != 0))], "MB");
    }
    let whole_run =
        |rtl: PathBuf| launches(bench, None, "steps", KERNELS).through(&rtl, &["trace"]).timed_from_exit();
    let [ours, earlier] = bench
        .compare(bench.rounds, [Some(whole_run(bench.built("rtl"))), bench.earlier("rtl").map(whole_run)])?;
    against("From the program's exit to the prompt", seconds(&ours), [(EARLIER, seconds(&earlier))], "s");
    Ok(())
}

/// A row for each of `others` that was measured, or else one by itself.
fn against<const N: usize>(
    mut work: &str,
    measured: Option<f64>,
    others: [(&str, Option<f64>); N],
    unit: &str,
) {
    for other in others.into_iter().filter(|(_, base)| base.is_some()) {
        ratio(std::mem::take(&mut work), measured, other, unit);
    }
    figure(work, measured.filter(|_| !work.is_empty()), unit);
}

pub fn run_on_many_kernels(bench: &Bench) -> Result<()> {
    scale(bench, "10 million kernels", |library, size| {
        launches(bench, Some(library), "steps", size * KERNELS)
    })
}

pub fn run_on_many_markers(bench: &Bench) -> Result<()> {
    let record = |library: &Path, size| markers(library, "unique", 1, size * 5_000_000).recording();
    scale(bench, "100 million markers, unique names", record)
}

fn scale(bench: &Bench, title: &str, program: impl Fn(&Path, u64) -> Variant) -> Result<()> {
    let record = |built, size| Recording::of(bench, built, |library| program(library, size));
    let (small, large) = (record(bench.built(""), 1)?, record(bench.built(""), 10)?);
    let earlier = bench.earlier("").map(|built| record(built, 10)).transpose()?;
    let mut earlier_fold = earlier.as_ref().map(Recording::fold);
    heading(title);
    for ((work, small), large) in WORK.into_iter().zip(small.variants()).zip(large.variants()) {
        let [small, large, earlier] =
            bench.compare(bench.rounds.min(3), [Some(small), Some(large), earlier_fold.take()])?;
        against(work, seconds(&large), [("a tenth", seconds(&small)), (EARLIER, seconds(&earlier))], "s");
        ratio("Its peak memory", peak(&large), ("a tenth", peak(&small)), "MB");
    }
    Ok(())
}

pub fn step(step: &str, argument: &str) -> Result<()> {
    match step {
        "fold" => {
            let survey = Survey::of(Path::new(argument))?.context("the program left no journal")?;
            rtl_run::snapshot(&survey, &survey.journals, Path::new("folded.db")).map(drop)
        }
        "insert" => insert(argument.parse()?),
        _ => bail!("there is no step {step}"),
    }
}

/// What a fold would cost at least if it used SQL: rows like a kernel's, as fast as SQLite takes them, and forced to disk likewise.
fn insert(rows: i64) -> Result<()> {
    const BATCH: i64 = 100;
    let database = Connection::open("bare.db")?;
    database.execute_batch(
        "PRAGMA page_size = 65536; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN;
         CREATE TABLE t (id INTEGER PRIMARY KEY, a, b, c, d, e, f, g, h, i)",
    )?;
    let values = ["(?,?,?,?,?,?,?,?,?,?)"; BATCH as usize].join(",");
    let mut statement = database.prepare(&format!("INSERT INTO t VALUES {values}"))?;
    for first in (0..rows).step_by(BATCH as usize) {
        let row = |id| [id, 1, 1, id % 4, id + (1 << 42), id + (1 << 42), id + (1 << 42), id / 7, 0, 0];
        statement.execute(rusqlite::params_from_iter((first..first + BATCH).flat_map(row)))?;
    }
    database.execute_batch("COMMIT")?;
    Ok(File::open("bare.db")?.sync_all()?)
}
