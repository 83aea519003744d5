//! What a reader, or the next run, does with the journals that it finds.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use rtl_journal::{Folder, Liveness};

use crate::place::{Existing, shown, unused_name};
use crate::survey::{Found, Survey, samples_name};
use crate::write::{Extent, Job, snapshot};

/// The trace to read for a name that the user gave.
pub struct Recovered {
    pub path: PathBuf,
    pub notes: Vec<String>,
}

/// Folds what dead runs left for `output`. A run that is alive, or that cannot be folded in place, is
/// folded to the path that `scratch` gives, and its journals stay.
pub fn recover(output: &Path, mut scratch: impl FnMut() -> Result<PathBuf>) -> Result<Recovered> {
    let mut recovered = Recovered { path: output.into(), notes: Vec::new() };
    // Somebody else's folder must not stand in for a trace that is there.
    let is_usable = |survey: &Survey| survey.folder.is_ours() || !output.exists();
    let Some(survey) = Survey::of(output)?.filter(is_usable) else { return Ok(recovered) };
    if let Some((name, error)) =
        survey.unreadable.first().filter(|_| survey.journals.is_empty() && !output.exists())
    {
        anyhow::bail!("{}: {error}", survey.cannot_read(name));
    }
    // Newest first, so that it is the one to get the name.
    for (age, journals) in survey.runs().rev().enumerate() {
        let existing = Existing::at(output);
        let is_over = survey.is_over(&journals[0].about().run);
        let may_change = survey.folder.is_ours();
        if existing.is_of(&journals[0].about().run) {
            if may_change {
                recovered.notes.extend(fold_stragglers(&survey, journals, &existing));
            }
            continue;
        }
        let folded = (is_over && may_change)
            .then(|| Job::of(journals.iter().collect(), Extent::WholeRun).fold(&survey));
        let why_not = match folded {
            Some(Ok(written)) => {
                recovered.notes.push(format!(
                    "folded the journal of a run that was cut short into {}",
                    written.path.display()
                ));
                if age == 0 && !output.exists() {
                    recovered.path = written.path;
                }
                continue;
            }
            // Another reader folded it, and removed the journals from under this one, whose own attempt may
            // have kept the folder from going.
            Some(Err(_)) if Existing::at(output).is_of(&journals[0].about().run) => {
                survey.tidy(&journals[0].about().run);
                continue;
            }
            Some(Err(error)) => format!("{error:#}; reading its journal, which stays"),
            None if journals.iter().any(|found| found.liveness == Liveness::Alive) => {
                format!("{} is still being written; reading what it holds so far", output.display())
            }
            None => format!(
                "reading {}, which is not this process's to fold; `rtl merge` can save it",
                survey.folder.path().display()
            ),
        };
        if age == 0 && !existing.is_newer_than(journals[0].about().run_wall_ns) {
            let path = scratch()?;
            let written = snapshot(&survey, journals, &path);
            if !survey.is_folded(&journals[0].about().run) {
                written?;
                recovered.path = path;
                recovered.notes.push(why_not);
            }
        }
    }
    // A fold that was killed as it tidied up leaves the control file.
    let is_finished = |run: &&String| Existing::at(output).is_of(run) && survey.is_over(run);
    if survey.journals.is_empty() && survey.folder.is_ours() {
        survey.controlled_runs().iter().filter(is_finished).for_each(|run| survey.tidy(run));
    }
    Ok(recovered)
}

/// For a run that has its trace: deals with the journals of its processes that died since.
pub(crate) fn fold_stragglers(survey: &Survey, journals: &[Found], trace: &Existing) -> Vec<String> {
    let (in_trace, others): (Vec<_>, Vec<_>) =
        journals.iter().filter(|it| it.is_dead()).partition(|it| trace.holds(&it.name));
    survey.remove(&in_trace);
    let fold = |found: &Found| match Job::of(vec![found], Extent::Straggler).fold(survey) {
        Ok(written) => format!(
            "process {} outlived the run; its events are in {}",
            found.about().process.pid,
            written.path.display()
        ),
        Err(error) => format!("{error:#}"),
    };
    others.into_iter().map(fold).collect()
}

/// Moves the journals of dead runs other than `run` out of the way of `output`, and says where to.
pub fn set_aside(output: &Path, run: &str) -> Vec<String> {
    let Some(survey) = Survey::of(output).ok().flatten().filter(|it| it.folder.is_ours()) else {
        return Vec::new();
    };
    let is_over = |other: &str| other != run && survey.is_over(other);
    let move_away = |journals: &[Found]| {
        let trace = Existing::at(output);
        let (in_trace, others): (Vec<_>, Vec<_>) =
            journals.iter().partition(|found| trace.holds(&found.name));
        survey.remove(&in_trace);
        let pid = others.first()?.about().process.pid;
        let aside = unused_name(output, &format!("unfinished-{pid}"));
        let folder = Folder::create(&aside).ok()?;
        for found in others {
            fs::rename(survey.folder.path().join(&found.name), folder.path().join(&found.name)).ok()?;
        }
        let samples = samples_name(&journals[0].about().run);
        let _ = fs::rename(survey.folder.path().join(&samples), folder.path().join(&samples));
        survey.tidy(&journals[0].about().run);
        Some(format!(
            "set aside the journal of an earlier run that was cut short; `rtl summary {}` reads it",
            shown(&aside)
        ))
    };
    let notes =
        survey.runs().filter(|journals| is_over(&journals[0].about().run)).filter_map(move_away).collect();
    survey.controlled_runs().iter().filter(|other| is_over(other)).for_each(|other| survey.tidy(other));
    notes
}
