//! A slot of the table of started ranges. loom fails a test if two accesses to a value are not ordered.

#[path = "../../src/recorder/slot.rs"]
mod slot;

use loom::sync::Arc;
use loom::thread::{JoinHandle, spawn};

type Slot = slot::Slot<&'static str>;

fn on_a_thread<T: 'static>(slot: &Arc<Slot>, work: impl FnOnce(&Slot) -> T + 'static) -> JoinHandle<T> {
    let slot = Arc::clone(slot);
    spawn(move || work(&slot))
}

#[test]
fn a_range_that_is_stopped_while_it_starts_is_seen_whole_or_not_at_all() {
    loom::model(|| {
        let slot = Arc::new(Slot::free());
        let stopper = on_a_thread(&slot, |slot| slot.take(1));
        slot.reserve(1).unwrap().fill("first", false);
        assert_eq!(stopper.join().unwrap().xor(slot.take(1)), Some(("first", false)));
        assert_eq!(slot.id(), None);
    });
}

#[test]
fn a_range_that_two_threads_stop_is_closed_once() {
    loom::model(|| {
        let slot = Arc::new(Slot::free());
        slot.reserve(1).unwrap().fill("first", false);
        let stopper = on_a_thread(&slot, |slot| slot.take(1));
        assert_eq!(slot.take(1).xor(stopper.join().unwrap()), Some(("first", false)));
    });
}

#[test]
fn a_held_range_gets_its_closing_exactly_if_it_gets_its_opening() {
    loom::model(|| {
        let slot = Arc::new(Slot::free());
        slot.reserve(1).unwrap().fill("held", true);
        let stopper = on_a_thread(&slot, |slot| slot.take(1));
        let is_opening_written = slot.keep(1);
        assert_eq!(stopper.join().unwrap(), Some(("held", is_opening_written)));
    });
}

#[test]
fn a_slot_that_is_used_again_never_mixes_its_ranges() {
    loom::model(|| {
        let slot = Arc::new(Slot::free());
        slot.reserve(1).unwrap().fill("first", true);
        let starter = on_a_thread(&slot, |slot| slot.reserve(2).map(|it| it.fill("second", true)));
        assert_eq!(slot.take(1), Some(("first", false)));
        assert!(!slot.keep(1));
        let started = starter.join().unwrap();
        assert_eq!(slot.take(2), started.map(|()| ("second", false)));
    });
}
