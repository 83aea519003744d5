//! The ROCm runtime that the tests run on, and how to build against it.

use std::env;
use std::path::PathBuf;

use crate::paths::target_dir;

/// Chosen by `RTL_TEST_ROCM`. The older sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rocm {
    /// The installed one, which is 5.2.3 on Debian 12.
    V5_2,
    /// From conda-forge, under `target/rocm`.
    V6_3,
    /// From Debian experimental, with its own glibc, under `target/rocm`.
    V7_2,
}

impl Rocm {
    pub fn chosen() -> Self {
        let wanted = env::var("RTL_TEST_ROCM").unwrap_or_default();
        let mut all = [Self::V5_2, Self::V6_3, Self::V7_2].into_iter();
        all.find(|rocm| wanted.is_empty() || rocm.release() == wanted)
            .unwrap_or_else(|| panic!("RTL_TEST_ROCM={wanted} is not 5.2.3, 6.3.3 or 7.2.4"))
    }

    pub fn release(self) -> &'static str {
        match self {
            Self::V5_2 => "5.2.3",
            Self::V6_3 => "6.3.3",
            Self::V7_2 => "7.2.4",
        }
    }

    /// The folder that holds `hsa/`.
    pub fn include_dir(self) -> PathBuf {
        self.prefix().join("include")
    }

    /// The folder that holds `libhsa-runtime64.so` and `libamdhip64.so`.
    pub fn library_dir(self) -> PathBuf {
        self.prefix().join(if self == Self::V6_3 { "lib" } else { "lib/x86_64-linux-gnu" })
    }

    fn prefix(self) -> PathBuf {
        if self == Self::V5_2 {
            return "/usr".into();
        }
        let release = self.release();
        let tree = target_dir().join("rocm").join(release);
        assert!(tree.join("unpacked").exists(), "run `scripts/unpack-rocm {release}` first");
        if self == Self::V7_2 { tree.join("usr") } else { tree }
    }

    /// The compiler for HIP sources, and its flags. An unpacked runtime has no `hipcc` and no device
    /// libraries, so its kernels cannot call anything.
    pub(crate) fn hip_compiler(self) -> Vec<String> {
        let bare = "-x hip -nogpulib -nogpuinc -fhip-new-launch-api -D__HIP_PLATFORM_AMD__ \
                    -include __clang_hip_runtime_wrapper.h";
        let (compiler, flags) = match self {
            Self::V5_2 => ("hipcc", ""),
            // This release comes without HIP headers; the installed ones serve.
            Self::V6_3 => ("clang++-15", bare),
            Self::V7_2 => ("clang++-19", bare),
        };
        let words = [compiler, "--offload-arch=gfx90a"].into_iter().chain(flags.split_whitespace());
        words.map(String::from).collect()
    }

    /// With these a program finds the runtime by itself. `LD_LIBRARY_PATH` would also reach `rtl`
    /// and the shell, which cannot run on the glibc of 7.2.4.
    pub(crate) fn search_flags(self) -> Vec<String> {
        if self == Self::V5_2 {
            return Vec::new();
        }
        let libraries = self.library_dir().display().to_string();
        let mut flags = vec![
            format!("-I{}", self.include_dir().display()),
            format!("-L{libraries}"),
            format!("-Wl,--disable-new-dtags,-rpath,{libraries},--allow-shlib-undefined"),
        ];
        if self == Self::V7_2 {
            flags.push(format!("-Wl,--dynamic-linker={libraries}/ld-linux-x86-64.so.2"));
        }
        flags
    }
}
