//! The reports on one trace, each cut to a size that does not grow with the trace.

use anyhow::Result;
use rtl_report::text::{Blocks, shorten};
use rtl_report::{
    CallTree, CallTreeOptions, Info, Kernels, KernelsOptions, Progress, Regions, RegionsOptions, Report,
    Summary, SummaryOptions,
};
use rtl_store::{Process, Trace, printable};

use crate::keys::Keys;
use crate::names::KERNEL_COLUMNS;
use crate::values;

const MAX_REGIONS: usize = 200;
const MAX_CHARTS: usize = 40;
const MAX_KERNELS: usize = 250;
const MAX_FRAMES: usize = 2500;

pub struct Run<'t> {
    pub trace: &'t Trace,
    pub keys: Keys,
    pub info: values::Info,
    pub info_text: Blocks,
    pub summary: values::Summary,
    pub summary_text: Blocks,
    pub regions: values::Regions,
    pub regions_text: Blocks,
    pub ranks: Option<(values::Ranks, Blocks)>,
    pub kernels: values::Kernels,
    pub kernels_text: Blocks,
    /// A short name for each of `kernels`.
    pub kernel_labels: Vec<String>,
    pub call_trees: Vec<values::CallTree>,
}

/// How often [`Run::of`] tells `progress` of each row.
pub const PASSES: u64 = 3;

impl<'t> Run<'t> {
    pub fn of(trace: &'t Trace, keep_numbers: bool, progress: Progress) -> Result<Self> {
        let info = Info::of(trace)?;
        let summary =
            Summary::of(trace, SummaryOptions { keep_numbers, ..Default::default() }, &|_| None, progress)?;
        let options = RegionsOptions { regions: Some(MAX_REGIONS), keep_numbers, ..Default::default() };
        let regions = Regions::of(trace, RegionsOptions { series: MAX_CHARTS, ..options }, progress)?;
        let workers = trace.all::<Process>()?.into_iter().filter(|it| it.rank.is_some() || it.recorded > 0);
        let ranks = (workers.count() > 1)
            .then(|| Regions::of(trace, RegionsOptions { by_rank: true, ..options }, &|_| {}))
            .transpose()?;
        let options = KernelsOptions { rows: Some(MAX_KERNELS), keep_numbers, ..Default::default() };
        let kernels = Kernels::of(trace, options, progress)?;
        let mut call_trees = Vec::new();
        for host in [false, true] {
            let options =
                CallTreeOptions { host, keep_numbers, rows: Some(MAX_FRAMES), ..Default::default() };
            call_trees.extend(CallTree::if_recorded(trace, options)?.map(|it| values::of(&it)).transpose()?);
        }
        let (region_values, kernel_values): (values::Regions, _) =
            (values::of(&regions)?, values::of(&kernels)?);
        Ok(Self {
            trace,
            keys: Keys::new(&region_values.regions, keep_numbers),
            info: values::of(&info)?,
            info_text: info.blocks(),
            summary: values::of(&summary)?,
            summary_text: summary.blocks(),
            regions: region_values,
            regions_text: regions.blocks(),
            ranks: ranks.map(|it| anyhow::Ok((values::of(&it)?, it.blocks()))).transpose()?,
            kernel_labels: labels(&kernel_values),
            kernels: kernel_values,
            kernels_text: kernels.blocks(),
            call_trees,
        })
    }

    /// Of all kernels and copies.
    pub fn gpu_ns(&self) -> i64 {
        self.summary.gpu_ns
    }
}

/// Overloads go by their signatures.
fn labels(values::Kernels { kernels, .. }: &values::Kernels) -> Vec<String> {
    let is_overloaded = |name: &str| kernels.iter().filter(|it| it.name == name).count() > 1;
    let names = kernels
        .iter()
        .map(|it| printable(if is_overloaded(&it.name) { &it.signature } else { &it.name }).into());
    shorten(&names.collect::<Vec<_>>(), KERNEL_COLUMNS)
}
