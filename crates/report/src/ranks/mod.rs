//! `rtl regions --by rank`: each region's time on each rank, and the rank that holds the others up.

mod lineup;
mod members;
mod straggler;
mod waiting;

use std::collections::BTreeMap;

use anyhow::Result;
use rtl_store::{Id, Process, Trace};
use serde::Serialize;

use crate::kernels::print_omitted;
use crate::measure::{Measure, NodeId, Profile, Totals, Wanted, is_wait, span};
use crate::process::Identity;
use crate::text::units::{change, count, duration, times};
use crate::text::{Ink, Names, Page, Row, Table};
use lineup::Lineup;
use members::Member;
use straggler::Straggler;
use waiting::Waiting;

/// Stands for a member, and sorts by rank.
type Key = (Option<u32>, Id);

#[derive(Serialize)]
pub struct Ranks {
    by_rank: Vec<RegionByRank>,
    straggler: Option<Straggler>,
    waiting: Option<Waiting>,
    #[serde(skip)]
    ranks: usize,
    #[serde(skip)]
    rows: usize,
}

#[derive(Serialize)]
struct RegionByRank {
    path: Vec<String>,
    ranks: Vec<RankTotals>,
    /// Ranks wait here for one another, so the longest time is not the slowest rank's.
    is_wait: bool,
}

/// One rank's part in one region.
#[derive(Clone, Serialize)]
struct RankTotals {
    #[serde(flatten)]
    process: Identity,
    #[serde(flatten)]
    totals: Totals,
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
    pub fn of(
        trace: &Trace,
        profile: &Profile,
        processes: &[Process],
        shown: &[NodeId],
        rows: usize,
    ) -> Result<Self> {
        let (tree, step) = (&profile.tree, members::step_region(profile));
        let members = members::members(profile, processes, step);
        let (totals, waiting) =
            (totals_by_member(profile, &members), waiting(trace, profile, step, &members)?);
        let seen_waits = waiting.iter().filter(|it| it.is_notable()).flat_map(|it| &it.wait_nodes);
        let is_seen_wait =
            |node| seen_waits.clone().any(|&wait| wait == node && tree.children(node).next().is_none());
        let is_wait = |node: NodeId| {
            is_seen_wait(node)
                || tree
                    .lineage(node)
                    .take_while(|&it| Some(it) != step)
                    .any(|it| is_wait(&tree.nodes[it].name))
        };
        let region = |&node: &NodeId| {
            Some(RegionByRank {
                path: tree.path(node),
                ranks: totals.get(&node)?.clone(),
                is_wait: is_wait(node),
            })
        };
        let ranks: BTreeMap<_, _> = members.iter().map(|it| (key(&it.identity), &it.identity)).collect();
        let (by_rank, straggler) = (
            shown.iter().filter_map(region).collect(),
            straggler::find(tree, &totals, &ranks, &is_wait, waiting.as_ref()),
        );
        Ok(Self { by_rank, straggler, waiting, ranks: ranks.len(), rows })
    }

    pub fn can_compare(&self) -> bool {
        self.ranks > 1
    }

    pub fn print_table(&self, page: &mut Page, omitted: usize) {
        if self.by_rank.is_empty() && omitted == 0 {
            return;
        }
        let columns = ["Ranks", "Host median", "Slowest", "By", "GPU median", "Slowest", "By"];
        let mut table = Table::new(Names::Whole, "Region", &columns);
        for RegionByRank { path, ranks, is_wait } in &self.by_rank {
            let mut cells = vec![count(ranks.len() as i64)];
            let compare = |measure: Measure| {
                Comparison::of(ranks.iter().map(|it| (measure.of(it), &it.process)), self.ranks - ranks.len())
            };
            for it in [Measure::Host, Measure::Gpu].into_iter().filter_map(compare) {
                let lead = it.excess_ns();
                let (who, by) = match lead {
                    0 => Default::default(),
                    _ if *is_wait => ("waiting".into(), change(lead)),
                    _ => (it.slowest.brief(), change(lead)),
                };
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

    pub fn print_findings(&self, page: &mut Page) {
        self.waiting.iter().for_each(|waiting| waiting.print(page, self.rows));
        page.gap();
        let Some(Straggler { process, path, measure, time_ns, median_ns, excess_ns }) = &self.straggler
        else {
            let none = match self.can_compare() {
                true if self.waiting.as_ref().is_some_and(Waiting::is_notable) => {
                    "No single rank is to blame: several come last."
                }
                true => "No straggler: no rank stands out from the others.",
                false => "There are no ranks to compare. Give rtl regions the files of all ranks.",
            };
            return page.line(0, Ink::Plain, none);
        };
        let path: Vec<_> = path.iter().map(|name| page.name(name)).collect();
        let measure = measure.name();
        let ratio =
            if *median_ns > 0 { format!(" ({})", times(*time_ns, *median_ns)) } else { String::new() };
        if path.is_empty() {
            return page.line(0, Ink::Bad, &format!("Straggler: {process}"));
        }
        page.line(0, Ink::Bad, &format!("Straggler: {process}, in {}", path.join("/")));
        let [time, excess, median] = [*time_ns, *excess_ns, *median_ns].map(duration);
        page.line(
            2,
            Ink::Plain,
            &format!("{time} of {measure} time, {excess} over the median rank's {median}{ratio}"),
        );
    }
}

fn key(process: &Identity) -> Key {
    (process.rank, process.process_id)
}

fn totals_by_member(profile: &Profile, members: &[Member]) -> BTreeMap<NodeId, Vec<RankTotals>> {
    let owners = members.iter().flat_map(|member| member.processes.iter().map(|&id| (id, &member.identity)));
    let (owners, mut all): (BTreeMap<_, _>, BTreeMap<NodeId, BTreeMap<_, RankTotals>>) =
        (owners.collect(), BTreeMap::new());
    for (&(node, process), totals) in &profile.by_process {
        let Some(&process) = owners.get(&process) else { continue };
        let new = || RankTotals { process: process.clone(), totals: Totals::default() };
        all.entry(node).or_default().entry(key(process)).or_insert_with(new).totals.absorb(totals);
    }
    all.into_iter().map(|(node, ranks)| (node, ranks.into_values().collect())).collect()
}

/// Which regions to follow is known only once the trace has been read, so this reads it again.
fn waiting(
    trace: &Trace,
    profile: &Profile,
    step: Option<NodeId>,
    members: &[Member],
) -> Result<Option<Waiting>> {
    let members: Vec<&Member> = members.iter().filter(|member| member.takes_steps).collect();
    if members.len() < 2 || (step.is_none() && profile.all.communication_ns == 0) {
        return Ok(None);
    }
    let (tree, plan) = (&profile.tree, members::plan(&profile.tree, step, &members));
    let wanted = Wanted { keep_numbers: tree.keep_numbers, steps: Some(&plan), ..Wanted::default() };
    let logs = Profile::of(trace, wanted, &|_| {})?.steps;
    let Some(logs) = plan.processes.iter().map(|id| logs.get(id)).collect::<Option<Vec<_>>>() else {
        return Ok(None);
    };
    let is_cut = logs.iter().any(|log| log.is_cut);
    Lineup::of(tree, &plan, &logs)
        .map(|it| Waiting::of(trace, tree, &plan, &it, &members, is_cut))
        .transpose()
}

impl Measure {
    /// A collective lasts as long as its rank waits, so it does not count.
    fn of(self, RankTotals { totals, .. }: &RankTotals) -> i64 {
        if self == Self::Host { totals.host_ns } else { span(totals.communication_ns, totals.gpu_ns) }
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
