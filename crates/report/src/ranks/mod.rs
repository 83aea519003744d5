//! `rtl regions --by rank`: each region's time on each rank, and the rank that holds the others up.

mod straggler;

use std::collections::BTreeMap;

use rtl_store::{Id, Process};
use serde::Serialize;

use crate::kernels::print_omitted;
use crate::measure::{NodeId, Profile, Totals};
use crate::process::Identity;
use crate::text::units::{change, count, duration, times};
use crate::text::{Ink, Names, Page, Row, Table};
use straggler::Straggler;

/// Stands for a rank.
type Key = (Option<u32>, Id);

#[derive(Serialize)]
pub struct Ranks {
    by_rank: Vec<RegionByRank>,
    straggler: Option<Straggler>,
    #[serde(skip)]
    ranks: usize,
}

#[derive(Serialize)]
struct RegionByRank {
    path: Vec<String>,
    ranks: Vec<RankTotals>,
}

/// One rank's part in one region.
#[derive(Clone, Serialize)]
struct RankTotals {
    #[serde(flatten)]
    process: Identity,
    #[serde(flatten)]
    totals: Totals,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Measure {
    Host,
    Gpu,
}

/// How the ranks compare in one region.
#[derive(Clone, Copy)]
struct Comparison<'s> {
    least_ns: i64,
    median_ns: i64,
    most_ns: i64,
    slowest: &'s Identity,
}

impl Ranks {
    pub fn of(profile: &Profile, processes: &[Process], shown: &[NodeId]) -> Self {
        let shares = shares(profile, processes);
        let ranks: BTreeMap<_, _> =
            shares.values().flatten().map(|it| (key(&it.process), &it.process)).collect();
        let region = |node: &NodeId| {
            Some(RegionByRank { path: profile.tree.path(*node), ranks: shares.get(node)?.clone() })
        };
        Self {
            by_rank: shown.iter().filter_map(region).collect(),
            straggler: straggler::find(&profile.tree, &shares, &ranks),
            ranks: ranks.len(),
        }
    }

    pub fn can_compare(&self) -> bool {
        self.ranks > 1
    }

    pub fn print_table(&self, page: &mut Page, omitted: usize) {
        let columns = ["Ranks", "Host median", "Slowest", "By", "GPU median", "Slowest", "By"];
        let mut table = Table::new(Names::Whole, "Region", &columns);
        for RegionByRank { path, ranks } in &self.by_rank {
            let mut cells = vec![count(ranks.len() as i64)];
            let compare = |measure: Measure| {
                Comparison::of(ranks.iter().map(|it| (measure.of(it), &it.process)), self.ranks - ranks.len())
            };
            for it in [Measure::Host, Measure::Gpu].into_iter().filter_map(compare) {
                let lead = it.excess_ns();
                let (who, by) =
                    if lead == 0 { Default::default() } else { (it.slowest.brief(), change(lead)) };
                cells.extend([duration(it.median_ns), who, by]);
            }
            let ink = if self.straggler.as_ref().is_some_and(|it| it.path == *path) {
                Ink::Bad
            } else {
                Ink::Plain
            };
            table.push(Row { depth: path.len() - 1, name: path[path.len() - 1].clone(), cells, ink });
        }
        page.table(table);
        print_omitted(page, omitted, "region");
    }

    pub fn print_straggler(&self, page: &mut Page) {
        page.gap();
        let Some(Straggler { process, path, measure, time_ns, median_ns, excess_ns }) = &self.straggler
        else {
            let none = match self.can_compare() {
                true => "No straggler: no rank stands out from the others.",
                false => "There are no ranks to compare. Give rtl regions the files of all ranks.",
            };
            return page.line(0, Ink::Plain, none);
        };
        let path: Vec<_> = path.iter().map(|name| page.name(name)).collect();
        let measure = if *measure == Measure::Host { "host" } else { "GPU" };
        let ratio =
            if *median_ns > 0 { format!(" ({})", times(*time_ns, *median_ns)) } else { String::new() };
        page.line(0, Ink::Bad, &format!("Straggler: {process}, in {}", path.join("/")));
        let [time, excess, median] = [*time_ns, *excess_ns, *median_ns].map(duration);
        page.line(
            2,
            Ink::Plain,
            &format!("{time} of {measure} time, {excess} over the median rank's {median}{ratio}"),
        );
    }
}

/// The processes of one rank count as one. A process without a rank stands for itself.
fn key(process: &Identity) -> Key {
    (process.rank, if process.rank.is_some() { 0 } else { process.process_id })
}

fn shares(profile: &Profile, processes: &[Process]) -> BTreeMap<NodeId, Vec<RankTotals>> {
    let has_ranks = processes.iter().any(|process| process.rank.is_some());
    let compared = processes.iter().filter(|process| process.rank.is_some() == has_ranks);
    let identities: BTreeMap<Id, Identity> = compared.map(|process| (process.id, process.into())).collect();
    let mut shares: BTreeMap<NodeId, BTreeMap<_, RankTotals>> = BTreeMap::new();
    for (&(node, process), totals) in BTreeMap::from_iter(&profile.by_process) {
        let Some(process) = identities.get(&process) else { continue };
        let new = || RankTotals { process: process.clone(), totals: Totals::default() };
        shares.entry(node).or_default().entry(key(process)).or_insert_with(new).totals.absorb(totals);
    }
    shares.into_iter().map(|(node, ranks)| (node, ranks.into_values().collect())).collect()
}

impl Measure {
    fn of(self, share: &RankTotals) -> i64 {
        if self == Self::Host { share.totals.host_ns } else { share.totals.gpu_ns }
    }
}

impl<'s> Comparison<'s> {
    /// `absent` further ranks count as 0.
    fn of(times: impl Iterator<Item = (i64, &'s Identity)>, absent: usize) -> Option<Self> {
        let mut sorted: Vec<_> = times.collect();
        sorted.sort_by_key(|&(ns, _)| ns);
        let &(most_ns, slowest) = sorted.last()?;
        let nth = |at: usize| at.checked_sub(absent).map_or(0, |at| sorted[at].0);
        Some(Self { least_ns: nth(0), median_ns: nth((absent + sorted.len() - 1) / 2), most_ns, slowest })
    }

    fn excess_ns(&self) -> i64 {
        self.most_ns - self.median_ns
    }
}
