//! The functions that the tracer calls or hooks: their place in the tables, and their types.

// The constants are named as the functions are, so that either can be searched for.
#![allow(non_upper_case_globals)]

use std::ffi::{c_char, c_void};

use super::table::{Slot, Table};
use super::types::{
    Dim3, InterceptHandler, PitchedPointer, QueueDescriptor, QueueErrorHandler, RawQueue, ScratchEvent,
    Status, Times,
};
use super::{Agent, Executable, Signal, Symbol};

/// A slot, with the sizes of its result and arguments, for the check against AMD's headers.
#[cfg(test)]
#[allow(dead_code)]
pub struct Declared {
    pub table: Table,
    pub index: usize,
    pub name: &'static str,
    pub sizes: &'static [usize],
}

macro_rules! slots {
    ($($table:ident { $($name:ident = $index:literal: fn($($argument:ty),*) -> $result:ty;)* })*) => {
        $($(
            pub const $name: Slot<unsafe extern "C" fn($($argument),*) -> $result> =
                // SAFETY: a test compares the index and the type with AMD's headers.
                unsafe { Slot::new(Table::$table, $index, stringify!($name)) };
        )*)*

        #[cfg(test)]
        #[allow(dead_code)]
        pub const DECLARED: &[Declared] = &[$($(Declared {
            table: Table::$table,
            index: $index,
            name: stringify!($name),
            sizes: &[size_of::<$result>(), $(size_of::<$argument>()),*],
        },)*)*];
    };
}

type Queue = *mut RawQueue;
type Pointer = *mut c_void;
/// A region, pool or code object reader.
type Handle = u64;
type AgentVisitor = unsafe extern "C" fn(Agent, Pointer) -> Status;
type PoolVisitor = unsafe extern "C" fn(Handle, Pointer) -> Status;
type SymbolVisitor = unsafe extern "C" fn(Executable, Symbol, Pointer) -> Status;

slots! {
    Core {
        hsa_init = 0: fn() -> Status;
        hsa_shut_down = 1: fn() -> Status;
        hsa_iterate_agents = 5: fn(AgentVisitor, Pointer) -> Status;
        hsa_agent_get_info = 6: fn(Agent, u32, Pointer) -> Status;
        hsa_queue_create = 7: fn(Agent, u32, u32, QueueErrorHandler, Pointer, u32, u32, *mut Queue) -> Status;
        hsa_queue_destroy = 9: fn(Queue) -> Status;
        hsa_queue_inactivate = 10: fn(Queue) -> Status;
        hsa_queue_store_write_index_relaxed = 15: fn(Queue, u64) -> ();
        hsa_queue_store_write_index_screlease = 16: fn(Queue, u64) -> ();
        hsa_queue_cas_write_index_scacq_screl = 17: fn(Queue, u64, u64) -> u64;
        hsa_queue_cas_write_index_scacquire = 18: fn(Queue, u64, u64) -> u64;
        hsa_queue_cas_write_index_relaxed = 19: fn(Queue, u64, u64) -> u64;
        hsa_queue_cas_write_index_screlease = 20: fn(Queue, u64, u64) -> u64;
        hsa_queue_add_write_index_scacq_screl = 21: fn(Queue, u64) -> u64;
        hsa_queue_add_write_index_scacquire = 22: fn(Queue, u64) -> u64;
        hsa_queue_add_write_index_relaxed = 23: fn(Queue, u64) -> u64;
        hsa_queue_add_write_index_screlease = 24: fn(Queue, u64) -> u64;
        hsa_memory_register = 31: fn(Pointer, usize) -> Status;
        hsa_memory_deregister = 32: fn(Pointer, usize) -> Status;
        hsa_memory_allocate = 33: fn(Handle, usize, *mut Pointer) -> Status;
        hsa_memory_free = 34: fn(Pointer) -> Status;
        hsa_memory_copy = 35: fn(Pointer, Pointer, usize) -> Status;
        hsa_signal_destroy = 38: fn(Signal) -> Status;
        hsa_signal_store_relaxed = 41: fn(Signal, i64) -> ();
        hsa_signal_store_screlease = 42: fn(Signal, i64) -> ();
        hsa_signal_wait_relaxed = 43: fn(Signal, u32, i64, u64, u32) -> i64;
        hsa_signal_wait_scacquire = 44: fn(Signal, u32, i64, u64, u32) -> i64;
        hsa_executable_destroy = 84: fn(Executable) -> Status;
        hsa_executable_freeze = 86: fn(Executable, *const c_char) -> Status;
        hsa_executable_symbol_get_info = 93: fn(Symbol, u32, Pointer) -> Status;
        hsa_executable_iterate_symbols = 94: fn(Executable, SymbolVisitor, Pointer) -> Status;
        hsa_system_get_major_extension_table = 98: fn(u16, u16, usize, Pointer) -> Status;
        hsa_signal_silent_store_relaxed = 102: fn(Signal, i64) -> ();
        hsa_signal_silent_store_screlease = 103: fn(Signal, i64) -> ();
        hsa_code_object_reader_create_from_file = 115: fn(i32, *mut Handle) -> Status;
        hsa_code_object_reader_create_from_memory = 116: fn(Pointer, usize, *mut Handle) -> Status;
        hsa_executable_create_alt = 118: fn(u32, u32, *const c_char, *mut Executable) -> Status;
        hsa_executable_load_agent_code_object = 120:
            fn(Executable, Agent, Handle, *const c_char, Pointer) -> Status;
    }
    AmdExt {
        hsa_amd_profiling_set_profiler_enabled = 2: fn(Queue, i32) -> Status;
        hsa_amd_profiling_async_copy_enable = 3: fn(bool) -> Status;
        hsa_amd_profiling_get_dispatch_time = 4: fn(Agent, Signal, *mut Times) -> Status;
        hsa_amd_profiling_get_async_copy_time = 5: fn(Signal, *mut Times) -> Status;
        hsa_amd_profiling_convert_tick_to_system_domain = 6: fn(Agent, u64, *mut u64) -> Status;
        hsa_amd_async_function = 8: fn(unsafe extern "C" fn(Pointer), Pointer) -> Status;
        hsa_amd_signal_wait_any = 9: fn(u32, *mut Signal, *mut u32, *mut i64, u64, u32, *mut i64) -> u32;
        hsa_amd_queue_cu_set_mask = 10: fn(Queue, u32, *const u32) -> Status;
        hsa_amd_memory_pool_get_info = 11: fn(Handle, u32, Pointer) -> Status;
        hsa_amd_agent_iterate_memory_pools = 12: fn(Agent, PoolVisitor, Pointer) -> Status;
        hsa_amd_memory_pool_allocate = 13: fn(Handle, usize, u32, *mut Pointer) -> Status;
        hsa_amd_memory_pool_free = 14: fn(Pointer) -> Status;
        hsa_amd_memory_async_copy = 15:
            fn(Pointer, Agent, Pointer, Agent, usize, u32, *const Signal, Signal) -> Status;
        hsa_amd_memory_async_copy_on_engine = 16:
            fn(Pointer, Agent, Pointer, Agent, usize, u32, *const Signal, Signal, u32, bool) -> Status;
        hsa_amd_agents_allow_access = 19: fn(u32, *const Agent, *const u32, Pointer) -> Status;
        hsa_amd_memory_lock = 22: fn(Pointer, usize, *mut Agent, i32, *mut Pointer) -> Status;
        hsa_amd_memory_unlock = 23: fn(Pointer) -> Status;
        hsa_amd_memory_fill = 24: fn(Pointer, u32, usize) -> Status;
        hsa_amd_pointer_info = 28: fn(*const c_void, Pointer, *const c_void, *mut u32, *mut *mut Agent) -> Status;
        hsa_amd_signal_create = 33: fn(i64, u32, *const Agent, u64, *mut Signal) -> Status;
        hsa_amd_queue_intercept_create = 37:
            fn(Agent, u32, u32, QueueErrorHandler, Pointer, u32, u32, *mut Queue) -> Status;
        hsa_amd_queue_intercept_register = 38: fn(Queue, InterceptHandler, Pointer) -> Status;
        hsa_amd_queue_set_priority = 39: fn(Queue, u32) -> Status;
        hsa_amd_memory_async_copy_rect = 40:
            fn(*const PitchedPointer, *const Dim3, *const PitchedPointer, *const Dim3, *const Dim3,
               Agent, u32, u32, *const Signal, Signal) -> Status;
        hsa_amd_memory_lock_to_pool = 42:
            fn(Pointer, usize, *mut Agent, i32, Handle, u32, *mut Pointer) -> Status;
        hsa_amd_queue_get_info = 68: fn(Queue, u32, Pointer) -> Status;
        hsa_amd_signal_wait_all = 71: fn(u32, *mut Signal, *mut u32, *mut i64, u64, u32, *mut i64) -> u32;
        hsa_amd_counted_queue_acquire = 76:
            fn(Agent, u32, u32, QueueErrorHandler, Pointer, u64, *mut Queue) -> Status;
        hsa_amd_memory_async_batch_copy = 78: fn(Pointer, u32, u32, *const Signal) -> Status;
        hsa_amd_queue_create = 86: fn(Agent, *mut QueueDescriptor, u32) -> Status;
    }
    Tools {
        hsa_amd_tool_scratch_event_alloc_start = 0: fn(*const ScratchEvent) -> Status;
        hsa_amd_tool_scratch_event_alloc_end = 1: fn(*const ScratchEvent) -> Status;
        hsa_amd_tool_scratch_event_free_start = 2: fn(*const ScratchEvent) -> Status;
        hsa_amd_tool_scratch_event_free_end = 3: fn(*const ScratchEvent) -> Status;
        hsa_amd_tool_scratch_event_async_reclaim_start = 4: fn(*const ScratchEvent) -> Status;
        hsa_amd_tool_scratch_event_async_reclaim_end = 5: fn(*const ScratchEvent) -> Status;
    }
}
