//! Each instance's duration over the run, and the slow ones beside a typical one.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use maud::{Markup, html};
use rtl_report::text::Topic;
use rtl_report::text::units::{count, duration, times};

use crate::blocks::items;
use crate::keys::flag;
use crate::names::{self, long};
use crate::plot::{Axis, Link, Plot, decades};
use crate::run::Run;
use crate::timeline::{Timeline, timelines};
use crate::values::{Region, Slow};

/// The other charts show when their region is chosen.
const CHARTS_AT_FIRST: usize = 4;
const LEAST_INSTANCES: i64 = 3;
const MAX_TIMELINES: usize = 10;
/// Past this ratio, the shorter things would vanish on a common or a linear scale.
const WIDE_RATIO: i64 = 8;

pub fn section(run: &Run) -> Result<Option<Markup>> {
    let slow = &run.regions.slow;
    let has_slow = |region: &Region| slow.iter().any(|it| it.path == region.path);
    let is_charted =
        |it: &&Region| !it.series.is_empty() && (it.totals.count >= LEAST_INSTANCES || has_slow(it));
    let mut charted: Vec<_> = run.regions.regions.iter().filter(is_charted).collect();
    charted.sort_by_key(|it| Reverse((has_slow(it), it.totals.host_ns)));
    if charted.is_empty() && slow.is_empty() {
        return Ok(None);
    }
    let typical = |it: &Slow| it.typical.as_ref()?.range_id;
    let drawn = slow.iter().take(MAX_TIMELINES).flat_map(|it| [it.range_id, typical(it)]).flatten();
    let timelines = timelines(run.trace, drawn)?;
    Ok(Some(html! {
        .plots {
            @for (at, region) in charted.iter().enumerate() {
                @let key = run.keys.nearest(&region.path);
                @let is_shown = at < CHARTS_AT_FIRST;
                figure data-within=[is_shown.then_some(key)] data-only=[(!is_shown).then_some(key)] hidden[!is_shown] {
                    figcaption {
                        strong { (names::path(&region.path)) }
                        span.note { " " (count(region.totals.count)) " instances, median " (duration(region.p50_ns)) }
                    }
                    (chart(region, slow).draw()?)
                }
            }
            p.note.if-empty hidden { "This region has no chart." }
        }
        @if slow.is_empty() {
            p { "No instance is slow beside its peers." }
        } @else {
            h3 { "Slow instances" }
            div {
                @for (at, (it, sentence)) in slow.iter().zip(items(run.regions_text.of(Topic::Slow))).enumerate() {
                    details.slow id={ "slow-" (at + 1) } data-within=(run.keys.nearest(&it.path)) open[at == 0] {
                        summary { span.point.slow-number { (at + 1) } (long(sentence)) }
                        (comparison(it, &timelines))
                        @if it.range_id.is_some() { p.note { "Select it with " code { (long(&flag(&it.selector))) } } }
                    }
                }
                p.note.if-empty hidden { "None in this region." }
            }
        }
    }))
}

fn chart(region: &Region, slow: &[Slow]) -> Plot {
    let points = &region.series;
    // The axis starts with the region, since a late, short one would have the same label at every tick.
    let place =
        |start_ns: i64, ns: i64| (start_ns.saturating_sub(points[0].start_ns) as f64, ns.max(1) as f64);
    let least = points.iter().map(|it| it.min_ns).min().unwrap_or(0).max(1) as f64;
    let most = points.iter().map(|it| it.max_ns).max().unwrap_or(0).max(1) as f64;
    let is_logarithmic = most > (region.p50_ns.max(1) as f64) * WIDE_RATIO as f64;
    let slow = slow.iter().enumerate().filter(|(_, it)| it.path == region.path);
    let link = |(at, it): (usize, &Slow)| Link {
        at: place(it.start_ns, it.host_ns),
        number: at + 1,
        target: format!("slow-{}", at + 1),
        title: format!("Slow instance {}: {}", at + 1, duration(it.host_ns)),
        regions: None,
    };
    let starts = points.iter().map(|it| it.start_ns).chain(slow.clone().map(|(_, it)| it.start_ns));
    let width = starts.map(|start_ns| place(start_ns, 0).0).fold(1.0, f64::max);
    let label = |ns: f64| duration(ns as i64);
    let median = region.p50_ns.max(1) as f64;
    Plot {
        description: format!("Durations from {} to {}", label(least), label(most)),
        x: Axis {
            title: "Start, after the first",
            range: -0.02 * width..1.02 * width,
            is_logarithmic: false,
            label,
        },
        y: Axis {
            title: if is_logarithmic { "Host time (log)" } else { "Host time" },
            range: if is_logarithmic { decades(least, most) } else { 0.0..most * 1.1 },
            is_logarithmic,
            label,
        },
        dots: points.iter().map(|it| place(it.start_ns, it.mean_ns)).collect(),
        spreads: (points.iter().filter(|it| it.count > 1))
            .map(|it| [it.min_ns, it.max_ns].map(|ns| place(it.start_ns, ns)))
            .collect(),
        guides: vec![vec![(0.0, median), (width, median)]],
        links: slow.map(link).collect(),
    }
}

fn comparison(slow: &Slow, timelines: &BTreeMap<i64, Timeline>) -> Markup {
    let Some(own) = slow.range_id.and_then(|id| timelines.get(&id)) else { return html! {} };
    let typical = slow.typical.as_ref().and_then(|it| Some((it.host_ns, timelines.get(&it.range_id?)?)));
    let typical_ns = typical.map_or(0, |(_, timeline)| timeline.span_ns());
    let width_ns = own.span_ns().max(typical_ns);
    html! {
        figure { figcaption { "This instance: " (duration(slow.host_ns)) } (own.draw(width_ns)) }
        @if let Some((host_ns, timeline)) = typical {
            @let is_magnified = typical_ns < width_ns / WIDE_RATIO;
            figure {
                figcaption {
                    "A typical one: " (duration(host_ns))
                    span.note { @if is_magnified { ", magnified " (times(width_ns, typical_ns)) } @else { ", on the same scale" } }
                }
                (timeline.draw(if is_magnified { typical_ns } else { width_ns }))
            }
        }
    }
}
