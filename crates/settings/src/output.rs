//! The name of the trace file, and its keys.

use std::ffi::OsString;
use std::path::PathBuf;
use std::str::FromStr;

use crate::Lookup;
use crate::rank::{RANK_VARIABLES, rank};

const JOB_VARIABLES: [&str; 4] = ["SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "FLUX_JOB_ID"];

/// The value of `RTL_OUTPUT`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OutputName(Vec<Part>);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Part {
    Text(String),
    Pid,
    Rank,
    Hostname,
    Job,
    Variable(String),
}

impl Default for OutputName {
    fn default() -> Self {
        Self(vec![Part::Text("trace.db".into())])
    }
}

impl OutputName {
    /// The path for the process `pid` on `host`.
    pub fn expand(&self, pid: u32, host: &str, lookup: Lookup) -> PathBuf {
        let value = |variable: &str| lookup(variable).filter(|value| !value.is_empty());
        let expand = |part: &Part| -> OsString {
            match part {
                Part::Text(text) => text.into(),
                Part::Pid => pid.to_string().into(),
                Part::Rank => rank(lookup).unwrap_or(0).to_string().into(),
                Part::Hostname => host.into(),
                Part::Job => JOB_VARIABLES.into_iter().find_map(value).unwrap_or_else(|| "0".into()),
                // Not empty: `%env{DIR}/trace.db` would land in the root folder.
                Part::Variable(variable) => value(variable).unwrap_or_else(|| "unset".into()),
            }
        };
        self.0.iter().map(expand).collect::<OsString>().into()
    }

    pub fn tells_ranks_apart(&self) -> bool {
        self.0.iter().any(|part| match part {
            Part::Variable(variable) => RANK_VARIABLES.contains(&variable.as_str()),
            other => matches!(other, Part::Pid | Part::Rank),
        })
    }

    /// Whether a key names a folder, which the user may not have been able to make beforehand.
    pub fn has_key_in_folder(&self) -> bool {
        let mut from_first_key = self.0.iter().skip_while(|part| matches!(part, Part::Text(_)));
        from_first_key.any(|part| matches!(part, Part::Text(text) if text.contains('/')))
    }
}

/// The key that `text` begins with, and what follows it.
fn leading_key(text: &str) -> Option<(Part, &str)> {
    if let Some((variable, rest)) = text.strip_prefix("env{").and_then(|rest| rest.split_once('}')) {
        return Some((Part::Variable(variable.into()), rest));
    }
    let (word, rest) = text.split_at(text.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(text.len()));
    let key = match word {
        "p" | "pid" => Part::Pid,
        "rank" => Part::Rank,
        "hostname" => Part::Hostname,
        "job" => Part::Job,
        _ => return None,
    };
    Some((key, rest))
}

impl FromStr for OutputName {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let mut rest = name.trim_end_matches(['\r', '\n']);
        if matches!(rest.rsplit('/').next(), Some("" | "." | "..")) {
            return Err("expected the name of a file, not of a folder".into());
        }
        let mut parts = Vec::new();
        while let Some((text, after)) = rest.split_once('%') {
            parts.push(Part::Text(text.into()));
            if let Some(after) = after.strip_prefix('%') {
                parts.push(Part::Text("%".into()));
                rest = after;
                continue;
            }
            let (key, after) = leading_key(after).ok_or(
                "expected %p, %pid, %rank, %hostname, %job or %env{X} after '%'; for the sign, write %%",
            )?;
            parts.push(key);
            // A `%` closes this key unless it opens the next.
            rest = after.strip_prefix('%').filter(|next| leading_key(next).is_none()).unwrap_or(after);
        }
        parts.push(Part::Text(rest.into()));
        Ok(Self(parts))
    }
}
