//! Reads the domains and the sampling from a JSON preset of rocprofiler-systems.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use rtl_settings::Domains;
use serde_json::Value;

const MAX_BYTES: u64 = 1 << 20;

pub struct Preset {
    /// The values for `RTL_DOMAINS` and `RTL_SAMPLE`.
    pub domains: String,
    pub sample: Option<String>,
    /// One for each domain that we lack.
    pub warnings: Vec<String>,
}

pub fn read(path: &Path) -> Result<Preset> {
    let preset = read_text(path).and_then(|text| {
        let preset = serde_json::from_str(&text).context("it is not JSON")?;
        let (domains, warnings) = domains(&preset)?;
        Ok(Preset { domains, sample: sample_interval(&preset["sampling"])?, warnings })
    });
    preset.with_context(|| format!("cannot use the preset {}", path.display()))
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

fn domains(preset: &Value) -> Result<(String, Vec<String>)> {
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

fn sample_interval(sampling: &Value) -> Result<Option<String>> {
    if !is_enabled("sampling", sampling)? {
        return Ok(None);
    }
    let frequency = &sampling["frequency_hz"];
    let frequency = if frequency.is_object() { &frequency["value"] } else { frequency };
    let hertz = if frequency.is_null() { Some(1000.0) } else { frequency.as_f64() };
    let hertz = hertz.filter(|hertz| (1.0..=10_000.0).contains(hertz));
    let hertz = hertz
        .with_context(|| format!("its \"frequency_hz\" is {frequency}; expected a number from 1 to 10000"))?;
    Ok(Some(format!("{:.0}us", 1e6 / hertz)))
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
