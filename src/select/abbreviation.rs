//! The form of a kernel's name that reports print when the whole does not fit, and that `-k` accepts.

/// Templates that say how Kokkos launches a functor, and hide which it is. It is their first argument.
const WRAPPERS: [&str; 4] = [
    "hip_parallel_launch_local_memory<",
    "hip_parallel_launch_constant_memory<",
    "hip_parallel_launch_global_memory<",
    "CombinedFunctorReducer<",
];

/// `name` without namespaces, and without a framework's wrappers around the user's code.
pub fn abbreviate(name: &str) -> String {
    WRAPPERS.iter().fold(without_namespaces(name), |name, wrapper| unwrapped(&name, wrapper).unwrap_or(name))
}

fn without_namespaces(name: &str) -> String {
    let name = name.replace("(anonymous namespace)::", "");
    let (mut plain, mut rest) = (String::new(), &*name);
    while let Some((before, after)) = rest.split_once("::") {
        let outside = before.trim_end_matches(|it: char| it.is_alphanumeric() || it == '_');
        // A lambda is known only by the function that it is in.
        let is_lambda = ["{lambda", "'lambda", "$_"].iter().any(|start| after.starts_with(start));
        plain += if is_lambda || outside == before { &rest[..before.len() + 2] } else { outside };
        rest = after;
    }
    plain + rest
}

/// `name` with the first argument of `wrapper` in the place of that template.
fn unwrapped(name: &str, wrapper: &str) -> Option<String> {
    let (before, arguments) = name.split_once(wrapper)?;
    let (mut depth, mut first_end) = (0_usize, None);
    for (at, character) in arguments.char_indices() {
        match character {
            ',' if depth == 0 => _ = first_end.get_or_insert(at),
            '>' if depth == 0 => {
                let first = arguments[..first_end.unwrap_or(at)].trim_end();
                return Some([before, first, &arguments[at + 1..]].concat());
            }
            '<' | '(' => depth += 1,
            '>' | ')' => depth = depth.checked_sub(1)?,
            _ => {}
        }
    }
    None
}
