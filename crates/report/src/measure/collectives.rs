//! The kernels that communicate, by their operation and size.

use std::collections::BTreeMap;
use std::rc::Rc;

use anyhow::Result;
use foldhash::HashMap;
use rtl_store::{Call, Id, Kernel, Trace};

use super::{Durations, text};

const MAX_KINDS: usize = 10_000;

/// What the call that launched a kernel says about it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Collective {
    /// The RCCL function, or else the kernel.
    pub name: Rc<str>,
    /// `count` elements of `type`.
    pub bytes: Option<i64>,
    pub ranks: Option<i64>,
}

#[derive(Default)]
pub struct Collectives {
    /// With the shortest duration of each, which holds the least waiting.
    pub kinds: BTreeMap<Collective, (Durations, Option<i64>)>,
    /// By the ids of a call's name and arguments. None if it is not RCCL's.
    parsed: HashMap<(Id, Id), Option<Collective>>,
}

impl Collectives {
    pub fn note(&mut self, trace: &Trace, kernel: &Kernel, name: &str, duration: Option<i64>) -> Result<()> {
        let call = kernel.call_id.map(|id| trace.get::<Call>(id)).transpose()?.flatten();
        let described = call.map(|call| self.describe(trace, &call)).transpose()?.flatten();
        let mut collective =
            described.unwrap_or_else(|| Collective { name: name.into(), bytes: None, ranks: None });
        if self.kinds.len() >= MAX_KINDS && !self.kinds.contains_key(&collective) {
            (collective.bytes, collective.ranks) = (None, None);
        }
        let (durations, shortest) = self.kinds.entry(collective).or_default();
        durations.note(duration);
        *shortest = shortest.iter().copied().chain(duration).min();
        Ok(())
    }

    fn describe(&mut self, trace: &Trace, call: &Call) -> Result<Option<Collective>> {
        if let Some(known) = self.parsed.get(&(call.name_id, call.args_id)) {
            return Ok(known.clone());
        }
        if self.parsed.len() == MAX_KINDS {
            self.parsed.clear();
        }
        let collective = parse(&text(trace, call.name_id)?, &text(trace, call.args_id)?);
        Ok(self.parsed.entry((call.name_id, call.args_id)).or_insert(collective).clone())
    }
}

fn parse(function: &str, arguments: &str) -> Option<Collective> {
    let argument = |name| arguments.split(", ").find_map(|it| it.strip_prefix(name)?.strip_prefix('='));
    let number = |name| argument(name)?.parse::<i64>().ok().filter(|&number| number >= 0);
    let bytes = number("bytes").or_else(|| number("count")?.checked_mul(element_bytes(argument("type")?)?));
    let ranks = number("ranks").filter(|&ranks| ranks > 0);
    function.starts_with("nccl").then(|| Collective { name: function.into(), bytes, ranks })
}

/// RCCL's types state their bits: `bfloat16`, `uint8`, `float8e4m3`.
fn element_bytes(name: &str) -> Option<i64> {
    let digits =
        name.trim_start_matches(char::is_alphabetic).split(|it: char| !it.is_ascii_digit()).next()?;
    Some(digits.parse::<i64>().ok()? / 8).filter(|_| name.starts_with(char::is_alphabetic))
}
