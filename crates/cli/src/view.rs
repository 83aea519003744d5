//! The arguments that all reports share, and how a report is printed.

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use rtl_report::{Progress, Report, Style, rows_to_read};
use rtl_store::{Trace, temporary};

use crate::progress;

#[derive(clap::Args)]
pub struct View {
    /// Print JSON instead of text
    #[arg(long)]
    pub json: bool,

    /// Print Markdown, as for a comment on a pull request
    #[arg(long, conflicts_with = "json")]
    markdown: bool,

    /// Print names whole, however long
    #[arg(long)]
    full_names: bool,
}

impl View {
    pub fn print(&self, report: &impl Report) -> Result<ExitCode> {
        let place = if self.markdown { Style::plain() } else { Style::for_stdout() };
        let style = Style { full_names: self.full_names, markdown: self.markdown, ..place };
        let text = if self.json { report.json()? } else { report.text(&style) };
        io::stdout().write_all(text.as_bytes())?;
        Ok(ExitCode::SUCCESS)
    }
}

#[derive(clap::Args)]
pub struct Rows {
    /// Show this many rows of each list
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,

    /// Show every row, as --json does
    #[arg(short, long, conflicts_with = "limit")]
    all: bool,
}

impl Rows {
    /// None if the report's own default applies.
    pub fn limit(&self, view: &View) -> Option<usize> {
        self.limit.or((self.all || view.json).then_some(usize::MAX))
    }
}

/// Runs `work`, which reads each of `traces` once, behind a progress bar.
pub fn measure<T>(traces: &[&Trace], work: impl FnOnce(Progress) -> T) -> T {
    let rows = traces.iter().map(|trace| rows_to_read(trace)).fold(0, u64::saturating_add);
    progress::bar("measuring", rows, work)
}

/// By renaming, so that a link of that name is replaced and not followed.
pub fn replace(path: &Path, text: &str) -> io::Result<()> {
    let mut file = temporary::file_in(&Path::new(".").join(path).with_file_name(""), 0o666)?;
    file.write_all(text.as_bytes())?;
    file.persist(path).map(drop).map_err(|failure| failure.error)
}
