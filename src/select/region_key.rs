//! Tells which ranges are instances of one region, without keeping their names.

use crate::without_torch_tail;

/// The same for names that differ only in punctuation, in PyTorch's tail, or in numbers that touch no letter.
pub fn region_key(name: &[u8]) -> u64 {
    let is_number = |word: &[u8]| match word.strip_prefix(b"0x") {
        Some(digits) => digits.iter().all(u8::is_ascii_hexdigit),
        None => word.iter().all(u8::is_ascii_digit),
    };
    let words = without_torch_tail(name).split(|byte| byte.is_ascii() && !byte.is_ascii_alphanumeric());
    // FNV-1a, since the recording process and the readers must agree on it.
    let bytes = words.filter(|word| !is_number(word)).flatten();
    bytes.fold(0xcbf2_9ce4_8422_2325, |hash, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}
