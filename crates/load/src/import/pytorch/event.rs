//! One event of a PyTorch trace. Releases differ in names and in types, so most values are read loosely.

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::import::events::Details;
use crate::import::json::Text;
use crate::import::numbers;

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub struct Event<'a> {
    #[serde(rename = "ph")]
    pub phase: Text<'a>,
    #[serde(rename = "cat")]
    pub category: Text<'a>,
    pub name: Text<'a>,
    pub pid: Loose<'a>,
    pub tid: Loose<'a>,
    ts: Loose<'a>,
    dur: Loose<'a>,
    pub args: Args<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub struct Args<'a> {
    /// Of a process or thread.
    pub name: Loose<'a>,
    /// Ties a kernel or copy to its call.
    pub correlation: Loose<'a>,
    /// Ties it to its operator. Some releases write both spellings.
    #[serde(rename = "External id")]
    external_id: Loose<'a>,
    #[serde(rename = "external id")]
    old_external_id: Loose<'a>,
    pub device: Loose<'a>,
    pub stream: Loose<'a>,
    grid: Loose<'a>,
    block: Loose<'a>,
    #[serde(rename = "shared memory")]
    shared_memory: Loose<'a>,
    #[serde(rename = "registers per thread")]
    pub registers: Loose<'a>,
    bytes: Loose<'a>,
    size: Loose<'a>,
    src: Loose<'a>,
    dst: Loose<'a>,
    #[serde(rename = "Input Dims", alias = "Input dims")]
    pub input_sizes: Loose<'a>,
    #[serde(rename = "Call stack")]
    pub call_stack: Loose<'a>,
    #[serde(rename = "Sequence number")]
    pub sequence_number: Loose<'a>,
    #[serde(rename = "Fwd thread id")]
    pub forward_thread: Loose<'a>,
    #[serde(rename = "Collective name")]
    pub collective: Loose<'a>,
    #[serde(rename = "In msg nelems")]
    pub elements_in: Loose<'a>,
    #[serde(rename = "Out msg nelems")]
    pub elements_out: Loose<'a>,
    #[serde(rename = "Group size")]
    pub group_size: Loose<'a>,
    pub dtype: Loose<'a>,
}

impl Event<'_> {
    /// The start and the end in nanoseconds. A time that cannot be read gives a start of 0.
    pub fn times(&self) -> (i64, i64) {
        let [start_ns, length_ns] = [self.ts, self.dur].map(|it| numbers::scaled(it.unquoted(), 3));
        start_ns
            .zip(length_ns)
            .and_then(|(start, length)| Some((start, start.checked_add(length)?)))
            .unwrap_or((0, 0))
    }
}

impl Args<'_> {
    pub fn external_id(&self) -> Option<i64> {
        self.external_id.integer().or_else(|| self.old_external_id.integer()).filter(|&id| id != 0)
    }

    pub fn details(&self) -> Details {
        Details {
            grid: self.grid.parse(),
            workgroup: self.block.parse(),
            group_bytes: self.shared_memory.parse(),
            private_bytes: None,
            bytes: self.bytes.integer().or_else(|| self.size.integer()),
            source: self.src.integer(),
            destination: self.dst.integer(),
        }
    }
}

/// A value of any type, or none. One of the wrong type counts as none.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(transparent, bound = "'de: 'a")]
pub struct Loose<'a>(Option<&'a RawValue>);

impl<'a> Loose<'a> {
    /// As it is written, but without quotes.
    pub fn unquoted(self) -> &'a str {
        self.0.map_or("", |raw| raw.get().trim_matches('"'))
    }

    /// From a number, or from a string that holds one.
    pub fn integer(self) -> Option<i64> {
        self.0.and_then(|_| numbers::integer(self.unquoted()))
    }

    pub fn parse<T: Deserialize<'a>>(self) -> Option<T> {
        serde_json::from_str(self.0?.get()).ok()
    }
}
