//! Remembers which call of a module created each autograd node.
//!
//! A call allocates nothing of its own. Small blocks that outlive a step would scatter PyTorch's over the
//! heap, which slows the step by more than all the work here.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::ffi::{CStr, CString};
use std::sync::Arc;

/// How many calls of modules are remembered.
const MAX_CALLS: usize = 1 << 16;

/// One forward call of a module.
pub struct Call {
    /// Unique in the process.
    pub id: u64,
    /// That of its range in a backward pass.
    pub range_name: Arc<CStr>,
    /// How many callers it has.
    pub depth: usize,
    caller: Option<Place>,
    first_node: u64,
}

/// How many calls a thread had made before this one.
type Place = usize;

#[derive(Default)]
pub struct Creators {
    /// By PyTorch's number for each.
    threads: BTreeMap<u64, Thread>,
    /// The thread of each call.
    oldest_first: VecDeque<u64>,
    /// By the module's name.
    range_names: HashMap<CString, Arc<CStr>>,
    next_id: u64,
}

#[derive(Default)]
struct Thread {
    /// In order of entry, from the place `forgotten` on.
    calls: VecDeque<Call>,
    forgotten: Place,
    /// The last call to be forgotten and its callers, outermost first. Later calls may be inside these.
    ancestors: Vec<(Place, Call)>,
    running: Option<Place>,
    /// From each of these numbers on, the nodes are this call's, or no module's. The numbers only grow.
    turns: VecDeque<(u64, Option<Place>)>,
    /// The turn of the node that ran last.
    last_turn: usize,
}

impl Creators {
    pub fn enter(&mut self, thread: u64, next_node: u64, name: &CStr) {
        if self.oldest_first.len() == MAX_CALLS {
            self.forget_oldest();
        }
        let (id, range_name) = (self.next_id, self.range_name(name));
        self.next_id += 1;
        self.oldest_first.push_back(thread);

        let thread = self.threads.entry(thread).or_default();
        let (caller, place) = (thread.running, thread.forgotten + thread.calls.len());
        let depth = thread.call(caller).map_or(0, |it| it.depth + 1);
        thread.calls.push_back(Call { id, range_name, depth, caller, first_node: next_node });
        thread.turn(next_node, Some(place));
    }

    pub fn leave(&mut self, thread: u64, next_node: u64) {
        if let Some(thread) = self.threads.get_mut(&thread) {
            thread.turn(next_node, thread.call(thread.running).and_then(|it| it.caller));
        }
    }

    /// The call that created this node of this thread, and then its callers.
    pub fn of(&mut self, thread: u64, node: u64) -> impl Iterator<Item = &Call> + Clone {
        let found = self.threads.get_mut(&thread).map(|thread| (thread.creator(node), &*thread));
        let innermost = found.and_then(|(place, thread)| thread.call(place));
        std::iter::successors(innermost, move |call| found?.1.call(call.caller))
    }

    fn range_name(&mut self, name: &CStr) -> Arc<CStr> {
        if let Some(known) = self.range_names.get(name) {
            return Arc::clone(known);
        }
        if self.range_names.len() == MAX_CALLS {
            self.range_names.clear();
        }
        let range_name = CString::new([name.to_bytes(), b".backward"].concat()).unwrap_or_default();
        Arc::clone(self.range_names.entry(name.into()).or_insert(range_name.into()))
    }

    fn forget_oldest(&mut self) -> Option<()> {
        let id = self.oldest_first.pop_front()?;
        let thread = self.threads.get_mut(&id)?;
        let call = thread.calls.pop_front()?;
        thread.ancestors.truncate(call.depth);
        thread.ancestors.push((thread.forgotten, call));
        thread.forgotten += 1;

        let horizon = thread.calls.front().map_or(u64::MAX, |it| it.first_node);
        while thread.turns.get(1).is_some_and(|(first, _)| *first <= horizon) {
            thread.turns.pop_front();
        }
        if thread.calls.is_empty() && thread.running.is_none() {
            self.threads.remove(&id);
        }
        Some(())
    }
}

impl Thread {
    fn call(&self, place: Option<Place>) -> Option<&Call> {
        match place?.checked_sub(self.forgotten) {
            Some(index) => self.calls.get(index),
            None => self.ancestors.iter().find(|(it, _)| Some(*it) == place).map(|(_, call)| call),
        }
    }

    fn turn(&mut self, next_node: u64, running: Option<Place>) {
        self.running = running;
        match self.turns.back_mut() {
            Some((first, call)) if *first == next_node => *call = running,
            _ => self.turns.push_back((next_node, running)),
        }
    }

    fn creator(&mut self, node: u64) -> Option<Place> {
        let has_begun = |turn: usize| self.turns.get(turn).is_some_and(|(first, _)| *first <= node);
        // Nodes mostly run newest first, and a search would go through memory that no cache holds.
        let near = [self.last_turn, self.last_turn.saturating_sub(1)];
        self.last_turn = match near.into_iter().find(|&turn| has_begun(turn) && !has_begun(turn + 1)) {
            Some(turn) => turn,
            None => self.turns.partition_point(|(first, _)| *first <= node).checked_sub(1)?,
        };
        self.turns[self.last_turn].1
    }
}
