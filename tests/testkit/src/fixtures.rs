//! The traces and journals of each format, which `tests/durability` keeps.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use flate2::read::GzDecoder;

use crate::paths::root;

/// Unpacks the fixtures whose names end in `ending` and `.gz`.
pub fn unpack_fixtures(version: &str, ending: &str, into: &Path) {
    fs::create_dir_all(into).unwrap();
    for entry in fs::read_dir(root().join("tests/durability").join(version)).unwrap() {
        let path = entry.unwrap().path();
        if let Some(name) = path.file_stem().and_then(|it| it.to_str()).filter(|it| it.ends_with(ending)) {
            let mut packed = GzDecoder::new(File::open(&path).unwrap());
            io::copy(&mut packed, &mut File::create(into.join(name)).unwrap()).unwrap();
        }
    }
}
