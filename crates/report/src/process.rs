//! How reports name a process, and the warnings about it.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::Result;
use rtl_store::{Id, Process, Trace, Warning};
use serde::Serialize;

use crate::text::{Ink, Page, units};

#[derive(Clone, Debug, Default, Serialize)]
pub struct Identity {
    pub process_id: Id,
    pub pid: u32,
    pub rank: Option<u32>,
    pub host: String,
    /// Another process has its rank, so the rank does not name it.
    #[serde(skip)]
    pub shares_rank: bool,
}

impl From<&Process> for Identity {
    fn from(process: &Process) -> Self {
        Self {
            process_id: process.id,
            pid: process.pid,
            rank: process.rank,
            host: process.host.clone(),
            shares_rank: false,
        }
    }
}

impl Identity {
    pub fn among(id: Id, processes: &[Process]) -> Self {
        let Some(process) = processes.iter().find(|it| it.id == id) else { return Self::default() };
        let is_other_worker = |it: &Process| it.id != id && it.rank == process.rank && it.recorded > 0;
        Self { shares_rank: processes.iter().any(is_other_worker), ..process.into() }
    }

    /// `rank 3`, or else `pid 4711`, or both.
    pub fn brief(&self) -> String {
        match self.rank {
            Some(rank) if self.shares_rank => format!("rank {rank} pid {}", self.pid),
            Some(rank) => format!("rank {rank}"),
            None => format!("pid {}", self.pid),
        }
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let host = if self.host.is_empty() { String::new() } else { format!(" on {}", self.host) };
        match self.rank {
            Some(rank) => write!(out, "rank {rank} (pid {}{host})", self.pid),
            None => write!(out, "pid {}{host}", self.pid),
        }
    }
}

/// A warning, once for all the processes that gave it.
#[derive(Clone, PartialEq, Eq, Serialize)]
pub struct GroupedWarning {
    message: String,
    /// Empty if it is about the whole run.
    process_ids: Vec<Id>,
    #[serde(skip)]
    whose: String,
}

pub fn warnings(trace: &Trace, processes: &[Process]) -> Result<Vec<GroupedWarning>> {
    let mut by_message: BTreeMap<String, (Id, Vec<Id>)> = BTreeMap::new();
    for warning in trace.rows::<Warning>() {
        let Warning { id, process_id, message } = warning?;
        by_message.entry(message).or_insert((id, Vec::new())).1.extend(process_id);
    }
    let mut grouped: Vec<_> = by_message.into_iter().collect();
    grouped.sort_by_key(|(_, (first, _))| *first);
    let group = |(message, (_, mut process_ids)): (String, (Id, Vec<Id>))| {
        process_ids.dedup();
        let whose = match process_ids[..] {
            _ if process_ids.is_empty() || process_ids.len() == processes.len() => String::new(),
            [id] => processes.iter().filter(|it| it.id == id).map(|it| Identity::from(it).brief()).collect(),
            _ => units::counted(process_ids.len() as i64, "process"),
        };
        GroupedWarning { message, process_ids, whose }
    };
    Ok(grouped.into_iter().map(group).collect())
}

/// Prints the first `limit`.
pub fn print_warnings(page: &mut Page, warnings: &[GroupedWarning], limit: usize) {
    for GroupedWarning { message, whose, .. } in warnings.iter().take(limit) {
        let whose = if whose.is_empty() { String::new() } else { format!(" ({whose})") };
        page.line(0, Ink::Caution, &format!("Warning{whose}: {message}"));
    }
    if warnings.len() > limit {
        let more = units::counted((warnings.len() - limit) as i64, "more warning");
        page.line(0, Ink::Caution, &format!("{more}: see rtl info"));
    }
}
