//! Seeded random graphs of kernels that differ only in their tags, against what the generator knows.

use std::collections::BTreeMap;
use std::fmt::Write;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use rtl_testkit::Scratch;

use crate::mapping::UNKNOWN_ORDER;
use crate::{play, replayed, script, warnings};

const REPLAYS: usize = 2;

/// The steps that make and replay one graph, and the tags of its kernels.
struct Case {
    script: String,
    tags: Vec<u32>,
}

struct Generator {
    random: TestRng,
    script: String,
    last_tag: u32,
    streams: usize,
    /// The ranges around each tag's capture.
    paths: BTreeMap<u32, String>,
    open: Vec<String>,
    /// Kernels have one of this many grids.
    grids: u32,
    /// Only the kernels whose own range ends like this are selected, if it is given.
    selected_ending: Option<&'static str>,
}

impl Generator {
    fn new(seed: u8, grids: u32) -> Self {
        let random = TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]);
        let (script, paths, open) = Default::default();
        Self { random, script, last_tag: 0, streams: 0, paths, open, grids, selected_ending: None }
    }

    fn below(&mut self, end: usize) -> usize {
        self.random.next_u32() as usize % end
    }

    fn say(&mut self, step: impl AsRef<str>) {
        writeln!(self.script, "{}", step.as_ref()).unwrap();
    }

    fn tag(&mut self) -> u32 {
        self.last_tag += 4;
        self.last_tag
    }

    /// Closes and opens some ranges, and launches a kernel in one of its own.
    fn kernel(&mut self) -> u32 {
        while !self.open.is_empty() && self.below(3) == 0 {
            self.pop();
        }
        let tag = self.tag();
        if self.open.len() < 3 && self.below(3) == 0 {
            self.push(format!("outer{tag}"));
        }
        self.push(format!("own{tag}"));
        let grid = 1 + self.below(self.grids as usize);
        self.say(format!("k {tag} {grid}"));
        self.paths.insert(tag, self.open.join("/"));
        self.pop();
        tag
    }

    fn push(&mut self, name: String) {
        self.say(format!("push {name}"));
        self.open.push(name);
    }

    fn pop(&mut self) {
        self.say("pop");
        self.open.pop();
    }

    /// Up to three of the latest `tags`, in any order. Mostly just the last, so that there are long runs.
    fn predecessors(&mut self, tags: &[u32], branching: usize) -> Vec<u32> {
        let mut pool = tags[tags.len().saturating_sub(6)..].to_vec();
        if self.below(10) >= branching {
            return Vec::from_iter(pool.pop());
        }
        let count = (1 + self.below(3)).min(pool.len());
        (0..count).map(|_| pool.swap_remove(self.below(pool.len()))).collect()
    }

    /// Captures a graph with any edges, and returns the tags of its kernels.
    fn captured(&mut self, name: &str, most: usize) -> Vec<u32> {
        self.say("capture");
        let mut tags = vec![self.kernel()];
        let (mut leaves, branching) = (tags.clone(), self.below(10));
        for _ in 0..self.below(most) {
            let predecessors = self.predecessors(&tags, branching);
            self.say(format!("after {}", listed(&predecessors)));
            leaves.retain(|leaf| !predecessors.contains(leaf));
            tags.push(self.kernel());
            leaves.extend(tags.last());
        }
        // HIP ends a capture only when all is joined.
        self.say(format!("after {}", listed(&leaves)));
        tags.push(self.kernel());
        self.end(name);
        tags
    }

    /// Captures a graph as programs do, on streams that wait for each other.
    fn streamed(&mut self, name: &str) -> Vec<u32> {
        self.say("capture");
        let mut tags = vec![self.kernel()];
        for _ in 0..1 + self.below(4) {
            // HIP 5.2 cannot fork to a stream twice.
            let sides = self.streams + 1..self.streams + 2 + self.below(2);
            self.streams = sides.end - 1;
            sides.clone().for_each(|side| self.say(format!("stream {side}; wait 0")));
            let mut turns = Vec::from_iter(sides.clone().chain([0]));
            for _ in 0..self.below(12) {
                let (place, stream) = (self.below(turns.len()), turns[self.below(turns.len())]);
                turns.insert(place, stream);
            }
            for stream in turns {
                self.say(format!("stream {stream}"));
                tags.push(self.kernel());
            }
            sides.for_each(|side| self.say(format!("stream 0; wait {side}")));
            tags.push(self.kernel());
        }
        self.end(name);
        tags
    }

    fn end(&mut self, name: &str) {
        (0..self.open.len()).for_each(|_| self.pop());
        self.say(format!("end {name}"));
    }

    /// Builds a graph of kernels and children, which may have several roots and leaves.
    fn built(&mut self, name: &str, depth: usize) -> Vec<u32> {
        self.say(format!("new {name}"));
        let (mut nodes, mut tags, branching) = (Vec::new(), Vec::new(), self.below(10));
        for _ in 0..1 + self.below(6) {
            let is_root = self.below(8) == 0;
            let predecessors =
                if is_root { String::new() } else { listed(&self.predecessors(&nodes, branching)) };
            let (tag, child) = (self.tag(), format!("{name}-child"));
            nodes.push(tag);
            if self.below(3) == 0 {
                self.say(format!("node {name} {tag} {predecessors}"));
                self.paths.insert(tag, String::new());
                tags.push(tag);
                continue;
            }
            let is_nested = depth > 0 && self.below(4) == 0;
            tags.extend(if is_nested { self.built(&child, depth - 1) } else { self.captured(&child, 6) });
            self.say(format!("child {name} {tag} {child} {predecessors}; destroy {child}"));
        }
        tags
    }

    fn graph(&mut self) -> Case {
        let tags = match self.below(4) {
            0 => self.streamed("g"),
            1 => self.built("g", 1),
            _ => self.captured("g", 50),
        };
        // Even untraced, HIP 5.2 may crash when a clone is destroyed.
        let name = if self.below(3) == 0 { "copy" } else { "g" };
        self.say(if name == "copy" {
            "clone copy g; destroy g; instantiate copy"
        } else {
            "instantiate g; destroy g"
        });
        self.say(format!("replay {name}; sync; ").repeat(REPLAYS));
        Case { script: std::mem::take(&mut self.script), tags }
    }

    /// Plays the graphs, and returns each replayed kernel's true path and the one in the trace.
    fn run(mut self, graphs: usize, scratch: &Scratch, variables: &[(&str, &str)]) -> Vec<(String, String)> {
        let cases = playable((0..graphs).map(|_| self.graph()).collect());
        assert!(cases.len() > graphs * 3 / 4, "HIP can play only {} of {graphs} graphs", cases.len());
        let script: String = cases.iter().map(|case| &*case.script).collect();
        let selector = self.selected_ending.map(|ending| format!("own*{ending}"));
        let selector = selector.as_deref().map(|selector| ("RTL_SELECTED_REGIONS", selector));
        play(scratch, &script).envs(variables.iter().copied().chain(selector)).ok();
        let kernels = replayed(&scratch.trace());
        let split = |kernel: &String| {
            let (tag, path) = kernel.split_once(' ').unwrap_or((kernel, ""));
            (tag.parse::<u32>().unwrap(), path.to_owned())
        };
        let mut kernels = Vec::from_iter(kernels.iter().map(split));
        kernels.sort();
        let mut expected = Vec::from_iter(cases.iter().flat_map(|case| case.tags.repeat(REPLAYS)));
        expected.retain(|tag| self.selected_ending.is_none_or(|ending| self.paths[tag].ends_with(ending)));
        expected.sort_unstable();
        assert_eq!(Vec::from_iter(kernels.iter().map(|(tag, _)| *tag)), expected);
        kernels.into_iter().map(|(tag, path)| (self.paths[&tag].clone(), path)).collect()
    }
}

/// Leaves out the graphs on which HIP crashes without any tracer, as 6.3 and 7.2 do on a few.
fn playable(mut untried: Vec<Case>) -> Vec<Case> {
    let mut playable = Vec::new();
    while !untried.is_empty() {
        let steps: String = untried.iter().map(|case| format!("{}say played\n", case.script)).collect();
        let played = script(&Scratch::new(), &steps).output().stdout.lines().count();
        playable.extend(untried.drain(..played));
        untried.drain(..untried.len().min(1));
    }
    playable
}

fn listed(tags: &[u32]) -> String {
    tags.iter().map(|tag| format!("{tag} ")).collect()
}

#[test]
#[ignore = "needs ROCm"]
fn kernels_that_look_alike_get_their_own_ranges() {
    let scratch = Scratch::new();
    let kernels = Generator::new(1, 1).run(80, &scratch, &[]);
    let wrong = Vec::from_iter(kernels.iter().filter(|(truth, found)| truth != found));
    assert!(wrong.is_empty(), "{} of {} are wrong, first {:?}", wrong.len(), kernels.len(), wrong[0]);
    assert_eq!(warnings(&scratch.trace()), [""; 0]);
}

#[test]
#[ignore = "needs ROCm"]
fn a_selector_picks_its_kernels_from_among_those_that_look_alike() {
    let scratch = Scratch::new();
    let kernels = Generator { selected_ending: Some("0"), ..Generator::new(9, 1) }.run(40, &scratch, &[]);
    assert!(kernels.len() > 100 && kernels.iter().all(|(truth, found)| truth == found), "{kernels:?}");
    assert_eq!(warnings(&scratch.trace()), [""; 0]);
}

#[test]
#[ignore = "needs ROCm"]
fn in_an_unknown_order_no_range_is_wrong() {
    let scratch = Scratch::new();
    let kernels = Generator::new(5, 3).run(20, &scratch, &[UNKNOWN_ORDER]);
    for (truth, found) in &kernels {
        assert!(
            found.is_empty() || format!("{truth}/").starts_with(&format!("{found}/")),
            "{found} for {truth}"
        );
    }
    let exact = kernels.iter().filter(|(truth, found)| truth == found).count();
    assert!(kernels.len() / 4 < exact && exact < kernels.len(), "{exact} of {}", kernels.len());
    assert_eq!(warnings(&scratch.trace()).len(), 1);
}
