//! `rtl open`.

mod server;

use std::env;
use std::ffi::OsString;
use std::io::{self, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use rtl_export::{Format, Output};
use rtl_store::temporary;

use self::server::{Download, ORIGIN};
use crate::convert::export;
use crate::input::Input;
use crate::say;

/// The one port on the browser's machine that the UI's security policy lets it fetch from.
const UI_PORT: u16 = 9001;
/// An opener that has not failed by now has shown the page, or is the browser itself.
const BROWSER_START: Duration = Duration::from_secs(1);

/// Show traces as a timeline in Perfetto's UI
#[derive(clap::Args)]
#[command(after_help = "\
The trace goes from here to your browser, and is uploaded nowhere. rtl ends once the UI has it.

Examples:
  rtl open trace.db
  rtl open trace.rank*.db -r 'step 100..110'")]
pub struct Args {
    #[command(flatten)]
    input: Input,

    /// Print the address instead of starting a browser
    #[arg(long)]
    no_browser: bool,

    /// The port to listen on, for forwarding; 0 takes a free one [default: 9001, else a free one]
    #[arg(long)]
    port: Option<u16>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let folder = temporary::folder().context("cannot make a temporary folder; set TMPDIR")?;
    let path = folder.path().join("timeline");
    let trace = args.input.load()?;
    rtl_load::import_warnings(&trace)?.iter().for_each(say);
    let output = Output { path: &path, is_explicit: false };
    export(&trace, rtl_export::count_events(&trace)?, Format::Pftrace, output)?;
    drop(trace);

    let listener = listen(args.port)?;
    let port = listener.local_addr()?.port();
    let download = Download::new(path, &title(&args.input.files))?;
    let address = format!("{ORIGIN}/#!/?url=http://127.0.0.1:{UI_PORT}{}", download.target());
    if port != UI_PORT && args.port.is_none() {
        say(format!(
            "port {UI_PORT} is taken, perhaps by another rtl open; a browser on this machine needs it free"
        ));
    }
    if port == UI_PORT && !args.no_browser && start_browser(&address) {
        say("opening this address in your browser:");
    } else {
        say("if your browser is on another machine, run this there first:");
        say(format!("  ssh -N -L {UI_PORT}:127.0.0.1:{port} {}", host_name()));
        say("then open this address:");
    }
    writeln!(io::stdout(), "{address}")?;
    say("waiting for Perfetto to fetch the trace; Ctrl-C ends it");
    server::serve_once(listener, download)?;
    say("Perfetto has the trace");
    Ok(ExitCode::SUCCESS)
}

fn listen(port: Option<u16>) -> Result<TcpListener> {
    let bind = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
    match port {
        Some(port) => bind(port).with_context(|| format!("cannot listen on port {port}; try --port 0")),
        None => bind(UI_PORT).or_else(|_| bind(0)).context("cannot listen on 127.0.0.1"),
    }
}

/// What the UI calls the trace.
fn title(files: &[PathBuf]) -> String {
    let name = files[0].file_name().unwrap_or_default().to_string_lossy();
    name.replace(|letter: char| !letter.is_ascii_alphanumeric() && !".-".contains(letter), "_") + ".pftrace"
}

fn start_browser(address: &str) -> bool {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
    // Without a display, `xdg-open` would start a text browser, which cannot show the UI.
    let on_display = variable("DISPLAY").or(variable("WAYLAND_DISPLAY")).map(|_| OsString::from("xdg-open"));
    let Some(browser) = variable("BROWSER").or(on_display) else { return false };
    let mut command = Command::new(browser);
    command.arg(address).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    let Ok(mut browser) = command.spawn() else { return false };
    let (ended, end) = std::sync::mpsc::channel();
    std::thread::spawn(move || ended.send(browser.wait().is_ok_and(|status| status.success())));
    end.recv_timeout(BROWSER_START).unwrap_or(true)
}

fn host_name() -> String {
    std::fs::read_to_string("/proc/sys/kernel/hostname").map_or("HOST".into(), |name| name.trim().into())
}
