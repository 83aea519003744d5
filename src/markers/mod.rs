//! The roctx functions: AMD's return values always, and a record when the library is active.

mod abi;
mod amd;
mod callback;
mod forward;
mod sdk;
mod stack;

use std::ffi::{CStr, c_char, c_int};

use rtl_journal::record::Body;
use rtl_select::Switch;

pub use self::amd::fill_amds_tables;
use self::callback::{Operation, notify};
pub use self::forward::prepare;
pub use self::sdk::expect_sdk;
pub use self::stack::heed_capture;
use crate::graphs::range_log::{self, Key};
use crate::recorder::{Misuse, Session, Thread, catch_panic, is_active, next_range_id, with_thread};

/// A name from the program: NULL, or a C string that lasts for the call.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Name(*const c_char);

impl Name {
    const NONE: Self = Self(std::ptr::null());

    /// It is read only when the library records, so that an idle call does not even measure it.
    #[inline(always)]
    fn bytes(&self, session: &Session) -> &[u8] {
        if self.0.is_null() {
            session.report(Misuse::NullName);
        }
        self.text()
    }

    #[inline(always)]
    fn text(&self) -> &[u8] {
        if self.0.is_null() {
            return &[];
        }
        // SAFETY: a `Name` is made only from an argument that the C API requires to be a C string.
        unsafe { CStr::from_ptr(self.0) }.to_bytes()
    }
}

/// Runs the recording half of a call. Keeping it out of line keeps the idle half a few instructions.
#[inline(always)]
fn if_active<T>(record: impl FnOnce(&mut Thread) -> T) -> Option<T> {
    #[inline(never)]
    fn out_of_line<T>(record: impl FnOnce(&mut Thread) -> T) -> Option<T> {
        catch_panic(None, || with_thread(record))
    }
    if is_active() { out_of_line(record) } else { None }
}

#[inline(always)]
fn mark(name: Name) {
    notify(Operation::Mark, name, 0);
    sdk::tell(0, |tables| (tables.mark)(name));
    if_active(move |thread| thread.mark(name.bytes(thread.session)));
}

#[inline(always)]
fn start(name: Name) -> u64 {
    let id = if_active(move |thread| thread.start(name.bytes(thread.session))).unwrap_or_else(next_range_id);
    notify(Operation::Start, name, id);
    sdk::tell(id, |tables| (tables.start)(name));
    note_for_capture(Key::Started { id }, Some(name));
    id
}

fn stop(id: u64) {
    notify(Operation::Stop, Name::NONE, id);
    sdk::tell(0, |tables| (tables.stop)(id));
    if_active(move |thread| thread.stop(id));
    note_for_capture(Key::Started { id }, None);
}

/// A range opens under this `name`, or else closes.
#[inline(always)]
fn note_for_capture(key: Key, name: Option<Name>) {
    if range_log::is_on() {
        catch_panic((), || range_log::note(key, name.as_ref().map(Name::text)));
    }
}

fn switch(switch: Switch, tid: u64) -> c_int {
    if_active(move |thread| thread.switch(switch, tid));
    0
}

fn name_thread(name: Name) -> c_int {
    if_active(move |thread| thread.take_name(name.bytes(thread.session)));
    0
}

/// Names count whether or not the thread records.
fn give_name(what: impl Body, name: Name) -> c_int {
    if_active(move |thread| thread.session.journal.declare(thread.tid, &what, name.bytes(thread.session)));
    0
}
