//! What a kernel asks of a compute unit, and how full that lets the GPU be.

use foldhash::HashMap;
use rtl_counters::{Occupancy, Registers};
use rtl_store::{Id, Shape};
use serde::Serialize;

use super::gather::Cell;
use super::gpus::Gpus;

/// Of the shape that took the most time, but for the counts. What is not known is None.
#[derive(Serialize)]
pub struct Resources {
    pub shapes: usize,
    /// In work-items.
    pub grid: Option<[u32; 3]>,
    pub workgroup: Option<[u32; 3]>,
    pub workgroups: Option<u64>,
    pub vgprs: Option<u32>,
    pub agprs: Option<u32>,
    pub sgprs: Option<u32>,
    pub lds_bytes: Option<u32>,
    pub scratch_bytes: Option<u32>,
    pub waves_per_simd: Option<u32>,
    pub most_waves_per_simd: Option<u32>,
    pub occupancy_limit: Option<&'static str>,
    /// Those with fewer workgroups than the GPU has compute units.
    pub small_grid_launches: i64,
    #[serde(skip)]
    pub compute_units: Option<u32>,
    /// How many workgroups the GPU holds at once.
    #[serde(skip)]
    pub room: Option<u64>,
}

impl Resources {
    pub fn of(cells: &[Cell], gpus: &Gpus) -> Self {
        let mut times: HashMap<_, (i64, Shape, Id)> = HashMap::default();
        for &Cell { shape, gpu_id, gpu_ns, .. } in cells {
            let key = (shape.grid(), shape.workgroup(), shape.group_bytes);
            crate::measure::add(&mut times.entry(key).or_insert((0, shape, gpu_id)).0, gpu_ns);
        }
        let heaviest = times.values().max_by_key(|(ns, shape, _)| (*ns, shape.id));
        let (_, shape, gpu_id) = heaviest.copied().unwrap_or_default();
        let compute_units = gpus.compute_units(gpu_id);
        let occupancy = occupancy(&shape, gpus.architecture(gpu_id));
        let is_small = |cell: &&Cell| {
            let both = workgroups(&cell.shape).zip(gpus.compute_units(cell.gpu_id));
            both.is_some_and(|(workgroups, compute_units)| workgroups < compute_units.into())
        };
        let is_known = shape.grid_x > 0;
        Self {
            shapes: times.len(),
            grid: is_known.then(|| shape.grid()),
            workgroup: (shape.workgroup_x > 0).then(|| shape.workgroup()),
            workgroups: workgroups(&shape),
            vgprs: shape.vgprs,
            agprs: shape.agprs,
            sgprs: shape.sgprs,
            lds_bytes: is_known.then_some(shape.group_bytes),
            scratch_bytes: is_known.then_some(shape.private_bytes),
            waves_per_simd: shape.waves_per_simd.or(occupancy.map(|it| it.waves_per_simd)),
            most_waves_per_simd: occupancy.map(|it| it.most_waves_per_simd),
            occupancy_limit: occupancy.and_then(|it| Some(it.limit?.name())),
            small_grid_launches: cells.iter().filter(is_small).map(|cell| cell.launches).sum(),
            compute_units,
            room: occupancy
                .zip(compute_units)
                .map(|(it, units)| u64::from(it.workgroups_per_cu) * u64::from(units)),
        }
    }
}

fn occupancy(shape: &Shape, architecture: Option<&str>) -> Option<Occupancy> {
    let registers = Registers { vgprs: shape.vgprs?, agprs: shape.agprs?, sgprs: shape.sgprs? };
    Occupancy::of(architecture?, registers, shape.workgroup(), shape.group_bytes)
}

fn workgroups(shape: &Shape) -> Option<u64> {
    let mut axes = shape.grid().into_iter().zip(shape.workgroup());
    axes.try_fold(1_u64, |product, (grid, workgroup)| {
        (grid > 0 && workgroup > 0).then(|| product.saturating_mul(grid.div_ceil(workgroup).into()))
    })
}
