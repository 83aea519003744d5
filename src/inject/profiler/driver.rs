//! Whether a GPU's counters are ours to use.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

use rtl_counters::Architecture;

use crate::inject::hsa::Agent;
use crate::inject::hsa::capacity::{INFO_DRIVER_ID, INFO_FIRMWARE};

pub fn check_firmware(agent: Agent, architecture: Architecture) -> Result<(), String> {
    let oldest = architecture.oldest_safe_firmware();
    match agent.number(INFO_FIRMWARE) {
        Some(found) if found < oldest => Err(format!(
            "this {architecture} has CP firmware {found}, and below {oldest} profiling can reset the GPU; \
             update the amdgpu driver and its firmware"
        )),
        _ => Ok(()),
    }
}

/// Asks the driver to keep other profilers away until this process ends. An older driver has no such lock.
pub fn lock_counters(agent: Agent) -> Result<(), String> {
    let Some(gpu_id) = agent.number(INFO_DRIVER_ID) else { return Ok(()) };
    match request_lock(gpu_id).map_err(|error| error.raw_os_error()) {
        Err(Some(libc::EPERM | libc::EACCES)) => Err("the driver grants them only with CAP_PERFMON; run as \
            root, or with that capability, as in `docker run --cap-add PERFMON`"
            .into()),
        Err(Some(libc::EBUSY)) => Err("another process is profiling this GPU; let it end first".into()),
        _ => Ok(()),
    }
}

fn request_lock(gpu_id: u32) -> io::Result<()> {
    const GET_VERSION: u8 = 0x01;
    let driver = File::options().read(true).write(true).open("/dev/kfd")?;
    let [major, minor] = ioctl(&driver, GET_VERSION, [0; 2])?;
    // `kfd_ioctl_profiler_args` begins with the operation, which is 0. Then come the GPU, "lock", and
    // "count on all queues". Linux's own driver gave the request another number, and no padding.
    if (major, minor) >= (1, 23) {
        ioctl(&driver, 0x28, [0, gpu_id, 1, 0]).map(drop)
    } else {
        ioctl(&driver, 0x86, [0, 0, gpu_id, 1, 0, 0, 0, 0, 0, 0]).map(drop)
    }
}

fn ioctl<const N: usize>(driver: &File, number: u8, mut words: [u32; N]) -> io::Result<[u32; N]> {
    let request = libc::_IOWR::<[u32; N]>(b'K'.into(), number.into());
    // SAFETY: the request states the size of the arguments, and they hold no pointers.
    let status = unsafe { libc::ioctl(driver.as_raw_fd(), request, words.as_mut_ptr()) };
    if status == 0 { Ok(words) } else { Err(io::Error::last_os_error()) }
}
