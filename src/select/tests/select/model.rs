//! The rules as the manual states them, written for plainness: it keeps every open range and looks at
//! all of them each time. Items are built as data, so it shares no parsing or matching with the crate.

use rtl_select::{PauseStyle, Policy, Scope, Standing, Switch};

pub const THREADS: usize = 3;

#[derive(Clone, Debug)]
pub enum Name {
    Exact(&'static str),
    StartsWith(&'static str),
    EndsWith(&'static str),
    /// `s N` for N in this span.
    Numbered(u64, u64),
    /// A regular expression that finds this text.
    Contains(&'static str),
}

#[derive(Clone, Debug)]
pub enum Occurrence {
    Any,
    Nth(u64),
    Between(u64, u64),
    From(u64),
    Every(u64),
}

#[derive(Clone, Debug)]
pub struct Item {
    pub excludes: bool,
    pub path: Vec<Name>,
    pub occurrence: Occurrence,
}

impl Name {
    fn text(&self) -> String {
        let escaped = |text: &str| text.replace('/', r"\/");
        match self {
            Self::Exact(text) => escaped(text),
            Self::StartsWith(text) => escaped(text) + "*",
            Self::EndsWith(text) => format!("*{}", escaped(text)),
            Self::Numbered(first, last) => format!("s {first}..{last}"),
            Self::Contains(text) => format!("re:({text})+"),
        }
    }

    fn matches(&self, name: &str) -> bool {
        let name = name.split(", seq = ").next().unwrap();
        match *self {
            Self::Exact(text) => name == text,
            Self::StartsWith(text) => name.starts_with(text),
            Self::EndsWith(text) => name.ends_with(text),
            Self::Numbered(first, last) => (first..=last).any(|number| name == format!("s {number}")),
            Self::Contains(text) => name.contains(text),
        }
    }
}

impl Item {
    fn text(&self) -> String {
        let path = self.path.iter().map(Name::text).collect::<Vec<_>>().join("/");
        match self.occurrence {
            Occurrence::Any => path,
            Occurrence::Nth(nth) => format!("{path}[{nth}]"),
            Occurrence::Between(first, last) => format!("{path}[{first}..{last}]"),
            Occurrence::From(first) => format!("{path}[{first}..]"),
            Occurrence::Every(stride) => format!("{path}[every {stride}]"),
        }
    }

    /// Whether `name` matches with the path's slashes taken as text. No name has more than one.
    fn spells(&self, name: &str) -> bool {
        let [first, last] = &self.path[..] else { return false };
        name.split_once('/').is_some_and(|(before, after)| first.matches(before) && last.matches(after))
    }

    fn wants(&self, nth: u64) -> bool {
        match self.occurrence {
            Occurrence::Any => true,
            Occurrence::Nth(wanted) => nth == wanted,
            Occurrence::Between(first, last) => first <= nth && nth <= last,
            Occurrence::From(first) => first <= nth,
            Occurrence::Every(stride) => nth.is_multiple_of(stride),
        }
    }
}

pub fn list(items: &[Item]) -> String {
    items.iter().map(|item| format!(" {}{},", if item.excludes { "!" } else { "" }, item.text())).collect()
}

#[derive(Clone)]
struct Range {
    thread: usize,
    name: &'static str,
    selected: bool,
    excluded: bool,
    /// What its thread had open when it opened, since the selector last changed. None if it is older.
    inside: Option<Vec<Range>>,
}

impl Range {
    fn is_at(&self, path: &[Name]) -> bool {
        let (last, outer) = path.split_last().unwrap();
        let Some(inside) = &self.inside else { return false };
        last.matches(self.name) && (outer.is_empty() || inside.iter().any(|range| range.is_at(outer)))
    }
}

pub struct Model {
    policy: Policy,
    /// With how often each has matched as a path, and as one name.
    items: Vec<(Item, u64, u64)>,
    open: Vec<Range>,
    /// The pauses and resumes that have covered each thread since its state was last reset.
    switches: [Vec<Switch>; THREADS],
    /// For each thread, how many of those came before `rtl ctl resume`.
    lifted_after: [Option<usize>; THREADS],
}

impl Model {
    pub fn new(items: &[Item], policy: Policy) -> Self {
        let (switches, lifted_after) = Default::default();
        let mut model = Self { policy, items: Vec::new(), open: Vec::new(), switches, lifted_after };
        model.reselect(items);
        model
    }

    pub fn reselect(&mut self, items: &[Item]) {
        self.items = items.iter().map(|item| (item.clone(), 0, 0)).collect();
        self.open.iter_mut().for_each(|range| range.inside = None);
        self.reset_pauses();
    }

    /// Returns whether the range is selected.
    pub fn open(&mut self, thread: usize, name: &'static str) -> bool {
        // A path has at most three steps, so two levels of history are enough.
        let shallow = |range: &Range| Range { inside: range.inside.as_ref().map(|_| Vec::new()), ..*range };
        let recent = |range: &Range| Range {
            inside: range.inside.as_ref().map(|it| it.iter().map(shallow).collect()),
            ..*range
        };
        let inside = Some(self.open.iter().filter(|range| range.thread == thread).map(recent).collect());
        let mut range = Range { thread, name, selected: false, excluded: false, inside };
        for (item, openings, spellings) in &mut self.items {
            let is_named = range.is_at(&item.path);
            *openings += u64::from(is_named);
            *spellings += u64::from(item.spells(name));
            let is_spelled = item.spells(name) && item.wants(*spellings);
            if (is_named && item.wants(*openings)) || is_spelled || name == item.text() {
                *(if item.excludes { &mut range.excluded } else { &mut range.selected }) = true;
            }
        }
        let selected = range.selected;
        self.open.push(range);
        selected
    }

    /// Closes the range at this place among the open ones, oldest first.
    pub fn close(&mut self, index: usize) {
        self.open.remove(index);
        self.reset_pauses();
    }

    pub fn switch(&mut self, caller: usize, switch: Switch, target: Option<usize>) {
        let counts = |thread| self.policy.start_paused || self.rule_one(thread);
        let covered = (0..THREADS)
            .filter(|&it| counts(caller) && counts(it) && target.is_none_or(|target| target == it));
        for thread in covered.collect::<Vec<_>>() {
            self.switches[thread].push(switch);
        }
    }

    pub fn lift_start_pause(&mut self) {
        for (lifted_after, switches) in self.lifted_after.iter_mut().zip(&self.switches) {
            lifted_after.get_or_insert(switches.len());
        }
    }

    pub fn standing(&self, thread: usize) -> Standing {
        if !self.rule_one(thread) || self.in_scope(thread).any(|range| range.excluded) {
            Standing::Outside
        } else if self.is_paused(thread) {
            Standing::Paused
        } else {
            Standing::Recording
        }
    }

    fn is_paused(&self, thread: usize) -> bool {
        let (switches, lifted_after) = (&self.switches[thread], self.lifted_after[thread]);
        if self.policy.pause_style == PauseStyle::Toggle {
            let at_first = self.policy.start_paused && lifted_after.is_none();
            return switches.last().map_or(at_first, |&last| last == Switch::Pause);
        }
        let sum = |switches: &[Switch]| {
            switches.iter().map(|&it| if it == Switch::Resume { 1 } else { -1 }).sum::<i32>()
        };
        let first_resume = switches.iter().position(|&it| it == Switch::Resume);
        let count = match (self.policy.start_paused, first_resume, lifted_after) {
            (false, ..) => 1 + sum(switches),
            (true, resumed, Some(lifted)) if resumed.is_none_or(|resumed| lifted <= resumed) => {
                1 + sum(&switches[lifted..])
            }
            (true, Some(resumed), _) => sum(&switches[resumed..]),
            (true, None, _) => 0,
        };
        count <= 0
    }

    fn rule_one(&self, thread: usize) -> bool {
        self.items.iter().all(|(item, ..)| item.excludes) || self.in_scope(thread).any(|range| range.selected)
    }

    fn in_scope(&self, thread: usize) -> impl Iterator<Item = &Range> {
        self.open.iter().filter(move |range| self.policy.scope == Scope::Process || range.thread == thread)
    }

    fn reset_pauses(&mut self) {
        for thread in 0..THREADS {
            if !self.policy.start_paused && !self.rule_one(thread) {
                self.switches[thread].clear();
            }
        }
    }
}
