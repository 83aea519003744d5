//! Copies rows from one trace to another, as their declarations say. Merging and selecting are built on it.
//!
//! An owned row's id grows by the number of ids that its table had used. That keeps rows in their order,
//! and lets a link be rewritten without a map of all events.

use std::hash::Hash;

use anyhow::{Context, Result, ensure};
use foldhash::HashMap;

use crate::schema::rows::visit_tables;
use crate::schema::{Field, Meaning, Time, Visitor};
use crate::{Gpu, Id, Kind, Process, Role, TABLES, Table, Text, Trace, Writer};

/// Past this, a shared table's map of ids starts afresh.
const REMEMBERED_IDS: usize = 1 << 17;

/// Copy the processes that are wanted first: all else comes with them, or is left out with them.
pub struct Copier<'a> {
    trace: &'a Trace,
    pub writer: &'a mut Writer,
    gpus: HashMap<Id, Id>,
    /// For each table.
    copied: Vec<Copied>,
    /// What is added to the times of the row at hand.
    shift_ns: i64,
}

/// The tables that are declared before the events, the events, and those declared after them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    BeforeEvents,
    Events,
    AfterEvents,
}

/// What has been copied of one table, by the old ids.
#[derive(Default)]
struct Copied {
    base: Id,
    /// A bit for each id, 64 to an entry.
    kept: HashMap<Id, u64>,
    /// Each id from which on the rows have another shift of time.
    shifts: Vec<(Id, i64)>,
    /// The last row that was found to exist although it was not kept.
    left_out: Option<Id>,
    /// The new ids of a shared table.
    new_ids: HashMap<Id, Id>,
    is_done: bool,
}

impl<'a> Copier<'a> {
    /// `gpus` has the new id for each old one. The caller writes those, and the metadata.
    pub fn new(trace: &'a Trace, writer: &'a mut Writer, gpus: HashMap<Id, Id>) -> Self {
        let copied = writer.last_ids().map(|base| Copied { base, ..Copied::default() }).collect();
        Self { trace, writer, gpus, copied, shift_ns: 0 }
    }

    /// Takes a process, whose times all move by `shift_ns`. Returns its new row, for the caller to insert.
    pub fn keep_process(&mut self, process: Process, shift_ns: i64) -> Result<Process> {
        let wall_offset_ns = process.wall_offset_ns.map(|ns| ns.saturating_sub(shift_ns));
        self.keep_shifted(Process { wall_offset_ns, ..process }, shift_ns)
    }

    /// Takes a row, unless its owner was left out. Returns the new row, for the caller to insert.
    /// The rows of a table must come in the order of their ids.
    pub fn keep<T: Table>(&mut self, row: T) -> Result<Option<T>> {
        let (Kind::Owned | Kind::Event, Role::Link(table), Some(owner)) =
            (T::KIND, T::COLUMNS[1].role, row.first_link())
        else {
            return self.keep_shifted(row, 0).map(Some);
        };
        let owners = &mut self.copied[table];
        if owners.has(owner) {
            let shift_ns = owners.shift_of(owner);
            return self.keep_shifted(row, shift_ns).map(Some);
        }
        if owners.left_out.replace(owner) != Some(owner) {
            let name = TABLES[table].name;
            ensure!(self.trace.has_row(name, owner)?, "{}: {name} has no row {owner}", self.trace.damaged());
        }
        Ok(None)
    }

    /// Takes a row and inserts it, unless its owner was left out.
    pub fn copy<T: Table>(&mut self, row: T) -> Result<()> {
        self.keep(row)?.map_or(Ok(()), |row| self.writer.insert(row))
    }

    /// Copies the rows of a table that are `wanted`. [`Self::copy_stage`] then passes it over, and the rows
    /// of a shared table are numbered as owned ones are.
    pub fn copy_table<T: Table>(&mut self, mut wanted: impl FnMut(&T) -> bool) -> Result<()> {
        self.copied[T::INDEX].is_done = true;
        for row in self.trace.rows::<T>() {
            Some(row?).filter(&mut wanted).map_or(Ok(()), |row| self.copy(row))?;
        }
        Ok(())
    }

    /// Copies every row of these tables whose owner was kept.
    pub fn copy_stage(&mut self, stage: Stage) -> Result<()> {
        visit_tables(&mut StageCopier { copier: self, wanted: stage, reached: Stage::BeforeEvents })
    }

    fn keep_shifted<T: Table>(&mut self, mut row: T, shift_ns: i64) -> Result<T> {
        let (old_id, copied) = (row.id(), &mut self.copied[T::INDEX]);
        let new_id = copied.base.checked_add(old_id).filter(|_| old_id > 0);
        row.set_id(new_id.with_context(|| self.trace.damaged())?);
        *copied.kept.entry(old_id >> 6).or_default() |= 1 << (old_id & 63);
        if copied.shifts.last().map_or(0, |last| last.1) != shift_ns {
            copied.shifts.push((old_id, shift_ns));
        }
        self.shift_ns = shift_ns;
        row.translate(self)?;
        Ok(row)
    }

    /// A link to a row that was left out becomes NULL, if the column can be.
    pub(crate) fn field<M: Meaning, F: Field + Into<Option<i64>>>(&mut self, old: F) -> Result<F> {
        let new = old.into().map(|value| M::translate(value, self)).transpose()?.flatten();
        F::from_integer(new).with_context(|| format!("{}: a link leads nowhere", self.trace.damaged()))
    }

    pub(crate) fn kept<T: Table>(&self, old_id: Id) -> Result<Option<Id>> {
        let copied = &self.copied[T::INDEX];
        Ok(copied.has(old_id).then(|| copied.base + old_id))
    }

    /// Copies a shared row, after those of its ancestors that are not copied yet.
    pub(crate) fn shared<T: Table + Clone + Eq + Hash>(&mut self, old_id: Id) -> Result<Option<Id>> {
        if self.copied[T::INDEX].is_done {
            return self.kept::<T>(old_id);
        }
        let known = &self.copied[T::INDEX].new_ids;
        if let Some(&new_id) = known.get(&old_id) {
            return Ok(Some(new_id));
        }
        // A loop, since a call stack may be deeper than ours.
        let has_parents = T::COLUMNS[1].role == Role::Link(T::INDEX);
        let (mut chain, mut next) = (Vec::new(), Some(old_id));
        while let Some(id) = next.filter(|id| !known.contains_key(id)) {
            let row: T = self.trace.row(id)?;
            next = row.first_link().filter(|_| has_parents);
            ensure!(next < Some(id), "{}: the rows of {} form a circle", self.trace.damaged(), T::NAME);
            chain.push((id, row));
        }
        let mut new_id = None;
        for (id, mut row) in chain.into_iter().rev() {
            row.translate(self)?;
            new_id = Some(self.copied[T::INDEX].remember(id, self.writer.intern(row)?));
        }
        Ok(new_id)
    }
}

impl Copied {
    fn has(&self, id: Id) -> bool {
        self.kept.get(&(id >> 6)).is_some_and(|bits| bits >> (id & 63) & 1 == 1)
    }

    fn shift_of(&self, id: Id) -> i64 {
        self.shifts[..self.shifts.partition_point(|(from, _)| *from <= id)].last().map_or(0, |it| it.1)
    }

    fn remember(&mut self, old_id: Id, new_id: Id) -> Id {
        if self.new_ids.len() == REMEMBERED_IDS {
            self.new_ids.clear();
        }
        self.new_ids.insert(old_id, new_id);
        new_id
    }
}

struct StageCopier<'c, 'a> {
    copier: &'c mut Copier<'a>,
    wanted: Stage,
    reached: Stage,
}

impl Visitor for StageCopier<'_, '_> {
    fn visit<T: Table>(&mut self) -> Result<()> {
        let stage = match T::KIND {
            Kind::Special | Kind::Shared => return Ok(()),
            Kind::Owned => self.reached,
            Kind::Event => {
                self.reached = Stage::AfterEvents;
                Stage::Events
            }
        };
        if stage != self.wanted || self.copier.copied[T::INDEX].is_done {
            return Ok(());
        }
        self.copier.copy_table::<T>(|_| true)
    }
}

impl Meaning for Time {
    const ROLE: Role = Role::Time;

    fn translate(ns: i64, copier: &mut Copier) -> Result<Option<i64>> {
        Ok(Some(ns.saturating_add(copier.shift_ns)))
    }
}

impl Meaning for Text {
    const ROLE: Role = Role::Link(Self::INDEX);

    fn translate(old_id: Id, copier: &mut Copier) -> Result<Option<Id>> {
        let copied = &mut copier.copied[Self::INDEX];
        Ok(Some(match copied.new_ids.get(&old_id) {
            Some(&new_id) => new_id,
            None => copied.remember(old_id, copier.writer.text(&copier.trace.text(old_id)?)?),
        }))
    }
}

impl Meaning for Process {
    const ROLE: Role = Role::Link(Self::INDEX);

    fn translate(old_id: Id, copier: &mut Copier) -> Result<Option<Id>> {
        copier.kept::<Self>(old_id)
    }
}

impl Meaning for Gpu {
    const ROLE: Role = Role::Link(Self::INDEX);

    fn translate(old_id: Id, copier: &mut Copier) -> Result<Option<Id>> {
        // A full disk may have kept a GPU's declaration out of the journal; its queues then say 0.
        Ok(Some(copier.gpus.get(&old_id).copied().unwrap_or(old_id)))
    }
}
