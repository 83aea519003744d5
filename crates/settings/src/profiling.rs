//! The settings of counters and thread trace.

use crate::values::{parse_size, words};
use crate::{BadSetting, Domain, Settings};

const MAX_COUNTERS: usize = 2000;
const MAX_CAPTURES: u32 = 1000;
const DEFAULT_BUFFER_BYTES: u32 = 256 << 20;
/// aqlprofile sets aside a page for each of 64 engines, and refuses less than this for one that it traces.
const RESERVED_BYTES: u32 = 256 << 10;
const LEAST_BYTES_FOR_AN_ENGINE: u32 = 128 << 10;

/// What to capture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ThreadTrace {
    pub kernels: u32,
    /// A bit for each shader engine.
    pub engines: u32,
    pub buffer_bytes: u32,
}

impl Default for ThreadTrace {
    fn default() -> Self {
        Self { kernels: 0, engines: 1, buffer_bytes: DEFAULT_BUFFER_BYTES }
    }
}

impl Settings {
    /// None if it is off.
    pub fn thread_trace(&self) -> Option<ThreadTrace> {
        Some(self.thread_trace).filter(|it| it.kernels > 0)
    }

    pub(crate) fn check_profiling(&self) -> Result<(), BadSetting> {
        let refuse = |variable, problem: &str| {
            let value = self.value_of(variable).unwrap_or_default().into();
            Err(BadSetting { variable, value, problem: problem.into() })
        };
        let ThreadTrace { kernels, engines, buffer_bytes } = self.thread_trace;
        let least = RESERVED_BYTES + engines.count_ones() * LEAST_BYTES_FOR_AN_ENGINE;
        let asking = if kernels > 0 { "RTL_THREAD_TRACE" } else { "RTL_COUNTERS" };
        if kernels > 0 && !self.counters.is_empty() {
            refuse(asking, "a thread trace would disturb the counters; make one run for each")
        } else if buffer_bytes < least {
            refuse("RTL_THREAD_TRACE_BUFFER", &format!("those engines need at least {}KB", least >> 10))
        } else if (kernels > 0 || !self.counters.is_empty()) && !self.domains.contains(Domain::KernelDispatch)
        {
            refuse(asking, "it needs kernels; add kernel_dispatch to the domains")
        } else {
            Ok(())
        }
    }
}

/// Whether they exist depends on the GPU, and is checked later.
pub(crate) fn parse_counters(text: &str) -> Result<Vec<String>, String> {
    let names: Vec<String> = words(text).take(MAX_COUNTERS + 1).map(String::from).collect();
    match names.len() {
        0 => Err("expected names of counters, or one of the sets roofline, cache and occupancy".into()),
        1..=MAX_COUNTERS => Ok(names),
        _ => Err(format!("expected at most {MAX_COUNTERS} counters")),
    }
}

pub(crate) fn parse_captures(text: &str) -> Result<u32, String> {
    let count = text.trim().parse().ok().or_else(|| crate::values::parse_switch(text).ok().map(u32::from));
    count
        .filter(|&it| it <= MAX_CAPTURES)
        .ok_or_else(|| format!("expected a number of kernels, up to {MAX_CAPTURES}"))
}

pub(crate) fn parse_engines(text: &str) -> Result<u32, &'static str> {
    let text = text.trim().to_lowercase();
    let mask = text.strip_prefix("0x").map_or_else(|| text.parse(), |digits| u32::from_str_radix(digits, 16));
    mask.ok().filter(|&mask| mask != 0).ok_or("expected a mask of up to 32 shader engines, as in 0x1 or 0xf")
}

pub(crate) fn parse_buffer(text: &str) -> Result<u32, String> {
    let bytes = u32::try_from(parse_size(text)?).ok().filter(|&bytes| bytes <= 2 << 30);
    bytes.ok_or_else(|| "expected at most 2GB".into())
}
