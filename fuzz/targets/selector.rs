//! The first line of the input is a selector, and each further line is a range's name.

#![no_main]

use libfuzzer_sys::fuzz_target;
use rtl_select::{KernelFilter, Policy, Rules, Selector, Standing};

/// Nests the names, and returns the thread's standing inside each.
fn standings(selector: &Selector, names: &[&[u8]]) -> Vec<Standing> {
    let rules = Rules::new(selector, Policy::default());
    let mut thread = rules.thread(1);
    let before = thread.standing();
    let open = |name: &&[u8]| (thread.open(name, &mut |_| {}), thread.standing());
    let (claims, inside): (Vec<_>, Vec<_>) = names.iter().map(open).unzip();
    claims.into_iter().flatten().for_each(|claim| rules.close(claim));
    assert_eq!(thread.standing(), before, "closing undoes opening");
    inside
}

fuzz_target!(|input: &[u8]| {
    let lines: Vec<&[u8]> = input.split(|&byte| byte == b'\n').collect();
    let (text, names) = (String::from_utf8_lossy(lines[0]), &lines[1..]);

    match text.parse::<Selector>() {
        Ok(selector) => {
            let printed: Selector = selector.to_string().parse().expect("a selector parses as it prints");
            assert_eq!(standings(&selector, names), standings(&printed, names));
        }
        Err(error) => assert!(!error.to_string().is_empty()),
    }
    if let Ok(filter) = text.parse::<KernelFilter>() {
        names.iter().for_each(|name| _ = filter.admits(&[&String::from_utf8_lossy(name)]));
    }
});
