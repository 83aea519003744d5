//! AMD's library that writes the packets for counters and thread trace: finding it, and its second API.

use std::ffi::{CStr, CString, OsStr, c_char, c_void};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::{env, mem};

use super::abi::*;
use crate::inject::hsa::types::{SUCCESS, Status};
use crate::inject::hsa::{Agent, Packet};

const VERSIONED: &str = "libhsa-amd-aqlprofile64.so.1";
const UNVERSIONED: &str = "libhsa-amd-aqlprofile64.so";

type Data = *mut c_void;
type Allocate = unsafe extern "C" fn(*mut *mut c_void, bytes: u64, flags: u32, Data) -> Status;
type Free = unsafe extern "C" fn(*mut c_void, Data);
type CopyBytes = unsafe extern "C" fn(to: *mut c_void, from: *const c_void, bytes: usize, Data) -> Status;
type TakeCount = unsafe extern "C" fn(Event, sample: u64, count: u64, Data) -> Status;
type TakeTrace = unsafe extern "C" fn(engine: u32, bytes: *const u8, length: u64, Data) -> Status;

/// Each function has the name of its field, after `aqlprofile_`.
macro_rules! functions {
    ($($name:ident: fn($($argument:ty),*) -> $result:ty,)*) => {
        pub struct Aqlprofile {
            path: PathBuf,
            $(pub $name: unsafe extern "C" fn($($argument),*) -> $result,)*
        }

        impl Aqlprofile {
            fn bind(library: *mut c_void) -> Option<Self> {
                let find = |name: &str| {
                    // SAFETY: the library is open, and the name ends in a NUL.
                    Some(unsafe { libc::dlsym(library, name.as_ptr().cast()) }).filter(|it| !it.is_null())
                };
                Some(Self {
                    path: file_of(find("aqlprofile_register_agent\0")?)?,
                    $($name: {
                        let address = find(concat!("aqlprofile_", stringify!($name), "\0"))?;
                        // SAFETY: it is that function, whose type is as in `aql_profile_v2.h`.
                        unsafe { mem::transmute::<*mut c_void, unsafe extern "C" fn($($argument),*) -> $result>(address) }
                    },)*
                })
            }
        }
    };
}

functions! {
    register_agent: fn(*mut u64, *const AgentInfo) -> Status,
    get_pmc_info: fn(*const Profile, u32, *mut BlockQuery) -> Status,
    pmc_create_packets: fn(*mut u64, *mut CounterPackets, Profile, Allocate, Free, CopyBytes, Data) -> Status,
    pmc_iterate_data: fn(u64, TakeCount, Data) -> Status,
    att_create_packets: fn(*mut u64, *mut [Packet; 2], TraceProfile, Allocate, Free, CopyBytes, Data) -> Status,
    att_codeobj_marker: fn(*mut Packet, *mut u64, Marker, Allocate, Free, Data) -> Status,
    att_iterate_data: fn(u64, TakeTrace, Data) -> Status,
}

impl Aqlprofile {
    /// The copy that belongs to the runtime at `runtime_address`, or else any. It is never closed.
    pub fn load(runtime_address: usize) -> Result<Self, String> {
        let beside =
            file_of(runtime_address as *const c_void).and_then(|file| Some(file.parent()?.to_owned()));
        let in_rocm = env::var_os("ROCM_PATH").map(|root| Path::new(&root).join("lib"));
        // An empty folder leaves the search to the loader.
        let folders = [beside, Some(PathBuf::new()), in_rocm, Some("/opt/rocm/lib".into())];
        let mut trouble = None;
        for path in folders.iter().flatten().flat_map(|it| [it.join(VERSIONED), it.join(UNVERSIONED)]) {
            match open(&path).map(Self::bind) {
                Ok(Some(library)) => return Ok(library),
                Ok(None) => {
                    _ = trouble.get_or_insert(format!("{} is too old; install ROCm 7's", path.display()))
                }
                Err(error) if error.starts_with(&format!("{}: cannot open", path.display())) => {}
                Err(error) => _ = trouble.get_or_insert(format!("aqlprofile does not load ({error})")),
            }
        }
        Err(trouble.unwrap_or_else(|| {
            format!(
                "{VERSIONED} was not found; install ROCm's package hsa-amd-aqlprofile, or put its folder on \
                 LD_LIBRARY_PATH"
            )
        }))
    }

    /// For thread trace the library opens itself by its unversioned name, and aborts if that fails. Once
    /// we have opened it so, the loader knows that name.
    pub fn check_unversioned_name(&self) -> Result<(), String> {
        open(Path::new(UNVERSIONED)).map(drop).map_err(|_| {
            format!(
                "aqlprofile would abort the program, because the loader does not find it as {UNVERSIONED}; put a \
                 link of that name to {} in a folder on LD_LIBRARY_PATH",
                self.path.display()
            )
        })
    }

    /// The handle by which the library knows a GPU for counting.
    pub fn register(&self, architecture: &str, agent: Agent) -> Option<u64> {
        let (name, size, mut handle) = (CString::new(architecture).ok()?, agent.capacity(), 0);
        let info = AgentInfo {
            architecture: name.as_ptr(),
            xccs: size.xccs,
            shader_engines: size.shader_engines,
            compute_units: size.compute_units,
            arrays_per_engine: size.arrays_per_engine,
        };
        // SAFETY: the library copies the description.
        (unsafe { (self.register_agent)(&mut handle, &info) } == SUCCESS).then_some(handle)
    }

    /// The block's number, and how many instances it has on a die.
    pub fn block(&self, agent: u64, name: &str) -> Option<(u32, u32)> {
        let name = CString::new(name).ok()?;
        let mut query = BlockQuery { name: name.as_ptr(), id: 0, instances: 0 };
        let profile = Profile { agent, events: std::ptr::null(), count: 0 };
        // SAFETY: for this attribute the library reads only the agent and the name.
        let status = unsafe { (self.get_pmc_info)(&profile, INFO_BLOCK_ID, &mut query) };
        (status == SUCCESS).then_some((query.id, query.instances))
    }
}

fn open(path: &Path) -> Result<*mut c_void, String> {
    let path =
        CString::new(path.to_owned().into_os_string().into_vec()).map_err(|error| error.to_string())?;
    // SAFETY: the path ends in a NUL, and so does a message of the loader's.
    unsafe {
        let library = libc::dlopen(path.as_ptr(), libc::RTLD_NOW | libc::RTLD_LOCAL);
        let error = || text(libc::dlerror()).unwrap_or_default().to_string_lossy().into_owned();
        if library.is_null() { Err(error()) } else { Ok(library) }
    }
}

fn file_of(address: *const c_void) -> Option<PathBuf> {
    crate::loader::file_of(address).map(|path| OsStr::from_bytes(path.to_bytes()).into())
}

/// # Safety
/// It is null, or a C string that outlives the result.
unsafe fn text<'a>(start: *const c_char) -> Option<&'a OsStr> {
    // SAFETY: promised by the caller.
    (!start.is_null()).then(|| OsStr::from_bytes(unsafe { CStr::from_ptr(start) }.to_bytes()))
}
