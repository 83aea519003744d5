//! The GPUs on which we count, and how much arithmetic each can do.

use std::fmt;
use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Architecture {
    Gfx90a,
    Gfx942,
    Gfx950,
}

impl Architecture {
    pub const ALL: [Self; 3] = [Self::Gfx90a, Self::Gfx942, Self::Gfx950];

    pub fn name(self) -> &'static str {
        ["gfx90a", "gfx942", "gfx950"][self as usize]
    }

    /// With older firmware in the command processor, AMD warns that counting can reset the GPU.
    pub fn oldest_safe_firmware(self) -> u32 {
        if self == Self::Gfx942 { 186 } else { 0 }
    }

    /// For a GPU that did not say: the bandwidth of MI210, MI300X and MI355X.
    pub fn usual_bytes_per_s(self) -> f64 {
        [1638.4e9, 5324.8e9, 8000e9][self as usize]
    }

    /// The kinds of arithmetic that its counters tell apart.
    pub fn arithmetic(self) -> impl Iterator<Item = &'static Arithmetic> {
        ARITHMETIC.iter().filter(move |kind| kind.peak(self) > 0)
    }
}

impl fmt::Display for Architecture {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.name())
    }
}

impl FromStr for Architecture {
    type Err = String;

    /// Takes a name with features too, as in `gfx90a:sramecc+:xnack-`.
    fn from_str(text: &str) -> Result<Self, String> {
        let name = text.split(':').next().unwrap_or_default().trim();
        let known = Self::ALL.into_iter().find(|it| it.name().eq_ignore_ascii_case(name));
        known.ok_or_else(|| format!("rtl counts on gfx90a, gfx942 and gfx950, and not on {name}"))
    }
}

/// One unit's operations on one type of number.
#[derive(Debug, PartialEq, Eq)]
pub struct Arithmetic {
    /// By the matrix cores, and not the vector units.
    pub is_matrix: bool,
    /// As AMD's counters spell it.
    pub number_type: &'static str,
    peaks: [u32; 3],
}

impl Arithmetic {
    /// Operations in a cycle of one compute unit, by AMD's data sheets. 0 if it is not counted there.
    pub fn peak(&self, architecture: Architecture) -> u32 {
        self.peaks[architecture as usize]
    }

    /// As in `matrix_f16`.
    pub fn name(&self) -> String {
        format!("{}_{}", if self.is_matrix { "matrix" } else { "vector" }, self.number_type.to_lowercase())
    }

    /// The built-in metric that counts it.
    pub fn metric(&self) -> String {
        format!("FLOPS_{}", self.name().to_uppercase())
    }
}

const fn vector(number_type: &'static str, peaks: [u32; 3]) -> Arithmetic {
    Arithmetic { is_matrix: false, number_type, peaks }
}

const fn matrix(number_type: &'static str, peaks: [u32; 3]) -> Arithmetic {
    Arithmetic { is_matrix: true, number_type, peaks }
}

static ARITHMETIC: [Arithmetic; 10] = [
    vector("F16", [256, 256, 256]),
    vector("F32", [128, 256, 256]),
    vector("F64", [128, 128, 128]),
    matrix("F16", [1024, 2048, 4096]),
    matrix("BF16", [1024, 2048, 4096]),
    matrix("F32", [256, 256, 256]),
    matrix("F64", [256, 256, 128]),
    matrix("I8", [1024, 4096, 8192]),
    matrix("F8", [0, 4096, 8192]),
    matrix("F6F4", [0, 0, 16384]),
];
