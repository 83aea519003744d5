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
fn a_range_that_two_threads_stop_while_it_starts_is_closed_once() {
    loom::model(|| {
        let slot = Arc::new(Slot::free());
        let stoppers = [(); 2].map(|()| on_a_thread(&slot, |slot| slot.take(1)));
        slot.reserve(1).unwrap().fill("first", false);
        let stops = stoppers.map(|stopper| stopper.join().unwrap());
        assert_eq!(Vec::from_iter(stops.into_iter().chain([slot.take(1)]).flatten()), [("first", false)]);
        assert_eq!(slot.id(), None);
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
        let starters = [(2, "second"), (3, "third")].map(|(id, name)| {
            on_a_thread(&slot, move |slot| {
                slot.reserve(id).map(|it| it.fill(name, true)).map(|()| (id, name))
            })
        });
        assert_eq!(slot.take(1), Some(("first", false)));
        assert!(!slot.keep(1) && slot.take(1).is_none());
        let started = Vec::from_iter(starters.into_iter().filter_map(|starter| starter.join().unwrap()));
        assert_eq!(Vec::from_iter(started.iter().map(|&(id, _)| id)), Vec::from_iter(slot.id()));
        assert!(started.iter().all(|&(id, name)| slot.take(id) == Some((name, false))));
    });
}
