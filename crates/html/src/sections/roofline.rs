//! What the counters say: each kernel under the roofs of its GPU.

use anyhow::Result;
use maud::{Markup, html};
use rtl_report::text::Topic;

use super::kernels::launches_by_region;
use crate::blocks::{Choice, blocks};
use crate::names::{long, short};
use crate::plot::{Axis, Link, Plot, decades};
use crate::run::Run;
use crate::values::Kernel;

const MAX_POINTS: usize = 20;

struct Point<'r> {
    kernel: &'r Kernel,
    label: &'r str,
    at: (f64, f64),
    regions: String,
}

pub fn section(run: &Run) -> Result<Option<Markup>> {
    let tables = blocks(run.kernels_text.of(Topic::Counters), &run.keys, Choice::Narrows);
    let mut points = Vec::new();
    for (kernel, label) in run.kernels.kernels.iter().zip(&run.kernel_labels) {
        // A kernel that computes nothing has no place on logarithmic axes.
        if let Some(at) = kernel.intensity.zip(kernel.flops_per_s).filter(|&(x, y)| x > 0.0 && y > 0.0) {
            let regions = launches_by_region(run, kernel).into_keys().collect::<Vec<_>>().join(" ");
            points.push(Point { kernel, label, at, regions });
        }
    }
    points.truncate(MAX_POINTS);
    if points.is_empty() {
        return Ok(Some(tables).filter(|it| !it.0.is_empty()));
    }
    let roofs = roofs(run, &points);
    Ok(Some(html! {
        .plots {
            figure {
                (plot(run, &points, &roofs).draw()?)
                @if !roofs.is_empty() {
                    figcaption.note {
                        "The slope is the memory's bandwidth. The roofs are the peaks of "
                        (roofs.iter().map(|(name, peak)| format!("{} ({}FLOP/s)", short(name), prefixed(*peak))).collect::<Vec<_>>().join(", ")) "."
                    }
                }
            }
            div {
                @for (at, point) in points.iter().enumerate() {
                    p id={ "counted-" (at + 1) } data-in=(point.regions) {
                        span.point.badge { (at + 1) } code { (point.label) }
                        @if let Some(verdict) = &point.kernel.verdict { ": " (long(verdict)) }
                    }
                }
            }
        }
        details { summary { "The counters, by kernel and by region" } (tables) }
    }))
}

/// The peak of each type of arithmetic that is the main one of some kernel.
fn roofs<'r>(run: &'r Run, points: &[Point]) -> Vec<(&'r str, f64)> {
    let is_main = |name: &String, point: &Point| {
        point
            .kernel
            .flops_per_s_by_type
            .iter()
            .max_by(|a, b| a.1.total_cmp(b.1))
            .is_some_and(|it| it.0 == name)
    };
    let peaks = run.kernels.gpus.first().into_iter().flat_map(|gpu| &gpu.peak_flops_per_s);
    let used = peaks.filter(|&(name, &peak)| peak > 0.0 && points.iter().any(|point| is_main(name, point)));
    used.map(|(name, &peak)| (name.as_str(), peak)).collect()
}

fn plot(run: &Run, points: &[Point], roofs: &[(&str, f64)]) -> Plot {
    let bandwidth = run.kernels.gpus.first().and_then(|gpu| gpu.peak_bytes_per_s).filter(|&it| it > 0.0);
    let ridges = || roofs.iter().filter_map(|&(_, peak)| Some((peak / bandwidth?, peak)));
    let around = |coordinate: fn((f64, f64)) -> f64| {
        let all = || points.iter().map(|point| point.at).chain(ridges()).map(coordinate);
        decades(all().fold(f64::MAX, f64::min) / 2.0, all().fold(0.0, f64::max) * 2.0)
    };
    let (x, y) = (around(|at| at.0), around(|at| at.1));
    let roof = |(ridge, peak): (f64, f64)| {
        let foot = x.start.max(y.start * ridge / peak);
        vec![(foot, foot * peak / ridge), (ridge, peak), (x.end, peak)]
    };
    let link = |(at, point): (usize, &Point)| Link {
        at: point.at,
        number: at + 1,
        target: format!("counted-{}", at + 1),
        title: point.label.into(),
        regions: Some(point.regions.clone()),
    };
    Plot {
        description: "The roofline: each kernel's FLOP/s against its operations for each byte".into(),
        guides: ridges().map(roof).collect(),
        x: Axis { title: "Operations for each byte", range: x, is_logarithmic: true, label: prefixed },
        y: Axis { title: "FLOP/s", range: y, is_logarithmic: true, label: prefixed },
        dots: Vec::new(),
        spreads: Vec::new(),
        links: points.iter().enumerate().map(link).collect(),
    }
}

/// `47.9 T`, `0.01 `.
fn prefixed(value: f64) -> String {
    let prefixes = [(1e15, "P"), (1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")];
    let (scale, prefix) =
        prefixes.into_iter().find(|&(scale, _)| value >= scale * 0.9995).unwrap_or((1.0, ""));
    let rounded: f64 = format!("{:.2e}", value / scale).parse().unwrap_or(value);
    format!("{rounded} {prefix}")
}
