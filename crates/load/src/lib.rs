//! Turns the files given to a reader into one trace: it folds what a dead run left, imports other
//! tools' formats, merges, and applies a selector. It changes a file that it is given only to store the
//! symbols of its call stacks, once.

#![forbid(unsafe_code)]

mod filter;
mod import;
mod merge;
mod nesting;

use std::ops::Deref;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rtl_select::{KernelFilter, Scope, Selector};
use rtl_store::{Content, Metadata, Trace, Writer, identify, temporary};
use tempfile::TempDir;

pub use import::warnings as import_warnings;

/// The tag of the fact that marks an output of [`load_into`].
const WRITTEN_BY: &str = "written_by";

/// What a reader's `-r` and `-k` keep.
pub struct Selection {
    pub selector: Selector,
    pub scope: Scope,
    pub kernels: KernelFilter,
}

/// A trace, with the temporary files that it lives in.
pub struct Loaded {
    trace: Trace,
    /// What the user should be told, a line each.
    pub notes: Vec<String>,
    _scratch: Scratch,
}

impl Deref for Loaded {
    type Target = Trace;

    fn deref(&self) -> &Trace {
        &self.trace
    }
}

/// Is told which file is being imported, and what part of it is done, from 0 to 1.
pub type Progress<'p> = &'p dyn Fn(&Path, f64);

pub fn load(files: &[PathBuf], selection: Option<&Selection>) -> Result<Loaded> {
    load_with_progress(files, selection, &|_, _| {})
}

pub fn load_with_progress(
    files: &[PathBuf],
    selection: Option<&Selection>,
    progress: Progress,
) -> Result<Loaded> {
    let (mut scratch, mut notes) = (Scratch::default(), Vec::new());
    let mut traces = own_traces(files, &mut scratch, &mut notes, progress)?;
    if traces.len() != 1 {
        let merged = scratch.path()?;
        notes.extend(merge::merge(&traces, Writer::create(&merged)?)?);
        traces = vec![merged];
    }
    let mut trace = Trace::open(&traces[0])?;
    if let Some(selection) = selection {
        let filtered = scratch.path()?;
        notes.extend(filter::filter(&trace, selection, Writer::create(&filtered)?)?);
        trace = Trace::open(&filtered)?.cut_from(trace);
    }
    Ok(Loaded { trace, notes, _scratch: scratch })
}

/// Writes what [`load`] would give to `output`, and returns the notes.
pub fn load_into(
    files: &[PathBuf],
    selection: Option<&Selection>,
    output: &Path,
    progress: Progress,
) -> Result<Vec<String>> {
    let create = || -> Result<Writer> {
        let mut writer = Writer::create(output)?;
        writer.metadata(WRITTEN_BY, "rtl merge")?;
        Ok(writer)
    };
    if let Some(selection) = selection {
        let whole = load_with_progress(files, None, progress)?;
        let notes = filter::filter(&whole, selection, create()?)?;
        return Ok([whole.notes, notes].concat());
    }
    let (mut scratch, mut notes) = (Scratch::default(), Vec::new());
    let traces = own_traces(files, &mut scratch, &mut notes, progress)?;
    notes.extend(merge::merge(&traces, create()?)?);
    Ok(notes)
}

/// Whether [`load_into`] wrote this file.
pub fn is_merged(path: &Path) -> bool {
    let facts = Trace::open(path).and_then(|trace| trace.all::<Metadata>());
    facts.is_ok_and(|facts| facts.iter().any(|fact| fact.tag == WRITTEN_BY))
}

/// False for what is true only of the file that holds it.
fn is_inherited(fact: &Metadata) -> bool {
    fact.tag != "generator" && fact.tag != WRITTEN_BY
}

/// For each file, a trace in our own format.
fn own_traces(
    files: &[PathBuf],
    scratch: &mut Scratch,
    notes: &mut Vec<String>,
    progress: Progress,
) -> Result<Vec<PathBuf>> {
    let mut recovered = Vec::new();
    for file in files {
        let found = rtl_run::recover(&rtl_run::trace_name(file), || scratch.path())?;
        notes.extend(found.notes);
        recovered.push(found.path);
    }
    let mut traces = import::files::expand(recovered)?;
    for file in &mut traces {
        let content = identify(file).with_context(|| format!("cannot read {}", file.display()))?;
        if file.is_file() && !matches!(content, Content::Trace(_) | Content::Empty) {
            let imported = scratch.path()?;
            notes.extend(import::import(file, &imported, &|part| progress(file, part))?);
            *file = imported;
        }
        *file = rtl_symbols::resolve(file, || scratch.path())?;
    }
    Ok(traces)
}

/// A private folder, made when it is first needed.
#[derive(Default)]
struct Scratch {
    folder: Option<TempDir>,
    files: usize,
}

impl Scratch {
    fn path(&mut self) -> Result<PathBuf> {
        let folder = match &mut self.folder {
            Some(folder) => folder,
            none => none.insert(temporary::folder().context("cannot make a temporary folder; set TMPDIR")?),
        };
        self.files += 1;
        Ok(folder.path().join(format!("{}.db", self.files)))
    }
}
