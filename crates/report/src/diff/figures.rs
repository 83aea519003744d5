//! How a diff's figures read.

use super::estimate::Change;
use crate::text::units::{count, duration};

pub fn nanoseconds(ns: f64) -> String {
    duration(ns.round() as i64)
}

/// A mean of counts.
pub fn number(mean: f64) -> String {
    let is_whole = mean >= 100.0 || (mean - mean.round()).abs() < 0.005;
    if is_whole { count(mean.round() as i64) } else { format!("{mean:.2}") }
}

/// `10 → 12`, or `10` for both.
pub fn pair(sides: [f64; 2]) -> String {
    let [before, after] = sides.map(number);
    if before == after { after } else { format!("{before} → {after}") }
}

/// `10 → 12 (+20.0%)`, with the interval if there is one.
pub fn step(change: &Change, show: fn(f64) -> String) -> String {
    let [before, after] = [change.before, change.after].map(show);
    match (percent(change.percent).as_str(), interval(change).as_str()) {
        ("", _) if before == after => format!("{after}, unchanged"),
        ("", _) => format!("{before} → {after}"),
        (growth, "") => format!("{before} → {after} ({growth})"),
        (growth, interval) => format!("{before} → {after} ({growth}, {interval})"),
    }
}

/// Empty where there is no change to speak of, or nothing to measure it by.
pub fn percent(percent: Option<f64>) -> String {
    percent.filter(|it| it.abs() >= 0.05).map_or(String::new(), |it| format!("{it:+.1}%"))
}

/// Empty where the runs agree.
pub fn interval(change: &Change) -> String {
    let ends = change.low_percent.zip(change.high_percent).filter(|(low, high)| high - low >= 0.05);
    ends.map_or(String::new(), |(low, high)| format!("{low:+.1}% to {high:+.1}%"))
}

/// `1.20-1.45 ms`, or `900.0 us-1.45 ms`.
pub fn range(low: i64, high: i64) -> String {
    let (low, high) = (duration(low), duration(high));
    let unit = high.find(' ').map_or("", |at| &high[at..]);
    format!("{}-{high}", low.strip_suffix(unit).unwrap_or(&low))
}
