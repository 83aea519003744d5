//! The few calls that the runtime makes to libdrm and libdrm_amdgpu.

use std::ffi::{c_char, c_int};
use std::os::fd::{AsRawFd, IntoRawFd, OwnedFd};

use crate::clock::NS_PER_TICK;
use crate::kfd::{Driver, Errno};
use crate::topology;

/// What an `amdgpu_device_handle` points to. It outlives the descriptor that it was made from.
struct Device(OwnedFd);

/// `struct amdgpu_gpu_info`.
#[repr(C)]
struct GpuInfo {
    chip: [u32; 3],
    family_id: u32,
    clocks_and_shaders: [u64; 7],
    gpu_counter_khz: u32,
    registers: [u32; 85],
}

#[unsafe(export_name = "drmOpenRender")]
extern "C" fn open_render(minor: c_int) -> c_int {
    if !topology::is_render_minor(minor as u32) {
        return -libc::ENOENT;
    }
    Driver::open().map_or_else(|error| -Errno::from(error).0, IntoRawFd::into_raw_fd)
}

#[unsafe(export_name = "drmClose")]
unsafe extern "C" fn close_render(fd: c_int) -> c_int {
    // SAFETY: the caller gives the descriptor up.
    unsafe { libc::close(fd) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn amdgpu_device_initialize(
    fd: c_int,
    major: *mut u32,
    minor: *mut u32,
    device: *mut *mut Device,
) -> c_int {
    let Some(own) = Driver::behind(fd).and_then(|_| Driver::open().ok()) else {
        return -libc::ENODEV;
    };
    // SAFETY: the three pointers are the caller's places for the results.
    unsafe {
        major.write(3);
        minor.write(54);
        device.write(Box::into_raw(Box::new(Device(own))));
    }
    0
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_device_deinitialize(_device: Option<Box<Device>>) -> c_int {
    0
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_device_get_fd(device: &Device) -> c_int {
    device.0.as_raw_fd()
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_get_marketing_name(_device: *const Device) -> *const c_char {
    c"Simulated AMD GPU".as_ptr()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn amdgpu_query_gpu_info(_device: *const Device, info: *mut GpuInfo) -> c_int {
    const GFX9_FAMILY: u32 = 141;
    let answer = GpuInfo {
        chip: [0; 3],
        family_id: GFX9_FAMILY,
        clocks_and_shaders: [0; 7],
        gpu_counter_khz: (1_000_000 / NS_PER_TICK) as u32,
        registers: [0; 85],
    };
    // SAFETY: `info` is the caller's place for the result.
    unsafe { info.write(answer) };
    0
}

// The runtime attaches metadata to a buffer that it exports. Only an importer would read it.

/// `struct amdgpu_bo_import_result`: a handle, which is never looked into, and a size.
type Imported = [u64; 2];
/// `struct amdgpu_bo_info`.
type BufferInfo = [u64; 39];

#[unsafe(no_mangle)]
unsafe extern "C" fn amdgpu_bo_import(
    _device: *const Device,
    _kind: c_int,
    _fd: u32,
    out: *mut Imported,
) -> c_int {
    // SAFETY: `out` is the caller's place for the result.
    unsafe { out.write([1, 0]) };
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn amdgpu_bo_query_info(_buffer: u64, info: *mut BufferInfo) -> c_int {
    // SAFETY: `info` is the caller's place for the result.
    unsafe { info.write_bytes(0, 1) };
    0
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_bo_set_metadata(_buffer: u64, _metadata: *const u8) -> c_int {
    0
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_bo_free(_buffer: u64) -> c_int {
    0
}
