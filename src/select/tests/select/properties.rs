//! The crate against the plain model, over random selectors and random steps on several threads.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use rtl_select::{PauseStyle, Policy, Rules, Scope, Selector, Standing, Switch};

use crate::model::{Item, Model, Name, Occurrence, THREADS, list};

const NAMES: &[&str] = &["a", "b", "ab", "a/b", "a[2]", "b, seq = 1", "s 1", "s 2", "s 12", ""];

#[derive(Clone, Debug)]
enum Step {
    Open(usize, &'static str),
    /// Any open range, as `roctxRangeStop` may; otherwise the newest, as a pop does.
    Close(Option<Index>),
    Switch(usize, Switch, Option<usize>),
    /// A thread's first call may come after it has been paused.
    Join(usize),
    Reselect(Vec<Item>),
    LiftStartPause,
}

fn items() -> impl Strategy<Value = Vec<Item>> {
    let text = || select(&["a", "b", "ab", "a/b"][..]);
    let name = prop_oneof![
        4 => text().prop_map(Name::Exact),
        1 => text().prop_map(Name::StartsWith),
        1 => text().prop_map(Name::EndsWith),
        1 => (0..3u64, 0..12u64).prop_map(|(first, more)| Name::Numbered(first, first + more)),
    ];
    let occurrence = prop_oneof![
        5 => Just(Occurrence::Any),
        1 => (1..4u64).prop_map(Occurrence::Nth),
        1 => (1..4u64, 0..3u64).prop_map(|(first, more)| Occurrence::Between(first, first + more)),
        1 => (1..4u64).prop_map(Occurrence::From),
        1 => (1..4u64).prop_map(Occurrence::Every),
    ];
    let body = prop_oneof![
        4 => (vec(name.clone(), 1), occurrence.clone()),
        3 => (vec(name, 2..=3), occurrence),
        1 => text().prop_map(|text| (vec![Name::Contains(text)], Occurrence::Any)),
    ];
    let item = (prop::bool::weighted(0.2), body);
    vec(item.prop_map(|(excludes, (path, occurrence))| Item { excludes, path, occurrence }), 0..4)
}

fn policy() -> impl Strategy<Value = Policy> {
    let (scopes, styles) =
        (&[Scope::Process, Scope::Thread][..], &[PauseStyle::Toggle, PauseStyle::Count][..]);
    (select(scopes), select(styles), prop::bool::weighted(0.3))
        .prop_map(|(scope, pause_style, start_paused)| Policy { scope, pause_style, start_paused })
}

fn step() -> impl Strategy<Value = Step> {
    let switch = select(&[Switch::Pause, Switch::Resume][..]);
    prop_oneof![
        16 => (0..THREADS, select(NAMES)).prop_map(|(thread, name)| Step::Open(thread, name)),
        14 => any::<Option<Index>>().prop_map(Step::Close),
        10 => (0..THREADS, switch, prop::option::of(0..THREADS)).prop_map(|(by, switch, of)| Step::Switch(by, switch, of)),
        2 => (0..THREADS).prop_map(Step::Join),
        1 => items().prop_map(Step::Reselect),
        1 => Just(Step::LiftStartPause),
    ]
}

fn tid(thread: usize) -> u64 {
    100 + thread as u64
}

fn config(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

proptest! {
    #![proptest_config(config(2000))]

    #[test]
    fn every_thread_stands_where_the_model_says(items in items(), policy in policy(), steps in vec(step(), 0..60)) {
        let mut model = Model::new(&items, policy);
        let rules = Rules::new(&list(&items).parse().unwrap(), policy);
        let (mut threads, mut claims) = ([const { None }; THREADS], Vec::new());
        for step in steps {
            if let Step::Open(thread, _) | Step::Switch(thread, ..) | Step::Join(thread) = step {
                threads[thread].get_or_insert_with(|| rules.thread(tid(thread)));
            }
            match step {
                Step::Open(thread, name) => {
                    let claim = threads[thread].as_mut().unwrap().open(name.as_bytes(), &mut |_| {});
                    prop_assert_eq!(claim.as_ref().is_some_and(|it| it.is_selected()), model.open(thread, name));
                    claims.push(claim);
                }
                Step::Close(which) if !claims.is_empty() => {
                    let index = which.map_or(claims.len() - 1, |which| which.index(claims.len()));
                    claims.remove(index).into_iter().for_each(|claim| rules.close(claim));
                    model.close(index);
                }
                Step::Switch(caller, switch, target) => {
                    threads[caller].as_ref().unwrap().switch(switch, target.map_or(0, tid));
                    model.switch(caller, switch, target);
                }
                Step::Reselect(items) => {
                    rules.reselect(&list(&items).parse().unwrap());
                    model.reselect(&items);
                }
                Step::LiftStartPause => {
                    rules.lift_start_pause();
                    model.lift_start_pause();
                }
                Step::Close(_) | Step::Join(_) => {}
            }
            for (thread, state) in threads.iter().enumerate() {
                if let Some(state) = state {
                    prop_assert_eq!(state.standing(), model.standing(thread), "thread {}", thread);
                }
            }
        }
    }

    #[test]
    fn any_text_is_refused_at_a_place_in_it_or_printed_back_unchanged(text in r"(re:|every |\.\.|[a1 0,!/*\[\]\\(é\r]){0,12}") {
        match text.parse::<Selector>() {
            Ok(selector) => prop_assert_eq!(selector.to_string().parse::<Selector>().unwrap().to_string(), selector.to_string()),
            Err(error) => prop_assert!((1..=text.chars().count()).contains(&error.column)),
        }
    }
}

#[test]
fn threads_that_race_are_each_inside_their_own_regions_and_leave_none_open() {
    let rules = Rules::new(&"r".parse().unwrap(), Policy::default());
    std::thread::scope(|scope| {
        for tid in 1..=4 {
            let mut thread = rules.thread(tid);
            let rules = &rules;
            scope.spawn(move || {
                for _ in 0..20_000 {
                    let claim = thread.open(b"r", &mut |_| {}).unwrap();
                    assert_eq!(thread.standing(), Standing::Recording);
                    thread.switch(Switch::Pause, tid);
                    assert_eq!(thread.standing(), Standing::Paused);
                    thread.switch(Switch::Resume, tid);
                    rules.close(claim);
                }
            });
        }
    });
    assert_eq!(rules.thread(9).standing(), Standing::Outside);
}
