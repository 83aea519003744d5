//! Reads keywords, switches, durations and sizes.

use std::str::FromStr;
use std::time::Duration;

use rtl_select::Period;

/// Which dispatches are timed. Each mode includes those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mode {
    /// Single dispatches that carry no signal.
    Lite,
    /// Also those that carry the program's own signal.
    Standard,
    /// Also those that arrive in batches.
    #[default]
    Full,
    /// Also HIP's calls.
    Hip,
}

impl FromStr for Mode {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        use Mode::*;
        keyword(
            text,
            &[("lite", Lite), ("standard", Standard), ("default", Standard), ("full", Full), ("hip", Hip)],
        )
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Frameworks {
    pub torch: bool,
    /// A range per operator; implies `torch`.
    pub torch_ops: bool,
    pub triton: bool,
}

impl FromStr for Frameworks {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut on = [false; 3];
        for word in words(text) {
            on[keyword(word, &[("torch", 0), ("torch-ops", 1), ("triton", 2)])?] = true;
        }
        let [torch, torch_ops, triton] = on;
        Ok(Self { torch: torch || torch_ops, torch_ops, triton })
    }
}

pub(crate) fn words(list: &str) -> impl Iterator<Item = &str> {
    list.split(|c: char| matches!(c, ',' | ';') || c.is_whitespace()).filter(|word| !word.is_empty())
}

pub(crate) fn keyword<T: Copy>(text: &str, choices: &[(&str, T)]) -> Result<T, String> {
    let found = choices.iter().find(|(word, _)| text.trim().eq_ignore_ascii_case(word));
    found.map(|&(_, value)| value).ok_or_else(|| {
        let words: Vec<_> = choices.iter().map(|&(word, _)| word).collect();
        let (last, others) = words.split_last().expect("there are choices");
        format!("expected {} or {last}", others.join(", "))
    })
}

pub(crate) fn parse_switch(text: &str) -> Result<bool, String> {
    let pairs = [("1", "0"), ("true", "false"), ("on", "off"), ("yes", "no")];
    keyword(text, pairs.map(|(on, off)| [(on, true), (off, false)]).as_flattened())
}

/// A decimal number times its unit. The unit `""` is that of a bare number.
fn quantity(text: &str, units: &[(&str, f64)]) -> Option<u64> {
    let text = text.trim();
    let (number, unit) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    let number: f64 = number.parse().ok()?;
    let scale = if number == 0.0 && unit.is_empty() { 0.0 } else { keyword(unit, units).ok()? };
    Some((number * scale).round()).filter(|&value| value < i64::MAX as f64).map(|value| value as u64)
}

const BARE_MS_AND_UNITS: [(&str, f64); 8] =
    [("", 1e6), ("ns", 1.0), ("us", 1e3), ("µs", 1e3), ("ms", 1e6), ("s", 1e9), ("m", 60e9), ("h", 3600e9)];

/// A duration with its unit, such as `1.5ms`.
pub(crate) fn parse_duration(text: &str) -> Result<Duration, String> {
    let nanoseconds = quantity(text, &BARE_MS_AND_UNITS[1..]);
    nanoseconds
        .map(Duration::from_nanos)
        .ok_or_else(|| "expected a number with ns, us, ms, s, m or h, as in 20ms".into())
}

pub(crate) fn parse_milliseconds(text: &str) -> Result<Duration, String> {
    let nanoseconds = quantity(text, &BARE_MS_AND_UNITS);
    nanoseconds
        .map(Duration::from_nanos)
        .ok_or_else(|| "expected a number of ms, or one with ns, us, ms, s, m or h".into())
}

pub(crate) fn parse_size(text: &str) -> Result<u64, String> {
    let (kb, mb, gb) = (1024.0, 1024f64.powi(2), 1024f64.powi(3));
    let units = [("KB", kb), ("MB", mb), ("GB", gb), ("KiB", kb), ("MiB", mb), ("GiB", gb)];
    quantity(text, &units).ok_or_else(|| "expected a number with KB, MB or GB, as in 64MB".into())
}

pub(crate) fn parse_period(text: &str) -> Result<Period, String> {
    let parts: Option<Vec<_>> = text.split(':').map(|part| quantity(part, &BARE_MS_AND_UNITS)).collect();
    match parts.as_deref() {
        Some([_, 0] | [_, 0, _]) => Err("the length must be above 0".into()),
        Some(&[delay_ns, length_ns]) => Ok(Period { delay_ns, length_ns, gap_ns: None }),
        Some(&[delay_ns, length_ns, gap_ns]) => Ok(Period { delay_ns, length_ns, gap_ns: Some(gap_ns) }),
        _ => Err(
            "expected DELAY:LENGTH or DELAY:LENGTH:GAP, in ms or with ns, us, ms, s, m or h, as in 10s:500"
                .into(),
        ),
    }
}
