//! Points out the layer that folding `layers.#` would hide.

use serde::Serialize;

use crate::measure::{Measure, NodeId, Profile, Variant, is_step};
use crate::paths::brief_path;
use crate::text::units::{duration, times};
use crate::text::{Ink, Page};

/// Host times are noisy, so it takes this many instances of each name to judge them.
const LEAST_HOST_SAMPLES: i64 = 5;

#[derive(Serialize)]
pub struct Standout {
    name: String,
    measure: Measure,
    /// Of an instance.
    time_ns: i64,
    /// Among the names that fold alike.
    median_ns: i64,
}

impl Standout {
    pub fn of(profile: &Profile, id: NodeId, processes: usize) -> Option<Self> {
        let node = &profile.tree.nodes[id];
        let variants = &node.variants.list;
        // Outermost ranges whose names each occur once are steps, whatever they are called.
        let recur = node.totals.count as usize > variants.len() * processes;
        if variants.len() < 3 || is_step(&node.name) || (node.depth == 1 && !recur) {
            return None;
        }
        let has_samples = variants.iter().all(|it| it.host.count >= LEAST_HOST_SAMPLES);
        Self::by(Measure::Gpu, variants, node.totals.gpu_ns)
            .or_else(|| Self::by(Measure::Host, variants, node.totals.host_ns).filter(|_| has_samples))
    }

    fn by(measure: Measure, variants: &[Variant], all_ns: i64) -> Option<Self> {
        let durations = |it: &Variant| if measure == Measure::Gpu { it.gpu } else { it.host };
        let mut sorted: Vec<_> = variants.iter().map(|it| (durations(it).usual_ns(), it)).collect();
        sorted.sort_by_key(|it| it.0);
        let (&(time_ns, variant), median_ns) = (sorted.last()?, sorted[sorted.len() / 2].0);
        let least_ns = median_ns / if measure == Measure::Gpu { 4 } else { 2 };
        let excess_ns = time_ns - median_ns;
        let matters = excess_ns.saturating_mul(variant.host.count) > all_ns / 200;
        (excess_ns > least_ns && matters).then(|| Self {
            name: variant.name.clone(),
            measure,
            time_ns,
            median_ns,
        })
    }

    pub fn print(&self, page: &mut Page, path: &[String]) {
        let (name, region) = (page.name(&self.name), brief_path(page, path));
        let [time, median] = [self.time_ns, self.median_ns].map(duration);
        let ratio = if self.median_ns > 0 {
            format!(" ({})", times(self.time_ns, self.median_ns))
        } else {
            String::new()
        };
        let measure = self.measure.name();
        let line = format!(
            "{name} stands out in {region}: {time} of {measure} time, against a median of {median}{ratio}"
        );
        page.line(0, Ink::Caution, &line);
    }
}
