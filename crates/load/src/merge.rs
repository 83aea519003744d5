use std::path::{Path, PathBuf};

/// Writes `traces` as one, and returns what the user should be told.
pub fn merge(_traces: &[PathBuf], _output: &Path) -> anyhow::Result<Vec<String>> {
    anyhow::bail!("merging is not built yet")
}
