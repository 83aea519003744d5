//! How the library makes itself known, through the environment, to the GPU runtime and to its copies.

use std::ffi::{CStr, CString, OsStr, OsString, c_char, c_int, c_void};
use std::mem::MaybeUninit;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::ptr::NonNull;

use rtl_run::gpu_runtime::{self, KEEP_OTHER_TOOLS, NO_QUEUE_INTERPOSITION, is_same_file, tools};

use super::Session;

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
        for (variable, value) in gpu_runtime::variables(&path) {
            set(variable, &value);
        }
    }
}

/// Called just before rocprofiler-sdk and the runtime read these, which the program may have changed.
pub fn override_sdk_variables(session: &Session) {
    let (interposition, off) = NO_QUEUE_INTERPOSITION;
    let is_off =
        |value: &OsString| ["0", "false", "off", "no"].iter().any(|it| value.eq_ignore_ascii_case(it));
    if let Some(value) = std::env::var_os(interposition).filter(|value| !is_off(value)) {
        session.warn(format_args!(
            "{interposition}={} would hang a traced program, so it is now {off}",
            value.display()
        ));
    }
    for (variable, value) in [KEEP_OTHER_TOOLS, NO_QUEUE_INTERPOSITION] {
        if std::env::var_os(variable).is_none_or(|now| now != value) {
            set(variable, value.as_ref());
        }
    }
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
