//! A process may hold two copies of this library, say one linked and one in a Python package. The
//! second passes every call on to the first, so that there is one set of ranges and one trace.

use std::ffi::{CStr, c_int, c_void};
use std::sync::OnceLock;

use super::Name;
use super::callback::Callback;
use crate::recorder::{Role, role};

macro_rules! functions {
    ($($field:ident = $symbol:literal ($($argument:ty),*) $(-> $result:ty)?;)*) => {
        pub(super) struct Functions {
            $(pub $field: extern "C" fn($($argument),*) $(-> $result)?,)*
        }

        impl Functions {
            fn find(symbol: impl Fn(&CStr) -> *mut c_void) -> Option<Self> {
                Some(Self {$(
                    // SAFETY: the other copy is a release of this library, whose C ABI never changes.
                    $field: unsafe {
                        std::mem::transmute::<*mut c_void, Option<extern "C" fn($($argument),*) $(-> $result)?>>(
                            symbol($symbol),
                        )
                    }?,
                )*})
            }
        }
    };
}

functions! {
    mark = c"roctxMarkA" (Name);
    push = c"roctxRangePushA" (Name) -> c_int;
    pop = c"roctxRangePop" () -> c_int;
    start = c"roctxRangeStartA" (Name) -> u64;
    stop = c"roctxRangeStop" (u64);
    register = c"roctxRegisterTracerCallback" (Option<Callback>);
    pause = c"roctxProfilerPause" (u64) -> c_int;
    resume = c"roctxProfilerResume" (u64) -> c_int;
    name_thread = c"roctxNameOsThread" (Name) -> c_int;
    name_agent = c"roctxNameHsaAgent" (Name, *const c_void) -> c_int;
    name_device = c"roctxNameHipDevice" (Name, c_int) -> c_int;
    name_stream = c"roctxNameHipStream" (Name, *const c_void) -> c_int;
}

/// The functions of the copy that traces, if that is another.
#[inline(always)]
pub(super) fn tracer() -> Option<&'static Functions> {
    if matches!(role(), Role::Forwarding(_)) { find() } else { None }
}

/// Looks the functions up now, since a roctx call may come at a moment when `dlsym` must not be called.
pub fn prepare() {
    tracer();
}

#[cold]
fn find() -> Option<&'static Functions> {
    static FUNCTIONS: OnceLock<Option<Functions>> = OnceLock::new();
    let Role::Forwarding(other) = role() else { return None };
    FUNCTIONS.get_or_init(|| Functions::find(|name| other.symbol(name))).as_ref()
}
