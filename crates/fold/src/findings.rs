//! Says why a trace may lack what its user expects.

use std::collections::BTreeSet;
use std::io;

use rtl_journal::Reader;
use rtl_journal::format::{Counter, Word};
use rtl_select::{KernelSightings, Selector, Sightings};
use rtl_settings::{Domain, Domains};
use rtl_store::Process;

#[derive(Default)]
pub(crate) struct Findings {
    pub sightings: Sightings,
    pub kernels: KernelSightings,
    pub selectors: BTreeSet<String>,
    processes: usize,
    runtime_loaded: bool,
    kernels_wanted: bool,
    not_selected: i64,
    any_selected: bool,
    /// The settings besides the selector that can keep every kernel out, as `NAME=value`.
    gates: BTreeSet<String>,
}

impl Findings {
    pub fn about_process(&mut self, process: &Process, journal: &Reader) -> Vec<String> {
        self.processes += 1;
        self.runtime_loaded |= process.runtime_loaded;
        self.selectors.extend(journal.head().description.setting("RTL_SELECTED_REGIONS").map(String::from));
        let domains = journal.head().description.setting("RTL_DOMAINS").and_then(|list| list.parse().ok());
        self.kernels_wanted |= domains.is_none_or(|it: Domains| it.contains(Domain::KernelDispatch));

        self.not_selected = self.not_selected.saturating_add(process.not_selected);
        self.any_selected |=
            [process.recorded, process.unfinished, process.skipped, process.discarded, process.lost]
                != [0; 5];
        let gate = |name| Some(format!("{name}={}", journal.head().description.setting(name)?));
        self.gates
            .extend(["RTL_KERNELS", "RTL_START_PAUSED", "RTL_TRACE_PERIOD"].into_iter().filter_map(gate));

        let Process { pid, lost, lost_events, .. } = *process;
        let mut warnings = Vec::new();
        if journal.is_damaged() {
            warnings.push(format!("the journal of process {pid} is damaged; what could be read is here"));
        }
        if lost > 0 || lost_events > 0 {
            let cause = match journal.head().word(Word::Errno) {
                0 => String::new(),
                errno => format!(": {}", io::Error::from_raw_os_error(errno as i32)),
            };
            warnings.push(format!("process {pid} lost {lost} kernels and {lost_events} other events{cause}"));
        }
        let repaired = journal.head().total(Counter::Repaired);
        if repaired > 0 {
            warnings.push(format!(
                "the GPU gave {repaired} kernels or copies of process {pid} times that were swapped, before \
                 their launch or in the future; these were repaired, and may be off by as much"
            ));
        }
        warnings
    }

    pub fn about_run(self) -> Vec<String> {
        if self.processes == 0 {
            return vec![
                "no process called roctx or started the GPU runtime with the tracer loaded; a program that is \
                 static, setuid, run as another user, in a container or started with a cleared environment does not load it"
                    .into(),
            ];
        }
        let selectors = self.selectors.iter().filter_map(|text| text.parse::<Selector>().ok());
        let mut warnings: Vec<_> =
            selectors.flat_map(|selector| self.sightings.warnings(&selector)).collect();
        warnings.extend(self.kernels.warnings());
        if warnings.is_empty() && self.not_selected > 0 && !self.any_selected && !self.gates.is_empty() {
            let gates = Vec::from_iter(self.gates).join(" and ");
            warnings.push(format!(
                "none of the {} kernel dispatches was selected; check {gates}",
                self.not_selected
            ));
        }
        if !self.kernels_wanted {
            warnings
                .push("kernels were neither recorded nor counted: RTL_DOMAINS lacks kernel_dispatch".into());
        } else if !self.runtime_loaded {
            warnings.push(
                "the GPU runtime never loaded the tracer, so there are no kernels: the program used no GPU, \
                 or started it before this library was loaded, or changed HSA_TOOLS_LIB"
                    .into(),
            );
        }
        warnings
    }
}
