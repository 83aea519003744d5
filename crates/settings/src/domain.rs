//! The domains and their numbers. `crates/wrappers` compiles this file too, without the standard library.

/// The journal holds these numbers, so a new domain goes at the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Domain {
    MarkerApi,
    KernelDispatch,
    MemoryCopy,
    HipRuntimeApi,
    HipCompilerApi,
    HsaCoreApi,
    /// AMD's extensions to HSA. The name `hsa_api` also turns on [`Domain::HsaCoreApi`].
    HsaApi,
    RcclApi,
    ScratchMemory,
}
