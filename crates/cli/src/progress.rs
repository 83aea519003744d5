//! Progress on stderr: only on a terminal, and only once the work has proved long.

use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

const QUIET_START: Duration = Duration::from_millis(500);
const SPINNER: &str = "rtl: {msg} {spinner} {elapsed}";
const REDRAW: Duration = Duration::from_millis(100);

/// Runs `work` behind a spinner. `work` should print nothing; the line is gone when this returns.
pub fn spinner<T>(label: &str, work: impl FnOnce() -> T) -> T {
    show(label, None, SPINNER, |_| work())
}

/// As [`spinner`], but while a file is imported it says which, and how far that has come.
pub fn loading<T>(label: &str, work: impl FnOnce(rtl_load::Progress) -> T) -> T {
    show(label, None, SPINNER, |bar| {
        work(&|file, part| {
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            bar.set_message(format!("{label} {}: {:.0}%", rtl_store::printable(&name), part * 100.0));
        })
    })
}

/// Runs `work` behind a bar. It calls its argument with each number of steps, out of `total`, that it did.
pub fn bar<T>(label: &str, total: u64, work: impl FnOnce(&dyn Fn(u64)) -> T) -> T {
    let template = "rtl: {msg} [{wide_bar}] {percent}%, {eta} left";
    show(label, Some(total), template, |bar| work(&|steps| bar.inc(steps)))
}

fn show<T>(label: &str, total: Option<u64>, template: &str, work: impl FnOnce(&ProgressBar) -> T) -> T {
    let bar = ProgressBar::with_draw_target(total, ProgressDrawTarget::hidden());
    if !io::stderr().is_terminal() {
        return work(&bar);
    }
    let style = ProgressStyle::with_template(template).expect("the templates above are valid");
    bar.set_style(style.progress_chars("=> ").tick_chars(r"-\|/ "));
    bar.set_message(rtl_store::printable(label).into_owned());
    thread::scope(|scope| {
        // Dropped when `work` returns or panics, which ends the drawing.
        let (_working, ended) = mpsc::channel::<()>();
        let bar = &bar;
        let draw = move || {
            let goes_on_for = |time| ended.recv_timeout(time) == Err(RecvTimeoutError::Timeout);
            if goes_on_for(QUIET_START) {
                bar.set_draw_target(ProgressDrawTarget::stderr());
                while goes_on_for(REDRAW) {
                    bar.tick();
                }
                bar.finish_and_clear();
            }
        };
        // Without a thread to spare, the work goes on unseen.
        let _ = thread::Builder::new().spawn_scoped(scope, draw);
        work(bar)
    })
}
