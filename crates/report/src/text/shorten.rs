//! Shortens kernel names, keeping what tells them apart.

use std::collections::{BTreeMap, BTreeSet};

use rtl_select::abbreviate;

use super::{clip, width};

/// A form of each name that fits in `room` columns. Different names get different forms.
pub fn shorten(names: &[String], room: usize) -> Vec<String> {
    let distinct: BTreeSet<&str> = names.iter().map(String::as_str).collect();
    let plain: Vec<String> = distinct.iter().map(|name| abbreviate(name)).collect();
    let mut uses = BTreeMap::new();
    plain.iter().for_each(|name| *uses.entry(name).or_insert(0) += 1);
    // Namespaces stay where nothing else differs.
    let spellings = distinct.iter().zip(&plain).map(|(&name, it)| if uses[it] > 1 { name } else { it });
    let words: Vec<Vec<&str>> = spellings.map(words).collect();

    let fits = |name: &&str| width(name) <= room;
    let mut taken: BTreeSet<String> = distinct.iter().copied().filter(fits).map(String::from).collect();
    let mut short = BTreeMap::new();
    for (name, own) in distinct.iter().zip(&words).filter(|(name, _)| !fits(name)) {
        let within = |room| abridge(own, &differences(own, &words), room);
        let mut form = within(room);
        // The mark tells `-k` that this is no whole name.
        if !form.contains('…') {
            form = if width(&form) < room { format!("…{form}") } else { within(room - 1) };
        }
        let numbered = (2..).map(|nth| {
            let tag = format!(" ({nth})");
            clip(&form, room.saturating_sub(tag.len())) + &tag
        });
        let free = std::iter::once(form.clone()).chain(numbered).find(|form| taken.insert(form.clone()));
        short.extend(free.map(|form| (*name, form)));
    }
    names.iter().map(|name| short.get(name.as_str()).unwrap_or(name).clone()).collect()
}

fn is_identifier(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// Splits a name into words, each with the punctuation that follows it. In the function's own name
/// `_` parts words too, since a generated kernel lists its parameters that way.
fn words(name: &str) -> Vec<&str> {
    let arguments = name.find(['<', '(']).unwrap_or(name.len());
    let (mut words, mut start, mut was_in_word) = (Vec::new(), 0, true);
    for (at, character) in name.char_indices() {
        let in_word = if at < arguments { character.is_alphanumeric() } else { is_identifier(character) };
        if in_word && !was_in_word && name[start..at].contains(char::is_alphanumeric) {
            words.push(&name[start..at]);
            start = at;
        }
        was_in_word = in_word;
    }
    words.push(&name[start..]);
    words
}

/// For each other name, the first word at which `own` differs from it.
fn differences(own: &[&str], all: &[Vec<&str>]) -> BTreeSet<usize> {
    let shared = |other: &Vec<&str>| own.iter().zip(other).take_while(|(a, b)| a == b).count();
    all.iter().map(shared).filter(|&at| at < own.len()).collect()
}

/// Keeps the first word, then the differences, then as much of the front as there is room for.
fn abridge(words: &[&str], differences: &BTreeSet<usize>, room: usize) -> String {
    let mut kept = BTreeSet::from([0]);
    let mut keep = |at: usize| {
        let fits = !kept.insert(at) || width(&join(words, &kept)) <= room;
        fits || !kept.remove(&at)
    };
    // A name is recognised by its start, which gets a third of the room before any difference.
    let mut front = 0;
    let is_start = |&at: &usize| {
        front += width(words[at]);
        front <= room / 3
    };
    (0..words.len()).take_while(is_start).all(&mut keep);
    differences.iter().for_each(|&at| _ = keep(at));
    (0..words.len()).all(&mut keep);
    clip(&join(words, &kept), room)
}

fn join(words: &[&str], kept: &BTreeSet<usize>) -> String {
    let mut text = String::new();
    for &at in kept {
        if at + 1 == words.len() || kept.contains(&(at + 1)) {
            text += words[at];
        } else {
            text += words[at].trim_end_matches([' ', ',', '_', ':']);
            text.push('…');
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn short<const N: usize>(names: [&str; N], room: usize) -> Vec<String> {
        shorten(&names.map(String::from), room)
    }

    #[test]
    fn namespaces_go_first() {
        let name = "at::native::(anonymous namespace)::fill<c10::Half, 4>";
        assert_eq!(short([name], 60), [name]);
        assert_eq!(short([name], 20), ["…fill<Half, 4>"]);
    }

    #[test]
    fn the_words_that_differ_stay() {
        let gemm = |tile, pad| format!("Cijk_Alik_Bljk_BH_Bias_UserArgs_{tile}_MI16_SN_AFC1_{pad}_WG32_WS64");
        let names = [gemm("MT256x224", "PAD512"), gemm("MT256x224", "PAD1024"), gemm("MT32x16", "PAD512")];
        assert_eq!(
            shorten(&names, 34),
            [
                "Cijk_Alik_Bljk…MT256x224…PAD512…",
                "Cijk_Alik_Bljk…MT256x224…PAD1024…",
                "Cijk_Alik_Bljk_BH_Bias…MT32x16…"
            ]
        );
    }

    #[test]
    fn a_namespace_stays_if_nothing_else_differs() {
        let names = ["outer::fast::kernel<float, 128, true>", "outer::slow::kernel<float, 128, true>"];
        assert_eq!(short(names, 22), ["outer::fast::kernel<…", "outer::slow::kernel<…"]);
    }

    #[test]
    fn kokkos_kernels_show_their_functors_and_can_be_pasted() {
        let launch = "Kokkos::Impl::hip_parallel_launch_local_memory<Kokkos::Impl::ParallelFor<app::";
        let names =
            ["Axpy<double>", "Stencil"].map(|it| format!("{launch}{it}, Kokkos::RangePolicy<>>, 1024u, 1u>"));
        assert_eq!(shorten(&names, 30), ["ParallelFor<Axpy<double>…", "ParallelFor<Stencil…"]);
        for room in 12..90 {
            for (short, name) in shorten(&names, room).iter().zip(&names) {
                assert!(short.parse::<rtl_select::KernelFilter>().unwrap().admits(&[name]), "{short}");
            }
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn different_names_fit_and_never_print_alike(
            names in prop::collection::btree_set("(aaaaaaaaaaaaaaaaaaaa)?([ab界_<>, …(2)]|::){0,40}", 1..20),
            room in 8..40_usize,
        ) {
            let shortened = shorten(&Vec::from_iter(names.iter().cloned()), room);
            prop_assert!(shortened.iter().all(|name| width(name) <= room));
            prop_assert_eq!(BTreeSet::from_iter(shortened).len(), names.len());
        }
    }
}
