//! Loaded code, and the kernels in it.

use std::ffi::c_void;

use super::types::{SUCCESS, Status};
use super::{NEXT, slots};

/// `hsa_executable_t`.
#[repr(transparent)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Executable(pub u64);

/// `hsa_executable_symbol_t`.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Symbol(u64);

pub const INFO_TYPE: u32 = 0;
pub const INFO_NAME_LENGTH: u32 = 1;
pub const INFO_NAME: u32 = 2;
pub const INFO_KERNEL_OBJECT: u32 = 22;
pub const KIND_KERNEL: u32 = 1;

impl Executable {
    /// Each kernel, with the address that its packets carry.
    ///
    /// # Safety
    /// The executable is frozen, and not destroyed during the call.
    pub unsafe fn kernels(self) -> Vec<(u64, Symbol)> {
        unsafe extern "C" fn keep(_: Executable, symbol: Symbol, all: *mut c_void) -> Status {
            let (mut kind, mut object) = (0_u32, 0_u64);
            // SAFETY: the attributes have these types, and `all` is the vector below.
            unsafe {
                if symbol.read(INFO_TYPE, &mut kind)
                    && kind == KIND_KERNEL
                    && symbol.read(INFO_KERNEL_OBJECT, &mut object)
                {
                    (*all.cast::<Vec<(u64, Symbol)>>()).push((object, symbol));
                }
            }
            SUCCESS
        }
        let mut all = Vec::new();
        // SAFETY: `keep` is called before this returns.
        unsafe { NEXT.get(slots::hsa_executable_iterate_symbols)(self, keep, (&raw mut all).cast()) };
        all
    }
}

impl Symbol {
    /// # Safety
    /// The symbol's executable is not destroyed during the call.
    pub unsafe fn name(self) -> Option<String> {
        let mut length = 0_u32;
        // SAFETY: the length is a u32, and the name has that many bytes and perhaps a terminator.
        unsafe {
            self.read(INFO_NAME_LENGTH, &mut length).then_some(())?;
            let mut name = vec![0_u8; length as usize + 1];
            self.read(INFO_NAME, name.as_mut_ptr()).then_some(())?;
            Some(String::from_utf8_lossy(&name).trim_end_matches('\0').to_owned())
        }
    }

    /// # Safety
    /// The executable exists, and `value` has room for the attribute.
    unsafe fn read<T>(self, attribute: u32, value: *mut T) -> bool {
        // SAFETY: promised by the caller.
        unsafe { NEXT.get(slots::hsa_executable_symbol_get_info)(self, attribute, value.cast()) == SUCCESS }
    }
}
