//! `rtl counters`: what can be counted on a GPU.

use anyhow::{Result, anyhow, bail};
use rtl_counters::{Architecture, Definitions, Installed, Plan, SETS, Set, Source, Topology};
use rtl_select::KernelFilter;
use serde::Serialize;

use crate::text::units::counted;
use crate::text::{Ink, Page, clip};
use crate::{Report, Style};

#[derive(Serialize)]
pub struct CounterList {
    architecture: &'static str,
    /// AMD's file. None if only the built-in counters are known.
    definitions: Option<String>,
    sets: Vec<SetRow>,
    counters: Vec<CounterRow>,
    /// What the named ones take together. None for the whole list.
    passes: Option<usize>,
}

#[derive(Serialize)]
struct SetRow {
    name: &'static str,
    description: &'static str,
    counters: Vec<String>,
    passes: usize,
}

#[derive(Serialize)]
struct CounterRow {
    name: String,
    description: String,
    block: Option<String>,
    event: Option<u32>,
    formula: Option<String>,
    /// The raw values that it is worked out from.
    reads: Vec<String>,
    passes: Option<usize>,
    /// Why it cannot be counted.
    problem: Option<String>,
}

impl CounterList {
    /// Lists everything if there are no `names`.
    pub fn of(architecture: Architecture, installed: Option<&Installed>, names: &[&str]) -> Result<Self> {
        let definitions = Definitions::new(architecture, installed);
        let sets = SETS
            .iter()
            .filter(|set| names.is_empty() || names.iter().any(|it| it.eq_ignore_ascii_case(set.name)));
        let mut chosen = Vec::new();
        for name in if names.is_empty() { &["*"] } else { names }.iter().filter(|it| Set::named(it).is_none())
        {
            chosen.extend(matching(&definitions, name)?);
        }
        let passes = |names: &[String]| {
            Plan::new(names, architecture, installed, Topology::default()).map(|it| it.passes.len())
        };
        let set_row = |set: &Set| SetRow {
            name: set.name,
            description: set.description,
            counters: set.metrics(architecture),
            passes: passes(&[set.name.into()]).unwrap_or(0),
        };
        let sets: Vec<_> = sets.map(set_row).collect();
        let counters: Vec<_> = chosen.into_iter().map(|name| CounterRow::of(&definitions, name)).collect();
        let countable = counters.iter().filter(|it| it.problem.is_none()).map(|it| it.name.clone());
        let together: Vec<String> = sets.iter().map(|set| set.name.into()).chain(countable).collect();
        Ok(Self {
            architecture: architecture.name(),
            definitions: installed.map(|it| it.path.display().to_string()),
            passes: (!names.is_empty()).then(|| passes(&together).unwrap_or(0)),
            sets,
            counters,
        })
    }

    fn print_all(&self, page: &mut Page, style: &Style) {
        for (title, is_raw) in [("Derived counters", false), ("Raw counters", true)] {
            page.heading(title);
            for row in
                self.counters.iter().filter(|row| row.block.is_some() == is_raw && row.problem.is_none())
            {
                let line =
                    format!("{:30} {}", row.name, row.description.split(". ").next().unwrap_or_default());
                let room = if style.full_names || style.markdown { usize::MAX } else { style.width - 2 };
                page.line(2, Ink::Plain, &clip(&line, room));
            }
        }
        page.gap();
        page.line(0, Ink::Faint, "rtl counters NAME explains one.");
    }

    fn print_each(&self, page: &mut Page) {
        for row in &self.counters {
            page.heading(&row.name);
            page.line(2, Ink::Plain, &row.description);
            if let Some((block, event)) = row.block.as_ref().zip(row.event) {
                page.line(2, Ink::Faint, &format!("Event {event} of the block {block}."));
            } else if let Some(formula) = &row.formula {
                page.line(2, Ink::Faint, &format!("= {formula}"));
            }
            if let Some(passes) = row.passes.filter(|&passes| passes > 0 && row.formula.is_some()) {
                page.line(
                    2,
                    Ink::Faint,
                    &format!("Reads {}, in {}.", row.reads.join(", "), counted(passes as i64, "pass")),
                );
            }
            row.problem.iter().for_each(|problem| page.line(2, Ink::Bad, problem));
        }
        if let Some(passes) = self.passes.filter(|_| self.sets.len() + self.counters.len() > 1) {
            page.gap();
            page.line(0, Ink::Plain, &format!("Together they take {}.", counted(passes as i64, "pass")));
        }
    }
}

fn matching<'d>(definitions: &'d Definitions, name: &str) -> Result<Vec<&'d str>> {
    if !name.contains(['*', '?']) {
        let counter = name.split('[').next().unwrap_or(name);
        return Ok(vec![definitions.spelling(counter).ok_or_else(|| anyhow!(definitions.unknown(counter)))?]);
    }
    let pattern: KernelFilter =
        name.to_uppercase().parse().map_err(|problem| anyhow!("bad pattern '{name}': {problem}"))?;
    let found: Vec<_> = definitions
        .by_name
        .keys()
        .map(String::as_str)
        .filter(|it| pattern.admits(&[&it.to_uppercase()]))
        .collect();
    if found.is_empty() {
        bail!("no counter of {} matches '{name}'", definitions.architecture);
    }
    Ok(found)
}

impl CounterRow {
    fn of(definitions: &Definitions, name: &str) -> Self {
        let definition = &definitions.by_name[name];
        let (block, event, formula) = match definition.source.clone() {
            Source::Raw { block, event } => (Some(block), Some(event), None),
            Source::Derived(formula) => (None, None, Some(formula)),
        };
        let metric = definitions.metric(name, Topology::default());
        let readings = metric.iter().flat_map(|metric| &metric.readings);
        Self {
            name: name.into(),
            description: definition.description.clone(),
            block,
            event,
            formula,
            reads: readings.map(|reading| reading.name.clone()).collect(),
            passes: metric.as_ref().ok().map(|metric| metric.passes()),
            problem: metric.err(),
        }
    }
}

impl Report for CounterList {
    fn write(&self, page: &mut Page) {
        let source = self.definitions.as_ref().map_or(
            "only those that are built in; for all of AMD's, install rocprofiler-sdk or set ROCPROFILER_METRICS_PATH"
                .into(),
            |path| format!("as defined in {path}"),
        );
        page.line(0, Ink::Plain, &format!("Counters of {}, {source}.", self.architecture));
        for set in &self.sets {
            page.heading(&format!("{}, a set in {}", set.name, counted(set.passes as i64, "pass")));
            page.line(2, Ink::Plain, set.description);
            page.line(2, Ink::Faint, &set.counters.join(", "));
        }
        if self.passes.is_some() { self.print_each(page) } else { self.print_all(page, page.style()) }
    }
}
