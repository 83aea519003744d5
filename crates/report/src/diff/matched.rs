//! The regions of all runs in one tree, with what an instance of each cost in each run.

use foldhash::HashMap;

use super::Run;
use super::estimate::Samples;
use crate::measure::{NodeId, Totals, Tree};

/// Identical runs differ in host time by at least this share, however well a few agree.
const LEAST_HOST_DEVIATION: f64 = 0.01;

/// For each side, a value for each run.
pub type ByRun<T> = [Vec<T>; 2];

pub struct Matched {
    /// A parent comes before its children. The first is the whole trace, with one instance in each run.
    pub regions: Vec<Region>,
    /// The region for each node of a run's own tree.
    pub of_node: ByRun<Vec<usize>>,
}

#[derive(Default)]
pub struct Region {
    pub path: Vec<String>,
    pub parent: usize,
    pub children: Vec<usize>,
    pub runs: ByRun<Option<Figures>>,
    /// The sides ran it a different number of times, and the region around it is judged as if they had not.
    pub is_rescaled: bool,
    /// An instance's GPU time and launches, in the runs that have the region.
    costs: ByRun<Option<[f64; 2]>>,
}

#[derive(Clone, Copy, Default)]
pub struct Figures {
    pub totals: Totals,
    own: Totals,
    /// Of the host time: p10, p50 and p90, and the standard error of p50.
    pub percentiles: [i64; 3],
    error_ns: f64,
}

impl Matched {
    pub fn of(sides: [&[Run]; 2]) -> Self {
        let new = |path, parent| Region {
            path,
            parent,
            runs: sides.map(|runs| vec![None; runs.len()]),
            ..Region::default()
        };
        let mut matched = Self { regions: vec![new(Vec::new(), 0)], of_node: ByRun::default() };
        let mut places: HashMap<(usize, &str), usize> = HashMap::default();
        for (side, nth, run) in each_run(sides) {
            let (tree, regions, mut of_node) = (&run.profile.tree, &mut matched.regions, vec![0]);
            let (totals, own) = (
                Totals { count: 1, host_ns: tree.inner(Tree::ROOT).host_ns, ..run.profile.all },
                run.profile.outside,
            );
            regions[0].runs[side][nth] = Some(Figures { totals, own, ..Figures::default() });
            for (id, node) in tree.nodes.iter().enumerate().skip(1) {
                let parent = of_node[node.parent];
                let at = *places.entry((parent, &node.name)).or_insert(regions.len());
                if at == regions.len() {
                    regions.push(new(tree.path(id), parent));
                    regions[parent].children.push(at);
                }
                regions[at].runs[side][nth] = Some(Figures::of(tree, id)).filter(|it| it.totals.count > 0);
                of_node.push(at);
            }
            matched.of_node[side].push(of_node);
        }
        let processes = each_run(sides).map(|(.., run)| run.processes).max().unwrap_or(1);
        (0..matched.regions.len()).rev().for_each(|at| matched.work_out_costs(at, processes));
        matched
    }

    /// Its children's must be known.
    fn work_out_costs(&mut self, at: usize, processes: usize) {
        let counts = self.regions[at].counts();
        // A range that a process opens once holds a loop, whose length is not the program's doing. In a step,
        // what only some steps have, as a prefill, would weigh more or less with the number of steps.
        let is_once = counts.iter().all(|&count| count <= processes.max(1) as f64);
        for child in self.regions[at].children.clone() {
            let [before, after] = self.regions[child].counts();
            let is_occasional = counts[0] != counts[1] && before < counts[0] && after < counts[1];
            let differs = before > 0.0 && after > 0.0 && before * counts[1] != after * counts[0];
            self.regions[child].is_rescaled = differs && (is_once || is_occasional);
        }
        let region = &self.regions[at];
        let children = || region.children.iter().map(|&child| &self.regions[child]);
        let cost = |side: usize, nth: usize| {
            let Figures { totals, own, .. } = region.runs[side][nth]?;
            let own_scale = if side == 1 && is_once { self.own_scale(at) } else { 1.0 };
            let mut cost = [own.gpu_ns, own.ops()].map(|it| it as f64 * own_scale / totals.count as f64);
            for child in children() {
                let Some((figures, child_cost)) = child.runs[side][nth].zip(child.costs[side][nth]) else {
                    continue;
                };
                let own_rate = figures.totals.count as f64 / totals.count as f64;
                let rate = if child.is_rescaled { child.counts()[0] / counts[0] } else { own_rate };
                cost = [0, 1].map(|at| cost[at] + rate * child_cost[at]);
            }
            Some(cost)
        };
        self.regions[at].costs =
            [0, 1].map(|side| (0..region.runs[side].len()).map(|nth| cost(side, nth)).collect());
    }

    /// What lies between the steps of a longer loop may have grown with it. This undoes that much.
    pub fn own_scale(&self, at: usize) -> f64 {
        let region = &self.regions[at];
        let loops = region.children.iter().map(|&child| &self.regions[child]).filter(|it| it.is_rescaled);
        let Some([before, after]) = loops.map(Region::counts).max_by(|a, b| a[0].total_cmp(&b[0])) else {
            return 1.0;
        };
        let [own_before, own_after] = [0, 1].map(|side| region.mean(side, |it| it.own.ops() as f64));
        if own_after == 0.0 {
            1.0
        } else {
            (own_before / own_after).clamp((before / after).min(1.0), (before / after).max(1.0))
        }
    }

    /// `at`, its parent, and so on up to the whole trace.
    pub fn lineage(&self, at: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(at), |&at| (at != 0).then(|| self.regions[at].parent))
    }

    /// Whether it is all that its parent holds, as a chain of PyTorch's operators is.
    pub fn repeats_parent(&self, at: usize) -> bool {
        let (region, parent) = (&self.regions[at], &self.regions[self.regions[at].parent]);
        let work = |it: &Option<Figures>| it.map(|it| (it.totals.count, it.totals.gpu_ns, it.totals.ops()));
        let is_same = region.runs.iter().flatten().map(work).eq(parent.runs.iter().flatten().map(work));
        region.parent != 0 && is_same && region.runs.iter().flatten().flatten().any(|it| it.totals.ops() > 0)
    }
}

impl Region {
    /// The mean over a side's runs, with 0 for a run that lacks the region.
    pub fn mean(&self, side: usize, figure: impl Fn(&Figures) -> f64) -> f64 {
        self.runs[side].iter().flatten().map(figure).sum::<f64>() / self.runs[side].len().max(1) as f64
    }

    /// How many instances a run has, before and after.
    pub fn counts(&self) -> [f64; 2] {
        [0, 1].map(|side| self.mean(side, |it| it.totals.count as f64))
    }

    pub fn is_on_both_sides(&self) -> bool {
        !self.counts().contains(&0.0)
    }

    /// How many instances a change in one of them counts for.
    pub fn weight(&self) -> f64 {
        let [before, after] = self.counts();
        if before > 0.0 { before } else { after }
    }

    pub fn gpu_time(&self) -> Samples {
        self.cost(0)
    }

    pub fn launches(&self) -> Samples {
        self.cost(1)
    }

    fn cost(&self, at: usize) -> Samples {
        let sides = self.costs.each_ref().map(|side| side.iter().flatten().map(|cost| cost[at]).collect());
        Samples { sides, least_deviation: 0.0 }
    }

    /// The medians.
    pub fn host_time(&self) -> Samples {
        let sides: ByRun<f64> = self
            .runs
            .each_ref()
            .map(|side| side.iter().flatten().map(|it| it.percentiles[1] as f64).collect());
        let errors = self
            .runs
            .iter()
            .flatten()
            .flatten()
            .map(|it| it.error_ns.max(it.percentiles[1] as f64 * LEAST_HOST_DEVIATION));
        Samples {
            least_deviation: errors.sum::<f64>() / (sides[0].len() + sides[1].len()).max(1) as f64,
            sides,
        }
    }
}

impl Figures {
    fn of(tree: &Tree, id: NodeId) -> Self {
        let (totals, host) = (tree.nodes[id].totals, &tree.nodes[id].host);
        // The median's rank has this standard deviation, in percent. Between two clusters it is far in time.
        let doubt = (50.0 / (host.count().max(1) as f64).sqrt()).ceil().min(25.0) as u64;
        let error_ns = (host.percentile(50 + doubt) - host.percentile(50 - doubt)) as f64 / 2.0;
        Self {
            totals,
            own: tree.own(id),
            percentiles: [10, 50, 90].map(|percent| host.percentile(percent)),
            error_ns,
        }
    }
}

/// Each with its side and its place there.
pub fn each_run(sides: [&[Run]; 2]) -> impl Iterator<Item = (usize, usize, &Run)> {
    let with_places =
        |(side, runs): (usize, _)| <[Run]>::iter(runs).enumerate().map(move |(nth, run)| (side, nth, run));
    sides.into_iter().enumerate().flat_map(with_places)
}
