//! What every part of the tool needs: the session, whether to record, and a way to warn.

use std::fmt::Display;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::lock::Lock;
use crate::recorder::Session;

/// There is one for each start of the HSA runtime, and it is never freed.
pub struct Context {
    pub session: &'static Session,
    pub is_rocm_5: bool,
    /// Orders nothing: a launch that misses the change is recorded for nobody.
    is_recording: AtomicBool,
    warnings_given: Lock<Vec<String>>,
}

impl Context {
    pub fn new(session: &'static Session, is_rocm_5: bool) -> Self {
        Self { session, is_rocm_5, is_recording: AtomicBool::new(true), warnings_given: Lock::default() }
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
