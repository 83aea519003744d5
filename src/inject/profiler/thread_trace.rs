//! The thread trace of one GPU: its packets, and the files that AMD's decoder and viewer read.

use std::ffi::c_void;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::{fs, io, slice};

use foldhash::HashMap;
use rtl_counters::Architecture;
use rtl_settings::ThreadTrace as Wanted;

use super::Device;
use super::abi::{self, Marker, TraceProfile};
use super::buffers::{self, Buffers};
use crate::inject::hsa::loader::{CodeObject, Loader};
use crate::inject::hsa::types::{SUCCESS, Status};
use crate::inject::hsa::{Executable, Packet};
use crate::inject::ids::{CAPTURE_IDS, CODE_OBJECT_IDS};
use crate::inject::lock::Lock;

/// As rocprofv3 does, we follow the instructions on this compute unit of each engine, on all its SIMDs.
const COMPUTE_UNIT: u32 = 1;
const ALL_SIMDS: u32 = 0xf;

/// A code object with its id.
type Numbered = Arc<(u32, CodeObject)>;

/// What the GPUs of a process share.
pub struct Captures {
    /// Orders nothing.
    left: AtomicU32,
    /// Copies, each with its id: a program may free a code object as soon as it is loaded.
    code: Lock<Vec<(Executable, Numbered)>>,
}

impl Captures {
    pub fn new(wanted: Option<u32>) -> Self {
        let left = wanted.unwrap_or(0).saturating_sub(CAPTURE_IDS.peek());
        Self { left: left.into(), code: Lock::default() }
    }

    pub fn are_wanted(&self) -> bool {
        self.left.load(Relaxed) > 0
    }

    /// # Safety
    /// The caller is freezing the executable.
    pub unsafe fn loaded(&self, executable: Executable) {
        if let Some(loader) = self.are_wanted().then(Loader::get).flatten() {
            // SAFETY: promised by the caller.
            let found = unsafe { loader.code_objects(executable) }.into_iter();
            self.code.lock().extend(found.map(|it| (executable, Arc::new((CODE_OBJECT_IDS.next() + 1, it)))));
        }
    }

    pub fn unloaded(&self, executable: Executable) {
        self.code.lock().retain(|(it, _)| *it != executable);
    }

    /// Takes one of the captures that are left, for the kernel at this address.
    pub fn take(&self, kernel_object: u64) -> Option<Capture> {
        let left = self.left.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).ok()?;
        let mut all = self.code.lock();
        let holds_it =
            |code: &&Arc<(u32, CodeObject)>| kernel_object.wrapping_sub(code.1.address) < code.1.bytes;
        let code = all.iter().map(|(_, code)| code).find(holds_it).cloned();
        if left == 1 {
            all.clear();
        }
        Some(Capture { number: CAPTURE_IDS.next() + 1, code })
    }
}

pub struct Capture {
    /// Counts the process's captures from 1.
    number: u32,
    /// None if the kernel was not loaded through HSA.
    code: Option<Arc<(u32, CodeObject)>>,
}

/// What a capture left on disk.
pub struct Saved {
    /// From the folder that the trace is in.
    pub folder: PathBuf,
    pub files: Vec<String>,
    pub bytes: u64,
    pub is_truncated: bool,
}

pub struct ThreadTrace {
    architecture: Architecture,
    buffers: &'static Buffers,
    handle: u64,
    pub start: Packet,
    pub stop: Packet,
    /// By the id of their code object.
    markers: HashMap<u32, Packet>,
}

impl ThreadTrace {
    pub fn prepare(device: &Device, architecture: Architecture, wanted: Wanted) -> Result<Self, String> {
        let Device { library, agent, .. } = *device;
        let engines = agent.capacity().shader_engines;
        if wanted.engines.checked_shr(engines).unwrap_or(0) != 0 {
            let mask = wanted.engines;
            return Err(format!(
                "--thread-trace-engines is {mask:#x}, and this GPU has {engines} shader engines"
            ));
        }
        let parameters = [
            [abi::TARGET_COMPUTE_UNIT, COMPUTE_UNIT],
            [abi::ENGINE_MASK, wanted.engines],
            [abi::SIMD_MASK, ALL_SIMDS],
            [abi::BUFFER_BYTES, wanted.buffer_bytes],
        ];
        let profile = TraceProfile { agent, parameters: parameters.as_ptr(), count: parameters.len() as u32 };
        let (buffers, mut handle, mut packets) = (Buffers::new(agent)?, 0, [Packet::default(); 2]);
        let (allocate, keep, copy) = (buffers::allocate, buffers::keep, buffers::copy);
        // SAFETY: the library reads the parameters now, and the buffers outlast the packets.
        let status = unsafe {
            (library.att_create_packets)(
                &mut handle,
                &mut packets,
                profile,
                allocate,
                keep,
                copy,
                buffers.as_data(),
            )
        };
        let [start, stop] = packets;
        match status {
            SUCCESS => Ok(Self { architecture, buffers, handle, start, stop, markers: HashMap::default() }),
            abi::OUT_OF_RESOURCES => {
                Err("the GPU has no room for the buffer; lower --thread-trace-buffer".into())
            }
            _ => Err(format!("aqlprofile cannot make its packets (status {status:#x})")),
        }
    }

    /// The packet that tells the decoder where the kernel's code object lies.
    pub fn marker(&mut self, capture: &Capture, device: &Device) -> Option<Packet> {
        let (id, CodeObject { address, bytes, .. }) = &**capture.code.as_ref()?;
        if let Some(known) = self.markers.get(id) {
            return Some(*known);
        }
        let flags = Marker::LOADED_BEFORE_THE_TRACE;
        let marker =
            Marker { id: (*id).into(), address: *address, bytes: *bytes, agent: device.agent, flags };
        let (make, data, mut packet) =
            (device.library.att_codeobj_marker, self.buffers.as_data(), Packet::default());
        // SAFETY: the packet's buffer is never freed.
        let status = unsafe { make(&mut packet, &mut 0, marker, buffers::allocate, buffers::keep, data) };
        (status == SUCCESS).then(|| *self.markers.entry(*id).or_insert(packet))
    }

    /// Fetches the capture that has just ended, and writes it with its code object.
    pub fn save(&self, capture: &Capture, device: &Device) -> Result<Saved, String> {
        unsafe extern "C" fn take(engine: u32, start: *const u8, bytes: u64, all: *mut c_void) -> Status {
            // SAFETY: the library passes that many bytes, and `all` is the vector below.
            unsafe {
                let tokens = slice::from_raw_parts(start, bytes as usize);
                (*all.cast::<Vec<(u32, Vec<u8>)>>()).push((engine, tokens.into()));
            }
            SUCCESS
        }
        let mut engines = Vec::<(u32, Vec<u8>)>::new();
        // SAFETY: `take` is called before this returns.
        let status =
            unsafe { (device.library.att_iterate_data)(self.handle, take, (&raw mut engines).cast()) };
        if self.buffers.take_failure() || ![SUCCESS, abi::OUT_OF_RESOURCES].contains(&status) {
            return Err(format!("it could not be fetched from the GPU (status {status:#x})"));
        }

        let session = device.context.session;
        let ((beside, folder), pid) = (session.thread_trace_folder(), session.pid);
        let name = |engine| format!("{pid}_{}_shader_engine_{engine}_{}.att", device.index, capture.number);
        let mut files: Vec<(String, &[u8])> =
            engines.iter().map(|(engine, data)| (name(engine), &**data)).collect();
        let bytes = files.iter().map(|(_, data)| data.len() as u64).sum();
        files.extend(
            capture.code.as_deref().map(|(id, code)| {
                (format!("{pid}_{}_code_object_id_{id}.out", self.architecture), &*code.file)
            }),
        );
        let path = beside.join(&folder);
        let written = rtl_sys::apart(|| write(&path, &files)).and_then(|result| result);
        written.map_err(|error| format!("cannot write in {}: {error}", path.display()))?;
        let files = files.into_iter().map(|(name, _)| name).collect();
        Ok(Saved { folder, files, bytes, is_truncated: status != SUCCESS })
    }

    /// Gives the buffer on the GPU back to the program.
    ///
    /// # Safety
    /// All its packets have run.
    pub unsafe fn finish(self) {
        // SAFETY: promised by the caller.
        unsafe { self.buffers.free_on_device() }
    }
}

fn write(folder: &Path, files: &[(String, &[u8])]) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    files.iter().try_for_each(|(name, data)| fs::write(folder.join(name), data))
}
