//! The cost of folding, exporting and reporting, on traces that the simulated driver gave.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use rtl_run::Survey;
use rusqlite::Connection;
use tempfile::TempDir;

use crate::launches::launches;
use crate::markers::markers;
use crate::measure::{Bench, Sample, Variant};
use crate::table::{NO_GOAL, figure, goal, heading, must, ratio};

const KERNELS: u64 = 1_000_000;
const WORK: [&str; 4] = ["Folding", "Perfetto export", "`summary`", "`regions`"];

/// A run's journal, and its trace under another name.
struct Recording(TempDir);

impl Recording {
    fn of(bench: &Bench, program: &Variant) -> Result<Self> {
        let recording = Self(bench.scratch()?);
        program.run_in(recording.0.path())?;
        recording.fold()?.run_in(recording.0.path())?;
        Ok(recording)
    }

    fn of_kernels(bench: &Bench, kernels: u64) -> Result<Self> {
        Self::of(bench, &launches(bench, Some(&bench.built("libroctx_rtl.so")), "steps", kernels))
    }

    fn of_markers(bench: &Bench, calls: u64) -> Result<Self> {
        Self::of(bench, &markers(&bench.built("libroctx_rtl.so"), "unique", 1, calls / 2).recording())
    }

    fn fold(&self) -> Result<Variant> {
        own_step("fold", self.0.path().join("trace.db"))
    }

    /// One for each of [`WORK`].
    fn variants(&self, bench: &Bench) -> Result<[Option<Variant>; 4]> {
        let [convert, summary, regions] = readers(&bench.built("rtl"), &self.0.path().join("folded.db"));
        Ok([self.fold()?, convert, summary, regions].map(Some))
    }
}

fn readers(command: &Path, trace: &Path) -> [Variant; 3] {
    let [convert, summary, regions] =
        ["convert", "summary", "regions"].map(|it| Variant::new(command).args([it]).args([trace]));
    [convert.args(["-o", "out.json.gz"]), summary, regions]
}

fn own_step(step: &str, argument: impl Into<PathBuf>) -> Result<Variant> {
    Ok(Variant::new(std::env::current_exe()?).args(["--step", step]).args([argument.into()]))
}

fn seconds(sample: &Option<Sample>) -> Option<f64> {
    sample.as_ref().map(|it| it.seconds)
}

fn peak(sample: &Option<Sample>) -> Option<f64> {
    sample.as_ref().map(|it| it.peak_mb)
}

pub fn run(bench: &Bench) -> Result<()> {
    let ours = Recording::of_kernels(bench, KERNELS)?;
    let theirs = bench.scratch()?;
    let (mut peer_convert, mut peer_summary) = (None, None);
    if let (Some(tool), Some(command)) = (&bench.peer_tool, &bench.peer_command) {
        launches(bench, Some(tool), "steps", KERNELS).exiting_normally().run_in(theirs.path())?;
        let [convert, summary, _] = readers(command, &theirs.path().join("trace.db"));
        (peer_convert, peer_summary) = (Some(convert), Some(summary));
    }
    let count = "SELECT (SELECT count(*) FROM kernels) + (SELECT count(*) FROM ranges)";
    let rows: i64 =
        Connection::open(ours.0.path().join("folded.db"))?.query_row(count, [], |row| row.get(0))?;
    let [fold, convert, summary, regions] = ours.variants(bench)?;
    let inserts = Some(own_step("insert", rows.to_string())?);
    let [fold, inserts, convert, peer_convert, summary, regions, peer_summary] = bench.compare(
        bench.rounds.min(3),
        [fold, inserts, convert, peer_convert, summary, regions, peer_summary],
    )?;

    heading("A million kernels in 150,000 ranges");
    ratio(WORK[0], seconds(&fold), ("bare inserts", seconds(&inserts)), "s", goal(2.0, 1.2));
    let against_peer = [
        (WORK[1], &convert, ("the peer", &peer_convert), goal(1.0 / 20.0, 1.0 / 50.0)),
        (WORK[2], &summary, ("the peer's summary", &peer_summary), goal(1.0 / 3.0, 1.0 / 10.0)),
        (WORK[3], &regions, ("the peer's summary", &peer_summary), goal(1.0 / 3.0, 1.0 / 10.0)),
    ];
    for (work, ours, (name, peer), goal) in against_peer {
        match peer {
            Some(_) => ratio(work, seconds(ours), (name, seconds(peer)), "s", goal),
            None => figure(work, seconds(ours), "s"),
        }
    }
    ratio("Perfetto export, peak memory", peak(&convert), ("the limit", Some(150.0)), "MB", must(1.0));
    ratio("", peak(&convert), ("the peer", peak(&peer_convert)), "MB", NO_GOAL);
    Ok(())
}

pub fn run_on_many_kernels(bench: &Bench) -> Result<()> {
    scale(bench, "10 million kernels", |size| Recording::of_kernels(bench, size * KERNELS))
}

pub fn run_on_many_markers(bench: &Bench) -> Result<()> {
    scale(bench, "100 million markers, unique names", |size| Recording::of_markers(bench, size * 10_000_000))
}

fn scale(bench: &Bench, title: &str, record: impl Fn(u64) -> Result<Recording>) -> Result<()> {
    let (small, large) = (record(1)?, record(10)?);
    heading(title);
    for ((work, small), large) in WORK.into_iter().zip(small.variants(bench)?).zip(large.variants(bench)?) {
        let [small, large] = bench.compare(bench.rounds.min(3), [small, large])?;
        ratio(work, seconds(&large), ("a tenth", seconds(&small)), "s", must(12.0));
        ratio("", peak(&large), ("a tenth", peak(&small)), "MB", NO_GOAL);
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

/// The floor for a fold: rows like a kernel's, as fast as SQLite takes them, and forced to disk likewise.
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
