//! Gives the native frames of a trace their functions, files and lines.
//!
//! The fold may run inside the traced program, so it writes only module and offset, and lists each such
//! frame as pending. This crate is linked into `rtl` alone, which resolves them before it reads a trace.

mod files;
mod lookup;

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::Result;
use rtl_store::{Amendment, FRAME_SPACING, Frame, Id, PendingFrame, Trace, Warning};

use crate::files::Files;
use crate::lookup::{Place, look_up};

/// Stores the symbols in the trace at `path`, if any are pending, and returns the file to read. If that
/// trace is not ours to replace, it is a copy at the path that `scratch` gives.
pub fn resolve(path: &Path, scratch: impl FnOnce() -> Result<PathBuf>) -> Result<PathBuf> {
    let trace = Trace::open(path)?;
    let mut changes = Vec::new();
    for ((module, identity), frames) in pending_by_binary(&trace)? {
        let change = Change::for_binary(&trace, &module, &identity, frames)?;
        changes.extend((!change.is_empty()).then_some(change));
    }
    if changes.is_empty() {
        return Ok(path.into());
    }
    let amend = |output: PathBuf| -> Result<PathBuf> {
        let mut amendment = Amendment::of(&trace, &output)?;
        changes.iter().try_for_each(|change| change.apply(&mut amendment))?;
        amendment.finish().map(|()| output)
    };
    // SAFETY: `geteuid` has no preconditions.
    let is_ours =
        path.metadata().is_ok_and(|it| it.uid() == unsafe { libc::geteuid() } && it.mode() & 0o200 != 0);
    let in_place = is_ours.then(|| amend(path.canonicalize().ok()?).ok()).flatten();
    in_place.map_or_else(|| amend(scratch()?), |_| Ok(path.into()))
}

/// A binary's path and identity.
type Binary = (Rc<str>, Rc<str>);

fn pending_by_binary(trace: &Trace) -> Result<BTreeMap<Binary, Vec<Frame>>> {
    let mut by_binary = BTreeMap::<_, Vec<_>>::new();
    for pending in trace.rows::<PendingFrame>() {
        let PendingFrame { id, identity_id } = pending?;
        let frame = trace.row::<Frame>(id)?;
        if let Some(module_id) = frame.module_id.filter(|_| id >= FRAME_SPACING) {
            by_binary.entry((trace.text(module_id)?, trace.text(identity_id)?)).or_default().push(frame);
        }
    }
    Ok(by_binary)
}

/// What there is to store about one binary.
#[derive(Default)]
struct Change {
    resolved: Vec<(Frame, Vec<Place>)>,
    warning: Option<String>,
    obsolete_warning: Option<Id>,
}

impl Change {
    /// The frames of a binary that is not found stay pending: it may be there another time, or elsewhere.
    fn for_binary(trace: &Trace, module: &str, identity: &str, frames: Vec<Frame>) -> Result<Self> {
        let topic = format!("call stacks show only offsets in {module} (build {identity}), which ");
        let earlier = trace.all::<Warning>()?.into_iter().find(|it| it.message.starts_with(&topic));
        let Some(files) = Files::find(Path::new(module), identity) else {
            let fate = if Path::new(module).exists() { "has changed since the run" } else { "is not there" };
            let remedy =
                "read the trace again with that build in place, or its debug file under RTL_SYMBOL_PATH";
            return Ok(Self {
                warning: earlier.is_none().then(|| format!("{topic}{fate}; {remedy}")),
                ..Self::default()
            });
        };
        let offsets: Vec<_> = frames.iter().map(|frame| frame.offset.unwrap_or(0).cast_unsigned()).collect();
        let resolved = frames.into_iter().zip(look_up(&files, &offsets)).collect();
        Ok(Self { resolved, warning: None, obsolete_warning: earlier.map(|it| it.id) })
    }

    fn is_empty(&self) -> bool {
        self.resolved.is_empty() && self.warning.is_none()
    }

    fn apply(&self, amendment: &mut Amendment) -> Result<()> {
        for (frame, places) in &self.resolved {
            // The frame itself becomes the innermost, and its inlined callers take the ids before it.
            let callers = &places[..(places.len() - 1).min(FRAME_SPACING as usize - 1)];
            let mut parent_id = frame.parent_id;
            for (id, place) in
                (frame.id - callers.len() as Id..=frame.id).zip(callers.iter().chain(places.last()))
            {
                let mut text =
                    |text: &Option<String>| text.as_ref().map(|text| amendment.text(text)).transpose();
                let (function_id, file_id) = (text(&place.function)?, text(&place.file)?);
                amendment.put(&Frame { id, parent_id, function_id, file_id, line: place.line, ..*frame })?;
                parent_id = Some(id);
            }
            amendment.remove::<PendingFrame>(frame.id)?;
        }
        if let Some(message) = self.warning.clone() {
            amendment.put(&Warning { id: amendment.next_id::<Warning>()?, process_id: None, message })?;
        }
        self.obsolete_warning.map_or(Ok(()), |id| amendment.remove::<Warning>(id))
    }
}
