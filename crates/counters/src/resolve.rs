//! From a counter's name to the readings that it needs, and one formula over them.

use crate::event::slots_of;
use crate::formula::MAX_TOKENS;
use crate::{Accumulation, Definitions, Event, Formula, Reading, Reduction, Source};

/// What the constants in AMD's formulas are made from.
#[derive(Clone, Copy, Debug, Default)]
pub struct Topology {
    pub compute_units: u32,
    /// On all dies together.
    pub shader_engines: u32,
    pub xccs: u32,
}

impl Topology {
    fn constant(&self, name: &str) -> Option<u32> {
        Some(match name {
            "cu_count" => self.compute_units,
            "simd_count" => self.compute_units.saturating_mul(4),
            "simd_per_cu" => 4,
            "array_count" | "num_shader_banks" => self.shader_engines,
            "simd_arrays_per_engine" => 1,
            "num_xcc" => self.xccs,
            "wave_front_size" => 64,
            "max_waves_per_simd" => 8,
            "max_waves_per_cu" => 32,
            _ => return None,
        })
    }
}

/// A counter that was asked for, raw or derived.
#[derive(Clone, Debug)]
pub struct Metric {
    pub name: String,
    /// Of numbers and the names of readings.
    pub formula: Formula,
    pub readings: Vec<Reading>,
}

impl Definitions {
    /// `name` may be in any case, and may end in the index of one instance.
    pub fn metric(&self, name: &str, topology: Topology) -> Result<Metric, String> {
        let (counter, index) = name.split_at(name.find('[').unwrap_or(name.len()));
        let name = format!("{}{index}", self.spelling(counter).ok_or_else(|| self.unknown(counter))?);
        let mut resolver = Resolver { definitions: self, topology, readings: Vec::new(), steps: 0 };
        match resolver.expand(&Formula::Name(name.clone())) {
            Ok(formula) => Ok(Metric { name, formula, readings: resolver.readings }),
            Err(problem) => Err(format!("cannot count {name} on {}: {problem}", self.architecture)),
        }
    }
}

struct Resolver<'d> {
    definitions: &'d Definitions,
    topology: Topology,
    readings: Vec<Reading>,
    steps: usize,
}

impl Resolver<'_> {
    fn expand(&mut self, formula: &Formula) -> Result<Formula, String> {
        // Half, so that the result can be parsed again with its parentheses.
        self.steps += 1;
        if self.steps > MAX_TOKENS / 2 {
            return Err("its definition refers to itself, or is too long".into());
        }
        if let Some((counter, event)) = self.event(formula)? {
            return Ok(self.read(Reading::new(counter, event, None)));
        }
        match formula {
            Formula::Number(_) => Ok(formula.clone()),
            Formula::Name(name) => self.expand_name(name),
            Formula::Operation(operator, operands) => {
                let operands = [self.expand(&operands[0])?, self.expand(&operands[1])?];
                Ok(Formula::Operation(*operator, Box::new(operands)))
            }
            Formula::Call { argument, option, .. } => self.reduce(argument, option),
        }
    }

    fn expand_name(&mut self, name: &str) -> Result<Formula, String> {
        if let Some((counter, index)) = name.split_once('[') {
            let index = index.strip_suffix(']').and_then(|it| it.parse().ok());
            let whole = Formula::Name(counter.into());
            let (Some(index), Some((_, event))) = (index, self.event(&whole)?) else {
                return Err("only a raw counter takes an index, as in TCC_HIT[0]".into());
            };
            return Ok(self.read(Reading::new(counter, event, Some(Reduction::Instance(index)))));
        }
        if let Some(Source::Derived(text)) = self.definitions.by_name.get(name).map(|it| &it.source) {
            return self.expand(&text.parse().map_err(|problem| format!("in '{text}', {problem}"))?);
        }
        let constant = self.topology.constant(name).ok_or_else(|| format!("{name} is not defined there"))?;
        Ok(Formula::Number(constant.into()))
    }

    fn reduce(&mut self, argument: &Formula, how: &str) -> Result<Formula, String> {
        let reduction = match how {
            "sum" => Reduction::Sum,
            "max" => Reduction::Max,
            "min" => Reduction::Min,
            "avr" => Reduction::Mean,
            _ => return Err(format!("it reduces by '{how}', and rtl knows sum, max, min and avr")),
        };
        if let Some((counter, event)) = self.event(argument)? {
            return Ok(self.read(Reading::new(counter, event, Some(reduction))));
        }
        if reduction == Reduction::Sum && self.is_additive(argument, 0) {
            return self.expand(argument);
        }
        Err(format!("it reduces '{argument}' by {how}, and rtl reduces only raw counters and their sums"))
    }

    /// Whether summing the instances before the formula gives the same as summing after it.
    fn is_additive(&self, formula: &Formula, depth: usize) -> bool {
        const DEEPEST: usize = 12;
        let is_additive = |it: &Formula| depth < DEEPEST && self.is_additive(it, depth + 1);
        match formula {
            Formula::Name(name) => match self.definitions.by_name.get(name).map(|it| &it.source) {
                Some(Source::Raw { block, .. }) => block != "GRBM",
                Some(Source::Derived(text)) => text.parse().is_ok_and(|it| is_additive(&it)),
                None => false,
            },
            Formula::Operation(operator, operands) => match (operator, &**operands) {
                ('+' | '-', [left, right]) => is_additive(left) && is_additive(right),
                (_, [other, Formula::Number(_)]) | ('*', [Formula::Number(_), other]) => is_additive(other),
                _ => false,
            },
            Formula::Call { function, .. } => function == "accumulate",
            Formula::Number(_) => false,
        }
    }

    /// The counter's name and its event, if the formula is just one.
    fn event<'f>(&self, formula: &'f Formula) -> Result<Option<(&'f str, Event)>, String> {
        match formula {
            Formula::Name(name) => match self.definitions.by_name.get(name).map(|it| &it.source) {
                Some(Source::Raw { block, .. }) if slots_of(block).is_none() => {
                    Err(format!("rtl does not count in the block {block}"))
                }
                Some(Source::Raw { block, event }) => Ok(Some((
                    name,
                    Event { block: block.clone(), id: *event, accumulation: Accumulation::None },
                ))),
                _ => Ok(None),
            },
            Formula::Call { function, argument, option } if function == "accumulate" => {
                let accumulation = match option.as_str() {
                    "NONE" => Accumulation::None,
                    "LOW_RES" => Accumulation::EveryFourthCycle,
                    "HIGH_RES" => Accumulation::EveryCycle,
                    _ => return Err(format!("it accumulates by '{option}', not by HIGH_RES or LOW_RES")),
                };
                let level = self.event(argument)?.filter(|(_, event)| event.block == "SQ");
                let (counter, event) =
                    level.ok_or("only a raw counter of the block SQ can be accumulated")?;
                Ok(Some((counter, Event { accumulation, ..event })))
            }
            _ => Ok(None),
        }
    }

    fn read(&mut self, reading: Reading) -> Formula {
        let name = Formula::Name(reading.name.clone());
        if !self.readings.contains(&reading) {
            self.readings.push(reading);
        }
        name
    }
}
