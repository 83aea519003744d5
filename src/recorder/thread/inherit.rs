//! What the thread that forked a process is, in that process.

use super::{OpenRange, Thread};

impl Thread {
    /// In a forked child, takes over where the forking thread stood: inside the same regions, and paused
    /// if it was. The ranges themselves are the parent's, and are not written again.
    pub fn inherit(&mut self, parent: &Thread) {
        self.claims.extend(parent.claims.iter().map(|claim| self.rules.inherit(claim)));
        for &(depth, range) in parent.pushed.iter().filter(|(_, range)| range.has_claim) {
            let inherited = self.inherit_range(range);
            self.pushed.push((depth, inherited));
        }
        let (session, started) = (self.session, &parent.session.started);
        for id in started.ids() {
            // This memory is the child's own copy, so taking from it harms no one.
            if let Some((range, Some(claim))) = started.take(id).filter(|(range, _)| range.tid == parent.tid)
                && let Some(vacancy) = session.started.reserve_id(id)
            {
                vacancy.fill((self.inherit_range(range), Some(self.rules.inherit(&claim))), false);
            }
        }
        self.rules.inherit_pause(&parent.rules);
        self.selection_changed();
    }

    /// An instance goes on in the child, or nothing that the child does in it would be kept.
    fn inherit_range(&mut self, OpenRange { opened_ns, is_instance, .. }: OpenRange) -> OpenRange {
        // Its name stayed with the parent, so it counts in no region's figures.
        if is_instance && !self.writer.open_instance(self.tid, 0, || opened_ns).1 {
            self.session.lose_event(self.tid);
        }
        OpenRange { opened_ns, is_instance, ..self.unwritten(true) }
    }
}
