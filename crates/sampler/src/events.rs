//! Asks the kernel for samples, with `perf_event_open`.

use std::fs::{self, File};
use std::io;
use std::os::fd::FromRawFd;
use std::time::Duration;

use anyhow::{Result, anyhow};
use perf_event_open_sys::bindings::{self as perf, perf_event_attr};

use crate::ring::Ring;

/// How much of a running thread's stack each sample copies.
const STACK_BYTES: u32 = 32 << 10;
/// For each CPU. An ordinary user may lock 512 KiB for each, and `ulimit -l` in all beyond that.
const RING_BYTES: [usize; 4] = [4 << 20, 1 << 20, 512 << 10, 128 << 10];
const ALL_RINGS_BYTES: usize = 64 << 20;
/// `bp`, `sp` and `ip`, as x86 numbers them.
const REGISTERS: u64 = 1 << 6 | 1 << 7 | 1 << 8;

/// They cover each program that the opening thread starts from now on, and all its descendants.
pub struct Events {
    pub(crate) interval: Duration,
    pub(crate) rings: Vec<Ring>,
    /// An event that no child inherits. If a child had all of ours, the kernel could swap its copies for
    /// our originals, and its `exec` would use up the enabling that later children need.
    _not_inherited: File,
}

impl Events {
    /// The error says what to change.
    pub fn open(interval: Duration) -> Result<Self> {
        // Time in system calls is sampled only for those who may watch the kernel.
        let files = open_on_each_cpu(interval, true).or_else(|_| open_on_each_cpu(interval, false));
        let opened = files.and_then(|files| Ok((files, open(&mut idle_attributes(), -1)?)));
        let (files, _not_inherited) =
            opened.map_err(|error| anyhow!("perf_event_open: {error}; {}", remedy(&error)))?;
        let is_modest = |bytes: &usize| *bytes <= 512 << 10 || bytes * files.len() <= ALL_RINGS_BYTES;
        let map_all = |bytes| files.iter().map(|file| Ring::map(file, bytes)).collect::<io::Result<_>>().ok();
        let rings = RING_BYTES.into_iter().filter(is_modest).find_map(map_all).ok_or_else(|| {
            anyhow!("no memory can be locked for samples; raise `ulimit -l` or kernel.perf_event_mlock_kb")
        })?;
        // A mapping keeps its event open.
        Ok(Self { interval, rings, _not_inherited })
    }
}

/// Events that children inherit need a ring for each CPU.
fn open_on_each_cpu(interval: Duration, with_kernel: bool) -> io::Result<Vec<File>> {
    let mut attributes = attributes(interval, with_kernel);
    let mut files = Vec::new();
    // SAFETY: `sysconf` has no preconditions.
    for cpu in 0..unsafe { libc::sysconf(libc::_SC_NPROCESSORS_CONF) } as i32 {
        match open(&mut attributes, cpu) {
            Err(offline) if offline.raw_os_error() == Some(libc::ENODEV) && cpu > 0 => {}
            file => files.push(file?),
        }
    }
    Ok(files)
}

/// For the calling thread. CPU -1 is any.
fn open(attributes: &mut perf_event_attr, cpu: i32) -> io::Result<File> {
    // SAFETY: the attributes are valid, and a descriptor that comes back is nobody else's.
    unsafe {
        match perf_event_open_sys::perf_event_open(attributes, 0, cpu, -1, perf::PERF_FLAG_FD_CLOEXEC.into())
        {
            descriptor @ 0.. => Ok(File::from_raw_fd(descriptor)),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

fn idle_attributes() -> perf_event_attr {
    let (type_, size, config) =
        (perf::PERF_TYPE_SOFTWARE, perf::PERF_ATTR_SIZE_VER5, perf::PERF_COUNT_SW_DUMMY.into());
    let mut attributes = perf_event_attr { type_, size, config, ..Default::default() };
    attributes.set_disabled(1);
    attributes.set_exclude_kernel(1);
    attributes
}

/// `notice` reads the records that these ask for.
fn attributes(interval: Duration, with_kernel: bool) -> perf_event_attr {
    let fields = perf::PERF_SAMPLE_TID
        | perf::PERF_SAMPLE_TIME
        | perf::PERF_SAMPLE_REGS_USER
        | perf::PERF_SAMPLE_STACK_USER;
    let mut attributes = perf_event_attr {
        type_: perf::PERF_TYPE_SOFTWARE,
        size: perf::PERF_ATTR_SIZE_VER5,
        config: perf::PERF_COUNT_SW_CPU_CLOCK.into(),
        sample_type: fields as _,
        sample_regs_user: REGISTERS,
        sample_stack_user: STACK_BYTES,
        clockid: libc::CLOCK_BOOTTIME,
        ..Default::default()
    };
    attributes.__bindgen_anon_1.sample_period = interval.as_nanos() as u64;
    attributes.set_use_clockid(1);
    // Off in `rtl` itself, and on in a child from its `exec`.
    attributes.set_disabled(1);
    attributes.set_inherit(1);
    attributes.set_enable_on_exec(1);
    attributes.set_exclude_kernel((!with_kernel).into());
    attributes.set_exclude_hv(1);
    attributes.set_mmap(1);
    attributes.set_comm(1);
    attributes.set_task(1);
    attributes.set_context_switch(1);
    attributes.set_sample_id_all(1);
    attributes
}

fn remedy(error: &io::Error) -> String {
    let paranoia = fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").ok();
    match (error.raw_os_error(), paranoia.and_then(|text| text.trim().parse::<i32>().ok())) {
        (Some(libc::EMFILE), _) => "it needs a descriptor for each CPU, so raise `ulimit -n`".into(),
        (Some(libc::EACCES | libc::EPERM), Some(level @ 3..)) => format!(
            "kernel.perf_event_paranoid is {level} and must be at most 2: run `sudo sysctl \
             kernel.perf_event_paranoid=2`"
        ),
        (Some(libc::EACCES | libc::EPERM), _) => {
            "a seccomp or security policy forbids it; start a container \
             with `--cap-add PERFMON`, and keep kernel.perf_event_paranoid at most 2"
                .into()
        }
        _ => "it needs Linux 4.17 or later with perf events, and no sandbox that hides them".into(),
    }
}
