//! The page's sections. Each is left out if the trace has nothing for it.

mod findings;
mod instances;
mod kernels;
mod ranks;
mod regions;
mod roofline;
mod stacks;
mod time;

use anyhow::Result;
use maud::{Markup, html};
use rtl_report::text::{Blocks, Topic};

use crate::blocks::{Choice, blocks};
use crate::run::Run;

pub struct Section {
    pub id: &'static str,
    pub title: &'static str,
    pub body: Markup,
}

pub fn all(run: &Run, diff: Option<&Blocks>) -> Result<Vec<Section>> {
    let accounting = html! {
        (blocks(run.summary_text.of(Topic::Health), &run.keys, Choice::Narrows))
        details { summary { "Processes, GPUs and settings" } (blocks(run.info_text.all(), &Default::default(), Choice::Narrows)) }
    };
    let sections = [
        ("findings", "Findings", Some(findings::section(run, diff))),
        ("difference", "Difference", diff.map(|it| blocks(it.all(), &run.keys, Choice::Narrows))),
        ("time", "Where the time went", time::section(run)),
        ("regions", "Regions", regions::section(run)),
        ("instances", "Over the run", instances::section(run)?),
        ("kernels", "Kernels", kernels::section(run)),
        ("roofline", "Roofline", roofline::section(run)?),
        ("stacks", "Flame graph", stacks::section(run)),
        ("ranks", "Ranks", ranks::section(run)),
        ("accounting", "Accounting", Some(accounting)),
    ];
    Ok(sections
        .into_iter()
        .filter_map(|(id, title, body)| Some(Section { id, title, body: body? }))
        .collect())
}
