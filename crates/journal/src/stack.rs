//! The frames in the text of a [`crate::record::Stack`].
//!
//! ```text
//! frame, a u64    bits 62-63 kind    40-61 binary or function    0-39 offset or line
//! ```

use std::fmt::Write;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// In place of a stack's number. They count from 1.
pub const NO_STACK: u32 = 0;

const ID_BIT: u32 = 40;
const KIND_BIT: u32 = 62;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum StackFrame {
    /// `offset` is an address as the file has it, within the instruction that runs or calls.
    Native {
        binary: u32,
        offset: u64,
    },
    Python {
        function: u32,
        line: u32,
    },
    /// Code that is in no file, such as a JIT's.
    Unknown,
    /// Stands for the outer callers, which could not be found or were too many.
    Missing,
}

impl StackFrame {
    pub fn encode(self) -> [u8; 8] {
        let (kind, id, place): (u64, u32, u64) = match self {
            Self::Native { binary, offset } if offset >> ID_BIT == 0 => (0, binary, offset),
            Self::Python { function, line } => (1, function, line.into()),
            Self::Native { .. } | Self::Unknown => (2, 0, 0),
            Self::Missing => (3, 0, 0),
        };
        (kind << KIND_BIT | u64::from(id) << ID_BIT | place).to_le_bytes()
    }

    pub fn decode(bytes: [u8; 8]) -> Self {
        let word = u64::from_le_bytes(bytes);
        let (id, place) = (((word % (1 << KIND_BIT)) >> ID_BIT) as u32, word % (1 << ID_BIT));
        match word >> KIND_BIT {
            0 => Self::Native { binary: id, offset: place },
            1 => Self::Python { function: id, line: place as u32 },
            2 => Self::Unknown,
            _ => Self::Missing,
        }
    }
}

/// What tells one build of a binary from another: its build id in hex, or else its file's size and time.
pub fn binary_identity(build_id: Option<&[u8]>, path: &Path) -> String {
    let hex = |bytes: &[u8]| {
        bytes.iter().fold(String::new(), |mut text, byte| {
            let _ = write!(text, "{byte:02x}");
            text
        })
    };
    let of_file =
        || path.metadata().ok().map(|it| format!("{}:{}.{}", it.len(), it.mtime(), it.mtime_nsec()));
    build_id.map(hex).or_else(of_file).unwrap_or_default()
}
