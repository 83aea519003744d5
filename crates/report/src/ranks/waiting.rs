//! Who waits for whom: the time lost, who was last how often, and in which region.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use rtl_store::Trace;
use serde::Serialize;

use super::lineup::{Lineup, Round};
use super::members::Member;
use crate::kernels::print_omitted;
use crate::measure::{Measure, NodeId, StepPlan, Tree, add, bare, span, text};
use crate::paths::brief_path;
use crate::process::Identity;
use crate::text::units::{count, counted, duration, share};
use crate::text::{Ink, Names, Page, Table};

/// Waiting matters from this part of the time on, and a rank is last only in a step where it does.
const NOTABLE_PART: i64 = 50;
const LEAST_LOST_NS: i64 = 1_000_000;
const MAX_COLUMNS: usize = 200;

#[derive(Serialize)]
pub struct Waiting {
    /// The step's region. Empty if collectives were lined up by their order alone, each as a step.
    step_path: Vec<String>,
    steps: usize,
    /// There were more steps than could be followed.
    is_cut: bool,
    /// The regions in which ranks wait. Empty if they wait in collectives.
    wait_paths: Vec<Vec<String>>,
    /// Both are sums over the ranks.
    time_ns: i64,
    pub lost_ns: i64,
    pub ranks: Vec<RankWaiting>,
    matrix: Matrix,
    #[serde(skip)]
    pub wait_nodes: Vec<NodeId>,
}

#[derive(Serialize)]
pub struct RankWaiting {
    #[serde(flatten)]
    pub process: Identity,
    pub waited_ns: i64,
    /// In how many steps it was last, and how long the others waited for it.
    last: i64,
    pub caused_ns: i64,
    /// Where it fell behind, costliest first.
    pub late_in: Vec<Lateness>,
}

#[derive(Serialize)]
pub struct Lateness {
    /// Empty for the time in no region.
    pub path: Vec<String>,
    pub measure: Measure,
    steps: i64,
    caused_ns: i64,
    #[serde(skip)]
    pub node: NodeId,
}

/// Ranks by steps. Where there are many steps, a column is the sum of several.
#[derive(Serialize)]
struct Matrix {
    steps_per_column: usize,
    /// The name of each column's first step.
    columns: Vec<String>,
    waited_ns: Vec<Vec<i64>>,
}

impl Waiting {
    pub fn of(
        trace: &Trace,
        tree: &Tree,
        plan: &StepPlan,
        lineup: &Lineup,
        members: &[&Member],
        is_cut: bool,
    ) -> Result<Self> {
        let (rounds, node_at) =
            (&lineup.rounds, |place: usize| plan.regions.get(place).copied().unwrap_or(Tree::ROOT));
        let rank = |member: &&Member| RankWaiting {
            process: member.identity.clone(),
            waited_ns: 0,
            last: 0,
            caused_ns: 0,
            late_in: Vec::new(),
        };
        let mut ranks: Vec<_> = members.iter().map(rank).collect();
        let mut late_in: BTreeMap<(usize, NodeId, Measure), (i64, i64)> = BTreeMap::new();
        for (nth, round) in rounds.iter().enumerate() {
            for (at, rank) in ranks.iter_mut().enumerate() {
                add(&mut rank.waited_ns, round.waited_ns[at]);
                add(&mut rank.caused_ns, round.caused_ns[at]);
            }
            let last = greatest(&round.caused_ns);
            if round.caused_ns[last] > round.time_ns / NOTABLE_PART {
                ranks[last].last += 1;
                let previous = nth.checked_sub(1).map(|at| &rounds[at]);
                if let Some((place, measure)) = fell_behind(round, previous, last, &lineup.waits) {
                    let (steps, caused_ns) = late_in.entry((last, node_at(place), measure)).or_default();
                    *steps += 1;
                    add(caused_ns, round.caused_ns[last]);
                }
            }
        }
        for ((rank, node, measure), (steps, caused_ns)) in late_in {
            ranks[rank].late_in.push(Lateness { path: tree.path(node), measure, steps, caused_ns, node });
        }
        ranks.iter_mut().for_each(|rank| rank.late_in.sort_by_key(|it| Reverse(it.caused_ns)));
        let (wait_nodes, lost_ns): (Vec<_>, _) =
            (lineup.waits.iter().map(|&at| node_at(at)).collect(), lineup.lost_ns());
        Ok(Self {
            step_path: plan.step.map_or(Vec::new(), |step| tree.path(step)),
            steps: rounds.len(),
            is_cut,
            wait_paths: wait_nodes.iter().map(|&node| tree.path(node)).collect(),
            // A host that runs ahead of its GPU may be done with its steps sooner than their collectives are.
            time_ns: rounds.iter().fold(0, |sum: i64, round| sum.saturating_add(round.time_ns)).max(lost_ns),
            lost_ns,
            matrix: Matrix::of(trace, rounds, ranks.len())?,
            ranks,
            wait_nodes,
        })
    }

    pub fn is_notable(&self) -> bool {
        self.lost_ns >= LEAST_LOST_NS.max(self.time_ns / NOTABLE_PART)
    }

    pub fn print(&self, page: &mut Page, rows: usize) {
        let region =
            |path: &[String]| if path.is_empty() { "no region".into() } else { brief_path(page, path) };
        let steps = match &self.step_path[..] {
            [] => counted(self.steps as i64, "collective"),
            path => format!("{} of {}", counted(self.steps as i64, "instance"), region(path)),
        };
        let places: Vec<_> = self.wait_paths.iter().map(|path| region(path)).collect();
        let place = if places.is_empty() { "collectives".into() } else { places.join(" and ") };
        let [lost, time] = [self.lost_ns, self.time_ns].map(duration);
        let (share, first) = (share(self.lost_ns, self.time_ns), if self.is_cut { "the first " } else { "" });
        page.heading(&format!("Waiting for other ranks: {share} of the time"));
        page.line(2, Ink::Plain, &format!("{lost} of all ranks' {time}, in {place}, over {first}{steps}"));
        if self.is_notable() {
            self.print_ranks(page, rows);
            self.print_regions(page, rows);
        }
    }

    fn print_ranks(&self, page: &mut Page, rows: usize) {
        let mut ranks: Vec<_> = self.ranks.iter().collect();
        ranks.sort_by_key(|rank| Reverse(rank.caused_ns));
        let mut table =
            Table::new(Names::Whole, "Rank", &["Times last", "Others waited", "Share", "It waited"]);
        for &&RankWaiting { ref process, waited_ns, last, caused_ns, .. } in ranks.iter().take(rows) {
            let cells =
                vec![count(last), duration(caused_ns), share(caused_ns, self.lost_ns), duration(waited_ns)];
            table.add(&process.brief(), cells);
        }
        page.gap();
        page.table(table);
        print_omitted(page, ranks.len().saturating_sub(rows), "rank");
    }

    fn print_regions(&self, page: &mut Page, rows: usize) {
        let mut regions: BTreeMap<_, Vec<(&Lateness, &Identity)>> = BTreeMap::new();
        for (rank, late) in
            self.ranks.iter().flat_map(|rank| rank.late_in.iter().map(move |late| (rank, late)))
        {
            regions.entry((&late.path[..], late.measure)).or_default().push((late, &rank.process));
        }
        let sum = |all: &[(&Lateness, _)], figure: fn(&Lateness) -> i64| {
            all.iter().map(|it| figure(it.0)).fold(0, i64::saturating_add)
        };
        let mut regions: Vec<_> = regions.into_iter().collect();
        regions.sort_by_key(|(_, all)| Reverse(sum(all, |it| it.caused_ns)));
        let mut table = Table::new(
            Names::Whole,
            "The last rank fell behind in",
            &["Times", "Others waited", "On", "Who"],
        );
        for ((path, measure), all) in regions.iter().take(rows) {
            let who = if let [(_, one)] = all[..] { one.brief() } else { counted(all.len() as i64, "rank") };
            let cells = vec![
                count(sum(all, |it| it.steps)),
                duration(sum(all, |it| it.caused_ns)),
                measure.name().into(),
                who,
            ];
            table.add(&if path.is_empty() { crate::regions::OUTSIDE.into() } else { path.join("/") }, cells);
        }
        if !regions.is_empty() {
            page.gap();
            page.table(table);
        }
    }
}

/// The part in which `last` lost the most against the rank that waited longest, since they met before.
fn fell_behind(
    round: &Round,
    previous: Option<&Round>,
    last: usize,
    waits: &[usize],
) -> Option<(usize, Measure)> {
    let first = greatest(&round.waited_ns);
    let mut best = (round.waited_ns[first] / 4, None);
    for (source, is_previous) in [Some((round, false)), previous.map(|it| (it, true))].into_iter().flatten() {
        let parts = source.steps.get(last)?.parts.iter().zip(&source.steps[first].parts);
        for (place, (late, early)) in parts.enumerate().filter(|(place, _)| !waits.contains(place)) {
            if is_previous && late.end_ns <= Some(source.met_ns[last]) {
                continue;
            }
            let excesses = [
                (span(early.host_ns, late.host_ns), Measure::Host),
                (span(early.gpu_ns, late.gpu_ns), Measure::Gpu),
            ];
            for (ns, measure) in excesses {
                best = if ns > best.0 { (ns, Some((place, measure))) } else { best };
            }
        }
    }
    best.1
}

fn greatest(values: &[i64]) -> usize {
    (0..values.len()).max_by_key(|&at| values[at]).unwrap_or(0)
}

impl Matrix {
    fn of(trace: &Trace, rounds: &[Round], ranks: usize) -> Result<Self> {
        let steps_per_column = rounds.len().div_ceil(MAX_COLUMNS).max(1);
        let name = |(at, chunk): (usize, &[Round])| match chunk[0].steps.first() {
            Some(step) if step.number.is_some() => Ok(bare(&text(trace, step.name_id)?).into()),
            Some(step) => Ok(format!("{}[{}]", bare(&text(trace, step.name_id)?), at * steps_per_column + 1)),
            None => Ok(format!("collective {}", at * steps_per_column + 1)),
        };
        let row = |rank: usize| {
            let sum =
                |chunk: &[Round]| chunk.iter().map(|it| it.waited_ns[rank]).fold(0, i64::saturating_add);
            rounds.chunks(steps_per_column).map(sum).collect()
        };
        let columns = rounds.chunks(steps_per_column).enumerate().map(name).collect::<Result<_>>()?;
        Ok(Self { steps_per_column, columns, waited_ns: (0..ranks).map(row).collect() })
    }
}
