//! Finds the machine's HIP, and the few functions of it that the checks call.

use std::env;
use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::mem::{MaybeUninit, transmute};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};

/// A stream, an event, a graph or an address, which only HIP looks into.
pub type Handle = usize;
pub type Callback = extern "C" fn(stream: Handle, status: c_int, data: *mut c_void);

const FILE_NAMES: [&str; 4] = ["libamdhip64.so", "libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"];

pub struct Hip {
    library: *mut c_void,
}

// SAFETY: the library is never closed, and its functions may be called from any thread.
unsafe impl Sync for Hip {}

macro_rules! functions {
    ($($name:ident($($parameter:ident: $type:ty),*);)*) => {
        #[expect(non_snake_case, reason = "these are HIP's names")]
        impl Hip {$(
            /// # Safety
            /// As HIP's function of this name demands.
            pub unsafe fn $name(&self, $($parameter: $type),*) -> Result<()> {
                let address = self.symbol(stringify!($name))?;
                // SAFETY: this is its signature in every release; the rest is the caller's promise.
                let status = unsafe {
                    transmute::<*mut c_void, unsafe extern "C" fn($($type),*) -> c_int>(address)($($parameter),*)
                };
                self.check(stringify!($name), status)
            }
        )*}
    };
}

functions! {
    hipRuntimeGetVersion(version: &mut c_int);
    hipGetDeviceCount(count: &mut c_int);
    hipDeviceGetName(name: *mut u8, bytes: c_int, device: c_int);
    hipSetDevice(device: c_int);
    hipMalloc(address: &mut Handle, bytes: usize);
    hipHostMalloc(address: &mut Handle, bytes: usize, flags: c_uint);
    hipMemsetAsync(address: Handle, value: c_int, bytes: usize, stream: Handle);
    hipMemcpyAsync(to: Handle, from: Handle, bytes: usize, kind: c_int, stream: Handle);
    hipStreamCreate(stream: &mut Handle);
    hipStreamAddCallback(stream: Handle, callback: Callback, data: *mut c_void, flags: c_uint);
    hipStreamSynchronize(stream: Handle);
    hipStreamBeginCapture(stream: Handle, mode: c_int);
    hipStreamEndCapture(stream: Handle, graph: &mut Handle);
    hipGraphInstantiate(executable: &mut Handle, graph: Handle, node: Handle, log: Handle, log_bytes: usize);
    hipGraphLaunch(executable: Handle, stream: Handle);
    hipEventCreate(event: &mut Handle);
    hipEventRecord(event: Handle, stream: Handle);
    hipEventElapsedTime(milliseconds: &mut f32, start: Handle, stop: Handle);
}

impl Hip {
    pub fn load(given: Option<&Path>) -> Result<Self> {
        if let Some(path) = given {
            // Without a slash, the loader would search for it.
            return Self::open(&if path.exists() { std::path::absolute(path)? } else { path.into() });
        }
        let by_variable =
            env::var_os("ROCM_PATH").filter(|it| !it.is_empty()).map(|it| Path::new(&it).join("lib"));
        let folders = by_variable.into_iter().chain([PathBuf::new(), "/opt/rocm/lib".into()]);
        let mut broken = None;
        for path in folders.flat_map(|folder| FILE_NAMES.map(|name| folder.join(name))) {
            match Self::open(&path) {
                Ok(hip) => return Ok(hip),
                // A library that is there and cannot be loaded says more than those that are not there.
                Err(error) if !error.to_string().starts_with(&format!("{}: cannot open", path.display())) => {
                    broken.get_or_insert(error);
                }
                Err(_) => {}
            }
        }
        Err(broken.unwrap_or_else(|| {
            anyhow!("there is no libamdhip64.so in ROCM_PATH, the loader's path or /opt/rocm")
        }))
    }

    fn open(path: &Path) -> Result<Self> {
        let path = CString::new(path.as_os_str().as_bytes())?;
        // SAFETY: the path is a C string, and a failure leaves a message that is copied at once.
        unsafe {
            let library = libc::dlopen(path.as_ptr(), libc::RTLD_NOW | libc::RTLD_GLOBAL);
            if library.is_null() {
                bail!("{}", CStr::from_ptr(libc::dlerror()).to_string_lossy());
            }
            Ok(Self { library })
        }
    }

    /// The file that the loader chose.
    pub fn path(&self) -> Result<PathBuf> {
        let (address, mut info) = (self.symbol("hipRuntimeGetVersion")?, MaybeUninit::uninit());
        // SAFETY: the address lies in a loaded library, so `dladdr` fills `info` and names its file.
        let file = unsafe {
            libc::dladdr(address, info.as_mut_ptr());
            CStr::from_ptr(info.assume_init().dli_fname)
        };
        let file = Path::new(std::ffi::OsStr::from_bytes(file.to_bytes()));
        Ok(file.canonicalize().unwrap_or_else(|_| file.into()))
    }

    fn symbol(&self, name: &str) -> Result<*mut c_void> {
        let c_name = CString::new(name)?;
        // SAFETY: the library is open, and the name is a C string.
        let address = unsafe { libc::dlsym(self.library, c_name.as_ptr()) };
        Some(address).filter(|it| !it.is_null()).with_context(|| format!("the library has no {name}"))
    }

    fn check(&self, function: &str, status: c_int) -> Result<()> {
        if status == 0 {
            return Ok(());
        }
        let address = self.symbol("hipGetErrorName")?;
        // SAFETY: this is its signature, and it gives a static string for any number.
        let name = unsafe {
            CStr::from_ptr(transmute::<*mut c_void, extern "C" fn(c_int) -> *const c_char>(address)(status))
        };
        bail!("{function} failed with {}", name.to_string_lossy())
    }
}
