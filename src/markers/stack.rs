//! Push and pop. Programs leave these in hot loops, so one load sends each call to a version that does
//! nothing it need not. Those are `extern "C"`, which cannot unwind, so that they can be jumped to.

use std::ffi::c_int;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use super::callback::{Operation, notify};
use super::forward::tracer;
use super::{Name, note_for_capture, sdk};
use crate::graphs::range_log::Key;
use crate::recorder::{Misuse, catch_panic, is_active, is_decided, with_local};

/// The bits below; only the last two are ever cleared. It orders nothing: an unusual value leads to the general
/// version, which looks for itself.
static ROUTE: AtomicU8 = AtomicU8::new(0);
const IDLE: u8 = 1;
const ACTIVE: u8 = 2;
const HAS_HAD_CALLBACK: u8 = 4;
const IS_CAPTURING: u8 = 8;
const HAS_SDK: u8 = 16;
const ACTIVE_IN_CAPTURE: u8 = ACTIVE | IS_CAPTURING;

pub(super) fn heed_callback() {
    ROUTE.fetch_or(HAS_HAD_CALLBACK, Relaxed);
}

/// While a graph is being captured, ranges also go to the range log.
pub fn heed_capture(is_capturing: bool) {
    set_route(IS_CAPTURING, is_capturing);
}

pub(super) fn heed_sdk(is_wanted: bool) {
    set_route(HAS_SDK, is_wanted);
}

fn set_route(bit: u8, is_set: bool) {
    if is_set {
        ROUTE.fetch_or(bit, Relaxed);
    } else {
        ROUTE.fetch_and(!bit, Relaxed);
    }
}

#[inline(always)]
pub(super) fn push(name: Name) -> c_int {
    match ROUTE.load(Relaxed) {
        IDLE => push_as::<false>(name),
        ACTIVE => push_as::<true>(name),
        ACTIVE_IN_CAPTURE => push_in_capture(name),
        _ => push_in_general(name),
    }
}

#[inline(always)]
pub(super) fn pop() -> c_int {
    match ROUTE.load(Relaxed) {
        IDLE => pop_as::<false>(),
        ACTIVE => pop_as::<true>(),
        ACTIVE_IN_CAPTURE => pop_in_capture(),
        _ => pop_in_general(),
    }
}

#[inline(never)]
extern "C" fn push_as<const IS_ACTIVE: bool>(name: Name) -> c_int {
    with_local(|local| {
        let depth = local.depth.replace(local.depth.get().saturating_add(1));
        if IS_ACTIVE {
            catch_panic(None, || local.with_thread(|thread| thread.push(name.bytes(thread.session), depth)));
        }
        depth
    })
}

#[inline(never)]
extern "C" fn pop_as<const IS_ACTIVE: bool>() -> c_int {
    with_local(|local| {
        let depth = local.depth.get() - 1;
        local.depth.set(depth.max(0));
        if IS_ACTIVE && depth < 0 {
            catch_panic(None, || local.with_thread(|thread| thread.session.report(Misuse::PopOfNothing)));
        } else if IS_ACTIVE {
            catch_panic(None, || local.with_thread(|thread| thread.pop(depth)));
        }
        depth
    })
}

#[inline(never)]
extern "C" fn push_in_capture(name: Name) -> c_int {
    let depth = push_as::<true>(name);
    note_for_capture(Key::Pushed { depth }, Some(name));
    depth
}

#[inline(never)]
extern "C" fn pop_in_capture() -> c_int {
    let depth = pop_as::<true>();
    note_for_capture(Key::Pushed { depth }, None);
    depth
}

#[cold]
#[inline(never)]
extern "C" fn push_in_general(name: Name) -> c_int {
    if let Some(other) = tracer() {
        return (other.push)(name);
    }
    notify(Operation::Push, name, 0);
    let depth = if learn_route() { push_as::<true>(name) } else { push_as::<false>(name) };
    note_for_capture(Key::Pushed { depth }, Some(name));
    sdk::tell_push(name, depth);
    depth
}

#[cold]
#[inline(never)]
extern "C" fn pop_in_general() -> c_int {
    if let Some(other) = tracer() {
        return (other.pop)();
    }
    if with_local(|local| local.depth.get() > 0) {
        notify(Operation::Pop, Name::NONE, 0);
    }
    let depth = if learn_route() { pop_as::<true>() } else { pop_as::<false>() };
    note_for_capture(Key::Pushed { depth }, None);
    sdk::tell_pop(depth);
    depth
}

/// Returns whether the library is active.
fn learn_route() -> bool {
    let is_active = is_active();
    if ROUTE.load(Relaxed) & (IDLE | ACTIVE) == 0 && is_decided() {
        ROUTE.fetch_or(if is_active { ACTIVE } else { IDLE }, Relaxed);
    }
    is_active
}
