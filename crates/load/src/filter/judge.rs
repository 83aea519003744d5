//! Whether a thread would have recorded, as one process's ranges open and close.

use foldhash::HashMap;
use rtl_select::{Claim, Rules, Sightings, Standing, ThreadRules};
use rtl_store::{Id, Range};

use crate::nesting::Endings;

pub struct Judge<'r> {
    rules: &'r Rules,
    threads: HashMap<Id, ThreadRules<'r>>,
    claims: HashMap<Id, Claim>,
    endings: Endings,
}

impl<'r> Judge<'r> {
    pub fn new(rules: &'r Rules) -> Self {
        let (threads, claims, endings) = Default::default();
        Self { rules, threads, claims, endings }
    }

    /// Returns whether the selector names this range.
    pub fn open(&mut self, range: &Range, name: &str, sightings: &mut Sightings) -> bool {
        let claim = self.thread(range.thread_id).open(name.as_bytes(), &mut |seen| sightings.note(seen));
        let Some(claim) = claim else { return false };
        let is_selected = claim.is_selected();
        self.claims.insert(range.id, claim);
        self.endings.add(range);
        is_selected
    }

    pub fn close_by(&mut self, time: i64) {
        while let Some(claim) = self.endings.next_by(time).and_then(|id| self.claims.remove(&id)) {
            self.rules.close(claim);
        }
    }

    pub fn records(&mut self, thread: Id) -> bool {
        self.thread(thread).standing() == Standing::Recording
    }

    pub fn thread(&mut self, id: Id) -> &mut ThreadRules<'r> {
        self.threads.entry(id).or_insert_with(|| self.rules.thread(id.cast_unsigned()))
    }
}
