//! Looks up ranges' names. Names that are each used once come in the order of their ids, and are read ahead.

use std::collections::VecDeque;

use anyhow::{Context, Result};
use rtl_store::{Id, Trace};

use super::text;

const READ_AHEAD: usize = 256;
/// Other kinds of text lie between the names.
const NEAR: u64 = 16;

#[derive(Default)]
pub struct Texts {
    ahead: VecDeque<(Id, String)>,
    newest_id: Id,
}

impl Texts {
    pub fn get(&mut self, trace: &Trace, id: Id) -> Result<String> {
        if id <= self.newest_id {
            return text(trace, id);
        }
        let follows = id.abs_diff(std::mem::replace(&mut self.newest_id, id)) <= NEAR;
        self.ahead.drain(..self.ahead.partition_point(|(ahead, _)| *ahead < id));
        if self.ahead.is_empty() && follows {
            self.ahead = read_from(trace, id).with_context(|| trace.damaged())?;
        }
        match self.ahead.front() {
            Some((ahead, _)) if *ahead == id => Ok(self.ahead.pop_front().unwrap_or_default().1),
            _ => text(trace, id),
        }
    }
}

fn read_from(trace: &Trace, id: Id) -> rusqlite::Result<VecDeque<(Id, String)>> {
    let sql = "SELECT id, text FROM rtl_text WHERE id >= ? ORDER BY id LIMIT ?";
    trace.connection().prepare_cached(sql)?.query_map((id, READ_AHEAD), |row| row.try_into())?.collect()
}
