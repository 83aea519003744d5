//! A bounded channel from one thread to one other, which never waits. `tests/models` checks it under every
//! order of events.

use std::mem::MaybeUninit;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};
#[cfg(not(loom))]
use std::{cell::UnsafeCell, sync::atomic::AtomicUsize};

#[cfg(loom)]
use loom::{cell::UnsafeCell, sync::atomic::AtomicUsize};

pub struct Sender<T, const SIZE: usize>(End<T, SIZE>);
pub struct Receiver<T, const SIZE: usize>(End<T, SIZE>);

/// Items that nobody receives are leaked.
struct End<T, const SIZE: usize> {
    slots: Arc<[Slot<T>; SIZE]>,
    /// How many items it has sent or received. Releasing that hands their slots to the other end.
    count: usize,
    published: Arc<Count>,
    other_end: Arc<Count>,
    /// It may count up to this without a look at the other end.
    limit: usize,
}

#[repr(align(64))]
struct Count(AtomicUsize);

struct Slot<T>(UnsafeCell<MaybeUninit<T>>);

// SAFETY: the counts give each slot to one end at a time.
unsafe impl<T: Send> Sync for Slot<T> {}

pub fn channel<T, const SIZE: usize>() -> (Sender<T, SIZE>, Receiver<T, SIZE>) {
    let slots: Arc<[_]> = (0..SIZE).map(|_| Slot(UnsafeCell::new(MaybeUninit::uninit()))).collect();
    let slots: Arc<[_; SIZE]> = slots.try_into().unwrap_or_else(|_| unreachable!());
    let [sent, received] = [(); 2].map(|()| Arc::new(Count(AtomicUsize::new(0))));
    let end = |published: &Arc<_>, other_end: &Arc<_>| End {
        slots: Arc::clone(&slots),
        count: 0,
        published: Arc::clone(published),
        other_end: Arc::clone(other_end),
        limit: 0,
    };
    (Sender(end(&sent, &received)), Receiver(end(&received, &sent)))
}

impl<T, const SIZE: usize> Sender<T, SIZE> {
    #[inline(always)]
    pub fn has_room(&mut self) -> bool {
        self.0.has_slot(SIZE)
    }

    /// Gives the item back if there is no room.
    #[inline(always)]
    pub fn send(&mut self, item: T) -> Result<(), T> {
        if !self.has_room() {
            return Err(item);
        }
        // SAFETY: the slot is new, or the receiver has released it.
        self.0.pass_on(|slot| _ = unsafe { (*slot).write(item) });
        Ok(())
    }
}

impl<T, const SIZE: usize> Receiver<T, SIZE> {
    #[inline(always)]
    pub fn receive(&mut self) -> Option<T> {
        // SAFETY: the sender has filled and released the slot, and it is read once.
        self.0.has_slot(0).then(|| self.0.pass_on(|slot| unsafe { (*slot).assume_init_read() }))
    }
}

impl<T, const SIZE: usize> End<T, SIZE> {
    /// This end may be `lead` items ahead of the other.
    #[inline(always)]
    fn has_slot(&mut self, lead: usize) -> bool {
        self.count < self.limit || {
            self.limit = self.other_end.0.load(Acquire) + lead;
            self.count < self.limit
        }
    }

    /// Lends `work` the next slot, and then hands that to the other end.
    #[inline(always)]
    fn pass_on<R>(&mut self, work: impl FnOnce(*mut MaybeUninit<T>) -> R) -> R {
        let (Slot(slot), count) = (&self.slots[self.count % SIZE], self.count + 1);
        #[cfg(loom)]
        let result = slot.with_mut(work);
        #[cfg(not(loom))]
        let result = work(slot.get());
        self.count = count;
        self.published.0.store(count, Release);
        result
    }
}
