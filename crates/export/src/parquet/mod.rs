//! A Parquet dataset for each public view, with a file for each process: `VIEW/rank=N/PROCESS.parquet`.
//!
//! A file's name depends on its process alone. So ranks that are converted apart never collide, and
//! converting a process again replaces its files instead of counting it twice.

mod part;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rtl_store::{Id, Process};

use crate::source::Source;
use crate::staging::Staging;
use part::{Column, Part};

const EVENT_VIEWS: [&str; 5] = ["kernels", "ranges", "marks", "calls", "copies"];
const SMALL_VIEWS: [&str; 6] = ["processes", "threads", "streams", "gpus", "settings", "warnings"];

/// Hive's spelling of a partition whose value is NULL.
const NO_RANK: &str = "__HIVE_DEFAULT_PARTITION__";

pub fn write(source: &Source, staging: &mut Staging, output: &Path) -> Result<()> {
    staging.folder(output)?;
    let keys = process_keys(source);
    for view in EVENT_VIEWS.into_iter().chain(SMALL_VIEWS) {
        let columns = columns_of(source, view).with_context(|| source.trace.damaged())?;
        let folder = &output.join(view);
        staging.folder(folder)?;
        Dataset { source, staging, keys: &keys, view, folder, columns }.write()?;
    }
    Ok(())
}

fn columns_of(source: &Source, view: &str) -> rusqlite::Result<Vec<Column>> {
    // The rank is in the folder's name, where readers take it from.
    let sql = "SELECT name, type = 'TEXT' FROM pragma_table_info(?) WHERE name != 'rank'";
    let column = |row: &rusqlite::Row| Ok(Column { name: row.get(0)?, is_text: row.get(1)? });
    source.trace.connection().prepare(sql)?.query_map([view], column)?.collect()
}

/// A warning if the ranks of this trace have other processes in `output`. Those may be of an earlier run,
/// or rightly of another file of this one.
pub fn strangers(source: &Source, output: &Path) -> Option<String> {
    let ours: BTreeSet<_> = process_keys(source).into_values().collect();
    let dataset = output.join("processes");
    let folders: BTreeSet<_> =
        source.processes.values().map(|process| partition(&dataset, process)).collect();
    let files = folders.iter().flat_map(fs::read_dir).flatten().flatten().map(|entry| entry.file_name());
    let keys = files.filter_map(|name| Some(name.to_str()?.strip_suffix(".parquet")?.to_owned()));
    let others: BTreeSet<_> = keys.filter(|key| !ours.contains(key)).collect();
    let (first, number, es) = (others.first()?, others.len(), if others.len() == 1 { "" } else { "es" });
    Some(format!(
        "warning: {} also holds {number} other process{es} under the same ranks, such as {first}, which queries \
         will count too; to leave an earlier run out, convert into a new folder",
        output.display()
    ))
}

fn partition(dataset: &Path, process: &Process) -> PathBuf {
    let rank = process.rank.map_or(NO_RANK.to_owned(), |rank| rank.to_string());
    dataset.join(format!("rank={rank}"))
}

struct Dataset<'a> {
    source: &'a Source<'a>,
    staging: &'a mut Staging,
    keys: &'a BTreeMap<Id, String>,
    view: &'a str,
    folder: &'a Path,
    columns: Vec<Column>,
}

impl Dataset<'_> {
    fn write(&mut self) -> Result<()> {
        let (source, view) = (self.source, self.view);
        let Some(&first_process) = self.keys.keys().next() else { return Ok(()) };
        let damaged = || source.trace.damaged();
        let columns: String =
            self.columns.iter().map(|it| format!("\"{}\", ", it.name.replace('"', "\"\""))).collect();
        let sql = if EVENT_VIEWS.contains(&view) {
            format!("SELECT {columns} process_id FROM {view} ORDER BY id")
        } else {
            // A row about the whole run goes with the first process.
            format!(
                "SELECT {columns} coalesce(process_id, {first_process}) AS owner FROM {view} ORDER BY owner"
            )
        };
        let mut query = source.trace.connection().prepare(&sql).with_context(damaged)?;
        let mut rows = query.query([])?;

        let mut unwritten: BTreeSet<Id> = self.keys.keys().copied().collect();
        let mut open: Option<(Id, Part)> = None;
        while let Some(row) = rows.next().with_context(damaged)? {
            let owner: Id = row.get(self.columns.len()).with_context(damaged)?;
            if let Some((_, part)) = open.take_if(|(process_id, _)| *process_id != owner) {
                part.finish()?;
            }
            let (_, part) = match &mut open {
                Some(open) => open,
                none => {
                    ensure!(
                        unwritten.remove(&owner),
                        "{}: {view} has a stray row of process {owner}",
                        damaged()
                    );
                    none.insert((owner, self.part(owner)?))
                }
            };
            part.push(row)?;
            source.did(1);
        }
        open.map_or(Ok(()), |(_, part)| part.finish())?;
        // Readers refuse a dataset without files, and an earlier export may have left rows here.
        unwritten.into_iter().try_for_each(|process_id| self.part(process_id)?.finish())
    }

    fn part(&mut self, process_id: Id) -> Result<Part> {
        let (folder, key) =
            (partition(self.folder, self.source.process(process_id)?), &self.keys[&process_id]);
        self.staging.folder(&folder)?;
        let (file, _) = self.staging.file(&folder.join(format!("{key}.parquet")))?;
        Part::new(file, &self.columns, key)
    }
}

/// For each process, a name that no other has in any trace: its host, its pid and when it started.
fn process_keys(source: &Source) -> BTreeMap<Id, String> {
    let mut taken = BTreeSet::new();
    let mut key = |process: &Process| {
        // Readers skip files that start with `.` or `_`, and file names are short.
        let plain = |letter: char| if letter.is_ascii_alphanumeric() { letter } else { '-' };
        let host: String = process.host.chars().map(plain).take(100).collect();
        let host = if host.is_empty() { "unknown" } else { &host };
        let key =
            format!("{host}-{}-{}", process.pid, process.start_ns.wrapping_sub(process.clock_offset_ns));
        if taken.insert(key.clone()) { key } else { format!("{key}-{}", process.id) }
    };
    source.processes.values().map(|process| (process.id, key(process))).collect()
}
