//! Whose code a frame is, judged by its module, file and function.

use super::Site;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    Program,
    /// What launches on the program's behalf: PyTorch, Triton, the C++ and Python libraries.
    Framework,
    /// The C library and its like. Below the runtime they are part of it.
    System,
    /// HIP, ROCr and the tracer.
    Runtime,
    /// What starts a thread or passes a call on, and says nothing.
    Glue,
}

/// The beginnings of file names.
const RUNTIME_MODULES: [&str; 7] =
    ["libamdhip64", "libhsa-", "libhsakmt", "libamd_comgr", "libroctx_rtl", "librtl_", "libsimgpu"];
const SYSTEM_MODULES: [&str; 19] = [
    "libc.so",
    "libc-2.",
    "libm.so",
    "libpthread",
    "libdl.",
    "librt.",
    "libstdc++",
    "libc++",
    "libgcc_s",
    "ld-linux",
    "[vdso]",
    "linux-vdso",
    "libLLVM",
    "libclang",
    "libdrm",
    "libelf",
    "libnuma",
    "libz.",
    "libzstd",
];
const GLUE_MODULES: [&str; 3] = ["libffi", "_ctypes.", "__triton_launcher"];
const GLUE_FUNCTIONS: [&str; 7] =
    ["_start", "start_thread", "clone", "clone3", "__clone", "__clone3", "execute_native_thread_routine"];
const GLUE_PREFIXES: [&str; 5] =
    ["__libc_start_", "__GI___clone", "std::thread::_", "std::__invoke", "std::_Function_handler"];
/// Python packages that launch for their callers. Any other, such as a model's, counts as the program.
const FRAMEWORKS: [&str; 8] = ["torch", "triton", "cupy", "cupy_backends", "numba", "numpy", "jax", "jaxlib"];

impl Origin {
    pub fn of(site: &Site) -> Self {
        let [function, file, module] =
            [&site.function, &site.file, &site.module].map(|it| it.as_deref().unwrap_or(""));
        let is_among = |names: &[&str]| names.iter().any(|name| file_name(module).starts_with(name));
        let in_packages = |names: &[&str]| [file, module].iter().any(|path| names.contains(&package(path)));
        let is_native = site.module.is_some();
        if is_among(&RUNTIME_MODULES) || file.contains("/include/hip/") {
            Self::Runtime
        } else if is_among(&GLUE_MODULES)
            || is_native && GLUE_FUNCTIONS.contains(&function)
            || GLUE_PREFIXES.iter().any(|prefix| function.starts_with(prefix))
            || function.contains("__device_stub__")
            || file.starts_with("<frozen ")
            || file.ends_with(".py") && package(file) == "roctx"
        {
            Self::Glue
        } else if is_among(&SYSTEM_MODULES) {
            Self::System
        } else if in_packages(&FRAMEWORKS) || is_installed_source(file) || function.starts_with("<built-in ")
        {
            Self::Framework
        } else {
            Self::Program
        }
    }
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The Python package that a file is installed in. PyTorch's own traces leave out the folders before it.
fn package(path: &str) -> &str {
    let within = path.rsplit_once("-packages/").map_or(path, |(_, within)| within);
    within.split_once('/').map_or("", |(package, _)| package)
}

/// A compiler's or ROCm's header, Python's own library, or what `torch.compile` wrote.
fn is_installed_source(file: &str) -> bool {
    let is_standard_python = file.contains("/lib/python3.") && !file.contains("-packages/");
    is_standard_python
        || ["/usr/include/", "/opt/rocm"].iter().any(|folder| file.starts_with(folder))
        || ["/include/c++/", "/torchinductor_"].iter().any(|part| file.contains(part))
}
