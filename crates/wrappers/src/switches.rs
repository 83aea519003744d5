//! The functions with which programs start and stop a profiler. Under `--start-paused` they resume and
//! pause the recording. Otherwise they are meant for another tool, and are only passed on.

use crate::tracer::Recorder;

functions! {
    HipRuntimeApi {
        hipProfilerStart "hip_4.2" ();
        hipProfilerStop "hip_4.2" ();
        // The second symbol serves a roctracer that has no versions; see `versions.map`.
        roctracer_start "ROCTRACER_4.0" / roctracer_start "RCCL" ();
        roctracer_stop "ROCTRACER_4.0" / roctracer_stop "RCCL" ();
    }
}

#[derive(Clone, Copy)]
pub struct Switch {
    resumes: bool,
    /// HIP's own functions do nothing but fail with `hipErrorNotSupported`.
    replaces_real: bool,
}

impl Switch {
    pub const fn named(name: &str) -> Option<Self> {
        let (resumes, replaces_real) = match name.as_bytes() {
            b"hipProfilerStart" => (true, true),
            b"hipProfilerStop" => (false, true),
            b"roctracer_start" => (true, false),
            b"roctracer_stop" => (false, false),
            _ => return None,
        };
        Some(Self { resumes, replaces_real })
    }

    /// Returns whether the call is complete, and has succeeded.
    #[cold]
    pub fn apply(self) -> bool {
        Recorder::get().is_some_and(|recorder| recorder.switch(self.resumes)) && self.replaces_real
    }
}
