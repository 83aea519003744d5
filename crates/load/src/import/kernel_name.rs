//! Kernel names as other tools store them: mangled, or demangled with or without their arguments.

use rtl_store::KernelName;

pub fn parse(stored: &str) -> KernelName {
    let kernel = KernelName::from_symbol(stored.strip_suffix(" [clone .kd]").unwrap_or(stored));
    if kernel.mangled.starts_with("_Z") {
        return kernel;
    }
    KernelName { name: bare_name(&kernel.signature).unwrap_or(&kernel.signature).into(), ..kernel }
}

/// The other tool's `readable` name counts, so that its formats agree with those that have nothing else.
pub fn parse_pair(mangled: &str, readable: &str) -> KernelName {
    let kernel = parse(mangled);
    if readable.is_empty() || kernel.spellings().contains(&readable) {
        return kernel;
    }
    KernelName { mangled: kernel.mangled, ..parse(readable) }
}

/// What stands between the return type and the arguments. It reads backwards, since a return type
/// may hold a `>` that closes nothing.
fn bare_name(signature: &str) -> Option<&str> {
    let (mut parentheses, mut angles, mut end) = (0, 0, None);
    for (at, byte) in signature.strip_suffix(')').map(|_| signature)?.bytes().enumerate().rev() {
        match byte {
            b')' => parentheses += 1,
            b'(' => parentheses -= 1,
            b'>' if parentheses == 0 => angles += 1,
            b'<' if parentheses == 0 => angles -= 1,
            b' ' if parentheses == 0 && angles == 0 => {
                return Some(&signature[at + 1..end?]).filter(|it| !it.is_empty());
            }
            _ => {}
        }
        if parentheses == 0 {
            end.get_or_insert(at);
        }
    }
    Some(&signature[..end?]).filter(|name| !name.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_return_type_and_the_arguments_go() {
        let names = [
            ("void scale<float, 4>(float*, int (*)(int)) [clone .kd]", "scale<float, 4>"),
            ("std::enable_if<((8)>(0))&&x, void>::type norm<(Kind)1>(int)", "norm<(Kind)1>"),
            ("void (anonymous namespace)::fill(long)", "(anonymous namespace)::fill"),
            ("add(int)", "add"),
            ("_Z5scaleIfEvPT_.kd", "scale<float>"),
            ("scale<float, 4>", "scale<float, 4>"),
            ("gemm (fast)", "gemm (fast)"),
            ("é)", "é)"),
        ];
        for (stored, name) in names {
            assert_eq!(parse(stored).name, name);
        }
    }
}
