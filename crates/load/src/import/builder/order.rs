//! The events in the order in which they are written: by process, and then by when the host acted.

use std::cmp::Reverse;

use rtl_store::Id;
use serde::{Deserialize, Serialize};

use super::sorter::Item;
use crate::import::events::{HostEvent, Span, Work};

#[derive(Serialize, Deserialize)]
pub struct Hosted {
    pub process_id: Id,
    pub span: Span,
    /// Counts the events as they were given.
    pub number: u64,
    pub event: HostEvent,
}

#[derive(Serialize, Deserialize)]
pub struct Launched {
    pub process_id: Id,
    pub thread_id: Id,
    pub launch_ns: i64,
    /// The number of a [`Hosted`] of the same time.
    pub launcher: Option<u64>,
    pub work: Work,
}

impl Item for Hosted {
    type Key = (Id, i64, bool, Reverse<i64>);

    /// What holds others comes before them.
    fn key(&self) -> Self::Key {
        let is_held =
            matches!(self.event, HostEvent::Call { .. } | HostEvent::Mark { .. } | HostEvent::Launch);
        (self.process_id, self.span.start_ns, is_held, Reverse(self.span.end_ns))
    }
}

impl Item for Launched {
    type Key = (Id, i64, i64);

    fn key(&self) -> Self::Key {
        (self.process_id, self.launch_ns, self.work.start_ns)
    }
}
