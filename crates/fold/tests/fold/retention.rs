use std::sync::mpsc::channel;
use std::time::Duration;

use rtl_journal::Description;
use rtl_journal::clock::now_ns;
use rtl_journal::record::Mark;

use crate::scene::{Scene, column};

const STEPS: u64 = 60_000;
const ACCOUNTING: &str = "SELECT recorded || '+' || discarded || '+' || (unfinished + lost) FROM processes";

/// Thread 1 opens each step, and thread 2 closes it: the halves lie in chunks that fill at different rates.
fn steps(scene: &Scene, time_instances: bool, length_ns: impl Fn(u64) -> u64) {
    let (mut opener, mut closer) = (scene.thread(1), scene.thread(2));
    opener.open(1, "whole run");
    for step in 1..=STEPS {
        let (start_ns, end_ns) = (step * 1000, step * 1000 + length_ns(step));
        assert!(!time_instances || opener.markers.open_instance(1, 0, || start_ns).1);
        opener.open(start_ns, &format!("step {step}"));
        opener.kernel(start_ns + 1);
        closer.close_for(1, end_ns, start_ns);
        assert!(!time_instances || closer.markers.close_instance(1, start_ns, end_ns));
    }
}

#[test]
fn only_slow_instances_stay_and_the_space_of_the_rest_is_reused() {
    let scene = Scene::new(Description { slower_than_ns: Some(100), ..Description::default() });
    steps(&scene, true, |step| if step % 20_000 == 7 { 101 } else { 100 });
    assert!(scene.file().metadata().unwrap().len() < 3 << 20);
    let trace = scene.fold();
    let query = "SELECT r.name || ':' || r.unclosed || count(k.id) FROM ranges r LEFT JOIN kernels k ON k.range_id = r.id GROUP BY r.id";
    assert_eq!(column(&trace, query), ["step 7:01", "step 20007:01", "step 40007:01"]);
    assert_eq!(column(&trace, ACCOUNTING), [format!("3+{}+0", STEPS - 3)]);
}

#[test]
fn a_kernel_that_never_finishes_outlasts_the_space_of_its_fast_instance() {
    let scene = Scene::new(Description { slower_than_ns: Some(100), ..Description::default() });
    steps(&scene, true, |step| {
        if step == 5000 {
            // In the chunk of another queue, which later launches fill.
            let mut queue = scene.thread(3);
            queue.launch(step * 1000 + 2);
            (0..3000).for_each(|nth| queue.kernel((step + nth) * 1000 + 3));
        }
        100
    });
    assert!(scene.file().metadata().unwrap().len() < 3 << 20);
    let trace = scene.fold();
    assert_eq!(column(&trace, "SELECT launch_ns || '' FROM kernels WHERE end_ns IS NULL"), ["5000002"]);
}

#[test]
fn an_instance_keeps_its_events_though_its_thread_is_preempted_as_it_opens() {
    const MARKS: usize = 1000;
    let scene = Scene::new(Description { slower_than_ns: Some(100), ..Description::default() });
    let (mut opener, mut other) = (scene.journal.writer(), scene.journal.writer());
    let ((clock_was_read, may_mark), (has_marked, marked)) = (channel(), channel());
    let opened_ns = std::thread::scope(|scope| {
        scope.spawn(move || {
            may_mark.recv().unwrap();
            (0..MARKS).for_each(|_| assert!(other.append(2, now_ns(), &Mark {}, &[b'x'; 1000])));
            has_marked.send(()).unwrap();
        });
        let preempted_after_reading = || {
            let time_ns = now_ns();
            clock_was_read.send(()).unwrap();
            // The other thread may well have to wait for this one.
            let _ = marked.recv_timeout(Duration::from_millis(300));
            time_ns
        };
        opener.open_instance(1, 0, preempted_after_reading).0
    });
    assert!(opener.close_instance(1, opened_ns, now_ns()));
    assert_eq!(column(&scene.fold(), "SELECT count(*) || '' FROM marks"), [MARKS.to_string()]);
}

#[test]
fn the_flight_recorder_keeps_an_unbroken_tail_with_its_enclosing_range() {
    let limit = 1 << 20;
    let scene = Scene::new(Description { keep_last_bytes: Some(limit), ..Description::default() });
    steps(&scene, false, |_| 100);
    let size = scene.file().metadata().unwrap().len();
    assert!(size <= limit + limit / 4, "{size}");
    let trace = scene.fold();
    let owners = column(
        &trace,
        "SELECT r.name FROM kernels k JOIN ranges r ON r.id = k.range_id WHERE r.parent_id = 1",
    );
    let kept = owners.len() as u64;
    assert!(kept > 1000, "{kept}");
    assert_eq!(owners, (STEPS - kept + 1..=STEPS).map(|step| format!("step {step}")).collect::<Vec<_>>());
    assert_eq!(column(&trace, "SELECT name FROM ranges WHERE unclosed"), ["whole run"]);
    assert_eq!(column(&trace, ACCOUNTING), [format!("{kept}+{}+0", STEPS - kept)]);
}

#[test]
fn a_record_that_was_copied_just_before_a_crash_counts_once() {
    let scene = Scene::new(Description::default());
    let mut threads = [scene.thread(1), scene.thread(1)];
    for thread in &mut threads {
        thread.open(1, "a");
        thread.kernel(2);
        thread.close(3, 1);
    }
    let query = "SELECT (SELECT count(*) FROM ranges) || '+' || (SELECT count(*) FROM kernels)";
    assert_eq!(column(&scene.fold(), query), ["1+1"]);
}
