//! Puts the hooks for `--frameworks` on Python's path.

use std::process::Command;

use anyhow::Result;
use rtl_settings::Settings;

pub fn inject(_settings: &Settings, _command: &mut Command) -> Result<()> {
    Ok(())
}
