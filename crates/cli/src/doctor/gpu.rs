//! The work that checks are made of. Its kernel is the one behind `hipMemset`, which every HIP has
//! for every GPU, and which takes a time that grows with the size.

use std::ffi::{CString, c_char, c_int, c_void};
use std::mem::transmute;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use anyhow::Result;

use super::hip::{Handle, Hip};

/// A fill of this size takes a GPU 50 us or more, which is long beside the cost of an event.
pub const LARGE_FILL: usize = 256 << 20;
pub const SMALL_FILL: usize = 4096;
pub const COPY_BYTES: usize = 16 << 20;

/// Nothing is freed, since the process ends with its one piece of work.
pub struct Gpu {
    hip: Hip,
    device: c_int,
    /// [`LARGE_FILL`] bytes on the GPU.
    buffer: Handle,
}

pub struct Stream<'g> {
    gpu: &'g Gpu,
    handle: Handle,
}

pub struct Graph(Handle);

pub struct PinnedMemory(Handle);

impl Gpu {
    pub fn open(hip: Hip, device: u16) -> Result<Self> {
        let (device, mut buffer) = (device.into(), 0);
        // SAFETY: neither call takes a handle.
        unsafe {
            hip.hipSetDevice(device)?;
            hip.hipMalloc(&mut buffer, LARGE_FILL)?;
        }
        Ok(Self { hip, device, buffer })
    }

    /// Makes this the calling thread's GPU.
    pub fn select(&self) -> Result<()> {
        // SAFETY: the call takes no handle.
        unsafe { self.hip.hipSetDevice(self.device) }
    }

    pub fn hip_version(&self) -> Result<c_int> {
        let mut version = 0;
        // SAFETY: the call takes no handle.
        unsafe { self.hip.hipRuntimeGetVersion(&mut version) }?;
        Ok(version)
    }

    /// The stream has run a fill, so that HIP has loaded what it needs.
    pub fn stream(&self) -> Result<Stream<'_>> {
        let mut handle = 0;
        // SAFETY: the call takes no handle.
        unsafe { self.hip.hipStreamCreate(&mut handle) }?;
        let stream = Stream { gpu: self, handle };
        stream.fill(SMALL_FILL)?;
        stream.synchronize()?;
        Ok(stream)
    }

    /// [`COPY_BYTES`] on the host.
    pub fn pinned_memory(&self) -> Result<PinnedMemory> {
        let mut address = 0;
        // SAFETY: the call takes no handle.
        unsafe { self.hip.hipHostMalloc(&mut address, COPY_BYTES, 0) }?;
        Ok(PinnedMemory(address))
    }
}

impl Stream<'_> {
    /// Launches one kernel.
    pub fn fill(&self, bytes: usize) -> Result<()> {
        // SAFETY: the stream and the buffer live for ever, and the size is within the buffer.
        unsafe { self.gpu.hip.hipMemsetAsync(self.gpu.buffer, 1, bytes.min(LARGE_FILL), self.handle) }
    }

    pub fn copy_to_gpu(&self, from: &PinnedMemory) -> Result<()> {
        const HOST_TO_DEVICE: c_int = 1;
        // SAFETY: the stream and both buffers live for ever, and have at least this size.
        unsafe {
            self.gpu.hip.hipMemcpyAsync(self.gpu.buffer, from.0, COPY_BYTES, HOST_TO_DEVICE, self.handle)
        }
    }

    /// HIP makes a copy as small as this with a kernel.
    pub fn copy_within_gpu(&self) -> Result<()> {
        const DEVICE_TO_DEVICE: c_int = 3;
        let (to, from) = (self.gpu.buffer, self.gpu.buffer + SMALL_FILL);
        // SAFETY: the stream and the buffer live for ever, and both parts lie within it.
        unsafe { self.gpu.hip.hipMemcpyAsync(to, from, SMALL_FILL, DEVICE_TO_DEVICE, self.handle) }
    }

    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the stream lives for ever.
        unsafe { self.gpu.hip.hipStreamSynchronize(self.handle) }
    }

    /// Makes a graph of what `launch` puts on this stream.
    pub fn capture(&self, launch: impl FnOnce() -> Result<()>) -> Result<Graph> {
        let (hip, mut graph, mut executable) = (&self.gpu.hip, 0, 0);
        // SAFETY: the stream lives for ever.
        unsafe { hip.hipStreamBeginCapture(self.handle, 0) }?;
        launch()?;
        // SAFETY: the same; the graph is HIP's own, and a log is optional.
        unsafe {
            hip.hipStreamEndCapture(self.handle, &mut graph)?;
            hip.hipGraphInstantiate(&mut executable, graph, 0, 0, 0)?;
        }
        Ok(Graph(executable))
    }

    pub fn replay(&self, graph: &Graph) -> Result<()> {
        // SAFETY: both live for ever.
        unsafe { self.gpu.hip.hipGraphLaunch(graph.0, self.handle) }
    }

    /// Calls `launch` `count` times, with an event before and after each, and waits. Returns the
    /// nanoseconds between the events. The GPU is held meanwhile, so that the host's pace is not in them.
    pub fn time_each(&self, count: usize, launch: impl Fn() -> Result<()>) -> Result<Vec<i64>> {
        let (hip, mut events) = (&self.gpu.hip, vec![0; count + 1]);
        let (release, held) = mpsc::channel::<()>();
        // SAFETY: the stream and the events live for ever, and `hold` gets the box that it expects.
        unsafe {
            events.iter_mut().try_for_each(|event| hip.hipEventCreate(event))?;
            hip.hipStreamAddCallback(self.handle, hold, Box::into_raw(Box::new(held)).cast(), 0)?;
            hip.hipEventRecord(events[0], self.handle)?;
        }
        for &event in &events[1..] {
            launch()?;
            // SAFETY: as above.
            unsafe { hip.hipEventRecord(event, self.handle) }?;
        }
        drop(release);
        self.synchronize()?;
        let elapsed = |pair: &[Handle]| {
            let mut milliseconds = 0.0;
            // SAFETY: as above.
            unsafe { hip.hipEventElapsedTime(&mut milliseconds, pair[0], pair[1]) }?;
            Ok((f64::from(milliseconds) * 1e6) as i64)
        };
        events.windows(2).map(elapsed).collect()
    }
}

extern "C" fn hold(_stream: Handle, _status: c_int, held: *mut c_void) {
    // SAFETY: `time_each` gave the box away, and HIP calls this once.
    let held = unsafe { Box::from_raw(held.cast::<Receiver<()>>()) };
    // The limit is for a HIP in which a launch waits for the stream.
    let _ = held.recv_timeout(Duration::from_secs(2));
}

/// Runs `work` inside a roctx range. This and [`paused`] call nothing in an untraced run.
pub fn in_range<T>(name: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let name = CString::new(name)?;
    // SAFETY: the names are C strings, and these are the functions' signatures.
    let (push, pop) = unsafe {
        let find = |name: &std::ffi::CStr| libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr());
        (
            transmute::<*mut c_void, Option<extern "C" fn(*const c_char) -> c_int>>(find(c"roctxRangePushA")),
            transmute::<*mut c_void, Option<extern "C" fn() -> c_int>>(find(c"roctxRangePop")),
        )
    };
    push.inspect(|push| _ = push(name.as_ptr()));
    let result = work();
    pop.inspect(|pop| _ = pop());
    result
}

pub fn paused(work: impl FnOnce() -> Result<()>) -> Result<()> {
    // SAFETY: the names are C strings, and both functions have this signature.
    let [pause, resume] = [c"roctxProfilerPause", c"roctxProfilerResume"].map(|name| unsafe {
        transmute::<*mut c_void, Option<extern "C" fn(u64) -> c_int>>(libc::dlsym(
            libc::RTLD_DEFAULT,
            name.as_ptr(),
        ))
    });
    pause.inspect(|pause| _ = pause(0));
    let result = work();
    resume.inspect(|resume| _ = resume(0));
    result
}
