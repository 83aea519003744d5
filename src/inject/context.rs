//! What every part of the tool needs: the session, whether to record, and a way to warn.

use std::fmt::Display;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::hsa::{Tables, slots};
use super::lock::Lock;
use super::moved::MovedSignals;
use crate::loader;
use crate::recorder::Session;

/// There is one for each start of the HSA runtime, and it is never freed.
pub struct Context {
    pub session: &'static Session,
    pub is_rocm_5: bool,
    /// An earlier tool wants to see each queue being made.
    pub queue_creation_is_hooked: bool,
    /// That tool, or one that watches the queues' write indices, is rocprofiler-sdk.
    pub follows_the_sdk: bool,
    /// None unless an earlier tool sees kernels or copies after this one.
    pub moved_signals: Option<MovedSignals>,
    /// Orders nothing: a launch that misses the change is recorded for nobody.
    is_recording: AtomicBool,
    warnings_given: Lock<Vec<String>>,
}

impl Context {
    /// Before any hook of ours is in the tables.
    pub fn new(session: &'static Session, tables: &Tables) -> Self {
        let queue_creation_is_hooked = tables.is_hooked(slots::hsa_queue_create);
        let has_earlier_tool = queue_creation_is_hooked
            || tables.is_hooked(slots::hsa_amd_queue_intercept_create)
            || tables.is_hooked(slots::hsa_amd_memory_async_copy);
        let for_queues = [
            tables.address_of(slots::hsa_queue_create),
            tables.address_of(slots::hsa_queue_add_write_index_relaxed),
        ];
        Self {
            session,
            is_rocm_5: tables.is_rocm_5(),
            queue_creation_is_hooked,
            follows_the_sdk: for_queues.into_iter().any(|it| loader::is_in(it, "librocprofiler-sdk")),
            moved_signals: has_earlier_tool.then(MovedSignals::default),
            is_recording: AtomicBool::new(true),
            warnings_given: Lock::default(),
        }
    }

    #[inline]
    pub fn is_recording(&self) -> bool {
        self.is_recording.load(Relaxed)
    }

    pub fn stop_recording(&self) {
        self.is_recording.store(false, Relaxed);
    }

    #[cold]
    pub fn warn_once(&self, message: impl Display) {
        let message = message.to_string();
        let mut given = self.warnings_given.lock();
        if !given.contains(&message) {
            self.session.warn(&message);
            given.push(message);
        }
    }
}
