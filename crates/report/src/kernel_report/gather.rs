//! Sorts the launches of a trace into rows, and each row into cells of like launches.

use std::iter::Peekable;
use std::rc::Rc;

use anyhow::Result;
use foldhash::HashMap;
use rtl_store::{CounterValue, Id, Kernel, Queue, Shape, Trace};

use super::Total;
use crate::measure::{Histogram, NodeId, Tree, add, span};

/// Bounds the memory, whatever the trace holds. Further launches join a cell of their row.
const MAX_CELLS: usize = 1 << 18;

/// One kernel function, or one shape of it.
#[derive(Default)]
pub struct Group {
    pub name: Rc<str>,
    pub signature: Rc<str>,
    pub label: Rc<str>,
    pub durations: Histogram,
    /// By the id of the call stack.
    pub stacks: HashMap<Id, Total>,
    pub cells: Vec<Cell>,
}

/// The launches of one shape, in one region, on one GPU. Their counters can stand for one another.
#[derive(Default)]
pub struct Cell {
    pub shape: Shape,
    pub node: NodeId,
    pub gpu_id: Id,
    pub launches: i64,
    pub gpu_ns: i64,
    /// Those of them that have counters.
    pub counted: i64,
    pub counted_ns: i64,
    /// By counter, the sum of its values and their number.
    pub values: HashMap<Rc<str>, (f64, f64)>,
}

impl Cell {
    pub fn mean(&self, counter: &str) -> Option<f64> {
        self.values.get(counter).map(|(sum, count)| sum / count)
    }
}

type Values<'t> = Peekable<Box<dyn Iterator<Item = Result<CounterValue>> + 't>>;
/// A function's signature and, where shapes are apart, its grid, workgroup and LDS.
type GroupKey = (Rc<str>, Option<([u32; 3], [u32; 3], u32)>);

pub struct Gather<'t> {
    trace: &'t Trace,
    by_shape: bool,
    gpus_of_queues: HashMap<Id, Id>,
    /// They are in the order of their kernels.
    values: Values<'t>,
    pub groups: Vec<Group>,
    groups_by_key: HashMap<GroupKey, usize>,
    /// The places of the group and of the cell, by shape, region and GPU.
    cells: HashMap<(Id, NodeId, Id), (usize, usize)>,
}

impl<'t> Gather<'t> {
    pub fn new(trace: &'t Trace, by_shape: bool) -> Result<Self> {
        let gpus_of_queues = trace.all::<Queue>()?.iter().map(|queue| (queue.id, queue.gpu_id)).collect();
        let values: Box<dyn Iterator<Item = _>> = Box::new(trace.rows());
        let (groups, groups_by_key, cells) = Default::default();
        Ok(Self { trace, by_shape, gpus_of_queues, values: values.peekable(), groups, groups_by_key, cells })
    }

    pub fn take(&mut self, kernel: &Kernel, node: NodeId) -> Result<()> {
        let gpu_id = self.gpus_of_queues.get(&kernel.queue_id).copied().unwrap_or(0);
        let (group, cell) = match self.cells.get(&(kernel.shape_id, node, gpu_id)) {
            Some(&places) => places,
            None => self.add_cell(kernel.shape_id, node, gpu_id)?,
        };
        let Group { durations, stacks, cells, .. } = &mut self.groups[group];
        let cell = &mut cells[cell];
        cell.launches += 1;
        if let Some(total) = kernel.stack_id.map(|id| stacks.entry(id).or_default()) {
            total.count += 1;
            add(
                &mut total.gpu_ns,
                kernel.start_ns.zip(kernel.end_ns).map_or(0, |(start, end)| span(start, end)),
            );
        }
        let Some(ns) = kernel.start_ns.zip(kernel.end_ns).map(|(start, end)| span(start, end)) else {
            return Ok(());
        };
        durations.note(ns);
        add(&mut cell.gpu_ns, ns);

        let mut is_counted = false;
        let is_due = |value: &Result<CounterValue>| !matches!(value, Ok(it) if it.kernel_id > kernel.id);
        while let Some(value) = self.values.next_if(is_due).transpose()? {
            if let Some(name) = self.trace.find_text(value.name_id)?.filter(|_| value.kernel_id == kernel.id)
            {
                let (sum, count) = cell.values.entry(name).or_default();
                (*sum, *count, is_counted) = (*sum + value.value, *count + 1.0, true);
            }
        }
        if is_counted {
            cell.counted += 1;
            add(&mut cell.counted_ns, ns);
        }
        Ok(())
    }

    #[cold]
    fn add_cell(&mut self, shape_id: Id, node: NodeId, gpu_id: Id) -> Result<(usize, usize)> {
        let is_full = self.cells.len() >= MAX_CELLS;
        let (shape, [name, signature, label]) = match self.trace.launch(shape_id)? {
            Some(it) => (it.shape, [&it.name, &it.signature, &it.label].map(Rc::clone)),
            None => (Shape::default(), ["(unknown)"; 3].map(Rc::from)),
        };
        let geometry =
            (self.by_shape && !is_full).then(|| (shape.grid(), shape.workgroup(), shape.group_bytes));
        let place = *self.groups_by_key.entry((Rc::clone(&signature), geometry)).or_insert_with(|| {
            self.groups.push(Group { name, signature, label, ..Group::default() });
            self.groups.len() - 1
        });
        let cells = &mut self.groups[place].cells;
        if !is_full {
            self.cells.insert((shape_id, node, gpu_id), (place, cells.len()));
            cells.push(Cell { shape, node, gpu_id, ..Cell::default() });
        } else if cells.last().is_none_or(|it| it.shape.grid_x != 0) {
            cells.push(Cell { node: Tree::ROOT, gpu_id, ..Cell::default() });
        }
        Ok((place, cells.len() - 1))
    }
}
