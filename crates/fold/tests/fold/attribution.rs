use rtl_journal::Description;
use rtl_journal::record::Open;

use crate::scene::{Scene, column};

const SELECTED: Open = Open { is_selected: 1, was_held: 0 };
const HELD: Open = Open { is_selected: 0, was_held: 1 };

const OWNERS: &str = "SELECT coalesce(r.name, '-') || iif(k.cross_thread, '*', '')
                      FROM kernels k LEFT JOIN ranges r ON r.id = k.range_id ORDER BY k.id";
const PARENTS: &str = "SELECT r.name || '<' || coalesce(p.name, '-') || iif(r.cross_thread, '*', '')
                       FROM ranges r LEFT JOIN ranges p ON p.id = r.parent_id ORDER BY r.id";

fn two_threads(thread_scope: bool) -> (Vec<String>, Vec<String>) {
    let scene = Scene::new(Description { thread_scope, ..Description::default() });
    let (mut main, mut worker) = (scene.thread(1), scene.thread(2));
    main.open_as(10, "region", SELECTED);
    main.open(20, "inner");
    worker.kernel(25);
    worker.open(30, "work");
    main.kernel(31);
    worker.kernel(32);
    worker.close(35, 30);
    main.close(40, 20);
    worker.open(45, "outlasts");
    main.close(50, 10);
    worker.close(55, 45);
    main.kernel(60);
    let trace = scene.fold();
    (column(&trace, OWNERS), column(&trace, PARENTS))
}

#[test]
fn under_scope_process_a_thread_without_ranges_borrows_anothers() {
    let (owners, parents) = two_threads(false);
    assert_eq!(owners, ["inner*", "inner", "work", "-"]);
    assert_eq!(parents, ["region<-", "inner<region", "work<region*", "outlasts<-"]);
}

#[test]
fn under_scope_thread_it_does_not() {
    let (owners, parents) = two_threads(true);
    assert_eq!(owners, ["-", "inner", "work", "-"]);
    assert_eq!(parents, ["region<-", "inner<region", "work<-", "outlasts<-"]);
}

#[test]
fn a_parent_encloses_wholly() {
    let scene = Scene::new(Description::default());
    let mut thread = scene.thread(1);
    ["never ends", "a", "b", "c"].into_iter().zip(1..).for_each(|(name, time_ns)| thread.open(time_ns, name));
    thread.close(5, 3);
    thread.close(6, 4);
    thread.open(7, "nor this");
    thread.close(8, 2);
    assert_eq!(
        column(&scene.fold(), PARENTS),
        ["never ends<-", "a<never ends", "b<a", "c<a", "nor this<never ends"]
    );
}

#[test]
fn a_held_range_owns_what_came_before_it_was_written_and_goes_if_nothing_was_recorded() {
    let scene = Scene::new(Description::default());
    let (mut main, mut worker) = (scene.thread(1), scene.thread(2));
    main.open_as(50, "saw only a barrier", HELD);
    main.close(60, 50);
    worker.kernel(20);
    main.open_as(10, "written late", HELD);
    main.kernel(30);
    main.close(40, 10);
    let trace = scene.fold();
    assert_eq!(column(&trace, OWNERS), ["written late*", "written late"]);
    assert_eq!(column(&trace, "SELECT name FROM ranges"), ["written late"]);
}

#[test]
fn a_range_that_outlasts_thousands_is_still_their_parent() {
    let scene = Scene::new(Description::default());
    let mut thread = scene.thread(1);
    thread.open(1, "outer");
    for step in 1..=10_000 {
        thread.open(step * 10, "step");
        thread.close(step * 10 + 1, step * 10);
    }
    thread.close(1_000_000, 1);
    let query =
        "SELECT name || count(*) || '<' || coalesce(parent_id, '-') FROM ranges GROUP BY name, parent_id";
    assert_eq!(column(&scene.fold(), query), ["outer1<-", "step10000<1"]);
}

#[test]
fn thousands_of_ranges_that_close_in_any_order_have_the_parents_and_owners_of_a_plain_list() {
    let mut attribution = rtl_fold::Attribution::new(rtl_select::Scope::Process);
    let (mut open, mut random) = (Vec::new(), 1u64);
    for id in 1..=6000 {
        attribution.open(id, 1, false);
        open.push(id);
        random = random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        // The list grows at first, and then empties.
        for _ in 0..(random >> 62).min(if id < 3000 { 1 } else { 3 }).min(open.len() as u64) {
            let at = (random >> 30) as usize % open.len();
            let parent = attribution.close(open.remove(at), 1).map(|it| it.range);
            assert_eq!(parent, open[..at].last().copied());
            assert_eq!(attribution.owner(2).map(|it| it.range), open.last().copied());
        }
    }
}
