//! Under `RTL_SLOWER_THAN`, the figures that stand in for the instances that were discarded.

use std::collections::BTreeMap;

use anyhow::Result;
use foldhash::HashMap;
use rtl_journal::Reader;
use rtl_journal::format::Word;
use rtl_journal::record::{Event, FastInstances, Record};
use rtl_select::{region_key, without_torch_tail};
use rtl_store::{Discarded, DiscardedPart, Id, Writer, text_from_bytes};

use crate::declarations::Declared;
use crate::signed;

const MAX_REGIONS: usize = 1000;
/// Of one example: its parts, and its events that have begun.
const MAX_PARTS: usize = 10_000;

#[derive(Default)]
struct Region {
    name: Vec<u8>,
    newest: FastInstances,
    examples: Vec<Example>,
}

/// A fast instance whose events are still in the journal.
#[derive(Clone, Copy)]
struct Example {
    tid: u32,
    opened_ns: u64,
    closed_ns: u64,
}

/// Adds up what one example holds.
struct Parts {
    discarded_id: Id,
    example: Example,
    /// By [`Begun`], its name and its bytes.
    begun: HashMap<Begun, (Name, u64)>,
    sums: BTreeMap<Name, DiscardedPart>,
}

/// An event's thread and time, its kind, and for a kernel its queue and sequence.
type Begun = (u32, u64, &'static str, u32, u64);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Name {
    Text(Vec<u8>, &'static str),
    Function(u32),
    Symbol(u32),
}

pub(crate) fn write(
    journal: &Reader,
    process_id: Id,
    declared: &Declared,
    writer: &mut Writer,
) -> Result<()> {
    let about = &journal.head().description;
    let Some(threshold_ns) = about.slower_than_ns.map(signed) else { return Ok(()) };
    let mut all = Vec::new();
    for Region { name, newest, examples } in regions(journal)? {
        let name_id = writer.text(&text_from_bytes(&name))?;
        let (count, median_ns) = (signed(newest.count), (newest.count > 0).then(|| signed(newest.median_ns)));
        let discarded_id =
            writer.add(|id| Discarded { id, process_id, name_id, threshold_ns, count, median_ns })?;
        let distance = |it: &Example| it.closed_ns.saturating_sub(it.opened_ns).abs_diff(newest.median_ns);
        let typical = examples.into_iter().min_by_key(distance);
        all.extend(typical.map(|example| Parts {
            discarded_id,
            example,
            begun: HashMap::default(),
            sums: BTreeMap::new(),
        }));
    }
    if all.is_empty() {
        return Ok(());
    }
    journal.events().try_for_each(|record, event, text| {
        let holds = |Example { tid, opened_ns, closed_ns }: Example| {
            (opened_ns + 1..=closed_ns).contains(&record.time_ns)
                && (tid == record.tid || !about.thread_scope)
        };
        all.iter_mut().filter(|parts| holds(parts.example)).for_each(|parts| parts.take(record, event, text));
        Ok(())
    })?;
    all.into_iter().try_for_each(|parts| parts.write(declared, writer))
}

/// The regions that the selector selected, as far as their ranges were recorded.
fn regions(journal: &Reader) -> Result<impl Iterator<Item = Region>> {
    let (mut regions, horizon_ns) = (BTreeMap::<u64, Region>::new(), journal.head().word(Word::HorizonNs));
    let mut named = Vec::new();
    journal.events().try_for_each(|record, event, text| {
        let key = match event {
            Event::Open(open) if open.is_selected != 0 => region_key(text),
            Event::FastInstances(figures) => figures.region,
            _ => return Ok(()),
        };
        if regions.len() == MAX_REGIONS && !regions.contains_key(&key) {
            return Ok(());
        }
        let region = regions.entry(key).or_default();
        if let Event::FastInstances(figures @ FastInstances { opened_ns, .. }) = event {
            region.newest = if figures.count >= region.newest.count { figures } else { region.newest };
            if figures.is_example != 0 && horizon_ns < opened_ns && opened_ns < record.time_ns {
                region.examples.push(Example { tid: record.tid, opened_ns, closed_ns: record.time_ns });
            }
        } else if !named.contains(&key) {
            region.name = text.into();
            named.push(key);
        }
        Ok(())
    })?;
    Ok(named.into_iter().filter_map(move |key| regions.remove(&key)))
}

impl Parts {
    fn take(&mut self, &Record { tid, time_ns, .. }: &Record, event: Event, text: &[u8]) {
        let key = |kind| (tid, time_ns, kind, 0, 0);
        let kernel = |queue, sequence| (tid, time_ns, "kernel", queue, sequence);
        match event {
            Event::Open(_) => {
                self.begin(key("range"), Name::Text(without_torch_tail(text).into(), "range"), 0)
            }
            Event::Close(close) => self.end((tid, close.opened_ns, "range", 0, 0), close.opened_ns, time_ns),
            Event::Call(call) => self.begin(key("call"), Name::Function(call.function), 0),
            Event::Return(end) => self.end(key("call"), time_ns, end.end_ns),
            Event::Launch(it) => self.begin(kernel(it.queue, it.sequence), Name::Symbol(it.symbol), 0),
            Event::Completion(it) => self.end(kernel(it.queue, it.sequence), it.start_ns, it.end_ns),
            Event::Transfer(it) => self.begin(key("copy"), Name::Text(text.into(), "copy"), it.bytes),
            Event::Transferred(it) => self.end(key("copy"), it.start_ns, it.end_ns),
            _ => {}
        }
    }

    fn begin(&mut self, event: Begun, name: Name, bytes: u64) {
        if self.begun.len() < MAX_PARTS {
            self.begun.insert(event, (name, bytes));
        }
    }

    fn end(&mut self, event: Begun, start_ns: u64, end_ns: u64) {
        let Some((name, bytes)) = self.begun.remove(&event) else { return };
        if self.sums.len() < MAX_PARTS || self.sums.contains_key(&name) {
            let new = || DiscardedPart { kind: event.2.into(), ..DiscardedPart::default() };
            let (sum, ns) =
                (self.sums.entry(name).or_insert_with(new), signed(end_ns.saturating_sub(start_ns)));
            sum.count += 1;
            sum.total_ns = sum.total_ns.saturating_add(ns);
            sum.longest_ns = sum.longest_ns.max(ns);
            sum.bytes = sum.bytes.saturating_add(signed(bytes));
        }
    }

    fn write(self, declared: &Declared, writer: &mut Writer) -> Result<()> {
        for (name, sum) in self.sums {
            let (name_id, symbol_id) = match name {
                Name::Text(text, _) => (Some(writer.text(&text_from_bytes(&text))?), None),
                Name::Function(function) => (declared.functions.get(&function).map(|it| it.name_id), None),
                Name::Symbol(symbol) => (None, Some(declared.symbol(symbol, writer)?)),
            };
            writer.add(|id| DiscardedPart {
                id,
                discarded_id: self.discarded_id,
                name_id,
                symbol_id,
                ..sum
            })?;
        }
        Ok(())
    }
}
