//! Numbers as other tools write them.

/// In decimal, or in hexadecimal after `0x`. One too large for an `i64` keeps its bits, as addresses do.
pub fn integer(text: &str) -> Option<i64> {
    match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok().map(u64::cast_signed),
        None => text.parse().ok().or_else(|| text.parse().ok().map(u64::cast_signed)),
    }
}

/// A decimal number times `10^shift`, rounded. A double would lose the last digits of a time.
pub fn scaled(text: &str, shift: i32) -> Option<i64> {
    let (digits, exponent) = match text.split_once(['e', 'E']) {
        Some((digits, exponent)) => (digits, exponent.parse::<i32>().ok()?),
        None => (text, 0),
    };
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let fraction = fraction.get(..fraction.len().min(18))?;
    let unit = 10_i128.pow(fraction.len() as u32);
    let fraction_value = if fraction.is_empty() { 0 } else { fraction.parse::<u64>().ok()? };
    let size = i128::from(whole.parse::<i64>().ok()?.unsigned_abs()) * unit + i128::from(fraction_value);
    let power = exponent.checked_add(shift - fraction.len() as i32)?;
    let size = match 10_i128.checked_pow(power.unsigned_abs()) {
        Some(factor) if power >= 0 => size.checked_mul(factor)?,
        Some(divisor) => (size + divisor / 2) / divisor,
        None => (power < 0).then_some(0)?,
    };
    i64::try_from(if whole.starts_with('-') { -size } else { size }).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn microseconds_are_exact_to_the_nanosecond() {
        let cases = [
            ("1712345678901234.567", Some(1_712_345_678_901_234_567)),
            ("6.88", Some(6880)),
            ("12", Some(12_000)),
            ("-0.5", Some(-500)),
            ("0.0019999999999999999999999", Some(2)),
            ("1.5e3", Some(1_500_000)),
            ("5E-400", Some(0)),
            ("1e30", None),
            ("1.é", None),
            ("null", None),
        ];
        for (text, ns) in cases {
            assert_eq!(scaled(text, 3), ns, "{text}");
        }
    }
}
