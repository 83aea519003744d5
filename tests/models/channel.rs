//! The channel between a queue's launches and its harvest. loom fails a test if two accesses to a slot are not ordered.

#[path = "../../src/inject/signals/channel.rs"]
mod channel;

use std::iter;

use loom::thread;

#[test]
fn what_was_sent_arrives_once_and_in_order_though_the_slots_are_reused() {
    loom::model(|| {
        let (mut sender, mut receiver) = channel::channel::<u8, 2>();
        let receiving =
            thread::spawn(move || (Vec::from_iter((0..3).filter_map(|_| receiver.receive())), receiver));
        let sent = Vec::from_iter((0..4).filter(|&item| sender.send(item).is_ok()));
        let (mut received, mut receiver) = receiving.join().unwrap();
        assert!(sent.len() >= 2 && sent.len() <= received.len() + 2);
        received.extend(iter::from_fn(|| receiver.receive()));
        assert_eq!(received, sent);
        assert!(sender.has_room());
    });
}
