//! The short records of kernels read exactly as the whole ones that they stand for.

use std::collections::HashMap;
use std::fs;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rtl_journal::format::{BLOCK_BYTES, Word};
use rtl_journal::record::{Completion, Event, Launch, Replayed};
use rtl_journal::{CompletionWriter, Description, LaunchWriter, Place};

use crate::scene::Scene;
use crate::short_records::{Read, read};

#[derive(Clone, Debug, Default)]
struct Kernel {
    /// Which one of its numbers is 2 and not 1: a field of the launch, the thread or the stack.
    odd_number: usize,
    has_stack: bool,
    skipped_sequences: u64,
    /// Since the last launch, from this one to its start, and from there to its end.
    after_ns: [u64; 3],
    /// Its graph, replay and position.
    replayed: Option<[u32; 3]>,
    /// It is seen to have ended only after the next that is not late.
    is_late: bool,
    is_lost: bool,
}

/// Returns what was written, in the order of reading.
fn write(scene: &Scene, kernels: impl IntoIterator<Item = Kernel>) -> Vec<Read> {
    let (mut launches, mut completions) =
        (LaunchWriter::new(&scene.journal), CompletionWriter::new(&scene.journal));
    let (mut now_ns, mut sequence, mut running, mut written) = (0, 0, Vec::new(), Vec::new());
    let mut places = HashMap::new();
    for kernel in kernels {
        let [tid, stack, queue, symbol, x, y, z, wx, wy, wz, group_bytes, private_bytes] =
            std::array::from_fn(|index| 1 + u32::from(index == kernel.odd_number));
        (now_ns, sequence) = (now_ns + 1 + kernel.after_ns[0], sequence + 1 + kernel.skipped_sequences);
        let (grid, workgroup) = ([x, y, z], [wx, wy, wz]);
        let launch = Launch { sequence, queue, symbol, grid, workgroup, group_bytes, private_bytes };
        let earlier = places.entry((kernel.odd_number, kernel.has_stack)).or_insert(Place::NOWHERE);
        let replayed = kernel.replayed.map(|[graph, replay, position]| Replayed {
            sequence,
            queue,
            graph,
            replay,
            position,
            range: !position,
            reserved: 0,
        });
        if !launches.repeat(*earlier, tid, now_ns, sequence, replayed) {
            *earlier =
                launches.launch(tid, now_ns, &launch, if kernel.has_stack { stack } else { 0 }).unwrap();
            assert!(replayed.is_none_or(|replayed| launches.replayed(&replayed)));
        }
        let text = if kernel.has_stack { stack.to_le_bytes().into() } else { Vec::new() };
        written.push((now_ns, tid, Event::Launch(launch), text));

        let start_ns = now_ns + kernel.after_ns[1];
        let [start_ns, end_ns] =
            if kernel.is_lost { [0; 2] } else { [start_ns, start_ns + kernel.after_ns[2]] };
        running.push((now_ns, tid, Completion { sequence, queue, reserved: 0, start_ns, end_ns }));
        while let Some((time_ns, tid, completion)) = running.pop_if(|_| !kernel.is_late) {
            assert!(completions.completion(tid, time_ns, &completion));
            written.push((time_ns, tid, Event::Completion(completion), Vec::new()));
        }
        written.extend(replayed.map(|replayed| (now_ns, tid, Event::Replayed(replayed), Vec::new())));
    }
    written.sort_by_key(|(time_ns, _, event, _)| (*time_ns, matches!(event, Event::Replayed(_))));
    written
}

fn replays(kernels: u32) -> impl Iterator<Item = Kernel> {
    (0..kernels).map(|number| Kernel {
        odd_number: 3 + number as usize % 4,
        replayed: Some([0, number / 1000, number % 1000]),
        ..Kernel::default()
    })
}

#[test]
fn a_replayed_kernel_takes_32_bytes() {
    const KERNELS: u32 = 200_000;
    let scene = Scene::new(Description::default());
    let written = write(&scene, replays(KERNELS));
    assert!(read(&scene) == (written, false));
    // Besides the head, the declarations, and the rest of the last chunks.
    assert!(scene.journal.get(Word::Length) as usize <= 32 * KERNELS as usize + 8 * BLOCK_BYTES);
}

#[test]
fn a_short_record_with_no_whole_one_before_it_is_damage() {
    // The launches' chunk follows the declarations', and the completions' follows that.
    for (block, short_kind) in [(2, 253), (2, 252), (3, 251)] {
        let scene = Scene::new(Description::default());
        let mut written = write(&scene, replays(10));
        let mut bytes = fs::read(scene.file()).unwrap();
        bytes[block * BLOCK_BYTES + 32] = short_kind;
        fs::write(scene.file(), bytes).unwrap();
        written.retain(|(_, _, event, _)| matches!(event, Event::Completion(_)) == (block == 2));
        assert_eq!(read(&scene), (written, true), "{short_kind}");
    }
}

/// Mostly small, and sometimes around the greatest that so many bits hold.
fn number(bits: u32) -> impl Strategy<Value = u64> {
    prop_oneof![100 => Just(0), 10 => 0..100_u64, 3 => (1_u64 << bits) - 3..(1 << bits) + 2]
}

fn any_kernel() -> impl Strategy<Value = Kernel> {
    let seldom = || prop::bool::weighted(0.05);
    let replayed = (seldom(), seldom(), number(24));
    let replayed =
        replayed.prop_map(|(graph, replay, position)| [graph.into(), replay.into(), position as u32]);
    let after_ns = prop::array::uniform3(number(32));
    (0..20_usize, any::<bool>(), number(24), after_ns, prop::option::of(replayed), seldom(), seldom())
        .prop_map(|(odd_number, has_stack, skipped_sequences, after_ns, replayed, is_late, is_lost)| Kernel {
            odd_number,
            has_stack,
            skipped_sequences,
            after_ns,
            replayed,
            is_late,
            is_lost,
        })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 20, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_kernels_read_back(kernels in prop::collection::vec(any_kernel(), 0..6000)) {
        let scene = Scene::new(Description::default());
        let written = write(&scene, kernels);
        prop_assert!(read(&scene) == (written, false));
    }
}
