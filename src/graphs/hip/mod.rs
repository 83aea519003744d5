//! HIP's side of graphs: the calls that we follow, and those that we make.
//!
//! The library neither links HIP nor exports its names. Once HIP starts, [`follow_hip`] finds it among
//! the loaded objects and leads the program's calls through [`hooks`]. So it is the same for a program
//! that is linked in any order, under `rtl trace`, or in Python.

mod hooks;
mod loaded;
mod query;
mod reader;
mod redirect;

use std::sync::{Mutex, OnceLock};

pub use self::query::Hip;
pub use self::reader::{KernelCall, Reader};
use super::lock;
use crate::recorder::session;

/// `hipError_t`.
type Status = u32;
const SUCCESS: Status = 0;

/// `hipStream_t`.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Stream(usize);

impl Stream {
    const NULL: Self = Self(0);
    const LEGACY: Self = Self(1);
    pub const PER_THREAD: Self = Self(2);
}

/// `hipGraph_t`.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct GraphHandle(usize);

/// `hipGraphNode_t`.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct NodeHandle(pub usize);

/// `hipGraphExec_t`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct ExecutableHandle(usize);

static HIP: OnceLock<Hip> = OnceLock::new();

/// Begins to follow HIP's graphs, if HIP is loaded and this has not been done. Call it when a client of
/// the GPU runtime starts.
pub fn follow_hip() {
    static HAS_TRIED: Mutex<bool> = Mutex::new(false);
    let mut has_tried = lock(&HAS_TRIED);
    if *has_tried {
        return;
    }
    let copies = loaded::named(b"libamdhip64");
    let Some((library, session)) = copies.first().zip(session()) else { return };
    *has_tried = true;
    let follow = || {
        let hip = Hip::find(library)?;
        HIP.get_or_init(|| hip);
        redirect::redirect(library, hooks::all())
    };
    let path = library.path.to_string_lossy();
    match follow() {
        Err(why) => session.warn(format_args!(
            "cannot follow the graphs of {path}, so replayed kernels have no graph and no captured ranges: {why}"
        )),
        Ok(()) if copies.len() > 1 => session.warn(format_args!(
            "the process has {} copies of HIP; only the graphs of {path} get captured ranges",
            copies.len()
        )),
        Ok(()) => {}
    }
}
