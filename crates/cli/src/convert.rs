//! `rtl convert`, and the timeline that `rtl trace` leaves.

use std::fs;
use std::io::{self, IsTerminal};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use rtl_export::{Format, Output, STDOUT, is_gzipped};
use rtl_store::Trace;

use crate::input::Input;
use crate::profile::Frames;
use crate::{progress, say};

/// Perfetto's UI struggles with JSON of more events than this.
const JSON_EVENTS: u64 = 2_000_000;

/// Write traces in another tool's format
#[derive(clap::Args)]
#[command(after_help = "\
Formats, and the output's default name for trace.db:
  perfetto   trace.json.gz       Timeline for ui.perfetto.dev, as JSON
  pftrace    trace.pftrace       The same as protobuf, for large traces
  csv        trace_csv/          rocprofv3's CSV files
  rocprofv3  trace_results.json  rocprofv3's JSON, for TraceLens
  rpd        trace.rpd           For RPD's tools
  rocpd      trace_results.db    rocprofv3's database
  parquet    trace.parquet/      A dataset for each view, for DuckDB or Spark
  folded     trace.folded        Call stacks, for flame graphs and speedscope
  pprof      trace.pprof         Call stacks, for pprof

Examples:
  rtl convert trace.db -r 'step 100..110' -o steps.json
  rtl convert trace.rank*.db -o job.parquet")]
pub struct Args {
    #[command(flatten)]
    input: Input,

    /// The format [default: the one that OUT's name stands for, else perfetto]
    #[arg(short, long)]
    format: Option<Format>,

    /// The file or folder to write; `-` is stdout [default: beside the first FILE]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,

    #[command(flatten, next_help_heading = "For folded and pprof")]
    frames: Frames,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let named = args.output.as_deref().and_then(Format::of_output);
    if let (None, Some(output)) = (args.format.or(named), &args.output) {
        refuse_other_ending(output)?;
    }
    let format = args.format.or(named).unwrap_or(Format::Perfetto);
    let is_explicit = args.output.is_some();
    let output = match args.output {
        Some(output) if output == Path::new("-") => PathBuf::from(STDOUT),
        Some(output) => output,
        None => default_output(&args.input.files, format),
    };
    refuse_input(&output, &args.input.files)?;
    let to_stdout = output == Path::new(STDOUT);
    ensure!(
        format.is_stream() || !(is_gzipped(&output) || to_stdout),
        "{format} cannot be gzipped or written to stdout; give -o a plain name"
    );
    ensure!(
        !(to_stdout && matches!(format, Format::Pftrace | Format::Pprof) && io::stdout().is_terminal()),
        "{format} is binary, and stdout is a terminal; redirect it, or give -o a name"
    );
    ensure!(
        format.is_call_tree() || args.frames == Frames::default(),
        "--host, --all-frames and --keep-numbers shape call stacks, which {format} lacks; add -f folded or -f pprof"
    );

    let trace = args.input.load()?;
    rtl_load::import_warnings(&trace)?.iter().for_each(say);
    let events = rtl_export::count_events(&trace)?;
    let to = Output { path: &output, is_explicit };
    if format.is_call_tree() {
        progress::spinner("measuring", || {
            rtl_export::export_call_tree(&trace, args.frames.options(None), format, to)
        })?;
    } else {
        export(&trace, events, format, to)?;
    }
    if !to_stdout {
        let hint = match format {
            Format::Perfetto if events > JSON_EVENTS => "; if Perfetto cannot hold it, use -f pftrace",
            Format::Perfetto | Format::Pftrace => "; open it at https://ui.perfetto.dev",
            _ => "",
        };
        say(format!("wrote {} ({format}){hint}", output.display()));
    }
    Ok(ExitCode::SUCCESS)
}

/// Without `-f`, a timeline is not written under a name that promises something else.
fn refuse_other_ending(output: &Path) -> Result<()> {
    let name = output.to_string_lossy().to_lowercase();
    let ending = name.trim_end_matches(".gz").rsplit_once('.').map_or("", |(_, ending)| ending);
    let advice = match ending {
        "html" | "htm" => format!("for a page, run: rtl report FILE -o {}", shell_word(output)),
        "md" | "markdown" => {
            format!("for Markdown, run: rtl summary FILE --markdown > {}", shell_word(output))
        }
        "txt" => format!("for text, run: rtl summary FILE > {}", shell_word(output)),
        "pdf" | "svg" | "png" | "jpg" | "jpeg" => {
            "for pictures, run rtl report FILE, and print its page".into()
        }
        "xlsx" | "xls" | "ods" | "tsv" => "for a spreadsheet, use -f csv".into(),
        "sqlite" | "sqlite3" => {
            "a trace is SQLite already: use rtl merge, or -f rocpd for rocprofv3's".into()
        }
        "feather" | "arrow" | "pkl" | "pickle" => {
            "for DataFrames, use -f parquet, or roctx.load() in Python".into()
        }
        _ => return Ok(()),
    };
    bail!(
        "rtl convert writes no .{ending} files; {advice}; to write a timeline under this name, add -f perfetto"
    )
}

/// Writes the timeline and returns true, or says how to get one if the trace is too large for JSON.
pub fn automatic_timeline(trace: &Trace, output: &Path) -> Result<bool> {
    let events = rtl_export::count_events(trace)?;
    if events > JSON_EVENTS {
        let command = format!("rtl convert -f pftrace {}", shell_word(trace.path()));
        say(format!("{events} events are too many for a JSON timeline; for Perfetto, run: {command}"));
        return Ok(false);
    }
    export(trace, events, Format::Perfetto, Output { path: output, is_explicit: false }).map(|()| true)
}

/// Fails if `output` is one of `inputs` under any name.
pub fn refuse_input(output: &Path, inputs: &[PathBuf]) -> Result<()> {
    let identity = |path: &Path| fs::metadata(path).ok().map(|found| (found.dev(), found.ino()));
    let written = identity(output);
    // The input may not exist yet: a dead run's journal becomes that file when it is read.
    if inputs.iter().any(|input| input == output || (written.is_some() && identity(input) == written)) {
        bail!("{} is an input, and would be overwritten; choose another name with -o", output.display());
    }
    Ok(())
}

pub fn export(trace: &Trace, events: u64, format: Format, output: Output) -> Result<()> {
    let label = format!("writing {}", output.path.display());
    let notes = progress::bar(&label, events, |advance| rtl_export::export(trace, format, output, advance))?;
    notes.iter().for_each(say);
    Ok(())
}

/// An export of several files is not named after one of them, whose own export it would replace.
fn default_output(files: &[PathBuf], format: Format) -> PathBuf {
    match files {
        [only] => format.output_beside(only),
        _ => format.output_beside(&files[0].with_file_name("merged")),
    }
}

fn shell_word(path: &Path) -> String {
    let text = path.to_string_lossy();
    let is_plain = text.chars().all(|letter| letter.is_alphanumeric() || "/._-".contains(letter));
    if is_plain { text.into_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}
