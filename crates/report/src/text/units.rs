//! Numbers as people read them.

/// At least three significant digits, in the units that the settings take.
pub fn duration(ns: i64) -> String {
    let (size, sign) = (ns.unsigned_abs(), if ns < 0 { "-" } else { "" });
    let (scale, unit) = match size {
        0 => return "0".into(),
        1..1000 => return format!("{ns} ns"),
        1000..999_950 => (1e3, "us"),
        999_950..999_950_000 => (1e6, "ms"),
        999_950_000..999_950_000_000 => (1e9, "s"),
        999_950_000_000..36_000_000_000_000 => (60e9, "m"),
        _ => (3600e9, "h"),
    };
    format!("{sign}{} {unit}", significant(size as f64 / scale))
}

/// A duration with its sign.
pub fn change(ns: i64) -> String {
    format!("{}{}", if ns > 0 { "+" } else { "" }, duration(ns))
}

fn significant(value: f64) -> String {
    if value < 9.995 { format!("{value:.2}") } else { format!("{value:.1}") }
}

pub fn count(number: i64) -> String {
    let digits = number.unsigned_abs().to_string();
    let mut text = String::from(if number < 0 { "-" } else { "" });
    for (at, digit) in digits.chars().enumerate() {
        text.extend((at > 0 && (digits.len() - at).is_multiple_of(3)).then_some(','));
        text.push(digit);
    }
    text
}

/// `1 kernel`, `2 kernels`.
pub fn counted(number: i64, noun: &str) -> String {
    let plural = match noun.strip_suffix('y') {
        _ if number == 1 => noun.into(),
        Some(stem) => format!("{stem}ies"),
        None if noun.ends_with(['s', 'h']) => format!("{noun}es"),
        None => format!("{noun}s"),
    };
    format!("{} {plural}", count(number))
}

pub fn bytes(size: i64) -> String {
    let units = [(1e12, "TB"), (1e9, "GB"), (1e6, "MB"), (1e3, "KB")];
    match units.into_iter().find(|&(scale, _)| size as f64 >= scale) {
        Some((scale, unit)) => format!("{} {unit}", significant(size as f64 / scale)),
        None => format!("{size} B"),
    }
}

pub fn share(part: i64, whole: i64) -> String {
    if whole <= 0 { "-".into() } else { format!("{:.1}%", 100.0 * part as f64 / whole as f64) }
}

/// `2.4x`, `26x`.
pub fn times(part: i64, whole: i64) -> String {
    let ratio = part as f64 / whole.max(1) as f64;
    if ratio < 9.95 { format!("{ratio:.1}x") } else { format!("{}x", count(ratio.round() as i64)) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_never_rounds_up_to_a_thousand() {
        let shown = [0, 999, 1000, 9_996, 999_949, 999_950, 414_700_000, -21_500_000, 3_600_000_000_000];
        let expected =
            ["0", "999 ns", "1.00 us", "10.0 us", "999.9 us", "1.00 ms", "414.7 ms", "-21.5 ms", "60.0 m"];
        assert_eq!(shown.map(duration), expected);
    }

    #[test]
    fn counts_have_separators_and_plurals() {
        assert_eq!([count(999), count(9818), count(-1_000_000)], ["999", "9,818", "-1,000,000"]);
        let nouns = [counted(1, "copy"), counted(2, "copy"), counted(0, "process"), counted(3, "dispatch")];
        assert_eq!(nouns, ["1 copy", "2 copies", "0 processes", "3 dispatches"]);
    }
}
