//! The process that loads HIP and does one check's work.

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::checks::CHECKS;
use super::gpu::Gpu;
use super::hip::Hip;
use super::machine;

/// Marks the result among what HIP and other tools may print.
pub const RESULT_PREFIX: &str = "rtl-doctor: ";

pub fn run(work: &str, hip: Option<&Path>, device: u16) -> Result<ExitCode> {
    end_with_parent()?;
    let result = match measure(work, hip, device) {
        Ok(measured) => json!({ "measured": measured }),
        Err(error) => json!({ "error": format!("{error:#}") }),
    };
    writeln!(io::stdout(), "\n{RESULT_PREFIX}{result}")?;
    Ok(ExitCode::SUCCESS)
}

fn measure(work: &str, hip: Option<&Path>, device: u16) -> Result<Value> {
    if work == machine::WORK {
        return Ok(machine::inspect(Hip::load(hip), device));
    }
    let check = CHECKS.iter().find(|check| check.name == work).context("there is no such check")?;
    Ok((check.work)(&Gpu::open(Hip::load(hip)?, device)?)?.into())
}

/// Ctrl-C does not reach another process group, so this is what ends a run when the doctor is interrupted.
pub fn end_with_parent() -> io::Result<()> {
    // SAFETY: the call touches no memory.
    let status = unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) };
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
