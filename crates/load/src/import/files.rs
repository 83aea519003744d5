//! Finds the traces in a folder, and the CSV files that belong together. Only here do names count.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

/// How rocprofv3's files end. It is asked for markers, calls and copies one by one, so any may be missing.
const CSV_ENDINGS: [&str; 11] = [
    "kernel_trace.csv",
    "marker_api_trace.csv",
    "hip_api_trace.csv",
    "hsa_api_trace.csv",
    "rccl_api_trace.csv",
    "rocdecode_api_trace.csv",
    "rocjpeg_api_trace.csv",
    "other_api_trace.csv",
    "memory_copy_trace.csv",
    "agent_info.csv",
    // After the agents, whose dies it needs.
    "counter_collection.csv",
];
/// These lead to their set, but add nothing to it.
const OTHER_CSV_ENDINGS: [&str; 10] = [
    "kernel_stats.csv",
    "domain_stats.csv",
    "marker_api_stats.csv",
    "hip_api_stats.csv",
    "hsa_api_stats.csv",
    "rccl_api_stats.csv",
    "memory_copy_stats.csv",
    "memory_allocation_stats.csv",
    "memory_allocation_trace.csv",
    "scratch_memory_trace.csv",
];
/// rocprofv3 writes to `FOLDER/HOST/`, and with counters to `FOLDER/pmc_1/HOST/`.
const MAX_DEPTH: usize = 2;

/// The files to read for those `given`: the traces of each folder, and one file for each set of CSV files.
pub fn expand(given: Vec<PathBuf>) -> Result<Vec<PathBuf>> {
    let (mut files, mut sets) = (Vec::new(), BTreeSet::new());
    for path in given {
        let found = if path.is_dir() { in_folder(&path)? } else { vec![path] };
        let is_new = |path: &PathBuf| {
            !path.exists()
                || csv_prefix(path)
                    .is_none_or(|prefix| sets.insert(path.with_file_name(format!("{prefix}*"))))
        };
        files.extend(found.into_iter().filter(is_new));
    }
    Ok(files)
}

/// What precedes the ending that rocprofv3 gave the file.
pub fn csv_prefix(path: &Path) -> Option<&str> {
    let name = name_of(path)?;
    CSV_ENDINGS.iter().chain(&OTHER_CSV_ENDINGS).find_map(|ending| name.strip_suffix(ending))
}

/// The files to read for this one. One that was renamed stands alone.
pub fn csv_set(given: &Path) -> Vec<PathBuf> {
    let Some(prefix) = csv_prefix(given) else { return vec![given.into()] };
    let sibling = |ending: &str| {
        let names = ["", ".gz"].map(|zipped| given.with_file_name(format!("{prefix}{ending}{zipped}")));
        names.iter().find(|path| *path == given).or_else(|| names.iter().find(|path| path.is_file())).cloned()
    };
    CSV_ENDINGS.into_iter().filter_map(sibling).collect()
}

fn name_of(path: &Path) -> Option<&str> {
    path.file_name()?.to_str().map(|name| name.strip_suffix(".gz").unwrap_or(name))
}

fn in_folder(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut all = Vec::new();
    list(folder, 0, &mut all).with_context(|| format!("cannot read {}", folder.display()))?;
    // One run may have been written in several formats. The lowest rank holds the most.
    let mut runs = BTreeMap::new();
    for path in &all {
        let Some(name) = name_of(path) else { continue };
        let prefixes = [
            name.strip_suffix("results.db"),
            name.strip_suffix("results.json"),
            csv_prefix(path)
                .filter(|_| name.ends_with("_trace.csv") || name.ends_with("counter_collection.csv")),
            name.strip_suffix(".trace.json"),
        ];
        if let Some((rank, prefix)) =
            prefixes.into_iter().enumerate().find_map(|(rank, it)| Some((rank, it?)))
        {
            let best = runs.entry((path.parent(), prefix)).or_insert((rank, path));
            *best = (rank, path).min(*best);
        }
    }
    let mut found: Vec<_> = runs.into_values().map(|(_, path)| path.clone()).collect();
    if found.is_empty() {
        let is_json = |path: &PathBuf| {
            path.parent() == Some(folder) && name_of(path).is_some_and(|it| it.ends_with(".json"))
        };
        found.extend(all.into_iter().filter(is_json));
        found.sort();
    }
    let name = folder.display();
    ensure!(
        !found.is_empty(),
        "{name} is a folder with no files of rocprofv3 or PyTorch; name the traces in it"
    );
    Ok(found)
}

fn list(folder: &Path, depth: usize, files: &mut Vec<PathBuf>) -> std::io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_name().as_encoded_bytes().starts_with(b".") {
            continue;
        }
        if entry.file_type()?.is_dir() && depth < MAX_DEPTH {
            list(&entry.path(), depth + 1, files)?;
        } else if entry.path().is_file() {
            files.push(entry.path());
        }
    }
    Ok(())
}
