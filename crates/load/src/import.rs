use std::path::Path;

/// Writes a gzipped or foreign trace in our format, and returns what the user should be told.
pub fn import(_file: &Path, _output: &Path) -> anyhow::Result<Vec<String>> {
    anyhow::bail!("importing is not built yet")
}
