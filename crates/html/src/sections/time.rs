//! Where the time went, for the run and for each region.

use maud::{Markup, html};
use rtl_report::text::Topic;
use rtl_report::text::units::{duration, share};

use crate::blocks::{Choice, blocks};
use crate::names;
use crate::run::Run;

pub fn section(run: &Run) -> Option<Markup> {
    let whole = Some(&run.regions.breakdown).filter(|it| it.span_ns > 0)?;
    let parts = [
        ("compute", "Compute", whole.compute_ns),
        ("communication", "Exposed communication", whole.exposed_communication_ns),
        ("copy", "Exposed copies", whole.exposed_copy_ns),
        ("unselected", "Not selected", whole.unselected_ns),
        ("idle", "Idle", whole.idle_ns),
    ];
    Some(html! {
        div data-only="" {
            p.note { "GPU time from the first op to the last, " (duration(whole.span_ns)) ". Work that overlaps counts once." }
            (bar(&parts))
            (blocks(run.regions_text.of(Topic::IdleGaps), &run.keys, Choice::Narrows))
        }
        @for region in &run.regions.regions {
            @let it = &region.totals;
            div data-only=(run.keys.nearest(&region.path)) hidden {
                p.note { "The work that " (names::path(&region.path)) " launched, and the GPU's idle time while it was open." }
                (bar(&[
                    ("compute", "Compute", it.compute_ns),
                    ("communication", "Communication", it.communication_ns),
                    ("copy", "Copies", it.copy_ns),
                    ("idle", "Idle", it.gpu_idle_ns),
                ]))
            }
        }
    })
}

/// Each part has its class, its name and its time.
fn bar(parts: &[(&str, &str, i64)]) -> Markup {
    let parts = || parts.iter().filter(|(.., ns)| *ns > 0);
    let sum = parts().fold(0, |sum: i64, (.., ns)| sum.saturating_add(*ns));
    html! {
        .bar { @for (class, name, ns) in parts() { div class=(class) style={ "flex:" (ns) } title=(name) {} } }
        ul.legend {
            @for &(class, name, ns) in parts() {
                li { i class=(class) {} (name) " " strong { (duration(ns)) } " " span.note { (share(ns, sum)) } }
            }
        }
    }
}
