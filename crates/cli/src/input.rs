//! The arguments that all readers share.

use std::path::PathBuf;

use anyhow::Result;
use rtl_load::{Loaded, Selection};
use rtl_select::{KernelFilter, Scope, Selector};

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

    /// Read only the kernels with these names, as in 'gemm*,!*fill*'
    #[arg(short, long, value_name = "PATTERNS")]
    pub kernels: Vec<KernelFilter>,

    /// Whether a selected range selects for the whole `process`, or only for its `thread`
    #[arg(long, value_name = "SCOPE", default_value = "process")]
    pub region_scope: Scope,
}

impl Filter {
    pub fn selection(&self) -> Option<Selection> {
        let (selector, kernels) =
            (self.regions.clone().unwrap_or_default(), KernelFilter::joined(&self.kernels));
        let is_everything = selector.is_empty() && kernels.is_empty();
        (!is_everything).then_some(Selection { selector, scope: self.region_scope, kernels })
    }

    pub fn load(&self, files: &[PathBuf]) -> Result<Loaded> {
        let loaded = progress::loading("reading", |progress| {
            rtl_load::load_with_progress(files, self.selection().as_ref(), progress)
        })?;
        loaded.notes.iter().for_each(say);
        Ok(loaded)
    }
}
