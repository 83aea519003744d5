//! How the library makes itself known, through the environment, to the GPU runtime and to its copies.

use std::ffi::{CStr, CString, OsStr, OsString, c_char, c_int, c_void};
use std::mem::MaybeUninit;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::ptr::NonNull;

const TOOLS: &str = "HSA_TOOLS_LIB";
/// The path of the copy that does the tracing. Private.
const TRACER: &str = "RTL_TRACER";

/// This copy of the library.
pub struct Library {
    /// As the loader knows it, which may be relative.
    loaded_as: CString,
}

/// Another copy that is loaded, as a handle for `dlsym`.
pub struct OtherCopy(NonNull<c_void>);

// SAFETY: a `dlopen` handle belongs to no thread, and this one is never closed.
unsafe impl Send for OtherCopy {}
// SAFETY: as above.
unsafe impl Sync for OtherCopy {}

impl OtherCopy {
    pub fn symbol(&self, name: &CStr) -> *mut c_void {
        // SAFETY: the handle is open, and the name is a C string.
        unsafe { libc::dlsym(self.0.as_ptr(), name.as_ptr()) }
    }
}

impl Library {
    pub fn this() -> Option<Self> {
        let mut info = MaybeUninit::<libc::Dl_info>::zeroed();
        // SAFETY: `info` is valid to write, and its name is a C string that the loader keeps.
        unsafe {
            let found = libc::dladdr(Self::this as *const c_void, info.as_mut_ptr()) != 0;
            let name = info.assume_init().dli_fname;
            (found && !name.is_null()).then(|| Self { loaded_as: CStr::from_ptr(name).into() })
        }
    }

    fn path(&self) -> PathBuf {
        let path = Path::new(OsStr::from_bytes(self.loaded_as.to_bytes()));
        std::path::absolute(path).unwrap_or_else(|_| path.into())
    }

    /// Whether `HSA_TOOLS_LIB` names this library, or a copy of it.
    pub fn is_a_tool() -> bool {
        let tools = tools();
        let Some(path) = (!tools.is_empty()).then(Self::this).flatten().map(|it| it.path()) else {
            return false;
        };
        tools.iter().any(|tool| tool.file_name() == path.file_name() || is_same_file(tool, &path))
    }

    /// The copy that traces this process already, if it is not this one.
    pub fn other_copy(&self) -> Option<OtherCopy> {
        // Never this one: opening it would run its constructor, which may be waiting for this answer.
        let is_other =
            |tracer: &OsString| *tracer != self.path() && !is_same_file(tracer.as_ref(), &self.path());
        let name = CString::new(std::env::var_os(TRACER).filter(is_other)?.into_vec()).ok()?;
        // SAFETY: the name is a C string, and with RTLD_NOLOAD nothing is loaded.
        let handle = unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
        forget_loader_error();
        NonNull::new(handle).map(OtherCopy)
    }

    /// Makes this copy the tracer, and has the runtime load it beside the user's own tools.
    pub fn announce(&self) {
        let path = self.path();
        set(TRACER, path.as_os_str());
        let is_this =
            |tool: &PathBuf| Some(tool.as_os_str()) == path.file_name() || is_same_file(tool, &path);
        if !tools().iter().any(is_this) {
            let mut list = Vec::new();
            for &byte in path.as_os_str().as_bytes() {
                list.extend(b" \"\\".contains(&byte).then_some(b'\\'));
                list.push(byte);
            }
            // The first tool is the last to see a packet, so none can then take our signal out of it.
            if let Some(others) = std::env::var_os(TOOLS).filter(|others| !others.is_empty()) {
                list.extend([b" ", others.as_bytes()].concat());
            }
            set(TOOLS, OsStr::from_bytes(&list));
        }
        // Without this, a runtime that finds a rocprofiler-sdk tool loads no other, and says nothing.
        const KEEP_CLASSIC_TOOLS: &str = "HSA_TOOLS_ROCPROFILER_V1_TOOLS";
        if std::env::var_os(KEEP_CLASSIC_TOOLS).is_none() {
            set(KEEP_CLASSIC_TOOLS, OsStr::new("1"));
        }
    }
}

/// The entries of `HSA_TOOLS_LIB`, split as the runtime does: at spaces, with quotes and backslashes.
fn tools() -> Vec<PathBuf> {
    let mut bytes = std::env::var_os(TOOLS).unwrap_or_default().into_vec().into_iter();
    let (mut tools, mut tool, mut quoted) = (Vec::new(), Vec::new(), false);
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => quoted = !quoted,
            b'\\' => tool.extend(bytes.next()),
            b' ' if !quoted => tools.push(std::mem::take(&mut tool)),
            _ => tool.push(byte),
        }
    }
    tools
        .into_iter()
        .chain([tool])
        .filter(|it| !it.is_empty())
        .map(|it| OsString::from_vec(it).into())
        .collect()
}

fn is_same_file(a: &Path, b: &Path) -> bool {
    let identity = |path: &Path| path.metadata().ok().map(|it| (it.dev(), it.ino()));
    identity(a).is_some_and(|a| Some(a) == identity(b))
}

/// Sets a variable with the C library's own `setenv`. Bash defines another, which must not be called
/// before its `main`.
pub fn set(variable: &str, value: &OsStr) {
    type SetEnv = unsafe extern "C" fn(*const c_char, *const c_char, c_int) -> c_int;
    let (Ok(variable), Ok(value)) = (CString::new(variable), CString::new(value.as_bytes())) else { return };
    // SAFETY: `setenv` has this type, and gets C strings. It can race with another thread's `getenv`
    // only if the library is loaded into a running program, and the runtime has no other way in.
    unsafe {
        let next = std::mem::transmute::<*mut c_void, Option<SetEnv>>(libc::dlsym(
            libc::RTLD_NEXT,
            c"setenv".as_ptr(),
        ));
        forget_loader_error();
        next.unwrap_or(libc::setenv)(variable.as_ptr(), value.as_ptr(), 1);
    }
}

/// So that the program's next `dlerror` does not report a look-up of ours.
pub fn forget_loader_error() {
    // SAFETY: `dlerror` has no preconditions.
    unsafe { libc::dlerror() };
}
