//! Events: how a thread sleeps until a GPU's interrupt.

use std::ops::Range;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::abi::{AwaitedEvent, CreateEvent, WaitEvents};
use super::{Errno, INVALID};
use crate::lock;

/// As many as the real driver gives a process.
const SIGNAL_IDS: Range<usize> = 1..4096;
/// Fault and exception events, which never fire.
const OTHER_IDS: Range<usize> = SIGNAL_IDS.end..SIGNAL_IDS.end + 256;

/// Indexed by event id.
pub struct Events(Mutex<Vec<Slot>>);

/// A slot is not reused while a thread still sleeps on the event that it held.
#[derive(Clone, Default)]
struct Slot {
    event: Option<Event>,
    sleepers: Vec<Arc<Condvar>>,
}

#[derive(Clone)]
struct Event {
    auto_reset: bool,
    signaled: bool,
    /// One more than the number of times it has fired. Ages let several threads wait for one event
    /// without taking each other's wake-up.
    age: u64,
}

impl Slot {
    fn wake_sleepers(&self) {
        self.sleepers.iter().for_each(|sleeper| sleeper.notify_one());
    }
}

impl Default for Events {
    fn default() -> Self {
        Self(Mutex::new(vec![Slot::default(); OTHER_IDS.end]))
    }
}

impl Events {
    pub fn create(&self, args: &mut CreateEvent) -> Result<(), Errno> {
        let has_mailbox = CreateEvent::KINDS_WITH_MAILBOX.contains(&args.kind);
        let mut ids = if has_mailbox { SIGNAL_IDS } else { OTHER_IDS };
        let mut slots = lock(&self.0);
        let id = ids
            .find(|&id| slots[id].event.is_none() && slots[id].sleepers.is_empty())
            .ok_or(Errno(libc::ENOSPC))?;
        slots[id].event = Some(Event { auto_reset: args.auto_reset != 0, signaled: false, age: 1 });
        args.out_id = id as u32;
        args.out_trigger_data = id as u32;
        args.out_mailbox_slot = id as u32;
        // The runtime brings its own mailbox page, and only compares this with zero.
        args.page_offset = has_mailbox.into();
        Ok(())
    }

    pub fn destroy(&self, id: u32) -> Result<(), Errno> {
        let mut slots = lock(&self.0);
        let slot = slots.get_mut(id as usize).ok_or(INVALID)?;
        slot.event.take().ok_or(INVALID)?;
        slot.wake_sleepers();
        Ok(())
    }

    pub fn set(&self, id: u32) -> Result<(), Errno> {
        let mut slots = lock(&self.0);
        let slot = slots.get_mut(id as usize).ok_or(INVALID)?;
        let event = slot.event.as_mut().ok_or(INVALID)?;
        event.signaled = !event.auto_reset || slot.sleepers.is_empty();
        event.age += 1;
        slot.wake_sleepers();
        Ok(())
    }

    pub fn reset(&self, id: u32) -> Result<(), Errno> {
        find(&mut lock(&self.0), id).ok_or(INVALID)?.signaled = false;
        Ok(())
    }

    pub fn wait(&self, awaited: &mut [AwaitedEvent], args: &mut WaitEvents) -> Result<(), Errno> {
        args.out_result = WaitEvents::FAILED;
        let deadline = Instant::now() + Duration::from_millis(args.timeout_ms.into());
        let needed = if args.wait_for_all == 0 { awaited.len().min(1) } else { awaited.len() };
        let me = Arc::new(Condvar::new());

        let mut slots = lock(&self.0);
        let ages = begin_wait(&mut slots, awaited, &me)?;
        let fired = loop {
            let fired = count_fired(&mut slots, awaited, &ages);
            let left = deadline.saturating_duration_since(Instant::now());
            if fired.is_none_or(|fired| fired >= needed) || left.is_zero() {
                break fired;
            }
            (slots, _) = me.wait_timeout(slots, left).unwrap_or_else(PoisonError::into_inner);
        };
        for AwaitedEvent { id, .. } in &*awaited {
            slots[*id as usize].sleepers.retain(|sleeper| !Arc::ptr_eq(sleeper, &me));
        }

        if fired.ok_or(Errno(libc::EIO))? < needed {
            args.out_result = WaitEvents::TIMEOUT;
            return Ok(());
        }
        for awaited in awaited.iter_mut().filter(|awaited| age_seen(awaited).is_some()) {
            awaited.age = find(&mut slots, awaited.id).ok_or(INVALID)?.age;
        }
        args.out_result = WaitEvents::COMPLETE;
        Ok(())
    }
}

fn find(slots: &mut [Slot], id: u32) -> Option<&mut Event> {
    slots.get_mut(id as usize)?.event.as_mut()
}

fn age_seen(awaited: &AwaitedEvent) -> Option<u64> {
    Some(awaited.age).filter(|&age| age != 0 && SIGNAL_IDS.contains(&(awaited.id as usize)))
}

/// Returns an age for each event: it has fired once its own differs from that.
fn begin_wait(slots: &mut [Slot], awaited: &[AwaitedEvent], me: &Arc<Condvar>) -> Result<Vec<u64>, Errno> {
    let age_of = |awaited: &AwaitedEvent| {
        let event = find(slots, awaited.id).ok_or(INVALID)?;
        let age = if event.signaled { 0 } else { age_seen(awaited).unwrap_or(event.age) };
        event.signaled &= !event.auto_reset;
        Ok(age)
    };
    let ages = awaited.iter().map(age_of).collect::<Result<_, Errno>>()?;
    for AwaitedEvent { id, .. } in awaited {
        slots[*id as usize].sleepers.push(me.clone());
    }
    Ok(ages)
}

/// `None` if one of the events has been destroyed.
fn count_fired(slots: &mut [Slot], awaited: &[AwaitedEvent], ages: &[u64]) -> Option<usize> {
    let has_fired =
        |(awaited, &age): (&AwaitedEvent, &u64)| Some(usize::from(find(slots, awaited.id)?.age != age));
    awaited.iter().zip(ages).map(has_fired).sum()
}
