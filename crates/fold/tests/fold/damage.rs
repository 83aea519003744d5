//! A damaged journal gives an error or a sound trace, and never a panic.

use std::fs;
use std::sync::LazyLock;

use anyhow::Result;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rtl_journal::Description;
use rtl_journal::format::BLOCK_BYTES;
use rtl_journal::record::Launch;
use rtl_store::Trace;

use crate::scene::{Scene, column, fold};

static JOURNAL: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let scene = Scene::new(Description::default());
    let mut thread = scene.thread(1);
    for step in 1..=8 {
        thread.open(step * 10, "step");
        thread.kernel(step * 10 + 1);
        thread.close(step * 10 + 2, step * 10);
    }
    fs::read(scene.file()).unwrap()
});

fn fold_bytes(bytes: &[u8]) -> Result<Trace> {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("journal"), bytes)?;
    fold(&folder.path().join("journal"), &folder.path().join("t.db"))
}

#[test]
fn a_journal_that_is_cut_short_gives_what_it_has_and_counts_the_rest_as_lost() {
    let launches = 3 * BLOCK_BYTES;
    let trace = fold_bytes(&JOURNAL[..launches + 32 + 3 * 64 + 10]).unwrap();
    assert_eq!(column(&trace, "SELECT unfinished || '+' || lost FROM processes"), ["3+5"]);
    assert!(column(&trace, "SELECT message FROM warnings")[0].contains("is damaged"));
}

#[test]
fn a_journal_that_is_cut_where_a_chunk_ends_is_damaged_too() {
    let is_damaged = |blocks: usize| {
        let trace = fold_bytes(&JOURNAL[..blocks * BLOCK_BYTES]).unwrap();
        column(&trace, "SELECT message FROM warnings").iter().any(|it| it.contains("is damaged"))
    };
    assert_eq!([1, 2, 3, 4, 5].map(is_damaged), [true, true, true, true, false]);
}

#[test]
fn a_kernel_whose_end_the_disk_refused_is_lost_and_one_that_hangs_is_unfinished() {
    let scene = Scene::new(Description::default());
    let mut launches = scene.journal.writer();
    for (time_ns, queue) in [(1, 0), (2, 1), (3, 1), (4, 1)] {
        assert!(launches.append(1, time_ns, &Launch { sequence: time_ns, queue, ..Launch::default() }, &[]));
    }
    scene.journal.note_refused_end(Some(1), 3);
    let trace = scene.fold();
    assert_eq!(column(&trace, "SELECT unfinished || '+' || lost FROM processes"), ["2+2"]);
    assert_eq!(column(&trace, "SELECT launch_ns || '' FROM kernels ORDER BY launch_ns"), ["1", "4"]);
}

#[test]
fn a_foreign_or_newer_journal_is_refused_with_the_cause() {
    let refusal = |bytes: &[u8]| fold_bytes(bytes).err().unwrap().to_string();
    assert_eq!(refusal(&[]), "it is cut short");
    assert_eq!(refusal(&[b'x'; 5000]), "it is not a journal");
    assert!(refusal(&[&JOURNAL[..8], &[9], &JOURNAL[9..]].concat()).contains("format 9"));
    assert_eq!(refusal(&[&JOURNAL[..8], &[0], &JOURNAL[9..]].concat()), "its head is damaged");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    /// The bytes in use are at the start of each block.
    #[test]
    fn no_damage_leaves_a_link_that_leads_nowhere(changes in prop::collection::vec((0..5usize, 0..560usize, any::<u8>()), 1..12)) {
        let mut bytes = JOURNAL.clone();
        for (block, at, byte) in changes {
            bytes[block * BLOCK_BYTES + at] = byte;
        }
        if let Ok(trace) = fold_bytes(&bytes) {
            let dangling = "SELECT 'kernel' FROM kernels WHERE name IS NULL OR tid IS NULL
                                OR range_id NOTNULL AND range_id NOT IN (SELECT id FROM ranges)
                            UNION SELECT 'range' FROM ranges WHERE parent_id >= id OR parent_id NOT IN (SELECT id FROM ranges)";
            prop_assert_eq!(column(&trace, dangling), [""; 0]);
        }
    }
}
