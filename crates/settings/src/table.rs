//! The table itself.

use std::ops::RangeInclusive;
use std::time::Duration;

use rtl_select::{PauseStyle, Selector};

use crate::profiling::{parse_buffer, parse_captures, parse_counters, parse_engines};
use crate::values::{keyword, parse_duration, parse_milliseconds, parse_period, parse_size, parse_switch};
use crate::{Domains, Settings};

/// Less would not hold a chunk of the journal for each of a few threads and queues.
const MIN_KEEP_LAST: u64 = 1 << 20;

/// With a shorter one, the copying of stacks would take much of the program's time.
const SAMPLE_INTERVALS: RangeInclusive<Duration> = Duration::from_micros(100)..=Duration::from_secs(1);

/// A variable, and the flag of `rtl trace` that overrides it.
pub struct Setting {
    pub variable: &'static str,
    pub flag: &'static str,
    pub short: Option<char>,
    pub value_name: &'static str,
    /// The value of the flag when it stands alone; it then takes another only after `=`.
    pub bare_value: Option<&'static str>,
    /// The flag may be given again, to add to the list.
    pub is_list: bool,
    /// The values for a shell to offer. Others may be accepted too.
    pub choices: &'static [&'static str],
    pub help: &'static str,
    pub(crate) stand_in: Option<StandIn>,
    pub(crate) apply: fn(&mut Settings, &str) -> Result<(), String>,
}

/// A variable of rocprofiler-systems that is read when ours is unset.
pub(crate) struct StandIn {
    pub variable: &'static str,
    /// Gives the value that ours would have, and any warnings.
    pub translate: fn(&str, &mut Vec<String>) -> String,
}

const PLAIN: Setting = Setting {
    variable: "",
    flag: "",
    short: None,
    value_name: "",
    bare_value: None,
    is_list: false,
    choices: &[],
    help: "",
    stand_in: None,
    apply: |_, _| Ok(()),
};

fn set<T>(field: &mut T, value: Result<T, impl ToString>) -> Result<(), String> {
    value.map(|value| *field = value).map_err(|problem| problem.to_string())
}

pub const SETTINGS: &[Setting] = &[
    Setting {
        variable: "RTL_OUTPUT",
        flag: "output",
        short: Some('o'),
        value_name: "FILE",
        help: "The trace file, with any of the keys %p, %rank, %hostname, %job and %env{X} [default: trace.db]",
        apply: |settings, text| set(&mut settings.output, text.parse()),
        ..PLAIN
    },
    Setting {
        variable: "RTL_SELECTED_REGIONS",
        flag: "regions",
        short: Some('r'),
        value_name: "SELECTOR",
        is_list: true,
        help: "Record only inside these ranges, as in 'prefill,step/decode[10..20],aten::*,!warmup'",
        stand_in: Some(StandIn {
            variable: "ROCPROFSYS_SELECTED_REGIONS",
            translate: |names, _| Selector::quote_names(names),
        }),
        apply: |settings, text| set(&mut settings.selector, text.parse()),
        ..PLAIN
    },
    Setting {
        variable: "RTL_REGION_SCOPE",
        flag: "region-scope",
        value_name: "SCOPE",
        choices: &["process", "thread"],
        help: "Whether a selected range selects for the whole process, or only for its thread [default: process]",
        apply: |settings, text| set(&mut settings.policy.scope, text.parse()),
        ..PLAIN
    },
    Setting {
        variable: "RTL_KERNELS",
        flag: "kernels",
        short: Some('k'),
        value_name: "PATTERNS",
        is_list: true,
        help: "Record only the kernels with these names, as in 'gemm*,!*fill*'",
        apply: |settings, text| set(&mut settings.kernels, text.parse()),
        ..PLAIN
    },
    Setting {
        variable: "RTL_MODE",
        flag: "mode",
        short: Some('m'),
        value_name: "MODE",
        choices: &["lite", "standard", "full", "hip"],
        help: "Which dispatches to time: lite, standard, full, or hip (full, and HIP's calls) [default: full]",
        apply: |settings, text| set(&mut settings.mode, text.parse()),
        ..PLAIN
    },
    Setting {
        variable: "RTL_START_PAUSED",
        flag: "start-paused",
        value_name: "SWITCH",
        bare_value: Some("1"),
        help: "Record nothing until roctxProfilerResume or `rtl ctl FILE resume`",
        apply: |settings, text| set(&mut settings.policy.start_paused, parse_switch(text)),
        ..PLAIN
    },
    Setting {
        variable: "RTL_PAUSE_STYLE",
        flag: "pause-style",
        value_name: "STYLE",
        choices: &["toggle", "count"],
        help: "toggle: the last pause or resume wins; count: they nest [default: toggle]",
        apply: |settings, text| {
            let styles = [("toggle", PauseStyle::Toggle), ("count", PauseStyle::Count)];
            set(&mut settings.policy.pause_style, keyword(text, &styles))
        },
        ..PLAIN
    },
    Setting {
        variable: "RTL_TRACE_PERIOD",
        flag: "trace-period",
        value_name: "DELAY:LENGTH[:GAP]",
        help: "Record only in this window of the run; with a gap it repeats. Bare numbers are ms",
        apply: |settings, text| set(&mut settings.period, parse_period(text).map(Some)),
        ..PLAIN
    },
    Setting {
        variable: "RTL_SLOWER_THAN",
        flag: "slower-than",
        value_name: "DURATION",
        help: "Keep only the instances of selected regions that last longer, as in 20ms",
        apply: |settings, text| set(&mut settings.slower_than, parse_duration(text).map(Some)),
        ..PLAIN
    },
    Setting {
        variable: "RTL_KEEP_LAST",
        flag: "keep-last",
        value_name: "SIZE",
        help: "Keep only each process's newest data, up to this size, as in 64MB",
        apply: |settings, text| {
            let bytes = Some(parse_size(text)?).filter(|&bytes| bytes >= MIN_KEEP_LAST);
            set(&mut settings.keep_last, bytes.map(Some).ok_or("expected at least 1MB"))
        },
        ..PLAIN
    },
    Setting {
        variable: "RTL_FLUSH_INTERVAL",
        flag: "flush-interval",
        value_name: "DURATION",
        help: "Force the journal to disk this often, against a crash of the node. Bare numbers are ms [default: never]",
        apply: |settings, text| {
            let never = text.trim().eq_ignore_ascii_case("never");
            let interval = if never { Ok(None) } else { parse_milliseconds(text).map(Some) };
            set(&mut settings.flush_interval, interval.map(|it| it.filter(|interval| !interval.is_zero())))
        },
        ..PLAIN
    },
    Setting {
        variable: "RTL_DOMAINS",
        flag: "domains",
        value_name: "LIST",
        is_list: true,
        choices: &[
            "marker_api",
            "kernel_dispatch",
            "memory_copy",
            "hip_runtime_api",
            "hip_compiler_api",
            "hip_api",
            "hsa_core_api",
            "hsa_api",
            "rccl_api",
            "scratch_memory",
        ],
        help: "What to record: marker_api, kernel_dispatch, memory_copy, hip_runtime_api, hip_compiler_api, \
               hip_api (both), hsa_core_api, hsa_api, rccl_api, scratch_memory \
               [default: marker_api,kernel_dispatch]",
        stand_in: Some(StandIn { variable: "ROCPROFSYS_ROCM_DOMAINS", translate: Domains::keep_known }),
        apply: |settings, text| set(&mut settings.domains, text.parse()),
        ..PLAIN
    },
    Setting {
        variable: "RTL_FRAMEWORKS",
        flag: "frameworks",
        value_name: "LIST",
        is_list: true,
        choices: &["torch", "torch-ops", "triton"],
        help: "Add ranges to a Python program without changing it: torch, torch-ops (each operator too), triton",
        apply: |settings, text| set(&mut settings.frameworks, text.parse()),
        ..PLAIN
    },
    Setting {
        variable: "RTL_STACKS",
        flag: "stacks",
        value_name: "SWITCH",
        bare_value: Some("1"),
        help: "Record the call stack of each selected launch and copy, for `rtl profile`",
        apply: |settings, text| set(&mut settings.stacks, parse_switch(text)),
        ..PLAIN
    },
    Setting {
        variable: "RTL_SAMPLE",
        flag: "sample",
        value_name: "INTERVAL",
        bare_value: Some("1ms"),
        help: "Sample the host's stacks inside the selection, for `rtl profile --host` [bare: 1ms]",
        apply: |settings, text| {
            let interval = parse_milliseconds(text).ok().filter(|it| SAMPLE_INTERVALS.contains(it));
            let is_off = parse_switch(text) == Ok(false);
            let expected = "expected an interval from 100us to 1s, as in 2ms, or off";
            set(&mut settings.sample, if is_off { Ok(None) } else { interval.map(Some).ok_or(expected) })
        },
        ..PLAIN
    },
    Setting {
        variable: "RTL_COUNTERS",
        flag: "counters",
        value_name: "LIST",
        is_list: true,
        choices: &["roofline", "cache", "occupancy"],
        help: "Count for each selected kernel, which then runs alone: the sets roofline, cache and occupancy, or \
               any that `rtl counters` lists",
        apply: |settings, text| set(&mut settings.counters, parse_counters(text)),
        ..PLAIN
    },
    Setting {
        variable: "RTL_THREAD_TRACE",
        flag: "thread-trace",
        value_name: "N",
        bare_value: Some("1"),
        help: "Experimental: capture AMD's thread trace of the first N selected kernels",
        apply: |settings, text| set(&mut settings.thread_trace.kernels, parse_captures(text)),
        ..PLAIN
    },
    Setting {
        variable: "RTL_THREAD_TRACE_ENGINES",
        flag: "thread-trace-engines",
        value_name: "MASK",
        help: "The shader engines for a thread trace [default: 0x1]",
        apply: |settings, text| set(&mut settings.thread_trace.engines, parse_engines(text)),
        ..PLAIN
    },
    Setting {
        variable: "RTL_THREAD_TRACE_BUFFER",
        flag: "thread-trace-buffer",
        value_name: "SIZE",
        help: "The GPU's memory for a thread trace [default: 256MB]",
        apply: |settings, text| set(&mut settings.thread_trace.buffer_bytes, parse_buffer(text)),
        ..PLAIN
    },
    Setting {
        variable: "RTL_DEBUG",
        flag: "debug",
        value_name: "LEVEL",
        bare_value: Some("1"),
        help: "1: a line per intercept call, and the counters at exit. 2: also a line per packet",
        apply: |settings, text| {
            let level = if text.trim() == "2" { Ok(2) } else { parse_switch(text).map(u8::from) };
            set(&mut settings.debug, level.map_err(|_| "expected 0, 1 or 2"))
        },
        ..PLAIN
    },
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_choice_is_accepted() {
        for setting in SETTINGS {
            for &choice in setting.choices {
                let lookup = |name: &str| (name == setting.variable).then(|| choice.into());
                assert!(Settings::read(&lookup).is_ok(), "--{} {choice}", setting.flag);
            }
        }
    }
}
