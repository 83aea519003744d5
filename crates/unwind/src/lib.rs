//! Walks a thread's native and Python frames, and declares each distinct stack to a journal.
//!
//! The tracer walks the [`CallingThread`]; the sampler walks copies of other processes' stacks. Both
//! are a [`Target`] for the same [`Walker`]. Native frames stay addresses: only `rtl` reads symbols.

mod calling_thread;
mod elf;
mod loader;
mod python;
mod rule;
mod table;
mod walk;

use std::hash::{BuildHasher, Hash};
use std::ops::Range;
use std::path::PathBuf;

pub use crate::calling_thread::CallingThread;
pub use crate::elf::Elf;
pub use crate::loader::{prepare, takes_loader_lock};
pub use crate::python::{Interpreter, Memory};
pub use crate::rule::Registers;
pub use crate::table::StackTable;
pub use crate::walk::Walker;

/// A thread whose stack can be walked, and the process around it.
pub trait Target: Memory {
    /// None outside the stack.
    fn stack_word(&mut self, address: u64) -> Option<u64>;

    /// The module that holds this code. It stays loaded until the walk's stack has been declared.
    fn module(&mut self, address: u64) -> Option<Module>;

    /// The file of the module that holds this code.
    fn path(&mut self, address: u64) -> Option<PathBuf>;

    /// The address of the thread's `PyThreadState`, if it has one.
    fn python_thread(&mut self, interpreter: &Interpreter) -> Option<u64>;

    /// False once the interpreter may be freeing the thread's frames.
    fn python_is_alive(&mut self, _: &Interpreter) -> bool {
        true
    }
}

/// An executable or shared library, where a process has it.
#[derive(Clone)]
pub struct Module {
    pub addresses: Range<u64>,
    /// What was added to the addresses in the file.
    pub bias: u64,
    /// Differs between binaries, even if one is loaded where the other was.
    pub key: u64,
    pub elf: Elf,
}

/// Stacks are told apart by this hash alone. Among a million, two share one in 1 of 36 million runs.
#[inline]
pub fn hash(value: impl Hash) -> u64 {
    foldhash::quality::FixedState::default().hash_one(value)
}
