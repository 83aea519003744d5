//! The small libraries that `rtl trace` preloads beside the tracer. `build.rs` makes them.

/// A shared library.
pub struct Companion {
    /// Its soname, which is also its file's name.
    pub name: &'static str,
    pub bytes: &'static [u8],
}

macro_rules! companion {
    ($name:literal) => {
        Companion { name: $name, bytes: include_bytes!(concat!(env!("OUT_DIR"), "/", $name)) }
    };
}

/// What makes the tracer take the place of AMD's roctx libraries: an empty library for each of their
/// names that depends on the tracer, and a `dlopen` for those who open them by path.
pub const DROP_IN: [Companion; 6] = [
    companion!("libroctx64.so.4"),
    companion!("libroctx64.so"),
    companion!("librocprofiler-sdk-roctx.so.1"),
    companion!("librocprofiler-sdk-roctx.so.0"),
    companion!("librocprofiler-sdk-roctx.so"),
    companion!("librtl_redirect.so"),
];

/// The wrappers of HIP's and RCCL's functions.
pub const WRAPPERS: Companion = companion!("librtl_wrappers.so");

/// Of those, only the ones that start and stop a profiler.
pub const SWITCHES: Companion = companion!("librtl_switches.so");
