//! A wrapped function, and the macros that make one of each row of the table.

use core::ffi::{CStr, c_void};
use core::ptr;
use core::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use crate::arguments::Kind;
use crate::communicator::Queries;
use crate::switches::Switch;
use crate::tracer::Declaration;

pub struct Function {
    /// For the calls that the loader binds. Naming it here keeps its exported stub in the library.
    pub _linked: &'static Route,
    /// For the pointers that `dlsym` hands out, which may be of another copy of the library.
    pub looked_up: &'static Route,
    pub symbol: &'static CStr,
    pub declaration: Declaration,
    pub kinds: &'static [Kind],
    pub word_count: usize,
    pub on_null_stream: bool,
    /// The null stream stands for the calling thread's own.
    pub per_thread: bool,
    pub switch: Option<Switch>,
}

/// A way from a stub to the real function. Each atomic is an address that needs nothing else to be
/// visible, so both are relaxed.
#[repr(C)]
pub struct Route {
    /// Where the stub jumps: to `call::enter`, or to the real function once the domain proves off.
    /// It must come first.
    pub entry: AtomicPtr<c_void>,
    /// NULL until it is first needed.
    pub real: AtomicPtr<c_void>,
    pub stub: unsafe extern "C" fn(),
    pub function: &'static Function,
    pub queries: Queries,
}

impl Route {
    /// Makes `real` the function that it leads to, unless it has one. Returns the one that it has.
    pub fn settle(&self, real: *mut c_void) -> *mut c_void {
        self.real.compare_exchange(ptr::null_mut(), real, Relaxed, Relaxed).err().unwrap_or(real)
    }
}

/// The tracer has put a `hook` of its own in the place of `real`, to follow graphs.
#[unsafe(no_mangle)]
pub extern "C" fn rtl_wrappers_reroute(real: *mut c_void, hook: *mut c_void) {
    for function in crate::wrapped() {
        for route in [function._linked, function.looked_up] {
            let _ = route.real.compare_exchange(real, hook, Relaxed, Relaxed);
            let _ = route.entry.compare_exchange(real, hook, Relaxed, Relaxed);
        }
    }
}

macro_rules! functions {
    ($($domain:ident {$(
        $name:ident $version:literal $(/ $second:ident $second_version:literal)?
            ($($parameters:tt)*) $(on $stream:ident)?;
    )*})*) => {
        pub static FUNCTIONS: &[&[&crate::function::Function]] = &[$($(
            symbols!([$name $version $($second $second_version)?]
                ($name $domain ($($parameters)*) $($stream)?)),
        )*)*];
    };
}

macro_rules! symbols {
    ([$($symbol:ident $version:literal)+] $row:tt) => {
        &[$(function!($symbol $version $row)),+]
    };
}

macro_rules! function {
    ($symbol:ident $version:literal
        ($name:ident $domain:ident ($($parameter:tt: $kind:tt),*) $($stream:ident)?)) => {{
        use crate::arguments::{Kind, count_words, joined};

        const KINDS: &[Kind] = &[$(Kind::$kind),*];
        const SYMBOL: &[u8] = concat!(stringify!($symbol), "\0").as_bytes();
        static FUNCTION: crate::function::Function = crate::function::Function {
            _linked: route!(FUNCTION, concat!("\"", stringify!($symbol), "@", $version, "\"")),
            looked_up: route!(FUNCTION),
            symbol: match core::ffi::CStr::from_bytes_with_nul(SYMBOL) {
                Ok(symbol) => symbol,
                Err(_) => unreachable!(),
            },
            declaration: crate::tracer::Declaration {
                state: core::sync::atomic::AtomicU64::new(0),
                domain: crate::tracer::Domain::$domain,
                name: concat!(stringify!($name), "\0").as_ptr().cast(),
                template: joined(concat!($(template!($parameter $kind),)* "\0")).as_ptr().cast(),
            },
            kinds: KINDS,
            word_count: count_words(KINDS),
            on_null_stream: !stringify!($($stream)?).is_empty(),
            per_thread: matches!(SYMBOL, [.., b'_', b's', b'p', b't', 0]),
            switch: crate::switches::Switch::named(stringify!($name)),
        };
        &FUNCTION
    }};
}

macro_rules! route {
    ($function:ident $(, $export:expr)?) => {{
        #[unsafe(naked)]
        unsafe extern "C" fn stub() {
            core::arch::naked_asm!(
                $(concat!(".globl ", $export, "; .type ", $export, ", @function; ", $export, ":"),)?
                "lea r11, [rip + {route}]",
                "jmp qword ptr [r11]",
                route = sym ROUTE,
            )
        }

        static ROUTE: crate::function::Route = crate::function::Route {
            entry: core::sync::atomic::AtomicPtr::new(crate::call::enter as *mut _),
            real: core::sync::atomic::AtomicPtr::new(core::ptr::null_mut()),
            stub,
            function: &$function,
            queries: crate::communicator::Queries::new(),
        };
        &ROUTE
    }};
}
