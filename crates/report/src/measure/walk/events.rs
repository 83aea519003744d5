//! Books the kernels, copies and calls to the ranges that are open.

use anyhow::Result;
use rtl_store::{Call, Id, Kernel, MemoryCopy};

use super::{MAX_ENTRIES, Walk};
use crate::measure::catalog::Launch;
use crate::measure::gaps::HostSpan;
use crate::measure::instance::Instance;
use crate::measure::op::{Class, Op};
use crate::measure::replays::Part;
use crate::measure::{NodeId, Profile, Totals, Tree, add, span};

impl Walk<'_> {
    pub fn kernel(&mut self, kernel: &Kernel) -> Result<()> {
        self.move_to_launch(kernel.launch_ns)?;
        self.read.kernel = kernel.id;
        let duration = kernel.start_ns.zip(kernel.end_ns).map(|(start, end)| span(start, end));
        let launch = self.profile.kernels.launch(self.trace, kernel.shape_id)?;
        self.profile.kernels.functions[launch.function].durations.note(duration);
        let (finds_outliers, cross_thread_kernels) = (self.wanted.outliers, kernel.cross_thread.into());
        let work =
            Totals { kernels: 1, cross_thread_kernels, ..Totals::of_op(launch.class, duration.unwrap_or(0)) };
        let inside = self.replayed(kernel, launch, &work)?;
        let launcher = self.charge(kernel.range_id, &work, inside.is_some()).map(|instance| {
            if finds_outliers {
                instance.work.note_kernel(inside.unwrap_or(instance.node), launch);
            }
            instance.node
        });
        let node = inside.or(launcher).unwrap_or(Tree::ROOT);
        let op = Op { node: node as u32, class: launch.class, is_selected: true, ..Op::default() };
        self.activity.add_kernel(kernel, op);
        self.wanted.each_kernel.map_or(Ok(()), |take| take(kernel, node))?;
        if self.wanted.by_kernel && self.profile.by_kernel.len() < MAX_ENTRIES {
            self.profile.by_kernel.entry((node, launch.function)).or_default().note(duration);
        }
        if launch.class == Class::Communication {
            self.collective(kernel, launch.function, duration)?;
        }
        Ok(())
    }

    /// Books a replayed kernel to the region inside its graph that owns it, if any, and returns that.
    #[inline]
    fn replayed(&mut self, kernel: &Kernel, launch: Launch, work: &Totals) -> Result<Option<NodeId>> {
        if kernel.node_id.is_none() {
            return Ok(None);
        }
        let around = kernel.range_id.and_then(|id| self.state.open.get(&id)).map_or(Tree::ROOT, |it| it.node);
        let inside = self.replays.charge(&mut self.profile.tree, (kernel, launch), around, work)?;
        self.add_ended_replays();
        Ok(inside)
    }

    pub(super) fn add_ended_replays(&mut self) {
        while let Some(Part { place, totals, .. }) = self.replays.parts.pop() {
            place.into_iter().for_each(|place| self.add_totals(place.node, place.variant, &totals));
        }
        let wholes = self.replays.wholes.drain(..).filter(|_| self.wanted.outliers);
        wholes.for_each(|whole| self.outliers.note(&whole, self.process.id, ""));
    }

    fn collective(&mut self, kernel: &Kernel, function: usize, duration: Option<i64>) -> Result<()> {
        if let Some((steps, duration)) = self.steps.as_mut().zip(duration) {
            steps.collective(function, kernel.launch_ns, duration);
        }
        if self.wanted.collectives {
            let Profile { collectives, kernels, .. } = &mut self.profile;
            collectives.note(self.trace, kernel, kernels.label(function), duration)?;
        }
        Ok(())
    }

    pub(super) fn copy(&mut self, copy: MemoryCopy) -> Result<()> {
        self.move_to_launch(copy.launch_ns)?;
        self.read.copy = copy.id;
        let duration = copy.start_ns.zip(copy.end_ns).map(|(start, end)| span(start, end));
        self.charge(
            copy.range_id,
            &Totals { copies: 1, ..Totals::of_op(Class::Copy, duration.unwrap_or(0)) },
            false,
        );
        self.activity.add_copy(&copy, Op { is_selected: true, ..Op::default() });
        if self.profile.copies.len() < MAX_ENTRIES {
            let (durations, bytes) = self.profile.copies.entry(copy.kind_id).or_default();
            durations.note(duration);
            add(bytes, copy.bytes);
        }
        Ok(())
    }

    pub(super) fn call(&mut self, call: Call) {
        let Call { id, name_id, start_ns, .. } = call;
        let end_ns = call.end_ns.unwrap_or(self.process.end_ns);
        self.read.call = id;
        self.activity.note_host(HostSpan { id, name_id, start_ns, end_ns, node: None });
        if self.profile.calls.len() < MAX_ENTRIES {
            self.profile.calls.entry(name_id).or_default().note(Some(span(start_ns, end_ns)));
        }
    }

    #[inline(always)]
    fn move_to_launch(&mut self, launch: i64) -> Result<()> {
        self.close_before(launch)?;
        let busy_ns = self.activity.busy_until(launch)?;
        if self.state.open.is_empty() {
            self.state.outside_since.get_or_insert((launch, busy_ns));
        }
        Ok(())
    }

    /// Books `work` to the range that launched it, and returns that range. With none, it is outside all
    /// regions unless it `is_captured`.
    #[inline(always)]
    fn charge(&mut self, range_id: Option<Id>, work: &Totals, is_captured: bool) -> Option<&mut Instance> {
        self.profile.all.absorb_work(work);
        let mut instance = range_id.and_then(|id| self.state.open.get_mut(&id)).map(Box::as_mut);
        match &mut instance {
            Some(instance) => instance.totals.absorb_work(work),
            None if is_captured => {}
            None => self.profile.outside.absorb_work(work),
        }
        instance
    }
}
