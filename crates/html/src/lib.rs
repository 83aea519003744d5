//! `rtl report`: the reports as one HTML file that needs nothing else.
//!
//! All of it is rendered here, from the reports' own values and sentences, so it reads without its script.

#![forbid(unsafe_code)]

mod blocks;
mod icicle;
mod keys;
mod names;
mod plot;
mod run;
mod sections;
mod timeline;
mod values;

use anyhow::Result;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use rtl_report::{Diff, Progress, Report};
use rtl_store::Trace;

use crate::names::{long, short};
pub use crate::run::PASSES;
use crate::run::Run;
use crate::sections::Section;

/// Even a fault in escaping a name could load nothing, and send nothing.
const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:";

pub struct Options<'a> {
    pub title: &'a str,
    /// Said under the title, such as what was selected.
    pub notes: &'a [String],
    pub keep_numbers: bool,
    pub diff: Option<&'a Diff>,
}

pub fn page(trace: &Trace, options: Options, progress: Progress) -> Result<String> {
    let run = Run::of(trace, options.keep_numbers, progress)?;
    let sections = sections::all(&run, options.diff.map(Report::blocks).as_ref())?;
    let command = run.info.processes.first().map(|it| &it.command).filter(|it| !it.is_empty());
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                link rel="icon" href="data:,";
                title { (short(options.title)) " · rtl report" }
                style { (PreEscaped(include_str!("../assets/page.css"))) }
            }
            body {
                header {
                    h1 { (long(options.title)) }
                    @if let Some(command) = command { p { code { (short(command)) } } }
                    @for note in options.notes { p { (long(note)) } }
                }
                (toolbar(&sections))
                main { @for Section { id, title, body } in &sections { section id=(id) { h2 { (title) } (body) } } }
                footer { "Made by rtl " (env!("CARGO_PKG_VERSION")) ". Each figure is also in a report's --json." }
                script { (PreEscaped(include_str!("../assets/page.js"))) }
            }
        }
    };
    Ok(page.into_string())
}

fn toolbar(sections: &[Section]) -> Markup {
    html! {
        .toolbar {
            nav aria-label="Sections" {
                @for Section { id, title, .. } in sections { a href={ "#" (id) } { (title) } }
                button.button.needs-script #theme hidden { "Light or dark" }
            }
            #choice hidden role="status" {
                "Narrowed to " code #selector {}
                button.button #copy { "Copy" }
                button.button data-choose="" { "Show all (Esc)" }
            }
        }
    }
}
