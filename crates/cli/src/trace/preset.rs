//! Reads the domains from a JSON preset of rocprofiler-systems.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use rtl_settings::Domains;
use serde_json::Value;

const MAX_BYTES: u64 = 1 << 20;

/// The value for `RTL_DOMAINS`, and a warning for each domain that we lack.
pub fn read(path: &Path) -> Result<(String, Vec<String>)> {
    let domains = read_text(path).and_then(|text| domains(&text));
    domains.with_context(|| format!("cannot use the preset {}", path.display()))
}

/// Reading stops at the limit, since the file may be a pipe or a device that never ends.
pub fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() as u64 <= MAX_BYTES,
        "it is larger than 1 MiB, the limit for such a file; is it the right file?"
    );
    // This obeys the byte order mark that editors on Windows write, also for UTF-16.
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

fn domains(text: &str) -> Result<(String, Vec<String>)> {
    let preset: Value = serde_json::from_str(text).context("it is not JSON")?;
    ensure!(preset.is_object(), "it is not a JSON object, as in {{\"domains\": {{\"rocm\": {{...}}}}}}");
    let all = &preset["domains"];
    ensure!(all.is_object() || all.is_null(), "its \"domains\" is {all}; expected {{\"rocm\": {{...}}}}");
    let rocm = &all["rocm"];
    ensure!(
        rocm.is_null() || is_enabled("rocm", rocm)?,
        "it turns \"rocm\" off, which leaves nothing to record"
    );

    let mut warnings = Vec::new();
    for (name, _) in entries(all).filter(|(name, it)| *name != "rocm" && it["enabled"] == true) {
        warnings.push(format!("the domain '{name}' is not supported, and is left out"));
    }
    if rocm["api_domains"].is_null() {
        return Ok((Domains::default().to_string(), warnings));
    }
    let mut enabled = Vec::new();
    for (name, domain) in entries(&rocm["api_domains"]) {
        enabled.extend(is_enabled(name, domain)?.then_some(name.as_str()));
    }
    let known = Domains::keep_known(&enabled.join(","), &mut warnings);
    ensure!(!known.is_empty(), "its \"api_domains\" enable none of {}", Domains::ALL);
    Ok((known, warnings))
}

fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

/// A section that is there without `enabled` is on.
fn is_enabled(name: &str, section: &Value) -> Result<bool> {
    match if section.is_object() { &section["enabled"] } else { section } {
        Value::Bool(enabled) => Ok(*enabled),
        Value::Null => Ok(section.is_object()),
        other => bail!("\"{name}\" is enabled by {other}; expected true or false"),
    }
}
