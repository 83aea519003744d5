//! The `hsa_core_api` and `hsa_api` domains. These wrappers go in front of the tracer's other hooks.

use std::ffi::{CStr, c_char, c_void};

use rtl_settings::{Domain, Domains};

use crate::inject::hsa::types::{Dim3, PitchedPointer, QueueDescriptor, QueueErrorHandler, RawQueue, Status};
use crate::inject::hsa::{Agent, Executable, Layer, Signal, Tables, slots};
use crate::recorder::calls::{self, Function};
use crate::recorder::catch_panic;

static BELOW: Layer = Layer::new();

/// An argument, as the journal holds it.
trait Word: Copy {
    fn word(self) -> u64;
}

macro_rules! words {
    ($($type:ty: $value:ident => $word:expr;)*) => {$(
        impl Word for $type {
            fn word(self) -> u64 {
                let $value = self;
                $word
            }
        }
    )*};
}

words! {
    u32: it => it.into();
    u64: it => it;
    usize: it => it as u64;
    i32: it => it as u64;
    i64: it => it as u64;
    Agent: it => it.0;
    Signal: it => it.0;
    Executable: it => it.0;
}

impl<T> Word for *mut T {
    fn word(self) -> u64 {
        self.addr() as u64
    }
}

#[inline]
fn recorded<R, const N: usize>(function: &Function, words: [u64; N], call: impl FnOnce() -> R) -> R {
    let begun =
        catch_panic(None, || calls::begin(function, words.map(u64::to_le_bytes).as_flattened(), None));
    let result = call();
    if let Some(stamp) = begun {
        catch_panic((), || calls::end(stamp.time_ns));
    }
    result
}

const fn c_text(text: &'static str) -> &'static CStr {
    match CStr::from_bytes_with_nul(text.as_bytes()) {
        Ok(text) => text,
        Err(_) => panic!("not a C string"),
    }
}

/// Each row is a function, and then the arguments to record, with the format of each.
macro_rules! wrap {
    ($tables:ident, $domain:expr; $(
        $name:ident($($parameter:ident: $type:ty),*) -> $result:ty
            => $first:ident $first_format:literal $(, $shown:ident $format:literal)*;
    )*) => {$({
        unsafe extern "C" fn wrapper($($parameter: $type),*) -> $result {
            const TEMPLATE: &str = concat!(
                stringify!($first), "=", $first_format, $(", ", stringify!($shown), "=", $format,)* "\0"
            );
            static FUNCTION: Function =
                Function::new($domain, c_text(concat!(stringify!($name), "\0")), c_text(TEMPLATE));
            // SAFETY: passed on.
            let call = || unsafe { BELOW.get(slots::$name)($($parameter),*) };
            recorded(&FUNCTION, [$first.word() $(, $shown.word())*], call)
        }
        $tables.hook(slots::$name, wrapper);
    })*};
}

type Pointer = *mut c_void;
type Queue = *mut RawQueue;

pub fn install(tables: &Tables, domains: Domains) {
    BELOW.capture(tables);
    if domains.contains(Domain::HsaCoreApi) {
        wrap_core(tables);
    }
    if domains.contains(Domain::HsaApi) {
        wrap_extensions(tables);
    }
}

fn wrap_core(tables: &Tables) {
    wrap! { tables, Domain::HsaCoreApi;
        hsa_queue_create(agent: Agent, size: u32, kind: u32, on_error: QueueErrorHandler, data: Pointer,
            private_bytes: u32, group_bytes: u32, queue: *mut Queue) -> Status
            => agent "{x}", size "{u}", kind "{multi|single|cooperative}";
        hsa_queue_destroy(queue: Queue) -> Status => queue "{x}";
        hsa_queue_inactivate(queue: Queue) -> Status => queue "{x}";
        hsa_memory_allocate(region: u64, bytes: usize, ptr: *mut Pointer) -> Status
            => region "{x}", bytes "{u}";
        hsa_memory_free(ptr: Pointer) -> Status => ptr "{x}";
        hsa_memory_register(ptr: Pointer, bytes: usize) -> Status => ptr "{x}", bytes "{u}";
        hsa_memory_deregister(ptr: Pointer, bytes: usize) -> Status => ptr "{x}", bytes "{u}";
        hsa_memory_copy(dst: Pointer, src: Pointer, bytes: usize) -> Status
            => dst "{x}", src "{x}", bytes "{u}";
        hsa_signal_wait_relaxed(signal: Signal, condition: u32, value: i64, timeout: u64, how: u32) -> i64
            => signal "{x}", condition "{eq|ne|lt|gte}", value "{d}";
        hsa_signal_wait_scacquire(signal: Signal, condition: u32, value: i64, timeout: u64, how: u32) -> i64
            => signal "{x}", condition "{eq|ne|lt|gte}", value "{d}";
        hsa_code_object_reader_create_from_file(file: i32, reader: *mut u64) -> Status => file "{d}";
        hsa_code_object_reader_create_from_memory(ptr: Pointer, bytes: usize, reader: *mut u64) -> Status
            => ptr "{x}", bytes "{u}";
        hsa_executable_create_alt(profile: u32, rounding: u32, options: *const c_char,
            executable: *mut Executable) -> Status => profile "{base|full}";
        hsa_executable_load_agent_code_object(executable: Executable, agent: Agent, reader: u64,
            options: *const c_char, loaded: Pointer) -> Status => executable "{x}", agent "{x}";
        hsa_executable_freeze(executable: Executable, options: *const c_char) -> Status => executable "{x}";
        hsa_executable_destroy(executable: Executable) -> Status => executable "{x}";
    }
}

fn wrap_extensions(tables: &Tables) {
    wrap! { tables, Domain::HsaApi;
        hsa_amd_queue_create(agent: Agent, descriptors: *mut QueueDescriptor, count: u32) -> Status
            => agent "{x}", count "{u}";
        hsa_amd_queue_set_priority(queue: Queue, priority: u32) -> Status
            => queue "{x}", priority "{low|normal|high}";
        hsa_amd_queue_cu_set_mask(queue: Queue, bits: u32, mask: *const u32) -> Status
            => queue "{x}", bits "{u}";
        hsa_amd_memory_pool_allocate(pool: u64, bytes: usize, flags: u32, ptr: *mut Pointer) -> Status
            => pool "{x}", bytes "{u}";
        hsa_amd_memory_pool_free(ptr: Pointer) -> Status => ptr "{x}";
        hsa_amd_agents_allow_access(agents: u32, list: *const Agent, flags: *const u32, ptr: Pointer)
            -> Status => ptr "{x}", agents "{u}";
        hsa_amd_memory_lock(ptr: Pointer, bytes: usize, list: *mut Agent, agents: i32, locked: *mut Pointer)
            -> Status => ptr "{x}", bytes "{u}";
        hsa_amd_memory_lock_to_pool(ptr: Pointer, bytes: usize, list: *mut Agent, agents: i32, pool: u64,
            flags: u32, locked: *mut Pointer) -> Status => ptr "{x}", bytes "{u}";
        hsa_amd_memory_unlock(ptr: Pointer) -> Status => ptr "{x}";
        hsa_amd_memory_fill(ptr: Pointer, value: u32, words: usize) -> Status
            => ptr "{x}", value "{x}", words "{u}";
        hsa_amd_memory_async_copy(dst: Pointer, dst_agent: Agent, src: Pointer, src_agent: Agent,
            bytes: usize, waits: u32, wait_for: *const Signal, signal: Signal) -> Status
            => dst "{x}", src "{x}", bytes "{u}";
        hsa_amd_memory_async_copy_on_engine(dst: Pointer, dst_agent: Agent, src: Pointer, src_agent: Agent,
            bytes: usize, waits: u32, wait_for: *const Signal, signal: Signal, engine: u32, force: bool)
            -> Status => dst "{x}", src "{x}", bytes "{u}", engine "{x}";
        hsa_amd_memory_async_copy_rect(dst: *const PitchedPointer, dst_offset: *const Dim3,
            src: *const PitchedPointer, src_offset: *const Dim3, extent: *const Dim3, agent: Agent, kind: u32,
            waits: u32, wait_for: *const Signal, signal: Signal) -> Status
            => agent "{x}", kind "{HostToHost|HostToDevice|DeviceToHost|DeviceToDevice}";
        hsa_amd_memory_async_batch_copy(list: Pointer, copies: u32, waits: u32, wait_for: *const Signal)
            -> Status => copies "{u}";
        hsa_amd_signal_wait_any(signals: u32, list: *mut Signal, conditions: *mut u32, values: *mut i64,
            timeout: u64, how: u32, seen: *mut i64) -> u32 => signals "{u}";
    }
}
