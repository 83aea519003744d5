//! Finds rocprofiler-register, through which AMD's libraries offer their function tables to
//! rocprofiler-sdk, the library beneath rocprofv3 and PyTorch's profiler.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem;
use std::sync::OnceLock;

use crate::loader;

/// `rocprofiler_register_library_api_table`. `import` is a function of the calling library, or null.
pub type Register = unsafe extern "C" fn(
    library: *const c_char,
    import: *const c_void,
    version: u32,
    tables: *mut *mut c_void,
    count: u64,
    id: *mut u64,
) -> c_int;

/// The SDK has a tool, and has taken the tables.
pub const SUCCESS: c_int = 0;
pub const NO_TOOLS: c_int = 1;

const NAME: &CStr = c"rocprofiler_register_library_api_table";

static FIRST_FOUND: OnceLock<Register> = OnceLock::new();

/// As by rocprofv3. A tool that is linked in shows only when the SDK takes some library's tables.
pub fn is_asked_for() -> bool {
    std::env::var_os("ROCP_TOOL_LIBRARIES").is_some_and(|tools| !tools.is_empty())
}

/// The function that the library with the address `caller` would have reached without this one. It is
/// not in the global scope if that library was opened with `RTLD_LOCAL`.
pub fn real_register(caller: *const c_void) -> Option<Register> {
    // Copies of this library must not forward to each other for ever.
    let is_real = |found: &*mut c_void| !loader::is_in(*found, "libroctx_rtl");
    let found = (loader::symbol(libc::RTLD_NEXT, NAME).filter(is_real))
        .or_else(|| loader::symbol_of(&loader::file_of(caller)?, NAME).filter(is_real))
        .or_else(|| loader::symbol_of(c"librocprofiler-register.so.0", NAME));
    // SAFETY: the symbol has this type.
    let found = found.map(|address| unsafe { mem::transmute::<*mut c_void, Register>(address) });
    found.inspect(|found| _ = FIRST_FOUND.set(*found)).or_else(|| FIRST_FOUND.get().copied())
}
