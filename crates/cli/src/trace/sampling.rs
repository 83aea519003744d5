//! `--sample`: starts the sampler, or says why not.

use anyhow::{Context, Result};
use rtl_journal::{ControlWatch, Description, Hooks, Journal};
use rtl_run::Run;
use rtl_sampler::{Events, Sampler};
use rtl_settings::{Settings, environment};

use crate::say;

/// It samples the programs that this thread starts from now on.
pub fn start(run: &Run, settings: &Settings) -> Option<Sampler> {
    let events = Events::open(settings.sample?);
    let started = (|| -> Result<_> {
        let journal = create_journal(run, settings).context("cannot write the journal of samples")?;
        let events = events.inspect_err(|error| rtl_sampler::note(&journal, &refusal(error)))?;
        Sampler::start(events, journal, ControlWatch::new(&run.output, &run.id, &run.leader)?, |it| say(it))
    })();
    started.inspect_err(|error| say(refusal(error))).ok()
}

fn refusal(error: &anyhow::Error) -> String {
    format!("the run has no samples: {error:#}")
}

fn create_journal(run: &Run, settings: &Settings) -> std::io::Result<Journal> {
    // Which instances were slow is for the fold to say.
    let description = Description {
        started_ns: run.started_ns,
        slower_than_ns: None,
        ..run.describe(settings, &environment, String::new())
    };
    let hooks =
        Hooks { disk_failed: |error| say(format!("cannot write samples: {error}")), wants_preparing: || {} };
    Journal::create_named(&run.output, &rtl_run::samples_name(&run.id), description, hooks)
}
