//! The short records of ranges read exactly as the whole ones that they stand for.

use std::fs::{self, File};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rtl_journal::format::{BLOCK_BYTES, Word};
use rtl_journal::record::{Close, Event, Open};
use rtl_journal::{Description, Place, Reader, RecentNames};

use crate::scene::Scene;

pub type Read = (u64, u32, Event, Vec<u8>);

#[derive(Clone, Debug)]
enum Step {
    Open {
        name: usize,
        is_selected: bool,
    },
    /// One of the open ranges, of any thread.
    Close {
        which: usize,
    },
    Wait {
        ns: u64,
    },
}

/// Among them are names that share a slot, that differ only in the middle, and that fill a chunk.
fn name(number: usize) -> Vec<u8> {
    match number {
        0 => Vec::new(),
        1 => vec![b'x'; 30_000],
        2..=9 => format!("layers.{number}.mlp").into(),
        10..=19 => format!("model.layers.{number}.self_attn").into(),
        _ => number.to_string().into(),
    }
}

/// Returns what was written, in order.
fn write(scene: &Scene, steps: impl IntoIterator<Item = (usize, Step)>) -> Vec<Read> {
    let mut threads = [(); 2].map(|()| (scene.journal.writer(), RecentNames::default()));
    let (mut now_ns, mut open, mut written) = (0, Vec::<(u32, u64, Place)>::new(), Vec::new());
    for (thread, step) in steps {
        let (writer, names) = &mut threads[thread];
        now_ns += 1;
        match step {
            Step::Wait { ns } => now_ns += ns,
            Step::Open { name: number, is_selected } => {
                let (tid, body) = (thread as u32 + 1, Open { is_selected: is_selected.into(), was_held: 0 });
                open.push((
                    tid,
                    now_ns,
                    writer.open_range(names, (tid, now_ns), is_selected, &name(number)).unwrap(),
                ));
                written.push((now_ns, tid, Event::Open(body), name(number)));
            }
            Step::Close { .. } if open.is_empty() => {}
            Step::Close { which } => {
                let (tid, opened_ns, place) = open.swap_remove(which % open.len());
                let close = Close { opened_ns };
                assert!(
                    writer.close_range_briefly(place, now_ns - opened_ns)
                        || writer.append(tid, now_ns, &close, &[])
                );
                written.push((now_ns, tid, Event::Close(close), Vec::new()));
            }
        }
    }
    written
}

/// Also returns whether it is damaged.
pub fn read(scene: &Scene) -> (Vec<Read>, bool) {
    let (reader, mut read) = (Reader::new(File::open(scene.file()).unwrap()).unwrap(), Vec::new());
    let take = |record: &rtl_journal::record::Record, event, text: &[u8]| {
        read.push((record.time_ns, record.tid, event, text.to_vec()));
        Ok(())
    };
    reader.events().try_for_each(take).unwrap();
    (read, reader.is_damaged())
}

fn pairs(count: usize) -> impl Iterator<Item = (usize, Step)> {
    let pair = [Step::Open { name: 12, is_selected: false }, Step::Close { which: 0 }];
    std::iter::repeat_n(pair, count).flatten().map(|step| (0, step))
}

#[test]
fn a_repeated_pair_takes_16_bytes() {
    const PAIRS: usize = 200_000;
    let scene = Scene::new(Description::default());
    let written = write(&scene, pairs(PAIRS));
    assert!(read(&scene) == (written, false));
    // Besides the head, the declarations and the rest of the last chunk.
    assert!(scene.journal.get(Word::Length) as usize <= 16 * PAIRS + 8 * BLOCK_BYTES);
}

#[test]
fn a_short_record_that_leads_to_no_opening_is_damage() {
    // The first pair is whole; the second opening is whole, and its closing short.
    let third_opening = 2 * BLOCK_BYTES + 32 + 56 + 24 + 56 + 8;
    for distance in [0, 8, 9, 255] {
        let scene = Scene::new(Description::default());
        let written = write(&scene, pairs(4));
        let mut bytes = fs::read(scene.file()).unwrap();
        assert_eq!(bytes[third_opening..][..2], [254, 64]);
        bytes[third_opening + 1] = distance;
        fs::write(scene.file(), bytes).unwrap();
        assert_eq!(read(&scene), (written[..4].to_vec(), true), "{distance}");
    }
}

fn any_step() -> impl Strategy<Value = Step> {
    let name = prop_oneof![10 => 0..20_usize, 1 => 20..600_usize];
    prop_oneof![
        100 => (name, prop::bool::weighted(0.1)).prop_map(|(name, is_selected)| Step::Open { name, is_selected }),
        100 => any::<usize>().prop_map(|which| Step::Close { which }),
        1 => ((1 << 32) - 50..(1_u64 << 32) + 1).prop_map(|ns| Step::Wait { ns }),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_ranges_of_two_threads_read_back(steps in prop::collection::vec((0..2_usize, any_step()), 0..2000)) {
        let scene = Scene::new(Description::default());
        let written = write(&scene, steps);
        prop_assert!(read(&scene) == (written, false));
    }
}
