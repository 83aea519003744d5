//! Says why a trace may lack what its user expects.

use std::collections::BTreeSet;
use std::io;

use rtl_journal::Reader;
use rtl_journal::format::Word;
use rtl_select::{Selector, Sightings};
use rtl_store::Process;

#[derive(Default)]
pub(crate) struct Findings {
    pub sightings: Sightings,
    pub selectors: BTreeSet<String>,
    processes: usize,
    runtime_loaded: bool,
}

impl Findings {
    pub fn about_process(&mut self, process: &Process, journal: &Reader) -> Vec<String> {
        self.processes += 1;
        self.runtime_loaded |= process.runtime_loaded;
        self.selectors.extend(journal.head().description.setting("RTL_SELECTED_REGIONS").map(String::from));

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
        warnings
    }

    pub fn about_run(self) -> Vec<String> {
        if self.processes == 0 {
            return vec![
                "no process called roctx or started the GPU runtime with the tracer loaded; a program that is \
                 static, setuid, in a container or started with a cleared environment does not load it"
                    .into(),
            ];
        }
        let selectors = self.selectors.iter().filter_map(|text| text.parse::<Selector>().ok());
        let mut warnings: Vec<_> =
            selectors.flat_map(|selector| self.sightings.warnings(&selector)).collect();
        if !self.runtime_loaded {
            warnings.push(
                "the GPU runtime never loaded the tracer, so there are no kernels: the program used no GPU, \
                 or started it before this library was loaded, or changed HSA_TOOLS_LIB"
                    .into(),
            );
        }
        warnings
    }
}
