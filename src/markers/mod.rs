//! The roctx functions: AMD's return values always, and a record when the library is active.

mod abi;
mod callback;
mod forward;

use std::ffi::{CStr, c_char, c_int};

use rtl_journal::record::Body;
use rtl_select::Switch;

use self::callback::{Operation, notify};
use crate::recorder::{Misuse, Session, fence, is_active, next_range_id, session, with_local, with_thread};

/// A name from the program: NULL, or a C string that lasts for the call.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Name(*const c_char);

impl Name {
    /// It is read only when the library records, so that an idle call does not even measure it.
    #[inline(always)]
    fn bytes(&self, session: &Session) -> &[u8] {
        if self.0.is_null() {
            session.report(Misuse::NullName);
            return &[];
        }
        // SAFETY: a `Name` is made only from an argument that the C API requires to be a C string.
        unsafe { CStr::from_ptr(self.0) }.to_bytes()
    }
}

/// Runs the recording half of a call. Keeping it out of line keeps the idle half a few instructions.
#[inline(always)]
fn if_active<T>(record: impl FnOnce() -> Option<T>) -> Option<T> {
    #[inline(never)]
    fn fenced<T>(record: impl FnOnce() -> Option<T>) -> Option<T> {
        fence(None, record)
    }
    if is_active() { fenced(record) } else { None }
}

#[inline(always)]
fn mark(name: Name) {
    notify(Operation::Mark, name, 0);
    if_active(move || with_thread(|thread| thread.mark(name.bytes(thread.session))));
}

#[inline(always)]
fn push(name: Name) -> c_int {
    notify(Operation::Push, name, 0);
    with_local(|local| {
        let depth = local.depth.replace(local.depth.get().saturating_add(1));
        if_active(move || local.with_thread(|thread| thread.push(name.bytes(thread.session), depth)));
        depth
    })
}

#[inline(always)]
fn pop() -> c_int {
    with_local(|local| {
        let depth = local.depth.get() - 1;
        if depth < 0 {
            if_active(|| session().map(|session| session.report(Misuse::PopOfNothing)));
            return -1;
        }
        notify(Operation::Pop, Name(std::ptr::null()), 0);
        local.depth.set(depth);
        if_active(move || local.with_thread(|thread| thread.pop(depth)));
        depth
    })
}

#[inline(always)]
fn start(name: Name) -> u64 {
    let recorded = if_active(move || with_thread(|thread| thread.start(name.bytes(thread.session))));
    let id = recorded.unwrap_or_else(next_range_id);
    notify(Operation::Start, name, id);
    id
}

fn stop(id: u64) {
    notify(Operation::Stop, Name(std::ptr::null()), id);
    if_active(move || with_thread(|thread| thread.stop(id)));
}

fn switch(switch: Switch, tid: u64) -> c_int {
    if_active(move || with_thread(|thread| thread.switch(switch, tid)));
    0
}

/// Names count whether or not the thread records.
fn give_name(what: impl Body, name: Name) -> c_int {
    if_active(move || {
        with_thread(|thread| thread.session.journal.declare(thread.tid, &what, name.bytes(thread.session)))
    });
    0
}
