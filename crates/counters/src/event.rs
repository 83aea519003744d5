//! What the hardware counts, and how its many values become one.

/// What one slot of a block counts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    pub block: String,
    pub id: u32,
    pub accumulation: Accumulation,
}

/// An event of the SQ block that is a level can be added up over time. The numbers are aqlprofile's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Accumulation {
    None = 0,
    EveryFourthCycle = 1,
    EveryCycle = 2,
}

/// How many events the block counts at once. None for one that cannot count a single kernel.
pub(crate) fn slots_of(block: &str) -> Option<usize> {
    match block {
        "SQ" => Some(8),
        "SPI" => Some(6),
        "TCC" | "TCP" | "TCA" => Some(4),
        "GRBM" | "TA" | "TD" | "CPC" | "CPF" => Some(2),
        _ => None,
    }
}

impl Event {
    /// An accumulator adds up the slot before its own.
    pub(crate) fn slots(&self) -> usize {
        if self.accumulation == Accumulation::None { 1 } else { 2 }
    }

    /// GRBM counts the same cycles on each die, so their sum would mean nothing.
    pub(crate) fn usual_reduction(&self) -> Reduction {
        if self.block == "GRBM" { Reduction::Max } else { Reduction::Sum }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reduction {
    Sum,
    Max,
    Min,
    Mean,
    /// One instance alone, as in `TCC_HIT[3]`. They are numbered through all dies.
    Instance(u32),
}

/// One value that is recorded for a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reading {
    /// AMD's name for the counter, with an ending if it is reduced or accumulated in an unusual way.
    pub name: String,
    pub event: Event,
    pub reduction: Reduction,
}

impl Reading {
    pub(crate) fn new(counter: &str, event: Event, reduction: Option<Reduction>) -> Self {
        let accumulated = match event.accumulation {
            Accumulation::None => "",
            Accumulation::EveryFourthCycle => "_ACCUM",
            Accumulation::EveryCycle => "_ACCUM_HIRES",
        };
        let reduction = reduction.unwrap_or(event.usual_reduction());
        let reduced = match reduction {
            usual if usual == event.usual_reduction() => String::new(),
            Reduction::Sum => "_sum".into(),
            Reduction::Max => "_max".into(),
            Reduction::Min => "_min".into(),
            Reduction::Mean => "_avr".into(),
            Reduction::Instance(index) => format!("[{index}]"),
        };
        Self { name: format!("{counter}{accumulated}{reduced}"), event, reduction }
    }

    /// Its value, from the event's count in each instance. None if there is no such instance.
    pub fn reduce(&self, instances: &[u64]) -> Option<f64> {
        let sum = || instances.iter().copied().reduce(u64::saturating_add);
        let count = match self.reduction {
            Reduction::Sum => sum(),
            Reduction::Max => instances.iter().max().copied(),
            Reduction::Min => instances.iter().min().copied(),
            Reduction::Mean => return Some(sum()? as f64 / instances.len() as f64),
            Reduction::Instance(index) => instances.get(index as usize).copied(),
        };
        count.map(|count| count as f64)
    }
}
