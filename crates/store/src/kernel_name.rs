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

    /// Reads a code object's symbol. One that is not mangled C++ is all three spellings.
    pub fn from_symbol(symbol: &str) -> Self {
        let mangled = symbol.strip_suffix(".kd").unwrap_or(symbol);
        // Without the prefix, a C name such as `f` would be read as a type: `float`.
        let parsed = mangled.starts_with("_Z").then(|| Symbol::new(mangled).ok()).flatten();
        let spell = |options: DemangleOptions| {
            let readable = parsed.as_ref().and_then(|it| it.demangle_with_options(&options).ok());
            readable.unwrap_or_else(|| mangled.to_owned())
        };
        Self {
            name: spell(DemangleOptions::new().no_params().no_return_type()),
            signature: spell(DemangleOptions::new()),
            mangled: mangled.to_owned(),
        }
    }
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
    fn other_names_stay_as_they_are() {
        for name in ["f", "__amd_rocclr_fillBufferAligned", "_Zbroken"] {
            assert_eq!(KernelName::from_symbol(&format!("{name}.kd")).name, name);
        }
    }
}
