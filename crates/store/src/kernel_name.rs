//! The three spellings of a kernel's name.

use cpp_demangle::{DemangleOptions, Symbol};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KernelName {
    /// Readable, without return type and arguments: `scale<float>`.
    pub name: String,
    /// Readable and complete: `void scale<float>(float*)`.
    pub signature: String,
    /// As in the code object, without `.kd`: `_Z5scaleIfEvPT_`.
    pub mangled: String,
}

impl KernelName {
    /// What a user may call the kernel, the shortest first.
    pub fn spellings(&self) -> [&str; 3] {
        [&self.name, &self.signature, &self.mangled]
    }

    /// Reads a code object's symbol. One that no compiler has mangled is all three spellings.
    pub fn from_symbol(symbol: &str) -> Self {
        let mangled = symbol.strip_suffix(".kd").unwrap_or(symbol);
        let [name, signature] = match openmp_region(mangled) {
            Some((function, line)) => {
                let [function, _] = demangle(function);
                [(); 2].map(|()| format!("{function}:{line}"))
            }
            None => demangle(mangled),
        };
        Self { name, signature, mangled: mangled.to_owned() }
    }
}

/// The name and the signature.
fn demangle(symbol: &str) -> [String; 2] {
    // Without the prefix, a C name such as `f` would be read as a type: `float`.
    let parsed = symbol.starts_with("_Z").then(|| Symbol::new(symbol).ok()).flatten();
    [DemangleOptions::new().no_params().no_return_type(), DemangleOptions::new()].map(|options| {
        let readable = parsed.as_ref().and_then(|it| it.demangle_with_options(&options).ok());
        let readable = readable.as_deref().unwrap_or(symbol);
        // SYCL names a kernel after a type.
        readable.strip_prefix("typeinfo name for ").unwrap_or(readable).to_owned()
    })
}

/// The function and the line in `__omp_offloading_DEVICE_INODE_FUNCTION_lLINE`. The first two identify
/// the source file on the disk, and so differ between two checkouts of it.
fn openmp_region(symbol: &str) -> Option<(&str, &str)> {
    let (device, rest) = symbol.strip_prefix("__omp_offloading_")?.split_once('_')?;
    let (inode, rest) = rest.split_once('_')?;
    let (function, line) = rest.rsplit_once("_l")?;
    let is_hex = |text: &str| u64::from_str_radix(text, 16).is_ok();
    (is_hex(device) && is_hex(inode) && line.starts_with(|it: char| it.is_ascii_digit()))
        .then_some((function, line))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_template_keeps_its_arguments_in_the_name() {
        let kernel = KernelName::from_symbol("_Z5scaleIfEvPT_.kd");
        assert_eq!(kernel.name, "scale<float>");
        assert_eq!(kernel.signature, "void scale<float>(float*)");
        assert_eq!(kernel.mangled, "_Z5scaleIfEvPT_");
    }

    #[test]
    fn sycl_openmp_and_clang_18_give_readable_names() {
        let names = [
            ("_ZTS6StreamILb1EE", "Stream<true>"),
            ("_ZTSZ4mainE4fill", "main::fill"),
            ("__omp_offloading_fe00_1c0e41_solve_linear_l2", "solve_linear:2"),
            ("__omp_offloading_10302_2f07a3__Z5solveIfEvPT__l12_1", "solve<float>:12_1"),
            ("_Z5applyIfTnPFT_S0_EXadL_Z4siluIfES0_S0_EEEvPS0_", "apply<float, &silu<float>(float)>"),
            ("_Z4tileITnDaLi4EEvv", "tile<4>"),
        ];
        for (symbol, name) in names {
            assert_eq!(KernelName::from_symbol(symbol).name, name);
        }
    }

    #[test]
    fn other_names_stay_as_they_are() {
        for name in ["f", "__amd_rocclr_fillBufferAligned", "_Zbroken", "__omp_offloading_x"] {
            assert_eq!(KernelName::from_symbol(&format!("{name}.kd")).name, name);
        }
    }
}
