//! AMD's extension for asking the loader about code that it has loaded.

use std::ffi::c_void;
use std::{ptr, slice};

use super::types::{SUCCESS, Status};
use super::{Executable, NEXT, slots};

pub const EXTENSION: u16 = 0x201;
pub const INFO_STORAGE_BASE: u32 = 5;
pub const INFO_STORAGE_SIZE: u32 = 6;
pub const INFO_LOAD_BASE: u32 = 9;
pub const INFO_LOAD_SIZE: u32 = 10;

type Visitor = unsafe extern "C" fn(Executable, code_object: u64, *mut c_void) -> Status;

/// `hsa_ven_amd_loader_1_01_pfn_t`.
#[repr(C)]
#[derive(Default)]
pub struct Loader {
    host_address: Option<unsafe extern "C" fn(device: u64, host: *mut *const c_void) -> Status>,
    unused: [usize; 2],
    pub iterate_code_objects: Option<unsafe extern "C" fn(Executable, Visitor, *mut c_void) -> Status>,
    pub code_object_info: Option<unsafe extern "C" fn(u64, attribute: u32, *mut u64) -> Status>,
}

/// Where a code object lies on its GPU, and the ELF file that it was loaded from.
pub struct CodeObject {
    pub address: u64,
    pub bytes: u64,
    pub file: Vec<u8>,
}

impl Loader {
    pub fn get() -> Option<Self> {
        let (get, mut loader) = (NEXT.find(slots::hsa_system_get_major_extension_table)?, Self::default());
        // SAFETY: the runtime fills no more of the table than the size that it is told.
        let status = unsafe { get(EXTENSION, 1, size_of::<Self>(), (&raw mut loader).cast()) };
        (status == SUCCESS).then_some(loader)
    }

    /// The 64 bytes that a packet's `kernel_object` points to, from the loader's copy on the host.
    ///
    /// # Safety
    /// It is a kernel's, whose executable is not destroyed during the call.
    pub unsafe fn kernel_descriptor(&self, object: u64) -> Option<[u32; 16]> {
        let mut host = ptr::null();
        // SAFETY: the loader checks the address, and its copy lasts as long as the executable.
        unsafe {
            let is_found = self.host_address?(object, &mut host) == SUCCESS && !host.is_null();
            is_found.then(|| host.cast::<[u32; 16]>().read_unaligned())
        }
    }

    /// # Safety
    /// The executable is being frozen by the caller. Afterwards the program may free the files.
    pub unsafe fn code_objects(&self, executable: Executable) -> Vec<CodeObject> {
        unsafe extern "C" fn keep(_: Executable, code_object: u64, all: *mut c_void) -> Status {
            // SAFETY: `all` is the vector below.
            unsafe { (*all.cast::<Vec<u64>>()).push(code_object) };
            SUCCESS
        }
        let Some((iterate, info)) = self.iterate_code_objects.zip(self.code_object_info) else {
            return Vec::new();
        };
        let mut all = Vec::<u64>::new();
        // SAFETY: `keep` is called before this returns.
        unsafe { iterate(executable, keep, (&raw mut all).cast()) };
        let describe = |code_object| {
            let number = |attribute| {
                let mut value = 0;
                // SAFETY: each attribute that is asked for has 64 bits.
                (unsafe { info(code_object, attribute, &mut value) } == SUCCESS && value != 0)
                    .then_some(value)
            };
            let (start, length) = (number(INFO_STORAGE_BASE)?, number(INFO_STORAGE_SIZE)?);
            // SAFETY: HSA requires a code object's reader, and so its memory, to last until now.
            let file = unsafe {
                slice::from_raw_parts(ptr::with_exposed_provenance(start as usize), length as usize)
            };
            Some(CodeObject {
                address: number(INFO_LOAD_BASE)?,
                bytes: number(INFO_LOAD_SIZE)?,
                file: file.into(),
            })
        };
        all.into_iter().filter_map(describe).collect()
    }
}
