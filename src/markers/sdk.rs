//! Shows the program's markers to rocprofiler-sdk, as AMD's roctx library does: it offers tables of
//! functions, in which a tool that wants markers puts its own.

use std::cell::{Cell, UnsafeCell};
use std::ffi::{c_int, c_void};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{mem, ptr};

use super::Name;
use super::forward::tracer;
use crate::recorder::catch_panic;
use crate::sdk;

/// That of AMD's library, 1.0.0.
const VERSION: u32 = 10_000;

/// `roctxCoreApiTable_t`, `roctxControlApiTable_t` and `roctxNameApiTable_t`. Each starts with its size.
#[repr(C)]
#[derive(Clone, Copy)]
pub(super) struct Tables {
    core: usize,
    pub mark: extern "C" fn(Name),
    pub push: extern "C" fn(Name) -> c_int,
    pub pop: extern "C" fn() -> c_int,
    pub start: extern "C" fn(Name) -> u64,
    pub stop: extern "C" fn(u64),
    pub thread_id: extern "C" fn(*mut u64) -> c_int,
    control: usize,
    pub pause: extern "C" fn(u64) -> c_int,
    pub resume: extern "C" fn(u64) -> c_int,
    names: usize,
    pub name_thread: extern "C" fn(Name) -> c_int,
    pub name_agent: extern "C" fn(Name, *const c_void) -> c_int,
    pub name_device: extern "C" fn(Name, c_int) -> c_int,
    pub name_stream: extern "C" fn(Name, *const c_void) -> c_int,
}

struct Offered(UnsafeCell<Tables>);

// SAFETY: the SDK writes the tables only while `OFFER` runs, and they are read only after it.
unsafe impl Sync for Offered {}

/// A tool's function ends by calling these. The call has been made already, so they only give its result.
static TABLES: Offered = {
    extern "C" fn nothing<A>(_: A) {}
    extern "C" fn zero<A>(_: A) -> c_int {
        0
    }
    extern "C" fn named<B>(_: Name, _: B) -> c_int {
        0
    }
    extern "C" fn pushed(_: Name) -> c_int {
        RESULT.get() as c_int
    }
    extern "C" fn popped() -> c_int {
        RESULT.get() as c_int
    }
    extern "C" fn started(_: Name) -> u64 {
        RESULT.get()
    }
    Offered(UnsafeCell::new(Tables {
        core: mem::offset_of!(Tables, control),
        mark: nothing,
        push: pushed,
        pop: popped,
        start: started,
        stop: nothing,
        thread_id: zero,
        control: mem::offset_of!(Tables, names) - mem::offset_of!(Tables, control),
        pause: zero,
        resume: zero,
        names: size_of::<Tables>() - mem::offset_of!(Tables, names),
        name_thread: zero,
        name_agent: named,
        name_device: named,
        name_stream: named,
    }))
};

static OFFER: Once = Once::new();
/// A tool may want markers. Orders nothing.
static IS_WANTED: AtomicBool = AtomicBool::new(false);

thread_local! {
    static RESULT: Cell<u64> = const { Cell::new(0) };
    static IS_OFFERING: Cell<bool> = const { Cell::new(false) };
    /// How many of this thread's open ranges the SDK has seen being pushed.
    static DEPTH: Cell<u32> = const { Cell::new(0) };
}

/// The process has a tool of the SDK. The tables are offered at the next marker, when AMD's library
/// would: any sooner might start the SDK before its tool is ready.
pub fn expect_sdk() {
    if !OFFER.is_completed() {
        set_wanted(true);
    }
}

fn set_wanted(is_wanted: bool) {
    IS_WANTED.store(is_wanted, Relaxed);
    super::stack::heed_sdk(is_wanted);
}

/// Repeats for the SDK a call that gave `result`.
#[inline(always)]
pub(super) fn tell<T>(result: u64, call: impl FnOnce(&Tables) -> T) {
    if IS_WANTED.load(Relaxed)
        && let Some(tables) = offered()
    {
        RESULT.set(result);
        call(tables);
    }
}

pub(super) fn tell_push(name: Name, depth: c_int) {
    tell(depth as u64, |tables| {
        DEPTH.set(DEPTH.get().saturating_add(1));
        (tables.push)(name)
    });
}

pub(super) fn tell_pop(depth: c_int) {
    if let Some(left) = DEPTH.get().checked_sub(1) {
        DEPTH.set(left);
        tell(depth as u64, |tables| (tables.pop)());
    }
}

/// Gives up offering tables, since another library's will show the SDK each call. False if it is too late.
pub(super) fn withdraw() -> bool {
    let mut is_in_time = false;
    OFFER.call_once(|| {
        is_in_time = true;
        set_wanted(false);
    });
    is_in_time
}

#[cold]
fn offered() -> Option<&'static Tables> {
    if !OFFER.is_completed() {
        // The tool's own markers, made as it starts, go nowhere.
        if IS_OFFERING.replace(true) {
            return None;
        }
        // A copy of the library that forwards its calls leaves this to the one that takes them.
        match catch_panic(None, || tracer().is_none().then(|| sdk::real_register(ptr::null()))?) {
            Some(register) => OFFER.call_once(|| set_wanted(offer(register))),
            None => set_wanted(false),
        }
        IS_OFFERING.set(false);
    }
    // SAFETY: see `Offered`.
    OFFER.is_completed().then(|| unsafe { &*TABLES.0.get() })
}

/// True if a tool has replaced a function.
fn offer(register: sdk::Register) -> bool {
    type Words = [usize; size_of::<Tables>() / size_of::<usize>()];
    let all = TABLES.0.get();
    // SAFETY: the tables are static, laid out as the SDK expects, and not in use yet.
    unsafe {
        let before = all.cast::<Words>().read();
        let mut tables =
            [&raw mut (*all).core, &raw mut (*all).control, &raw mut (*all).names].map(<*mut _>::cast);
        register(c"roctx".as_ptr(), ptr::null(), VERSION, tables.as_mut_ptr(), tables.len() as u64, &mut 0);
        all.cast::<Words>().read() != before
    }
}
