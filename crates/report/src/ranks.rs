//! `rtl regions --by rank`: each region's time on each rank, and the rank that holds the others up.

use std::collections::{BTreeMap, BTreeSet};

use rtl_store::{Id, Process};
use serde::Serialize;

use crate::kernels::print_omitted;
use crate::measure::{NodeId, Profile, Totals};
use crate::process::Identity;
use crate::text::units::{change, count, duration, times};
use crate::text::{Ink, Names, Page, Row, Table};

const LEAST_EXCESS_NS: i64 = 1_000_000;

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
    ranks: Vec<Share>,
}

/// One rank's part in one region.
#[derive(Clone, Serialize)]
struct Share {
    #[serde(flatten)]
    process: Identity,
    #[serde(flatten)]
    totals: Totals,
}

#[derive(Clone, Serialize)]
struct Straggler {
    #[serde(flatten)]
    process: Identity,
    path: Vec<String>,
    measure: Measure,
    time_ns: i64,
    median_ns: i64,
    excess_ns: i64,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Measure {
    Host,
    Gpu,
}

/// How the ranks compare in one region.
struct Comparison<'s> {
    least_ns: i64,
    median_ns: i64,
    most_ns: i64,
    slowest: &'s Share,
}

impl Ranks {
    pub fn of(profile: &Profile, processes: &[Process], shown: &[NodeId]) -> Self {
        let shares = shares(profile, processes);
        let ranks: BTreeSet<_> = shares.values().flatten().map(|share| key(&share.process)).collect();
        let region = |node: &NodeId| {
            Some(RegionByRank { path: profile.tree.path(*node), ranks: shares.get(node)?.clone() })
        };
        Self {
            by_rank: shown.iter().filter_map(region).collect(),
            straggler: straggler(profile, &shares),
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
            for it in [Measure::Host, Measure::Gpu].into_iter().filter_map(|measure| compare(ranks, measure))
            {
                let lead = it.most_ns - it.median_ns;
                let (who, by) =
                    if lead == 0 { Default::default() } else { (it.slowest.process.brief(), change(lead)) };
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

    pub fn print_verdict(&self, page: &mut Page) {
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
fn key(process: &Identity) -> (Option<u32>, Id) {
    (process.rank, if process.rank.is_some() { 0 } else { process.process_id })
}

fn shares(profile: &Profile, processes: &[Process]) -> BTreeMap<NodeId, Vec<Share>> {
    let has_ranks = processes.iter().any(|process| process.rank.is_some());
    let compared = processes.iter().filter(|process| process.rank.is_some() == has_ranks);
    let identities: BTreeMap<Id, Identity> = compared.map(|process| (process.id, process.into())).collect();
    let mut shares: BTreeMap<NodeId, BTreeMap<_, Share>> = BTreeMap::new();
    for (&(node, process), totals) in BTreeMap::from_iter(&profile.by_process) {
        let Some(process) = identities.get(&process) else { continue };
        let new = || Share { process: process.clone(), totals: Totals::default() };
        shares.entry(node).or_default().entry(key(process)).or_insert_with(new).totals.absorb(totals);
    }
    shares.into_iter().map(|(node, ranks)| (node, ranks.into_values().collect())).collect()
}

fn compare(shares: &[Share], measure: Measure) -> Option<Comparison<'_>> {
    let time = |it: &Share| if measure == Measure::Host { it.totals.host_ns } else { it.totals.gpu_ns };
    let mut sorted: Vec<&Share> = shares.iter().collect();
    sorted.sort_by_key(|share| time(share));
    let slowest = *sorted.last()?;
    let (least_ns, median_ns) = (time(sorted[0]), time(sorted[(sorted.len() - 1) / 2]));
    Some(Comparison { least_ns, median_ns, most_ns: time(slowest), slowest })
}

/// The others wait for a straggler in some region, but there it is the fastest, not the slowest.
fn straggler(profile: &Profile, shares: &BTreeMap<NodeId, Vec<Share>>) -> Option<Straggler> {
    let mut candidates = Vec::new();
    for (&node, ranks) in shares {
        for measure in [Measure::Host, Measure::Gpu] {
            let Comparison { least_ns, median_ns, most_ns, slowest } = compare(ranks, measure)?;
            let excess_ns = most_ns - median_ns;
            if excess_ns >= LEAST_EXCESS_NS.max(median_ns / 10) && excess_ns / 2 >= median_ns - least_ns {
                let (process, path) = (slowest.process.clone(), profile.tree.path(node));
                candidates.push(Straggler { process, path, measure, time_ns: most_ns, median_ns, excess_ns });
            }
        }
    }
    let worst = candidates.iter().max_by_key(|it| it.excess_ns)?;
    // Of the regions that hold most of that excess, the innermost says the most, and GPU time more than a wait for it.
    let holds_most =
        |it: &&Straggler| key(&it.process) == key(&worst.process) && it.excess_ns >= worst.excess_ns / 3 * 2;
    let best = candidates.iter().filter(holds_most);
    best.max_by_key(|it| (it.measure == Measure::Gpu, it.path.len(), it.excess_ns)).cloned()
}
