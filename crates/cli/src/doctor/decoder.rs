//! AMD's decoder of thread traces, through the function that all its releases have.

use std::ffi::{CString, c_void};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, mem, thread};

use anyhow::{Context, Result};

const FILE_NAME: &str = "librocprof-trace-decoder.so";
const PATIENCE: Duration = Duration::from_secs(30);
/// The kind of record that tells of waves starting and ending.
const OCCUPANCY: u32 = 1;
const INVALID_ARGUMENT: u32 = 3;

#[repr(C)]
struct Address {
    offset: u64,
    code_object: u64,
}

type Data = *mut c_void;
type GiveTokens = unsafe extern "C" fn(*mut *const u8, *mut u64, Data) -> u64;
type TakeRecords = unsafe extern "C" fn(kind: u32, *const c_void, count: u64, Data) -> u32;
type Disassemble = extern "C" fn(*mut u8, *mut u64, *mut u64, Address, Data) -> u32;

pub struct Decoder(unsafe extern "C" fn(GiveTokens, TakeRecords, Disassemble, Data) -> u32);

struct Job {
    tokens: Vec<u8>,
    is_given: bool,
    wave_events: u64,
}

impl Decoder {
    /// Looks in the folders of rocprofv3's variable, and then in ROCm's.
    pub fn find() -> Option<Self> {
        let named = env::var_os("ROCPROF_ATT_LIBRARY_PATH").unwrap_or_default();
        let in_rocm = env::var_os("ROCM_PATH").map(|root| Path::new(&root).join("lib"));
        let mut folders =
            env::split_paths(&named).chain(in_rocm).chain([PathBuf::new(), "/opt/rocm/lib".into()]);
        folders.find_map(|folder| {
            let path = CString::new(folder.join(FILE_NAME).into_os_string().into_vec()).ok()?;
            // SAFETY: both names are C strings, and the function has this type. The library stays open.
            unsafe {
                let library = Some(libc::dlopen(path.as_ptr(), libc::RTLD_NOW)).filter(|it| !it.is_null())?;
                let parse = libc::dlsym(library, c"rocprof_trace_decoder_parse_data".as_ptr());
                mem::transmute::<*mut c_void, Option<_>>(parse).map(Self)
            }
        })
    }

    /// It is given no instructions, so its status, which may complain of that, is ignored.
    pub fn count_wave_events(self, tokens: Vec<u8>) -> Result<u64> {
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || {
            let mut job = Job { tokens, is_given: false, wave_events: 0 };
            // SAFETY: the callbacks get `job`, which outlasts the call.
            unsafe { (self.0)(give_tokens, take_records, disassemble, (&raw mut job).cast()) };
            sender.send(job.wave_events)
        });
        receiver.recv_timeout(PATIENCE).context("AMD's decoder does not finish")
    }
}

unsafe extern "C" fn give_tokens(start: *mut *const u8, bytes: *mut u64, job: Data) -> u64 {
    // SAFETY: the decoder passes two places to write, and our job.
    unsafe {
        let job = &mut *job.cast::<Job>();
        *start = job.tokens.as_ptr();
        *bytes = if mem::replace(&mut job.is_given, true) { 0 } else { job.tokens.len() as u64 };
        *bytes
    }
}

unsafe extern "C" fn take_records(kind: u32, _: *const c_void, count: u64, job: Data) -> u32 {
    // SAFETY: the decoder passes our job.
    unsafe { (*job.cast::<Job>()).wave_events += if kind == OCCUPANCY { count } else { 0 } };
    0
}

extern "C" fn disassemble(_: *mut u8, _: *mut u64, _: *mut u64, _: Address, _: Data) -> u32 {
    INVALID_ARGUMENT
}
