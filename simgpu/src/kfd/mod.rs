//! `/dev/kfd`: one driver for each process, and its ioctls.

mod abi;
mod device_file;
mod events;
mod memory;
mod waiters;

use std::ffi::{c_int, c_void};
use std::os::fd::{IntoRawFd, OwnedFd};
use std::sync::Once;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::{io, ptr, slice};

use self::device_file::DeviceFile;
pub use self::device_file::{MAX_QUEUES, memfd};
use self::events::Events;
use self::memory::Memory;
use self::waiters::Waiters;
use crate::gpu::{Engines, Format, Ring};
use crate::knobs::KNOBS;
use crate::{clock, die, topology};

#[derive(Clone, Copy)]
pub struct Errno(pub c_int);

pub const INVALID: Errno = Errno(libc::EINVAL);

impl From<io::Error> for Errno {
    fn from(error: io::Error) -> Self {
        Self(error.raw_os_error().unwrap_or(libc::EIO))
    }
}

pub struct Driver {
    file: DeviceFile,
    pub memory: Memory,
    pub events: Events,
    pub engines: Engines,
    waiters: Waiters,
}

/// Null or a leaked driver. Release and acquire publish its contents.
static CURRENT: AtomicPtr<Driver> = AtomicPtr::new(ptr::null_mut());

/// A forked child has no GPU state, as under the real driver. Whatever locks the parent's threads
/// held are left behind with the old driver.
extern "C" fn forget_in_child() {
    CURRENT.store(ptr::null_mut(), Ordering::Release);
}

impl Driver {
    pub fn current() -> Option<&'static Self> {
        // SAFETY: a published driver is never freed.
        unsafe { CURRENT.load(Ordering::Acquire).as_ref() }
    }

    /// The driver, if `fd` is one of its devices.
    pub fn behind(fd: c_int) -> Option<&'static Self> {
        Self::current().filter(|driver| driver.file.is(fd))
    }

    /// A new descriptor for `/dev/kfd` or a render node, which are all the same here.
    pub fn open() -> io::Result<OwnedFd> {
        loop {
            match Self::current() {
                Some(driver) => return driver.file.duplicate(),
                None => Self::load(),
            }
        }
    }

    fn load() {
        static AT_FORK: Once = Once::new();
        // SAFETY: the handler only stores to an atomic.
        AT_FORK.call_once(|| unsafe {
            libc::pthread_atfork(None, None, Some(forget_in_child));
        });
        let file = DeviceFile::create()
            .unwrap_or_else(|error| die(format_args!("cannot create device memory: {error}")));
        let driver = Box::leak(Box::new(Self {
            file,
            memory: Memory::default(),
            events: Events::default(),
            engines: Engines::default(),
            waiters: Waiters::default(),
        }));
        // Of two threads that get here at once, one leaves an unused driver behind.
        let _ = CURRENT.compare_exchange(ptr::null_mut(), driver, Ordering::AcqRel, Ordering::Acquire);
    }

    /// # Safety
    /// `args` points to the arguments of request `number`, and the addresses in them stay valid for
    /// as long as the real driver would use them.
    pub unsafe fn ioctl(&'static self, number: u8, args: *mut c_void) -> Result<(), Errno> {
        // SAFETY: the caller's promise; each arm names the type that belongs to its request.
        unsafe {
            match number {
                abi::GET_VERSION => *args.cast() = abi::VERSION,
                abi::GET_CLOCK_COUNTERS => read_clocks(&mut *args.cast()),
                abi::GET_PROCESS_APERTURES => list_apertures(&mut *args.cast()),
                abi::GET_TILE_CONFIG => describe_tiles(&mut *args.cast()),
                abi::SET_XNACK_MODE => keep_xnack_off(&mut *args.cast())?,

                abi::ALLOC_MEMORY => self.memory.allocate(&mut *args.cast())?,
                abi::FREE_MEMORY => self.memory.free(*args.cast(), &self.file)?,
                abi::AVAILABLE_MEMORY => self.memory.available(&mut *args.cast())?,
                // RCCL exports its buffers even between the GPUs of one process, where none is imported.
                abi::EXPORT_DMABUF => {
                    let export: &mut abi::ExportDmabuf = &mut *args.cast();
                    export.out_fd = memfd(c"simgpu-dmabuf")?.into_raw_fd();
                }
                abi::MAP_MEMORY | abi::UNMAP_MEMORY => {
                    let map: &mut abi::MapMemory = &mut *args.cast();
                    map.out_succeeded = map.count;
                }

                abi::CREATE_EVENT => self.events.create(&mut *args.cast())?,
                abi::DESTROY_EVENT => self.events.destroy(*args.cast())?,
                abi::SET_EVENT => self.events.set(*args.cast())?,
                abi::RESET_EVENT => self.events.reset(*args.cast())?,
                abi::WAIT_EVENTS => {
                    let wait: &mut abi::WaitEvents = &mut *args.cast();
                    let awaited = match wait.count {
                        0 => &mut [],
                        count => slice::from_raw_parts_mut(wait.events, count as usize),
                    };
                    self.waiters.note_caller();
                    self.events.wait(awaited, wait)?;
                }

                abi::CREATE_QUEUE => self.create_queue(&mut *args.cast())?,
                abi::DESTROY_QUEUE => self.engines.destroy(*args.cast())?,
                abi::UPDATE_QUEUE => {
                    let update: &abi::UpdateQueue = &*args.cast();
                    self.engines.enable(update.id, update.percentage != 0 && update.ring != 0)?;
                }

                abi::PROFILER => KNOBS.profiler_error.map_or(Ok(()), |errno| Err(Errno(errno)))?,

                abi::ACQUIRE_VM
                | abi::ALLOC_QUEUE_GWS
                | abi::RUNTIME_ENABLE
                | abi::SET_CU_MASK
                | abi::SET_MEMORY_POLICY
                | abi::SET_SCRATCH_BACKING_VA
                | abi::SET_TRAP_HANDLER => {}
                _ => return Err(Errno(libc::ENOTTY)),
            }
        }
        Ok(())
    }

    /// # Safety
    /// The ring and its indices stay mapped until the queue is destroyed.
    unsafe fn create_queue(&'static self, args: &mut abi::CreateQueue) -> Result<(), Errno> {
        let gpu = topology::gpu_with_id(args.gpu_id).ok_or(INVALID)?;
        let format = match args.kind {
            abi::CreateQueue::PM4 => return Err(INVALID),
            abi::CreateQueue::AQL => Format::Aql,
            _ => Format::Sdma,
        };
        // SAFETY: the caller's promise.
        let ring = unsafe { Ring::new(args.ring, args.ring_bytes, args.read_index, args.write_index) };
        args.out_id = self.engines.create(self, gpu, format, ring, self.file.doorbells(gpu))?;
        args.out_doorbell_offset = device_file::doorbell_offset(gpu, args.out_id);
        Ok(())
    }
}

/// ROCr maps GPU ticks onto the system counter, which is how dispatch times become boot time.
fn read_clocks(args: &mut abi::ClockCounters) {
    args.out_cpu = clock::read(libc::CLOCK_MONOTONIC_RAW);
    args.out_system = clock::now();
    args.out_system_hz = 1_000_000_000;
    args.out_gpu = topology::gpu_with_id(args.gpu_id).map_or(0, |gpu| clock::gpu_ticks(gpu, args.out_system));
}

/// # Safety
/// `args.out` has room for `args.count` entries.
unsafe fn list_apertures(args: &mut abi::GetApertures) {
    let window = |start: u64| [start, start + u64::from(u32::MAX)];
    let listed = args.count.min(KNOBS.gpus);
    for gpu in 0..listed {
        let apertures = abi::Apertures {
            lds: window(1 << 48),
            scratch: window(2 << 48),
            virtual_memory: [1 << 24, (1 << 47) - 1],
            gpu_id: topology::gpu_id(gpu),
        };
        // SAFETY: `gpu` is below `args.count`.
        unsafe { args.out.add(gpu as usize).write(apertures) };
    }
    args.count = if listed == 0 { KNOBS.gpus } else { listed };
}

/// gfx9 has no tile tables, but HIP 5.2.3 asserts that it can ask.
fn describe_tiles(args: &mut abi::TileConfig) {
    args.table_lengths = [0, 0];
    args.out_address_config = 0x2a11_4042;
}

/// A negative mode only asks for the current one.
fn keep_xnack_off(mode: &mut i32) -> Result<(), Errno> {
    if *mode > 0 {
        return Err(Errno(libc::EPERM));
    }
    *mode = 0;
    Ok(())
}
