//! The formats, and the file names that go with them.

use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Perfetto,
    Pftrace,
    Csv,
    Rocprofv3,
    Rpd,
    Rocpd,
    Parquet,
    Folded,
    Pprof,
}

/// The first ending that fits wins.
const ENDINGS: [(&str, Format); 13] = [
    ("_results.json", Format::Rocprofv3),
    (".json", Format::Perfetto),
    (".pftrace", Format::Pftrace),
    (".perfetto-trace", Format::Pftrace),
    (".csv", Format::Csv),
    ("_csv", Format::Csv),
    (".rpd", Format::Rpd),
    (".rocpd", Format::Rocpd),
    (".db", Format::Rocpd),
    (".parquet", Format::Parquet),
    (".folded", Format::Folded),
    (".collapsed", Format::Folded),
    (".pprof", Format::Pprof),
];

impl Format {
    pub const ALL: [Self; 9] = [
        Self::Perfetto,
        Self::Pftrace,
        Self::Csv,
        Self::Rocprofv3,
        Self::Rpd,
        Self::Rocpd,
        Self::Parquet,
        Self::Folded,
        Self::Pprof,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Perfetto => "perfetto",
            Self::Pftrace => "pftrace",
            Self::Csv => "csv",
            Self::Rocprofv3 => "rocprofv3",
            Self::Rpd => "rpd",
            Self::Rocpd => "rocpd",
            Self::Parquet => "parquet",
            Self::Folded => "folded",
            Self::Pprof => "pprof",
        }
    }

    /// The format that an output's name stands for.
    pub fn of_output(output: &Path) -> Option<Self> {
        let name = output.file_name()?.to_string_lossy().to_lowercase();
        let name = name.strip_suffix(".gz").unwrap_or(&name);
        ENDINGS.iter().find(|(ending, _)| name.ends_with(ending)).map(|&(_, format)| format)
    }

    /// The name for an export of `input`, beside it.
    pub fn output_beside(self, input: &Path) -> PathBuf {
        // A folder may be given as `out/` or `.`.
        let folder = input.file_name().is_none().then(|| input.canonicalize().ok()).flatten();
        let mut stem: PathBuf = folder.as_deref().unwrap_or(input).components().collect();
        for endings in [&["gz"][..], &["db", "rpd"]] {
            if stem.extension().is_some_and(|found| endings.iter().any(|&ending| found == ending)) {
                stem.set_extension("");
            }
        }
        // Another tool's file has a name such as our exports get.
        if stem.extension().is_some_and(|found| found == "json" || found == "csv") {
            stem.set_extension("rtl");
        }
        let mut name = OsString::from(stem);
        name.push(match self {
            Self::Perfetto => ".json.gz",
            Self::Pftrace => ".pftrace",
            Self::Csv => "_csv",
            Self::Rocprofv3 => "_results.json",
            Self::Rpd => ".rpd",
            Self::Rocpd => "_results.db",
            Self::Parquet => ".parquet",
            Self::Folded => ".folded",
            Self::Pprof => ".pprof",
        });
        name.into()
    }

    /// It is one file written from start to end, so it can be gzipped or sent down a pipe.
    pub fn is_stream(self) -> bool {
        matches!(self, Self::Perfetto | Self::Pftrace | Self::Rocprofv3) || self.is_call_tree()
    }

    /// It holds the sums for each call stack, and no events.
    pub fn is_call_tree(self) -> bool {
        matches!(self, Self::Folded | Self::Pprof)
    }

    pub(crate) fn holds_unfinished_work(self) -> bool {
        matches!(self, Self::Perfetto | Self::Pftrace | Self::Parquet)
    }
}

impl fmt::Display for Format {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.name())
    }
}

impl FromStr for Format {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|format| format.name().eq_ignore_ascii_case(name));
        found.ok_or_else(|| format!("the formats are {}", Self::ALL.map(Self::name).join(", ")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_default_name_stands_for_its_format() {
        for format in Format::ALL {
            assert_eq!(Format::of_output(&format.output_beside(Path::new("trace.db"))), Some(format));
        }
    }

    #[test]
    fn only_a_traces_endings_are_replaced() {
        let beside = |input| Format::Perfetto.output_beside(Path::new(input));
        assert_eq!(beside("a.db/x.rank3.db"), Path::new("a.db/x.rank3.json.gz"));
        assert_eq!(beside("x.rpd.gz"), Path::new("x.json.gz"));
        assert_eq!(beside("run.3"), Path::new("run.3.json.gz"));
    }
}
