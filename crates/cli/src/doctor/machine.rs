//! The head of the report: the host, its HIP and its GPU, or why there is none.

use std::ffi::CStr;
use std::fs::{self, File};
use std::{env, io};

use anyhow::Result;
use serde_json::{Value, json};

use super::Failure;
use super::hip::Hip;
use super::runner::Runner;

/// The name of the work that only looks at HIP and the GPU.
pub const WORK: &str = "machine";

const VISIBILITY: [&str; 4] =
    ["HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"];
/// The variables that change what the runtime does.
const RUNTIME_PREFIXES: [&str; 7] = ["HSA_", "HIP_", "ROCR_", "ROC_", "AMD_", "GPU_", "DEBUG_CLR_"];

type Facts = Vec<(&'static str, String)>;

pub fn describe_host() -> Facts {
    let read = |path| fs::read_to_string(path).map(|text| text.trim().to_owned());
    let kernel = read("/proc/sys/kernel/osrelease").unwrap_or_default();
    // The driver that comes with Linux has no version of its own.
    let driver = read("/sys/module/amdgpu/version").map(|it| format!(", amdgpu {it}")).unwrap_or_default();
    let mut facts =
        vec![("rtl", env!("CARGO_PKG_VERSION").into()), ("host", format!("Linux {kernel}{driver}"))];
    let set = variables(|name| RUNTIME_PREFIXES.iter().any(|prefix| name.starts_with(prefix)));
    facts.extend((!set.is_empty()).then_some(("variables", set)));
    facts
}

fn variables(is_wanted: impl Fn(&str) -> bool) -> String {
    let wanted = env::vars_os().filter(|(name, _)| name.to_str().is_some_and(&is_wanted));
    let mut set: Vec<_> =
        wanted.map(|(name, value)| format!("{}={}", name.display(), value.display())).collect();
    set.sort();
    set.join(" ")
}

pub fn find_gpu(runner: &Runner, device: u16) -> Result<Facts, Failure> {
    let seen = runner.untraced(WORK).map_err(|error| Failure {
        cause: format!("HIP did not start, even without the tracer: {error:#}"),
        remedy: "see that rocminfo works, or name another HIP with --hip".into(),
    })?;
    let text = |key: &str| seen[key].as_str().unwrap_or_default().to_owned();
    if seen["cause"].is_string() {
        return Err(Failure { cause: text("cause"), remedy: text("remedy") });
    }
    Ok(vec![("HIP", text("hip")), ("GPU", format!("{} (number {device} of {})", text("gpu"), seen["count"]))])
}

/// The worker's half of [`find_gpu`].
pub fn inspect(hip: Result<Hip>, device: u16) -> Value {
    look(hip, device).unwrap_or_else(|Failure { cause, remedy }| json!({ "cause": cause, "remedy": remedy }))
}

fn look(hip: Result<Hip>, device: u16) -> Result<Value, Failure> {
    // Under WSL the GPU is reached through Windows.
    if !fs::exists("/dev/dxg").unwrap_or(false) {
        File::options().read(true).write(true).open("/dev/kfd").map_err(without_driver)?;
    }
    let no_hip = |error| Failure {
        cause: format!("cannot load HIP: {error:#}"),
        remedy: "install ROCm, or name libamdhip64.so with --hip; PyTorch has its own in torch/lib".into(),
    };
    let hip = hip.map_err(no_hip)?;
    let path = hip.path().map_err(no_hip)?;
    let (mut count, mut version, mut name) = (0, 0, [0; 256]);
    // SAFETY: the call takes no handle.
    let counted = unsafe { hip.hipGetDeviceCount(&mut count) };
    if counted.is_err() || count == 0 {
        let hiding = variables(|name| VISIBILITY.contains(&name));
        return Err(Failure {
            cause: format!("no AMD GPU: {} sees none", path.display()),
            remedy: match &*hiding {
                "" => "see that rocminfo lists it, that this ROCm supports it, and that you may open /dev/dri/renderD*".into(),
                _ => format!("see whether it is hidden by {hiding}"),
            },
        });
    }
    if i32::from(device) >= count {
        let remedy = format!("give --gpu a number from 0 to {}", count - 1);
        return Err(Failure { cause: format!("there is no GPU {device}: HIP sees {count}"), remedy });
    }
    // SAFETY: `name` has more room than is given, so it ends in a zero.
    unsafe {
        hip.hipRuntimeGetVersion(&mut version).map_err(no_hip)?;
        hip.hipDeviceGetName(name.as_mut_ptr(), 255, device.into()).map_err(no_hip)?;
    }
    let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy();
    let (major, minor, patch) = (version / 10_000_000, version / 100_000 % 100, version % 100_000);
    Ok(json!({ "hip": format!("{major}.{minor}.{patch}, {}", path.display()), "gpu": name, "count": count }))
}

fn without_driver(error: io::Error) -> Failure {
    let remedy = match error.kind() {
        io::ErrorKind::PermissionDenied => {
            "join the group that owns it, usually with `sudo usermod -aG render,video $USER`, and log in again"
        }
        _ => {
            "run this on a node with an AMD GPU and its driver; a container needs `--device /dev/kfd --device /dev/dri`"
        }
    };
    Failure { cause: format!("no AMD GPU: cannot open /dev/kfd: {error}"), remedy: remedy.into() }
}
