//! A wrapped function, and the macros that make one of each row of the table.

use core::ffi::{CStr, c_void};
use core::sync::atomic::AtomicPtr;

use crate::arguments::Kind;
use crate::tracer::Declaration;

/// Each atomic is a value that needs nothing else to be visible, so all are relaxed.
#[repr(C)]
pub struct Function {
    /// Where the stub jumps: to `call::enter`, or to the real function once the domain proves off.
    /// It must come first.
    pub entry: AtomicPtr<c_void>,
    /// NULL until the first call.
    pub real: AtomicPtr<c_void>,
    pub stub: unsafe extern "C" fn(),
    pub symbol: &'static CStr,
    pub declaration: Declaration,
    pub kinds: &'static [Kind],
    pub word_count: usize,
    pub on_null_stream: bool,
    /// The null stream stands for the calling thread's own.
    pub per_thread: bool,
}

macro_rules! functions {
    ($($domain:ident {$(
        $name:ident $version:literal $(/ $second:ident $second_version:literal)?
            ($($parameters:tt)*) $(on $stream:ident)?;
    )*})*) => {
        pub static FUNCTIONS: &[&[&crate::function::Function]] = &[$($(
            symbols!([$name $version $($second $second_version)?] ($name $domain ($($parameters)*) $($stream)?)),
        )*)*];
    };
}

macro_rules! symbols {
    ([$($symbol:ident $version:literal)+] $row:tt) => {
        &[$(function!($symbol $version $row)),+]
    };
}

macro_rules! function {
    ($symbol:ident $version:literal ($name:ident $domain:ident ($($parameter:tt: $kind:tt),*) $($stream:ident)?)) => {{
        use core::sync::atomic::{AtomicPtr, AtomicU64};
        use crate::arguments::{Kind, count_words, joined};

        #[unsafe(naked)]
        unsafe extern "C" fn stub() {
            core::arch::naked_asm!(
                concat!(".globl \"", stringify!($symbol), "@", $version, "\""),
                concat!(".type \"", stringify!($symbol), "@", $version, "\", @function"),
                concat!("\"", stringify!($symbol), "@", $version, "\":"),
                "lea r11, [rip + {function}]",
                "jmp qword ptr [r11]",
                function = sym FUNCTION,
            )
        }

        const KINDS: &[Kind] = &[$(Kind::$kind),*];
        const SYMBOL: &[u8] = concat!(stringify!($symbol), "\0").as_bytes();
        static FUNCTION: crate::function::Function = crate::function::Function {
            entry: AtomicPtr::new(crate::call::enter as *mut _),
            real: AtomicPtr::new(core::ptr::null_mut()),
            stub,
            symbol: match core::ffi::CStr::from_bytes_with_nul(SYMBOL) {
                Ok(symbol) => symbol,
                Err(_) => unreachable!(),
            },
            declaration: crate::tracer::Declaration {
                state: AtomicU64::new(0),
                domain: crate::tracer::Domain::$domain,
                name: concat!(stringify!($name), "\0").as_ptr().cast(),
                template: joined(concat!($(template!($parameter $kind),)* "\0")).as_ptr().cast(),
            },
            kinds: KINDS,
            word_count: count_words(KINDS),
            on_null_stream: !stringify!($($stream)?).is_empty(),
            per_thread: matches!(SYMBOL, [.., b'_', b's', b'p', b't', 0]),
        };
        &FUNCTION
    }};
}
