//! What the library does when the program exits: hand its journal over, or fold.

use std::hint::black_box;

use rtl_journal::format::Word;
use rtl_journal::{ProcessIdentity, clock};
use rtl_run::{Finished, Leader, Run};
use rtl_sys::apart_at_exit;

use super::activation::activation;
use super::session::{begun, has_tried};
use super::{Session, say};

const CANNOT_FOLD: &str = "cannot fold the journal now; the first rtl command that reads the trace will";
const NOTHING_RECORDED: &str = "no trace was written: the program called no roctx function, and the GPU \
                                runtime never loaded the tracer. It may have used no GPU, or changed HSA_TOOLS_LIB";

pub fn at_exit() {
    let Some(activation) = activation() else { return };
    // A child made by a raw `clone` ran no fork handler, and still sees its parent's session.
    let (run, pid) = (&activation.run, std::process::id());
    let session = begun().filter(|session| session.pid == pid);
    if (session.is_some() || pid == run.leader.pid) && apart_at_exit(|| end(run, session)).is_err() {
        session.inspect(|session| session.journal.set(Word::EndedNs, clock::now_ns()));
        if pid == run.leader.pid && session.is_some() {
            say(CANNOT_FOLD);
        }
    }
}

fn end(run: &'static Run, session: Option<&'static Session>) {
    let me = ProcessIdentity::current();
    if me == run.leader {
        session.inspect(|session| session.journal.set(Word::EndedNs, clock::now_ns()));
        fold_and_tell(move || {
            let mut finished = run.finish(session.map_or(Leader::Bystander, |_| Leader::Recorded));
            // Any other program that recorded nothing may be a shell, or `ls`.
            if finished.traces.is_empty() && finished.failures.is_empty() && !has_tried() && has_gpu_runtime()
            {
                finished.notes.push(NOTHING_RECORDED.into());
            }
            finished
        });
    } else if let Some(session) = session {
        leave(run, session, &me);
    }
}

fn leave(run: &'static Run, session: &'static Session, me: &ProcessIdentity) {
    session.control.poll();
    let run_is_closed = session.control.get().is_closed();
    // In this order, so that the leader never takes a journal that is about to be folded here.
    session.journal.set(Word::FoldsItself, run_is_closed.into());
    session.journal.set(Word::EndedNs, clock::now_ns());
    if run_is_closed || run.leader.liveness(me) == rtl_journal::Liveness::Dead {
        fold_and_tell(move || run.leave(&session.output, session.journal.name(), run_is_closed));
    } else if session.settings.flush_interval.is_some() {
        let _ = session.journal.open().and_then(|file| session.journal.sync(&file));
    }
}

/// Not by `dlopen`, which this late would run the runtime's constructors again.
fn has_gpu_runtime() -> bool {
    std::fs::read("/proc/self/maps")
        .is_ok_and(|maps| String::from_utf8_lossy(&maps).contains("/libhsa-runtime64"))
}

/// A failed allocation would abort a program that has finished. Pages that are not touched cost nothing.
fn has_memory_for_fold() -> bool {
    const BYTES: usize = 128 << 20;
    let mut probe = Vec::<u8>::new();
    let has_room = probe.try_reserve_exact(BYTES).is_ok();
    black_box(probe);
    has_room
}

fn fold_and_tell(fold: impl FnOnce() -> Finished) {
    let Some(finished) = has_memory_for_fold().then(fold) else {
        return say(CANNOT_FOLD);
    };
    finished.notes.iter().for_each(say);
    for written in &finished.traces {
        written.outcome.warnings.iter().for_each(say);
        say(written);
    }
    finished.failures.iter().for_each(say);
}
