//! Planted stalls among noisy steps: how many are found, and how many are false.

use std::collections::BTreeSet;

use rtl_testkit::Scratch;

use crate::json;
use crate::story::{self, MS, Story, US};

const SEEDS: u64 = 10;
const STEPS: i64 = 400;

/// Knuth's linear congruential generator, so that a seed means the same for ever.
struct Noise(u64);

impl Noise {
    fn below(&mut self, limit: i64) -> i64 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as i64 % limit
    }

    /// Within 20% of `ns`, and one time in fifty up to twice that.
    fn around(&mut self, ns: i64) -> i64 {
        let tail = if self.below(50) == 0 { self.below(100) } else { 0 };
        ns * (80 + self.below(41) + tail) / 100
    }
}

/// Each takes about this long.
const STALLS: [fn(&mut Story, i64); 6] = [
    |it, ns| _ = it.work(ns),
    |it, ns| _ = it.range("collect_garbage", |it| _ = it.work(ns)),
    |it, ns| (0..3).for_each(|_| _ = it.launch("log", US).work(ns / 3)),
    |it, ns| (0..300).for_each(|_| _ = it.launch("evict", ns / 300)),
    |it, ns| (0..8).for_each(|_| _ = it.copy(1 << 24, ns / 8)),
    |it, ns| _ = it.launch("gemm", ns),
];

/// A server whose batch changes, with a prefill in about every 25th step. Returns the steps that stall.
fn serve(story: &mut Story, noise: &mut Noise) -> BTreeSet<String> {
    let (mut planted, mut batch) = (BTreeSet::new(), 8);
    for step in 0..STEPS {
        let (name, is_prefill) = (format!("step {step}"), noise.below(25) == 0);
        batch = if is_prefill { 4 + noise.below(13) } else { batch };
        story.range(&name, |it| {
            it.range("schedule", |it| _ = it.work(noise.around(300 * US)));
            let tokens = if is_prefill { 500 + noise.below(2000) } else { batch };
            for kernel in
                ["norm", "gemm", if is_prefill { "flash_attention" } else { "paged_attention" }].repeat(4)
            {
                let ns = noise.around(150 * US + tokens * 2 * US);
                it.work(noise.around(20 * US)).launch_grid(kernel, 64 * tokens as u32, Some(ns));
            }
            if step % 33 == 20 && !is_prefill {
                STALLS[planted.len() % STALLS.len()](it, 10 * MS + noise.below(290) * MS);
                planted.insert(name.clone());
            }
            it.work(US).range("sample", |it| _ = it.launch("top_k", noise.around(30 * US)).sync());
        });
    }
    planted
}

#[test]
fn all_planted_stalls_are_found_and_none_is_false() {
    let (mut planted, mut found, mut false_ones) = (0, 0, Vec::new());
    for seed in 1..=SEEDS {
        let (scratch, mut stalled) = (Scratch::new(), BTreeSet::new());
        story::write(&scratch, "t.db", |it| stalled = serve(it, &mut Noise(seed)));
        planted += stalled.len();
        for slow in json(&scratch, "regions t.db")["slow"].as_array().unwrap() {
            match stalled.remove(slow["selector"].as_str().unwrap()) {
                true => found += 1,
                false => false_ones.push(slow.to_string()),
            }
        }
    }
    println!("{found} of {planted} planted stalls were found, and {} are false", false_ones.len());
    assert_eq!((planted, found, false_ones.len()), (113, 113, 0), "{false_ones:#?}");
}
