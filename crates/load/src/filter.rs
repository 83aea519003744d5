use std::path::Path;

/// Writes the selected part of `trace`, and returns what the user should be told.
pub fn filter(
    _trace: &rtl_store::Trace,
    _selection: &crate::Selection,
    _output: &Path,
) -> anyhow::Result<Vec<String>> {
    anyhow::bail!("filtering is not built yet")
}
