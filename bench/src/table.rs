//! Prints results as Markdown.

/// The ratios that a row must stay under, and aims for.
#[derive(Clone, Copy)]
pub struct Goal {
    pub must: Option<f64>,
    pub aim: Option<f64>,
}

pub const NO_GOAL: Goal = Goal { must: None, aim: None };

pub fn goal(must: f64, aim: f64) -> Goal {
    Goal { must: Some(must), aim: Some(aim) }
}

pub fn must(must: f64) -> Goal {
    Goal { must: Some(must), aim: None }
}

/// Begins a table. The rest are its rows.
pub fn heading(title: &str) {
    println!("\n| {title} | Measured | Against | Ratio | Must reach | Aim |\n|---|--:|---|--:|--:|--:|");
}

/// Leaves the row out if a peer that it needs was not given.
pub fn ratio(work: &str, measured: Option<f64>, (name, base): (&str, Option<f64>), unit: &str, goal: Goal) {
    let (Some(measured), Some(base)) = (measured, base) else { return };
    let ratio = measured / base;
    let verdict = |limit: Option<f64>| {
        limit.map_or(String::new(), |it| format!("{}{}", times(it), if ratio > it { ", missed" } else { "" }))
    };
    let (measured, base) = (amount(measured), amount(base));
    println!(
        "| {work} | {measured} {unit} | {name}, {base} {unit} | {} | {} | {} |",
        times(ratio),
        verdict(goal.must),
        verdict(goal.aim)
    );
}

pub fn figure(work: &str, measured: Option<f64>, unit: &str) {
    if let Some(measured) = measured {
        println!("| {work} | {} {unit} | | | | |", amount(measured));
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
