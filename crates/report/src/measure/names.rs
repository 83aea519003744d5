//! Which ranges count as instances of one region.

use rtl_select::without_torch_tail;

use super::op::Class;

/// A range's name as people know it, without the tail that PyTorch appends.
pub fn bare(name: &str) -> &str {
    &name[..without_torch_tail(name.as_bytes()).len()]
}

/// Puts `#` for each number that touches no letter.
pub fn fold_numbers(name: &str) -> String {
    let mut folded = String::with_capacity(name.len());
    let mut rest = name;
    while let Some(start) = rest.find(char::is_alphanumeric) {
        let (between, from_word) = rest.split_at(start);
        let word = from_word.split(|it: char| !it.is_alphanumeric()).next().unwrap_or(from_word);
        let is_fraction = is_number(word) && between == "." && folded.ends_with('#');
        if !is_fraction {
            folded += between;
            folded += if is_number(word) { "#" } else { word };
        }
        rest = &from_word[word.len()..];
    }
    folded + rest
}

/// Whether a region is named as the steps of a loop are.
pub fn is_step(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let is_optimizer = name.starts_with("optimizer");
    !is_optimizer
        && ["step", "iter", "batch", "epoch", "request", "frame"].iter().any(|word| name.contains(word))
}

/// Whether a region is named as a place where ranks wait for one another.
pub fn is_wait(name: &str) -> bool {
    let name = name.to_ascii_lowercase().replace("async", "");
    let waits = ["barrier", "wait", "sync", "gloo:", "c10d::"].iter().any(|word| name.contains(word));
    // To wait for one's own input is to be late.
    let is_for_input = ["data", "load", "fetch", "input"].iter().any(|word| name.contains(word));
    (waits && !is_for_input) || Class::of_kernel(&name.replace(['-', ' '], "_")) == Class::Communication
}

fn is_number(word: &str) -> bool {
    match word.strip_prefix("0x") {
        Some(digits) => !digits.is_empty() && digits.bytes().all(|it| it.is_ascii_hexdigit()),
        None => word.bytes().all(|it| it.is_ascii_digit()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_that_stand_alone_fold() {
        let names = ["step 123", "layers.3.attn", "block_7", "batch[4]", "loss=0.25", "at 0x7fab", "9"];
        let folded = ["step #", "layers.#.attn", "block_#", "batch[#]", "loss=#", "at #", "#"];
        assert_eq!(names.map(fold_numbers), folded);
    }

    #[test]
    fn numbers_in_words_stay() {
        for name in ["fp8", "conv2d", "Region1", "3x3", "é1", "", "::"] {
            assert_eq!(fold_numbers(name), name);
        }
    }
}
