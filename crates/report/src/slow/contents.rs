//! What one instance holds, by name. It is read anew for the few that a report explains.

use std::collections::BTreeMap;

use anyhow::Result;
use rtl_store::{Call, DiscardedPart, Id, Kernel, MemoryCopy, Range, Symbol, Table, Trace};

use crate::measure::{Catalog, Instance, add, bare, fold_numbers, span, text};

/// Of each table. A larger instance is judged by its beginning.
const MAX_ROWS: usize = 1 << 20;
const MAX_NAMES: usize = 10_000;

pub type Sums = BTreeMap<String, Sum>;

#[derive(Default)]
pub struct Contents {
    /// The ranges inside it at any depth, with their numbers folded.
    pub ranges: Sums,
    pub calls: Sums,
    pub kernels: Sums,
    pub copies: Sums,
}

#[derive(Clone, Copy, Default)]
pub struct Sum {
    pub count: i64,
    pub total_ns: i64,
    pub bytes: i64,
    pub longest: Item,
}

#[derive(Clone, Copy, Default)]
pub struct Item {
    pub id: Id,
    pub ns: i64,
    pub bytes: i64,
    /// For a range, how far inside the instance it lies.
    pub depth: u32,
}

impl Contents {
    pub fn of(trace: &Trace, instance: &Instance, catalog: &mut Catalog) -> Result<Self> {
        let (from, to, mut contents) = (instance.opened_after, instance.closed_after, Self::default());
        let until_end = |start, end: Option<i64>| span(start, end.unwrap_or(i64::MAX).min(instance.end_ns));
        let on_gpu = |start: Option<i64>, end| start.zip(end).map_or(0, |(start, end)| span(start, end));
        // Other threads' events lie among its own. These are its ranges by id, with their depths.
        let mut inside = vec![(instance.range.id, 0)];
        let depth_of = |inside: &[(Id, u32)], id: Option<Id>| {
            inside.binary_search_by_key(&id?, |it| it.0).ok().map(|at| inside[at].1)
        };
        for range in rows::<Range>(trace, from.range, to.range) {
            let Range { id, name_id, parent_id, start_ns, end_ns, .. } = range?;
            let Some(depth) = depth_of(&inside, parent_id).map(|depth| depth + 1) else { continue };
            inside.push((id, depth));
            let name = fold_numbers(bare(&text(trace, name_id)?));
            note(&mut contents.ranges, &name, Item { id, ns: until_end(start_ns, end_ns), bytes: 0, depth });
        }
        let is_inside = |range_id| depth_of(&inside, range_id).is_some();
        for call in rows::<Call>(trace, from.call, to.call) {
            let Call { name_id, range_id, start_ns, end_ns, .. } = call?;
            if is_inside(range_id) {
                let item = Item { ns: until_end(start_ns, end_ns), ..Item::default() };
                note(&mut contents.calls, &text(trace, name_id)?, item);
            }
        }
        for kernel in rows::<Kernel>(trace, from.kernel, to.kernel) {
            let Kernel { thread_id, shape_id, range_id, replay, start_ns, end_ns, .. } = kernel?;
            let is_of_replay =
                replay.is_some() && (thread_id, replay) == (instance.range.thread_id, instance.replay);
            if is_inside(range_id) || is_of_replay {
                let function = catalog.launch(trace, shape_id)?.function;
                let item = Item { ns: on_gpu(start_ns, end_ns), ..Item::default() };
                note(&mut contents.kernels, catalog.label(function), item);
            }
        }
        for copy in rows::<MemoryCopy>(trace, from.copy, to.copy) {
            let MemoryCopy { kind_id, bytes, range_id, start_ns, end_ns, .. } = copy?;
            if is_inside(range_id) {
                let item = Item { ns: on_gpu(start_ns, end_ns), bytes, ..Item::default() };
                note(&mut contents.copies, &text(trace, kind_id)?, item);
            }
        }
        Ok(contents)
    }

    pub fn is_empty(&self) -> bool {
        [&self.ranges, &self.calls, &self.kernels, &self.copies].iter().all(|sums| sums.is_empty())
    }

    /// Of a typical one among the instances that `--slower-than` discarded.
    pub fn of_discarded(trace: &Trace, discarded_id: Id) -> Result<Self> {
        let mut contents = Self::default();
        for part in trace.rows::<DiscardedPart>() {
            let part = part?;
            if part.discarded_id != discarded_id {
                continue;
            }
            let name_id = match part.symbol_id.map(|id| trace.get::<Symbol>(id)).transpose()?.flatten() {
                Some(symbol) if trace.is_overloaded(symbol.id)? => symbol.signature_id,
                Some(symbol) => symbol.name_id,
                None => part.name_id.unwrap_or(0),
            };
            let name = text(trace, name_id)?;
            let sum = match &*part.kind {
                "range" => contents.ranges.entry(fold_numbers(&name)),
                "call" => contents.calls.entry(name),
                "copy" => contents.copies.entry(name),
                _ => contents.kernels.entry(name),
            }
            .or_default();
            add(&mut sum.count, part.count);
            add(&mut sum.total_ns, part.total_ns);
            add(&mut sum.bytes, part.bytes);
            sum.longest.ns = sum.longest.ns.max(part.longest_ns);
        }
        Ok(contents)
    }
}

fn rows<T: Table>(trace: &Trace, after: Id, last: Id) -> impl Iterator<Item = Result<T>> {
    trace.rows_between(after.saturating_add(1), last).take(MAX_ROWS)
}

fn note(sums: &mut Sums, name: &str, item: Item) {
    if !sums.contains_key(name) && sums.len() < MAX_NAMES {
        sums.insert(name.into(), Sum { longest: item, ..Sum::default() });
    }
    let Some(sum) = sums.get_mut(name) else { return };
    sum.count += 1;
    add(&mut sum.total_ns, item.ns);
    add(&mut sum.bytes, item.bytes);
    if item.ns > sum.longest.ns {
        sum.longest = item;
    }
}
