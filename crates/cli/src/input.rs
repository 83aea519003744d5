//! The arguments that all readers share.

use std::path::PathBuf;

use anyhow::Result;
use rtl_load::{Loaded, Selection};
use rtl_select::{Scope, Selector};

use crate::{progress, say};

#[derive(clap::Args)]
pub struct Input {
    /// Traces, gzipped or not: ours, PyTorch's, rocprofv3's (or their folder), RPD's or rocm-trace-lite's
    #[arg(value_name = "FILE", required = true)]
    pub files: Vec<PathBuf>,

    #[command(flatten)]
    pub filter: Filter,
}

impl Input {
    pub fn load(&self) -> Result<Loaded> {
        self.filter.load(&self.files)
    }
}

#[derive(clap::Args)]
pub struct Filter {
    /// Read only what this selector would have recorded
    #[arg(short, long, value_name = "SELECTOR")]
    pub regions: Option<Selector>,

    /// Whether a selected range selects for the whole `process`, or only for its `thread`
    #[arg(long, value_name = "SCOPE", default_value = "process")]
    pub region_scope: Scope,
}

impl Filter {
    pub fn selection(&self) -> Option<Selection> {
        let selector = self.regions.clone().filter(|selector| !selector.is_empty())?;
        Some(Selection { selector, scope: self.region_scope })
    }

    pub fn load(&self, files: &[PathBuf]) -> Result<Loaded> {
        let loaded = progress::loading("reading", |progress| {
            rtl_load::load_with_progress(files, self.selection().as_ref(), progress)
        })?;
        loaded.notes.iter().for_each(say);
        Ok(loaded)
    }
}
