//! Which folder of a dataset a process's file goes in.
//!
//! Hive spells a NULL rank as a folder name that DuckDB and Spark know, and that pandas fails on. So where no
//! process has a rank, the files are in a folder of another key and hold the NULLs themselves. DuckDB and
//! Spark refuse a dataset with two keys, so those files move to Hive's folder once ranks join them.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use rtl_store::Process;

const NULL_RANK: &str = "rank=__HIVE_DEFAULT_PARTITION__";
const NO_RANKS: &str = "ranked=no";

/// Where the file is written. [`settle`] may then move it.
pub fn partition(dataset: &Path, process: &Process, has_ranks: bool) -> PathBuf {
    dataset.join(match process.rank {
        Some(rank) => format!("rank={rank}"),
        None if has_ranks => NULL_RANK.into(),
        None => NO_RANKS.into(),
    })
}

pub fn has_ranks(dataset: &Path) -> bool {
    let mut folders = fs::read_dir(dataset).into_iter().flatten().flatten();
    folders.any(|folder| folder.file_name().as_encoded_bytes().starts_with(b"rank="))
}

/// Leaves the dataset with one key. Of several conversions that run at once, the last to end sees both.
pub fn settle(dataset: &Path) -> io::Result<()> {
    let files = fs::read_dir(dataset.join(NO_RANKS)).into_iter().flatten().flatten().map(|file| file.path());
    for file in files.filter(|file| file.extension() == Some("parquet".as_ref()) && has_ranks(dataset)) {
        let folder = dataset.join(NULL_RANK);
        fs::create_dir_all(&folder)?;
        match fs::rename(&file, folder.join(file.file_name().unwrap_or_default())) {
            // Another conversion has moved it.
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            moved => moved?,
        }
    }
    Ok(())
}
