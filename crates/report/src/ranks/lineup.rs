//! Lines steps and collectives up across ranks, and finds how long each rank waited in each step.
//!
//! Hosts' clocks differ, so waits come from durations: whoever arrives last waits the least.

use std::collections::BTreeMap;

use crate::measure::{CollectiveRun, NodeId, ProcessSteps, Step, StepPlan, Tree, add, is_wait, span};

/// One step, or in a program without steps one collective, on all the ranks.
pub struct Round<'s> {
    /// By rank; empty without steps.
    pub steps: Vec<&'s Step>,
    pub time_ns: i64,
    /// By rank: how long it waited, and how long the others waited where it came last.
    pub waited_ns: Vec<i64>,
    pub caused_ns: Vec<i64>,
    /// By rank, when its host was at the meeting that cost the most.
    pub met_ns: Vec<i64>,
    costliest_ns: i64,
}

pub struct Lineup<'s> {
    pub rounds: Vec<Round<'s>>,
    /// The places among a step's parts where ranks wait. Empty if they wait in collectives.
    pub waits: Vec<usize>,
}

impl<'s> Lineup<'s> {
    /// None if the ranks are not seen to meet.
    pub fn of(tree: &Tree, plan: &StepPlan, ranks: &[&'s ProcessSteps]) -> Option<Self> {
        let places = matching_steps(ranks);
        let on_gpu = if plan.step.is_some() { in_collectives(ranks, &places) } else { without_steps(ranks) };
        let on_host = in_regions(tree, plan, ranks, &places);
        // A rank's lateness on the host can pass for a meeting, so collectives that explain it are believed.
        let weight = |it: &Self| it.longest_waits_ns() / if it.waits.is_empty() { 1 } else { 2 };
        [on_host, on_gpu].into_iter().flatten().max_by_key(weight)
    }

    fn longest_waits_ns(&self) -> i64 {
        self.rounds
            .iter()
            .filter_map(|round| round.waited_ns.iter().max())
            .fold(0, |sum, &ns| sum.saturating_add(ns))
    }

    pub fn lost_ns(&self) -> i64 {
        self.rounds.iter().flat_map(|round| &round.waited_ns).fold(0, |sum, &ns| sum.saturating_add(ns))
    }
}

impl<'s> Round<'s> {
    fn new(ranks: &[&'s ProcessSteps], places: &[usize]) -> Self {
        let steps: Vec<_> = ranks.iter().zip(places).map(|(rank, &at)| &rank.steps[at]).collect();
        let time_ns =
            steps.iter().fold(0, |sum: i64, step| sum.saturating_add(span(step.start_ns, step.end_ns)));
        let [waited_ns, caused_ns, met_ns] = [(); 3].map(|()| vec![0; ranks.len()]);
        Self { steps, time_ns, waited_ns, caused_ns, met_ns, costliest_ns: -1 }
    }

    /// Notes a meeting: for each rank, how long it lasted, and when the host was there.
    fn meet(&mut self, stays: &[(i64, i64)]) {
        let Some((last, &(least_ns, _))) = stays.iter().enumerate().min_by_key(|(_, stay)| stay.0) else {
            return;
        };
        let mut lost_ns = 0;
        for (waited_ns, &(stay_ns, _)) in self.waited_ns.iter_mut().zip(stays) {
            add(waited_ns, span(least_ns, stay_ns));
            add(&mut lost_ns, span(least_ns, stay_ns));
        }
        add(&mut self.caused_ns[last], lost_ns);
        if lost_ns > self.costliest_ns {
            (self.costliest_ns, self.met_ns) = (lost_ns, stays.iter().map(|stay| stay.1).collect());
        }
    }

    /// Returns whether they are one collective, as far as can be told.
    fn meet_in<'c>(&mut self, collectives: impl Iterator<Item = &'c CollectiveRun> + Clone) -> bool {
        let is_one = spread(collectives.clone().map(|it| it.function.into())) == 0;
        if is_one {
            self.meet(&collectives.map(|it| (it.duration_ns, it.launch_ns)).collect::<Vec<_>>());
        }
        is_one
    }
}

/// For each step that all ranks took, its place on each: by the numbers in their names, or else by order.
fn matching_steps(ranks: &[&ProcessSteps]) -> Vec<Vec<usize>> {
    let rises = |rank: &&ProcessSteps| {
        rank.steps.iter().all(|it| it.number.is_some()) && rank.steps.is_sorted_by(|a, b| a.number < b.number)
    };
    let matching = |by_number: bool| {
        let mut places: BTreeMap<i64, Vec<usize>> = BTreeMap::new();
        for (at, step) in ranks.iter().flat_map(|rank| rank.steps.iter().enumerate()) {
            places.entry(step.number.filter(|_| by_number).unwrap_or(at as i64)).or_default().push(at);
        }
        places.into_values().filter(|places| places.len() == ranks.len()).collect::<Vec<_>>()
    };
    Some(matching(ranks.iter().all(rises))).filter(|it| !it.is_empty()).unwrap_or_else(|| matching(false))
}

fn in_collectives<'s>(ranks: &[&'s ProcessSteps], places: &[Vec<usize>]) -> Option<Lineup<'s>> {
    let (mut rounds, mut have_met) = (Vec::new(), false);
    for places in places {
        let of_step = |(rank, &at): (&&'s ProcessSteps, &usize)| {
            let before = |step: usize| rank.collectives.partition_point(|it| it.step < Some(step as u32));
            &rank.collectives[before(at)..before(at + 1)]
        };
        let (mut round, all): (_, Vec<_>) =
            (Round::new(ranks, places), ranks.iter().zip(places).map(of_step).collect());
        // Ranks that launch different numbers of them, as a pipeline's stages do, cannot be paired by order.
        if spread(all.iter().map(|it| it.len() as i64)) == 0 {
            (0..all[0].len()).for_each(|nth| have_met |= round.meet_in(all.iter().map(|it| &it[nth])));
        }
        rounds.push(round);
    }
    have_met.then_some(Lineup { rounds, waits: Vec::new() })
}

fn without_steps<'s>(ranks: &[&'s ProcessSteps]) -> Option<Lineup<'s>> {
    let mut rounds = Vec::new();
    for nth in 0..ranks.iter().map(|rank| rank.collectives.len()).min()? {
        let mut round = Round::new(ranks, &[]);
        for rank in ranks {
            let (this, next) = (rank.collectives[nth], rank.collectives.get(nth + 1));
            add(
                &mut round.time_ns,
                next.map_or(this.duration_ns, |next| span(this.launch_ns, next.launch_ns)),
            );
        }
        if round.meet_in(ranks.iter().map(|rank| &rank.collectives[nth])) {
            rounds.push(round);
        }
    }
    (!rounds.is_empty()).then_some(Lineup { rounds, waits: Vec::new() })
}

/// How a part of the steps differs among the ranks, summed over the steps.
#[derive(Default)]
struct Evidence {
    place: usize,
    is_named_wait: bool,
    depth: usize,
    /// The spreads of its length, of its end, and of the time from one end to the next.
    lengths_ns: i64,
    ends_ns: i64,
    periods_ns: i64,
    /// The mean time from the step's start to its end.
    lateness_ns: i64,
}

/// Ranks meet in a region if they stay for different times, and yet leave it together.
fn in_regions<'s>(
    tree: &Tree,
    plan: &StepPlan,
    ranks: &[&'s ProcessSteps],
    places: &[Vec<usize>],
) -> Option<Lineup<'s>> {
    let mut rounds: Vec<Round> = places.iter().map(|places| Round::new(ranks, places)).collect();
    let in_wait = |node: NodeId| {
        tree.lineage(node).take_while(|&it| Some(it) != plan.step).any(|it| is_wait(&tree.nodes[it].name))
    };
    let nodes = plan.regions.iter().copied().chain([Tree::ROOT]).enumerate();
    let mut meetings: Vec<Evidence> =
        nodes.map(|(place, node)| evidence(&rounds, place, in_wait(node), tree.nodes[node].depth)).collect();
    meetings.retain(|it| it.lengths_ns > 0 && it.ends_ns.min(it.periods_ns) <= it.lengths_ns / 2);
    let most_ns = meetings.iter().map(|it| it.lengths_ns).max()?;
    if meetings.iter().any(|it| it.is_named_wait && it.lengths_ns >= most_ns / 4) {
        meetings.retain(|it| it.is_named_wait);
    } else {
        // If one rank is always late, its slow region has a steady period too. But a wait follows its cause.
        meetings.retain(|it| it.lengths_ns >= most_ns / 2);
        let by_clock = |it: &Evidence| it.ends_ns <= it.lengths_ns / 2;
        let starts_ns = rounds.iter().map(|it| spread(it.steps.iter().map(|step| step.start_ns)));
        let start_together = starts_ns.fold(0, i64::saturating_add) <= most_ns / 4;
        let has_clock = start_together || meetings.iter().any(by_clock);
        meetings.retain(|it| by_clock(it) == has_clock);
        let latest_ns = meetings.iter().map(|it| it.lateness_ns).max()?;
        meetings.retain(|it| span(it.lateness_ns, latest_ns) <= it.lengths_ns / 8);
        meetings = meetings.into_iter().max_by_key(|it| it.depth).into_iter().collect();
    }
    for (round, meeting) in (0..rounds.len()).flat_map(|round| meetings.iter().map(move |it| (round, it))) {
        let stays = stays(&rounds[round], meeting.place, meeting.is_named_wait);
        stays.into_iter().for_each(|stays| rounds[round].meet(&stays));
    }
    Some(Lineup { rounds, waits: meetings.iter().map(|it| it.place).collect() })
}

fn evidence(rounds: &[Round], place: usize, is_named_wait: bool, depth: usize) -> Evidence {
    let mut evidence = Evidence { place, is_named_wait, depth, ..Evidence::default() };
    let mut previous: Option<Vec<i64>> = None;
    for round in rounds {
        let Some(stays) = stays(round, place, is_named_wait) else { continue };
        let (starts, ends): (Vec<i64>, Vec<i64>) =
            round.steps.iter().zip(&stays).map(|(step, stay)| (step.start_ns, stay.1)).unzip();
        let since = |earlier: &[i64]| {
            earlier.iter().zip(&ends).map(|(&from, &to)| span(from, to)).collect::<Vec<_>>()
        };
        add(&mut evidence.lengths_ns, spread(stays.iter().map(|stay| stay.0)));
        add(&mut evidence.ends_ns, spread(ends.iter().copied()));
        add(&mut evidence.periods_ns, spread(since(previous.as_ref().unwrap_or(&starts)).into_iter()));
        since(&starts).into_iter().for_each(|ns| add(&mut evidence.lateness_ns, ns / ends.len() as i64));
        previous = Some(ends);
    }
    evidence
}

/// Each rank's time in a part of its step, and when it left; None unless all have that part.
fn stays(round: &Round, place: usize, is_named_wait: bool) -> Option<Vec<(i64, i64)>> {
    // What a barrier launches does nothing but wait, whatever it is called.
    let stay = |step: &&Step| {
        let part = step.parts[place];
        Some((part.host_ns.saturating_add(if is_named_wait { part.gpu_ns } else { 0 }), part.end_ns?))
    };
    round.steps.iter().map(stay).collect()
}

fn spread(values: impl Iterator<Item = i64> + Clone) -> i64 {
    span(values.clone().min().unwrap_or(0), values.max().unwrap_or(0))
}
