//! A Parquet dataset for each public view, with a file for each process: `VIEW/rank=N/PROCESS.parquet`.
//!
//! A file's name depends on its process alone. So ranks that are converted apart never collide, and
//! converting a process again replaces its files instead of counting it twice.

mod layout;
mod part;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rtl_store::{Id, Process};

use crate::source::Source;
use crate::staging::Staging;
use layout::partition;
use part::{Column, Part};

/// How the rows of a view find their process.
#[derive(Clone, Copy)]
enum Owner {
    /// By a column, and the rows lie process by process.
    InOrder,
    /// By a column, which is NULL in a row about the whole run.
    Column,
    Kernel,
    /// Each process that has stacks gets all rows.
    Stacks,
}

const VIEWS: [(&str, Owner); 18] = [
    ("kernels", Owner::InOrder),
    ("ranges", Owner::InOrder),
    ("marks", Owner::InOrder),
    ("calls", Owner::InOrder),
    ("copies", Owner::InOrder),
    ("samples", Owner::InOrder),
    ("processes", Owner::Column),
    ("threads", Owner::Column),
    ("streams", Owner::Column),
    ("gpus", Owner::Column),
    ("settings", Owner::Column),
    ("warnings", Owner::Column),
    ("captured_ranges", Owner::Column),
    ("counters", Owner::Kernel),
    ("metrics", Owner::Kernel),
    ("metric_definitions", Owner::Column),
    ("thread_traces", Owner::Kernel),
    ("frames", Owner::Stacks),
];

pub fn write(source: &Source, staging: &mut Staging, output: &Path) -> Result<()> {
    staging.folder(output)?;
    let keys = process_keys(source);
    for (view, owner) in VIEWS {
        let columns = columns_of(source, view).with_context(|| source.trace.damaged())?;
        let folder = &output.join(view);
        let has_ranks = has_ranks(source, folder);
        staging.folder(folder)?;
        Dataset { source, staging, keys: &keys, view, owner, folder, has_ranks, columns }.write()?;
    }
    Ok(())
}

/// The last step, once the files have their names.
pub fn settle(output: &Path) -> Result<()> {
    Ok(VIEWS.into_iter().try_for_each(|(view, _)| layout::settle(&output.join(view)))?)
}

fn has_ranks(source: &Source, dataset: &Path) -> bool {
    source.processes.values().any(|process| process.rank.is_some()) || layout::has_ranks(dataset)
}

fn columns_of(source: &Source, view: &str) -> rusqlite::Result<Vec<Column>> {
    // The rank is in the folder's name, where readers take it from.
    let sql = "SELECT name, type FROM pragma_table_info(?) WHERE name != 'rank'";
    let column = |row: &rusqlite::Row| Ok(Column { name: row.get(0)?, declared: row.get(1)? });
    source.trace.connection().prepare(sql)?.query_map([view], column)?.collect()
}

/// A warning if the ranks of this trace have other processes in `output`. Those may be of an earlier run,
/// or rightly of another file of this one.
pub fn strangers(source: &Source, output: &Path) -> Option<String> {
    let ours: BTreeSet<_> = process_keys(source).into_values().collect();
    let dataset = output.join("processes");
    let has_ranks = has_ranks(source, &dataset);
    let folders: BTreeSet<_> =
        source.processes.values().map(|process| partition(&dataset, process, has_ranks)).collect();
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

struct Dataset<'a> {
    source: &'a Source<'a>,
    staging: &'a mut Staging,
    keys: &'a BTreeMap<Id, String>,
    view: &'a str,
    owner: Owner,
    folder: &'a Path,
    has_ranks: bool,
    columns: Vec<Column>,
}

impl Dataset<'_> {
    fn write(&mut self) -> Result<()> {
        let (source, view) = (self.source, self.view);
        let Some(&first_process) = self.keys.keys().next() else { return Ok(()) };
        let damaged = || source.trace.damaged();
        let columns: String =
            self.columns.iter().map(|it| format!("v.\"{}\", ", it.name.replace('"', "\"\""))).collect();
        let rest = match self.owner {
            Owner::InOrder => format!("process_id FROM {view} v ORDER BY id"),
            // A row about the whole run goes with the first process.
            Owner::Column => format!("coalesce(process_id, {first_process}) AS owner FROM {view} v ORDER BY owner"),
            Owner::Kernel => format!(
                "(SELECT process_id FROM kernels WHERE id = kernel_id) AS owner FROM {view} v ORDER BY owner"
            ),
            Owner::Stacks => format!(
                "process_id FROM {view} v, (
                     SELECT process_id FROM kernels WHERE EXISTS (SELECT 1 FROM {view}) AND stack_id IS NOT NULL
                     UNION SELECT process_id FROM copies WHERE stack_id IS NOT NULL
                     UNION SELECT process_id FROM samples
                 ) ORDER BY process_id"
            ),
        };
        let sql = format!("SELECT {columns} {rest}");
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
        let (process, key) = (self.source.process(process_id)?, &self.keys[&process_id]);
        let folder = partition(self.folder, process, self.has_ranks);
        self.staging.folder(&folder)?;
        let (file, _) = self.staging.file(&folder.join(format!("{key}.parquet")))?;
        Part::new(file, &self.columns, key, !self.has_ranks)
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
