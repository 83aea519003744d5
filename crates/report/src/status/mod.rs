//! Where each process stands, or stood when it died: what is open, and what has not finished.

mod find;

use serde::Serialize;

use crate::Report;
use crate::accounting::Accounting;
use crate::call_tree::Site;
use crate::process::Identity;
use crate::text::units::{counted, duration};
use crate::text::{Ink, Page};

/// How many processes the summary describes.
const BRIEF_PROCESSES: usize = 4;

#[derive(Serialize)]
pub struct Status {
    processes: Vec<ProcessStatus>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum State {
    Running,
    /// It was running when the trace was saved.
    Snapshot,
    Exited,
    /// It ended without reaching `exit`.
    Died,
}

#[derive(Serialize)]
struct ProcessStatus {
    #[serde(flatten)]
    identity: Identity,
    command: String,
    state: State,
    /// What the ages are measured from.
    now_ns: i64,
    accounting: Accounting,
    /// The flight recorder drops old kernels, finished or not.
    #[serde(skip)]
    keeps_last: bool,
    threads: Vec<ThreadStatus>,
    queues: Vec<QueueStatus>,
}

#[derive(Default, Serialize)]
struct ThreadStatus {
    tid: u32,
    name: Option<String>,
    /// Oldest first.
    open_ranges: Vec<Open>,
    /// The open ranges between the oldest and the newest that are not listed.
    open_ranges_omitted: usize,
    open_calls: Vec<Open>,
}

#[derive(Serialize)]
struct Open {
    name: String,
    age_ns: i64,
}

#[derive(Serialize)]
struct QueueStatus {
    gpu: i64,
    queue: u32,
    unfinished: i64,
    /// The oldest of them.
    kernel: String,
    tid: u32,
    range_path: Vec<String>,
    /// Under `--stacks`.
    launched_by: Option<Site>,
    age_ns: i64,
}

impl Status {
    /// Leaves out the processes that finished everything, and puts those with unfinished kernels first.
    pub(crate) fn unfinished_only(mut self) -> Self {
        self.processes.retain(|it| it.state != State::Exited || it.accounting.unfinished != 0);
        self.processes.sort_by_key(|it| (it.queues.is_empty(), it.threads.is_empty()));
        self
    }

    pub(crate) fn print_briefly(&self, page: &mut Page) {
        self.processes.iter().take(BRIEF_PROCESSES).for_each(|process| process.print(page));
        if let Some(more @ 1..) = self.processes.len().checked_sub(BRIEF_PROCESSES) {
            page.line(0, Ink::Faint, &format!("({}; see rtl status)", counted(more as i64, "more process")));
        }
    }
}

impl Report for Status {
    fn write(&self, page: &mut Page) {
        if self.processes.is_empty() {
            page.line(0, Ink::Plain, "No process has recorded anything.");
        }
        for process in &self.processes {
            page.gap();
            process.print(page);
            page.line(2, Ink::Faint, &process.accounting.to_string());
            if process.accounting.skipped > 0 {
                let skipped = counted(process.accounting.skipped, "dispatch");
                let caution =
                    format!("The mode skipped {skipped}, so a stuck kernel may go unseen; use --mode full.");
                page.line(2, Ink::Caution, &caution);
            }
            if process.keeps_last && process.accounting.discarded > 0 && process.state != State::Exited {
                let caution = "A stuck kernel may be among those that --keep-last discarded.";
                page.line(2, Ink::Caution, caution);
            }
        }
    }
}

impl ProcessStatus {
    fn print(&self, page: &mut Page) {
        let (state, ago) = match self.state {
            State::Running => ("is running", "ago"),
            State::Snapshot => ("was still running", "before the snapshot"),
            State::Exited => ("exited", "before the exit"),
            State::Died => ("ended without a normal exit", "before the last event"),
        };
        let command =
            if self.command.is_empty() { String::new() } else { format!(": {}", page.name(&self.command)) };
        page.line(0, Ink::Bold, &format!("{} {state}{command}", self.identity));
        let kernels = page.kernel_names(self.queues.iter().map(|queue| queue.kernel.as_str()));
        for (queue, kernel) in self.queues.iter().zip(kernels) {
            let unfinished = counted(queue.unfinished, "unfinished kernel");
            let which = if queue.unfinished == 1 { "" } else { "; the oldest is" };
            page.line(
                2,
                Ink::Plain,
                &format!("GPU {} queue {}: {unfinished}{which}", queue.gpu, queue.queue),
            );
            let path: Vec<_> = queue.range_path.iter().map(|name| page.name(name)).collect();
            let place =
                if path.is_empty() { "outside any range".into() } else { format!("in {}", path.join("/")) };
            page.line(4, Ink::Caution, &format!("{kernel}, {place}, launched {} {ago}", age(queue.age_ns)));
            if let Some(site) = &queue.launched_by {
                page.line(4, Ink::Plain, &format!("from {site}"));
            }
        }
        self.threads.iter().for_each(|thread| thread.print(page));
        if self.queues.is_empty() && self.threads.is_empty() {
            page.line(2, Ink::Plain, "No open range and no unfinished kernel is on record.");
        }
    }
}

impl ThreadStatus {
    fn print(&self, page: &mut Page) {
        let name = self.name.as_ref().map_or(String::new(), |name| format!(" ({})", page.name(name)));
        page.line(2, Ink::Plain, &format!("Thread {}{name} is in", self.tid));
        for (at, range) in self.open_ranges.iter().enumerate() {
            if at == find::OLDEST_RANGES && self.open_ranges_omitted > 0 {
                page.line(
                    4,
                    Ink::Faint,
                    &format!("({})", counted(self.open_ranges_omitted as i64, "more range")),
                );
            }
            page.line(4, Ink::Plain, &format!("{}, open for {}", page.name(&range.name), age(range.age_ns)));
        }
        for call in &self.open_calls {
            let line = format!("{}, which has not returned for {}", page.name(&call.name), age(call.age_ns));
            page.line(4, Ink::Caution, &line);
        }
    }
}

fn age(ns: i64) -> String {
    if ns == 0 { "0 ns".into() } else { duration(ns) }
}
