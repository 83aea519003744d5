//! Steps between AMD's libraries and rocprofiler-register.
//!
//! The runtime offers its tables to rocprofiler-sdk before it loads any other tool. The first tool to
//! hook them is the last to see a packet, and only the last knows which signal gets a kernel's times.

use std::ffi::{CStr, c_char, c_int, c_void};

use std::slice;

use crate::recorder::{self, catch_panic};
use crate::{inject, markers, sdk};

/// # Safety
/// As for rocprofiler-register's function of this name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rocprofiler_register_library_api_table(
    library: *const c_char,
    import: *const c_void,
    version: u32,
    tables: *mut *mut c_void,
    count: u64,
    id: *mut u64,
) -> c_int {
    if !library.is_null() && !tables.is_null() {
        // SAFETY: the name is a C string, and says which tables these are.
        unsafe {
            match (CStr::from_ptr(library).to_bytes(), slice::from_raw_parts(tables, count as usize)) {
                (b"hsa", &[table, ..]) => {
                    catch_panic(None, || recorder::session().map(recorder::override_sdk_variables));
                    inject::load(table);
                }
                (b"roctx", &[core, control, names, ..]) => {
                    catch_panic((), || markers::fill_amds_tables(core, control, names));
                }
                _ => {}
            }
        }
    }
    let Some(register) = catch_panic(None, || sdk::real_register(import)) else { return sdk::NO_TOOLS };
    // SAFETY: passed on.
    let status = unsafe { register(library, import, version, tables, count, id) };
    if status == sdk::SUCCESS {
        markers::expect_sdk();
    }
    status
}
