//! Memory, files, locks and threads for code that runs inside another program.
//!
//! A roctx call may come from a signal handler that interrupted `malloc`, on a stack of a few pages, while
//! another thread closes every descriptor. So the library shares as little as it can with the program:
//!
//! | Instead of the program's | It uses |
//! |---|---|
//! | Allocator | [`Heap`] |
//! | Stack, and signals that arrive under a lock | [`uninterrupted`] |
//! | Descriptor table | [`apart`] |
//! | `pthread_create`, which allocates | [`Worker`] |
//! | Sanitizer's wrappers of the C library | [`bypass_sanitizer`] |

// Linking the unwinder in keeps the system's `libgcc_s` out of the process, where it would take the place of a
// newer one that the program brings along.
#[link(name = "gcc_eh", kind = "static", modifiers = "-bundle,+whole-archive")]
unsafe extern "C" {}

mod apart;
mod call;
mod critical;
mod descriptor;
mod heap;
mod lock;
mod sanitizer;
mod signals;
mod stack;
mod thread;
mod tls;
mod worker;

pub use apart::{apart, apart_at_exit, is_only_thread};
pub use call::{describe, map, monotonic, syscall, unmap};
pub use critical::{CriticalSection, uninterrupted, unless_reentered};
pub use descriptor::Descriptor;
pub use heap::Heap;
pub use lock::{Event, Lock, LockGuard};
pub use sanitizer::bypass_sanitizer;
pub use signals::{BlockedSignals, discard_pending};
pub use worker::{Worker, follow_credentials};
