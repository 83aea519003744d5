//! Which call a kernel or a copy belongs to.
//!
//! That is the innermost one that is running, with RCCL's before HIP's and HIP's before HSA's. Inside
//! a group, a collective only notes its work and `ncclGroupEnd` launches it; the kernel is still the
//! collective's.

use foldhash::HashMap;
use rtl_store::{Call, Id};

/// More collectives than this in one group are never told apart, and so need not be remembered.
const MAX_GROUP: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Collective,
    Send,
    Receive,
    GroupStart,
    GroupEnd,
    /// HIP's, or another of RCCL's.
    Plain,
    /// The runtime's doing more often than the program's.
    LowLevel,
}

impl Role {
    pub fn of(domain: &str, name: &str) -> Self {
        match (domain, name) {
            (_, "ncclGroupStart") => Self::GroupStart,
            (_, "ncclGroupEnd") => Self::GroupEnd,
            (_, "ncclSend") => Self::Send,
            (_, "ncclRecv") => Self::Receive,
            ("rccl_api", _) if name.starts_with("ncclComm") => Self::Plain,
            ("rccl_api", _) => Self::Collective,
            _ if domain.starts_with("hip_") => Self::Plain,
            _ => Self::LowLevel,
        }
    }

    pub fn communicates(self) -> bool {
        matches!(self, Self::Collective | Self::Send | Self::Receive)
    }
}

/// The HIP device in a collective's arguments.
pub(crate) fn device_in(arguments: &str) -> Option<i64> {
    arguments.split(", ").find_map(|argument| argument.strip_prefix("device="))?.parse().ok()
}

#[derive(Clone, Copy)]
pub(crate) struct Begun {
    pub call: Call,
    pub role: Role,
    /// That of a collective's communicator.
    pub gpu_id: Option<Id>,
}

impl Begun {
    fn runs_at(&self, time_ns: i64) -> bool {
        self.call.end_ns.is_none_or(|end_ns| time_ns <= end_ns)
    }
}

#[derive(Default)]
pub(crate) struct RunningCalls(HashMap<Id, ThreadCalls>);

#[derive(Default)]
struct ThreadCalls {
    /// Those that may not have returned, outermost first.
    running: Vec<Begun>,
    /// The collectives of the group that is open, or else of the last one.
    group: Vec<Begun>,
    group_depth: usize,
}

impl RunningCalls {
    pub fn begin(&mut self, begun: Begun) {
        let thread = self.0.entry(begun.call.thread_id).or_default();
        while thread.running.pop_if(|outer| !outer.runs_at(begun.call.start_ns)).is_some() {}
        thread.running.push(begun);
        match begun.role {
            Role::GroupStart | Role::GroupEnd if thread.group_depth == 0 => thread.group.clear(),
            role if role.communicates() && thread.group_depth > 0 && thread.group.len() < MAX_GROUP => {
                thread.group.push(begun);
            }
            _ => {}
        }
        match begun.role {
            Role::GroupStart => thread.group_depth += 1,
            Role::GroupEnd => thread.group_depth = thread.group_depth.saturating_sub(1),
            _ => {}
        }
    }

    /// The call that causes what the thread gives to a GPU at `time_ns`.
    pub fn cause(&mut self, thread_id: Id, gpu_id: impl FnOnce() -> Option<Id>, time_ns: i64) -> Option<Id> {
        let thread = self.0.get_mut(&thread_id)?;
        let running = || thread.running.iter().rev().filter(|begun| begun.runs_at(time_ns));
        let innermost = running().min_by_key(|begun| begun.role == Role::LowLevel)?;
        let mut collective = running().find(|begun| begun.role.communicates());
        if running().any(|begun| begun.role == Role::GroupEnd) {
            // Only the outermost launches. This mends the count after an end that was not recorded.
            thread.group_depth = 0;
            collective = launched_for(&thread.group, gpu_id(), innermost.call.stream_id);
        }
        Some(collective.unwrap_or(innermost).call.id)
    }
}

/// The one call of `group` that a kernel is for. RCCL makes one kernel of all that a communicator has
/// in the group; no call can stand for that, but for a send that is paired with a receive.
fn launched_for(group: &[Begun], gpu_id: Option<Id>, stream_id: Option<Id>) -> Option<&Begun> {
    let may_be_here = |begun: &&Begun| begun.gpu_id.zip(gpu_id).is_none_or(|(its, this)| its == this);
    let mut here: Vec<_> = group.iter().filter(may_be_here).collect();
    let shares_stream = |begun: &&Begun| stream_id.is_some() && begun.call.stream_id == stream_id;
    if here.iter().any(shares_stream) {
        here.retain(shares_stream);
    }
    match here[..] {
        _ if group.len() == MAX_GROUP => None,
        [only] => Some(only),
        [send, receive] | [receive, send] if (send.role, receive.role) == (Role::Send, Role::Receive) => {
            Some(send)
        }
        _ => None,
    }
}
