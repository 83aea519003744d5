//! Records calls of other libraries' functions, under the same rules as kernels.

use std::ffi::{CStr, c_char};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use rtl_journal::record::{self, Call, Return};
use rtl_settings::Domain;

use super::{Session, Stamp, with_thread};

/// A function whose calls can be recorded. The wrapper library lays out the same fields.
#[repr(C)]
pub struct Function {
    /// 0 at first; then the pid of the session that declared it, and its id there. Orders nothing.
    declared: AtomicU64,
    /// A [`Domain`], as a number.
    domain: u32,
    name: *const c_char,
    /// See [`record::Function`].
    template: *const c_char,
}

// SAFETY: the strings are static and never change.
unsafe impl Sync for Function {}

impl Function {
    pub const fn new(domain: Domain, name: &'static CStr, template: &'static CStr) -> Self {
        Self {
            declared: AtomicU64::new(0),
            domain: domain as u32,
            name: name.as_ptr(),
            template: template.as_ptr(),
        }
    }

    #[inline]
    fn id(&self, session: &Session) -> u32 {
        let declared = self.declared.load(Relaxed);
        if declared >> 32 == u64::from(session.pid) { declared as u32 } else { self.declare(session) }
    }

    /// Two threads may both do this; each id is then good.
    #[cold]
    fn declare(&self, session: &Session) -> u32 {
        static NEXT_ID: AtomicU32 = AtomicU32::new(0);
        let id = NEXT_ID.fetch_add(1, Relaxed);
        // SAFETY: both are static C strings.
        let (name, template) = unsafe { (CStr::from_ptr(self.name), CStr::from_ptr(self.template)) };
        let domain = Domain::from_number(self.domain).map_or("", Domain::name);
        let text = [domain.as_bytes(), name.to_bytes(), template.to_bytes()].join(&0);
        session.journal.declare(0, &record::Function { id, reserved: 0 }, &text);
        self.declared.store(u64::from(session.pid) << 32 | u64::from(id), Relaxed);
        id
    }
}

/// Records that a call begins, if this thread records. The caller has checked that its domain is on.
/// `arguments` are little-endian u64 words, and then any text.
#[inline]
pub fn begin(function: &Function, arguments: &[u8], stream: Option<u64>) -> Option<Stamp> {
    with_thread(|thread| {
        let stamp = thread.stamp_event()?;
        let (has_stream, stream) = (stream.is_some().into(), stream.unwrap_or(0));
        let call = Call { function: function.id(thread.session), has_stream, stream };
        thread.append(stamp, &call, arguments).then_some(stamp)
    })?
}

/// Records that the call which began at `begun_ns`, on this thread, has returned.
#[inline]
pub fn end(begun_ns: u64) {
    with_thread(|thread| {
        let end_ns = thread.now_ns();
        thread.append(Stamp { tid: thread.tid, time_ns: begun_ns }, &Return { end_ns }, &[]);
    });
}

/// Records a call that has just returned, for one whose arguments were not known at its `start`.
pub fn finished(function: &Function, arguments: &[u8], start: Stamp) {
    with_thread(|thread| {
        let call = Call { function: function.id(thread.session), has_stream: 0, stream: 0 };
        thread.append(start, &call, arguments)
    });
    end(start.time_ns);
}
