//! Prints results as Markdown.

use crate::measure::median;

/// Begins a table. The rest are its rows.
pub fn heading(title: &str) {
    println!("\n| {title} | Measured | Against | Ratio |\n|---|--:|---|--:|");
}

/// Leaves the row out if a peer that it needs was not given.
pub fn ratio(work: &str, measured: Option<f64>, (name, base): (&str, Option<f64>), unit: &str) {
    let (Some(measured), Some(base)) = (measured, base) else { return };
    row(work, measured, (name, base), measured / base, unit);
}

/// Like [`ratio`], for variants that ran side by side. The ratio is the median of those of the rounds, since the
/// machine may be fast in half of them, and the two medians then come from either half.
pub fn paired_ratio(
    work: &str,
    measured: &Option<Vec<f64>>,
    (name, base): (&str, &Option<Vec<f64>>),
    unit: &str,
) {
    let (Some(measured), Some(base)) = (measured, base) else { return };
    let ratio = median(measured.iter().zip(base).map(|(measured, base)| measured / base));
    row(work, median(measured.clone()), (name, median(base.clone())), ratio, unit);
}

fn row(work: &str, measured: f64, (name, base): (&str, f64), ratio: f64, unit: &str) {
    let (ratio, measured, base) = (times(ratio), amount(measured), amount(base));
    println!("| {work} | {measured} {unit} | {name}, {base} {unit} | {ratio} |");
}

pub fn figure(work: &str, measured: Option<f64>, unit: &str) {
    if let Some(measured) = measured {
        println!("| {work} | {} {unit} | | |", amount(measured));
    }
}

fn times(ratio: f64) -> String {
    if ratio < 0.1 {
        format!("1/{:.0}", 1.0 / ratio)
    } else if ratio < 10.0 {
        format!("{ratio:.2}")
    } else {
        format!("{ratio:.1}")
    }
}

/// About three significant digits.
fn amount(value: f64) -> String {
    let decimals = if value >= 100.0 || value == 0.0 {
        0
    } else if value >= 10.0 {
        1
    } else {
        2
    };
    format!("{value:.decimals$}")
}
