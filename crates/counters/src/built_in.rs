//! The counters that are known without AMD's file, and the sets that are made of them.

use std::collections::BTreeMap;

use crate::{Architecture, Definition, Source};

/// A list of metrics that answers one question.
pub struct Set {
    pub name: &'static str,
    pub description: &'static str,
    has_arithmetic: bool,
    others: &'static [&'static str],
}

pub const SETS: [Set; 3] = [
    Set {
        name: "roofline",
        description: "FLOP/s by type, memory bandwidth, L2 hit rate and occupancy, and which is the limit",
        has_arithmetic: true,
        others: &["FETCH_SIZE", "WRITE_SIZE", "L2CacheHit", "OccupancyPercent", "SQ_WAVES"],
    },
    Set {
        name: "cache",
        description: "L2 hit rate, and the bytes that went to and from memory",
        has_arithmetic: false,
        others: &["FETCH_SIZE", "WRITE_SIZE", "L2CacheHit"],
    },
    Set {
        name: "occupancy",
        description: "Waves, and how full they kept the GPU",
        has_arithmetic: false,
        others: &["OccupancyPercent", "SQ_WAVES"],
    },
];

impl Set {
    pub fn named(name: &str) -> Option<&'static Self> {
        SETS.iter().find(|set| set.name.eq_ignore_ascii_case(name))
    }

    pub fn metrics(&self, architecture: Architecture) -> Vec<String> {
        let arithmetic = architecture.arithmetic().filter(|_| self.has_arithmetic).map(|kind| kind.metric());
        arithmetic.chain(self.others.iter().map(|&name| name.into())).collect()
    }
}

/// In place of the event's number where an architecture lacks it.
const NONE: u32 = u32::MAX;

/// Each name begins with its block's. The numbers are for gfx90a, gfx942 and gfx950.
const EVENTS: &[(&str, [u32; 3], &str)] = &[
    ("GRBM_COUNT", [0; 3], "Cycles of the GPU's clock"),
    ("GRBM_GUI_ACTIVE", [2; 3], "Cycles in which the GPU had work"),
    ("SQ_WAVES", [4; 3], "Waves that were started"),
    ("SQ_WAVE_CYCLES", [74, 79, 95], "The lifetimes of all waves, in units of four cycles"),
    ("SQ_INSTS_VALU", [26; 3], "Vector instructions"),
    ("SQ_INSTS_VALU_MFMA_MOPS_I8", [47, 49, 50], "Matrix operations on I8, in units of 512"),
    ("SQ_INSTS_VALU_MFMA_MOPS_F16", [48, 50, 51], "Matrix operations on F16, in units of 512"),
    ("SQ_INSTS_VALU_MFMA_MOPS_BF16", [49, 51, 52], "Matrix operations on BF16, in units of 512"),
    ("SQ_INSTS_VALU_MFMA_MOPS_F32", [50, 52, 53], "Matrix operations on F32, in units of 512"),
    ("SQ_INSTS_VALU_MFMA_MOPS_F64", [51, 53, 54], "Matrix operations on F64, in units of 512"),
    ("SQ_INSTS_VALU_MFMA_MOPS_F8", [NONE, 55, 56], "Matrix operations on F8, in units of 512"),
    ("SQ_INSTS_VALU_MFMA_MOPS_F6F4", [NONE, NONE, 57], "Matrix operations on F6 and F4, in units of 512"),
    ("TCC_HIT", [17, 17, 21], "Requests that hit the L2 cache"),
    ("TCC_MISS", [19, 19, 23], "Requests that missed the L2 cache"),
    ("TCC_BUBBLE", [NONE, 56, NONE], "Reads of 128 bytes from memory"),
    ("TCC_EA_RDREQ", [38, NONE, NONE], "Reads from memory, of any size"),
    ("TCC_EA_RDREQ_32B", [39, NONE, NONE], "Reads of 32 bytes from memory"),
    ("TCC_EA_WRREQ", [26, NONE, NONE], "Writes to memory, of any size"),
    ("TCC_EA_WRREQ_64B", [27, NONE, NONE], "Writes of 64 bytes to memory"),
    ("TCC_EA0_RDREQ", [NONE, 38, 42], "Reads from memory, of any size"),
    ("TCC_EA0_RDREQ_32B", [NONE, 39, 43], "Reads of 32 bytes from memory"),
    ("TCC_EA0_RDREQ_64B", [NONE, NONE, 44], "Reads of 64 bytes from memory"),
    ("TCC_EA0_RDREQ_128B", [NONE, NONE, 45], "Reads of 128 bytes from memory"),
    ("TCC_EA0_WRREQ", [NONE, 26, 30], "Writes to memory, of any size"),
    ("TCC_EA0_WRREQ_64B", [NONE, 27, 31], "Writes of 64 bytes to memory"),
];

/// These instructions are counted for each type of number, in this order, from the type's first event.
const VECTOR_INSTRUCTIONS: [(&str, &str); 4] = [
    ("ADD", "additions"),
    ("MUL", "multiplications"),
    ("FMA", "fused multiply-adds"),
    ("TRANS", "transcendental instructions"),
];
const FIRST_VECTOR_EVENTS: [(&str, u32); 3] = [("F16", 27), ("F32", 31), ("F64", 35)];

pub(crate) fn definitions(architecture: Architecture) -> BTreeMap<String, Definition> {
    let mut all = BTreeMap::new();
    let mut define = |name: &str, source, description: &str| {
        all.insert(name.to_owned(), Definition { source, description: description.into() });
    };
    for &(name, events, description) in EVENTS.iter().filter(|it| it.1[architecture as usize] != NONE) {
        let block = name.split('_').next().unwrap_or_default();
        define(name, Source::Raw { block: block.into(), event: events[architecture as usize] }, description);
        if block == "TCC" || name == "SQ_WAVES" {
            define(&format!("{name}_sum"), Source::Derived(format!("reduce({name}, sum)")), description);
        }
    }
    for (number_type, first) in FIRST_VECTOR_EVENTS {
        for (event, (instruction, words)) in (first..).zip(VECTOR_INSTRUCTIONS) {
            let name = format!("SQ_INSTS_VALU_{instruction}_{number_type}");
            define(
                &name,
                Source::Raw { block: "SQ".into(), event },
                &format!("Vector {words} on {number_type}"),
            );
        }
    }
    for (name, formula, description) in formulas(architecture) {
        define(&name, Source::Derived(formula), &description);
    }
    all
}

fn formulas(architecture: Architecture) -> impl Iterator<Item = (String, String, String)> {
    let reads = match architecture {
        Architecture::Gfx90a => "32 * TCC_EA_RDREQ_32B + 64 * (TCC_EA_RDREQ - TCC_EA_RDREQ_32B)",
        Architecture::Gfx942 => {
            "32 * TCC_EA0_RDREQ_32B + 128 * TCC_BUBBLE + 64 * (TCC_EA0_RDREQ - TCC_EA0_RDREQ_32B - TCC_BUBBLE)"
        }
        Architecture::Gfx950 => "32 * TCC_EA0_RDREQ_32B + 64 * TCC_EA0_RDREQ_64B + 128 * TCC_EA0_RDREQ_128B",
    };
    let writes = if architecture == Architecture::Gfx90a { "TCC_EA_WRREQ" } else { "TCC_EA0_WRREQ" };
    let writes = format!("64 * {writes}_64B + 32 * ({writes} - {writes}_64B)");
    let plain = [
        ("FETCH_SIZE", format!("({reads}) / 1024"), "KiB that the L2 cache read from memory"),
        ("WRITE_SIZE", format!("({writes}) / 1024"), "KiB that the L2 cache wrote to memory"),
        (
            "BANDWIDTH_EA",
            "1024 * (FETCH_SIZE + WRITE_SIZE) / GRBM_GUI_ACTIVE".into(),
            "Bytes to and from memory in a cycle",
        ),
        (
            "L2CacheHit",
            "100 * TCC_HIT / (TCC_HIT + TCC_MISS)".into(),
            "Percent of requests that hit the L2 cache",
        ),
        (
            "OccupancyPercent",
            "100 * 4 * SQ_WAVE_CYCLES / (GRBM_GUI_ACTIVE * cu_count * 32)".into(),
            "Percent of the GPU's places for waves that were taken, on average",
        ),
        ("Wavefronts", "SQ_WAVES".into(), "Waves that were started"),
    ];
    let arithmetic = architecture.arithmetic().map(|kind| {
        let number_type = kind.number_type;
        let count = |instruction| format!("SQ_INSTS_VALU_{instruction}_{number_type}");
        let [add, multiply, fused, other, matrix] = ["ADD", "MUL", "FMA", "TRANS", "MFMA_MOPS"].map(count);
        let (formula, unit) = match kind.is_matrix {
            true => (format!("512 * {matrix}"), "matrix cores"),
            false => (format!("64 * ({add} + {multiply} + 2 * {fused} + {other})"), "vector units"),
        };
        (kind.metric(), formula, format!("Operations on {number_type} by the {unit}"))
    });
    plain.into_iter().map(|(name, formula, words)| (name.into(), formula, words.into())).chain(arithmetic)
}
