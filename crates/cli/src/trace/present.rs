//! What `rtl trace` shows, and leaves beside the trace.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use rtl_report::{Kernels, Report, Style, Summary};
use rtl_run::{Written, relative};
use rtl_store::{CounterValue, Trace};

use crate::view::{measure, replace};
use crate::{convert, progress, say};

pub fn present(traces: &[Written], export: bool) {
    // Of several traces each gets a line, since their summaries would drown one another.
    let print = traces.len() == 1;
    for written in traces {
        written.outcome.warnings.iter().filter(|_| !print).for_each(say);
        say(written);
        if let Err(error) = progress::spinner("reading symbols", || resolve_symbols(&written.path)) {
            say(format!("{error:#}"));
        }
        if let Some(Err(error)) = (print || export).then(|| summarise(&written.path, print, export)) {
            say(format!("{error:#}"));
        }
    }
}

fn resolve_symbols(path: &Path) -> Result<()> {
    rtl_symbols::resolve(path, || bail!("cannot store the symbols in {}", path.display())).map(drop)
}

fn summarise(path: &Path, print: bool, export: bool) -> Result<()> {
    let trace = Trace::open(relative(path))?;
    let summary =
        measure(&[&trace], |progress| Summary::of(&trace, Default::default(), &|_| None, progress))?;
    let is_counted = trace.last_id::<CounterValue>()? > 0;
    let kernels =
        is_counted.then(|| measure(&[&trace], |progress| Kernels::of(&trace, Default::default(), progress)));
    let kernels = kernels.transpose()?;
    let text = |style: &Style| {
        let counters = kernels.as_ref().map(|it| format!("\n{}", it.counters_text(style)));
        summary.text(style) + &counters.unwrap_or_default()
    };
    if print {
        let _ = write!(io::stderr(), "\n{}", text(&Style::for_stderr()));
    }
    if export {
        let text_file = beside(trace.path(), "_summary.txt");
        replace(&text_file, &text(&Style::plain()))
            .with_context(|| format!("cannot write {}", text_file.display()))?;
        convert::automatic_timeline(&trace, &beside(trace.path(), ".json.gz"))?;
    }
    Ok(())
}

fn beside(trace: &Path, ending: &str) -> PathBuf {
    let mut name = trace.file_stem().unwrap_or_default().to_owned();
    name.push(ending);
    trace.with_file_name(name)
}
