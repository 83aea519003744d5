//! The kernels of all runs by name, with what they cost for as many instances of each region as before.

use std::collections::{BTreeMap, BTreeSet};

use super::Run;
use super::estimate::Samples;
use super::matched::{Matched, each_run};

pub struct Kernel {
    pub name: String,
    /// A run's launches and GPU time as recorded, before and after. None for a side that lacks it.
    pub recorded: [Option<[f64; 2]>; 2],
    pub launches: Samples,
    pub gpu_time: Samples,
    /// The region in which it changed the most, and those that launch it only after.
    pub region: usize,
    pub new_in: Vec<usize>,
}

pub fn kernels(sides: [&[Run]; 2], matched: &Matched) -> Vec<Kernel> {
    // Overloads are told apart in all runs if they must be in any.
    let catalogs = each_run(sides).map(|(.., run)| &run.profile.kernels);
    let overloaded: BTreeSet<&str> = catalogs
        .flat_map(|catalog| {
            catalog.functions.iter().enumerate().filter(|&(at, it)| catalog.label(at) != it.name)
        })
        .map(|(_, function)| &*function.name)
        .collect();
    let zeros = Samples { sides: sides.map(|runs| vec![0.0; runs.len()]), least_deviation: 0.0 };
    // With each, by region, its launches and GPU time before and after.
    type Places = BTreeMap<usize, [[f64; 2]; 2]>;
    let mut by_name: BTreeMap<&str, (Kernel, Places)> = BTreeMap::new();
    let own_scales: Vec<f64> = (0..matched.regions.len()).map(|at| matched.own_scale(at)).collect();
    for (side, nth, run) in each_run(sides) {
        let runs = sides[side].len() as f64;
        for (&(node, function), durations) in BTreeMap::from_iter(&run.profile.by_kernel) {
            let function = &run.profile.kernels.functions[function];
            let name =
                if overloaded.contains(&*function.name) { &function.signature } else { &function.name };
            let (kernel, places) = by_name.entry(name).or_insert_with(|| {
                let (launches, gpu_time) = (zeros.clone(), zeros.clone());
                (
                    Kernel {
                        name: name.clone(),
                        recorded: [None; 2],
                        launches,
                        gpu_time,
                        region: 0,
                        new_in: Vec::new(),
                    },
                    Places::new(),
                )
            });
            let (at, [count, ns]) =
                (matched.of_node[side][nth][node], [durations.count, durations.total_ns].map(|it| it as f64));
            let region = &matched.regions[at];
            let instances = region.runs[side][nth].map_or(1, |it| it.totals.count) as f64;
            let scale = region.weight() / instances * if side == 1 { own_scales[at] } else { 1.0 };
            kernel.launches.sides[side][nth] += count * scale;
            kernel.gpu_time.sides[side][nth] += ns * scale;
            let add = |sums: &mut [f64; 2], scale: f64| {
                *sums = [sums[0] + count * scale / runs, sums[1] + ns * scale / runs]
            };
            add(kernel.recorded[side].get_or_insert_default(), 1.0);
            add(&mut places.entry(at).or_default()[side], scale);
        }
    }
    let finish = |(kernel, places): (Kernel, Places)| {
        let size = |[before, after]: &[[f64; 2]; 2]| {
            ((after[0] - before[0]).abs() > 0.5, (after[1] - before[1]).abs() as u64)
        };
        let region = places.iter().max_by_key(|(_, sides)| size(sides)).map_or(0, |(&at, _)| at);
        let new_in = places.iter().filter(|(_, [before, _])| before[0] == 0.0).map(|(&at, _)| at).collect();
        Kernel { region, new_in, ..kernel }
    };
    by_name.into_values().map(finish).collect()
}
