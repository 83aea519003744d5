//! Thread-local values that are found without `__tls_get_addr`, which `thread_local!` calls in a shared
//! library. That function calls `realloc` and `free` once the program has loaded more libraries.
//!
//! A TLS descriptor is a fixed offset wherever the loader has static room: always for a library that is
//! linked or preloaded, and mostly for one that is opened later. Where it has none, `dlopen` still succeeds,
//! which it would not with the initial-exec model.

/// `zeroed_thread_local!(fn with_name: Type = "symbol")` defines a function that lends a closure the calling
/// thread's value. That begins as zeros, and is never dropped.
#[macro_export]
macro_rules! zeroed_thread_local {
    ($visibility:vis fn $name:ident: $type:ty = $symbol:literal) => {
        ::std::arch::global_asm!(
            ".pushsection .tbss,\"awT\",@nobits",
            concat!(".globl ", $symbol),
            concat!(".hidden ", $symbol),
            ".balign {align}",
            concat!($symbol, ": .zero {size}"),
            ".popsection",
            align = const align_of::<$type>(),
            size = const size_of::<$type>(),
        );

        #[inline(always)]
        $visibility fn $name<T>(work: impl FnOnce(&$type) -> T) -> T
        where
            $type: ::zerocopy::FromZeros,
        {
            let address: *const $type;
            // SAFETY: this is the ABI's sequence. The loader's function should keep all other registers,
            // but before glibc 2.40 its slow path does not.
            unsafe {
                ::std::arch::asm!(
                    concat!("leaq ", $symbol, "@tlsdesc(%rip), %rax"),
                    concat!("call *", $symbol, "@tlscall(%rax)"),
                    "addq %fs:0, %rax",
                    out("rax") address,
                    clobber_abi("C"),
                    options(att_syntax, pure, nomem),
                );
            }
            // SAFETY: zeros are a valid value, and it lasts as long as this thread runs.
            work(unsafe { &*address })
        }
    };
}
