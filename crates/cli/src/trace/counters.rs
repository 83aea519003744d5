//! What `rtl trace` does for counters before the program starts: reading `-i`, and checking the names.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use rtl_counters::{Architecture, Installed, Plan, Topology};
use rtl_settings::Settings;

use super::preset;

/// What an input file of rocprof asks for.
#[derive(Debug, Default, PartialEq)]
pub struct InputFile {
    pub counters: Vec<String>,
    /// Patterns for `RTL_KERNELS`.
    pub kernels: Vec<String>,
    pub warnings: Vec<String>,
}

impl InputFile {
    pub fn read(path: &Path) -> Result<Self> {
        let parsed = preset::read_text(path).and_then(|text| Self::parse(&text));
        parsed.with_context(|| format!("cannot use the counter file {}", path.display()))
    }

    /// Each `pmc:` line is one of rocprof's passes. We plan our own, so the lines are joined.
    fn parse(text: &str) -> Result<Self> {
        let (mut this, mut continues_counters) = (Self::default(), false);
        let lines = text.split("\r\n").flat_map(|line| line.split(['\n', '\r']));
        for (number, line) in (1..).zip(lines) {
            let line = line.split('#').next().unwrap_or_default();
            let (key, rest) = match line.split_once(':') {
                Some((key, rest)) => (key.trim().to_lowercase(), rest),
                // An editor may have wrapped a long line.
                None if continues_counters => ("pmc".into(), line),
                None if line.trim().is_empty() => continue,
                None => bail!(unexpected(number, line)),
            };
            let is_separator = |it: char| it.is_whitespace() || ",;\\\"'".contains(it);
            let words = rest.split(is_separator).filter(|word| !word.is_empty());
            continues_counters = key == "pmc";
            match key.as_str() {
                "pmc" if rest.trim_start().starts_with('[') => bail!(unexpected(number, line)),
                "pmc" => this.counters.extend(words.map(String::from)),
                // rocprof takes each word for a part of a name.
                "kernel" => this.kernels.extend(words.map(|word| format!("*{word}*"))),
                "range" | "gpu" if words.clone().count() == 0 => {}
                "range" => {
                    this.warnings.push(ignored(number, &key, "select with -r, as in -r 'step[10..20]'"))
                }
                "gpu" => this.warnings.push(ignored(
                    number,
                    &key,
                    "every GPU that runs a selected kernel is counted",
                )),
                _ => bail!(unexpected(number, line)),
            }
        }
        ensure!(
            !this.counters.is_empty(),
            "it names no counter; expected a line such as 'pmc: SQ_WAVES FETCH_SIZE'"
        );
        Ok(this)
    }
}

fn unexpected(number: usize, line: &str) -> String {
    let shown: String = line.trim().chars().take(60).collect();
    format!(
        "line {number} is '{shown}'; expected a line such as 'pmc: SQ_WAVES FETCH_SIZE', or a comment after #"
    )
}

fn ignored(number: usize, key: &str, advice: &str) -> String {
    format!("'{key}:' in line {number} of the counter file is ignored; {advice}")
}

/// Checks the names, and returns how often to run the program. Where this machine has no GPU that we count on, as on a login
/// node, the names need only suit one architecture.
pub fn runs(settings: &Settings, rerun: bool) -> Result<usize> {
    let names = &settings.counters;
    if names.is_empty() {
        ensure!(
            !rerun,
            "--rerun runs the program once for each pass of counters; name some with --counters or -i"
        );
        return Ok(1);
    }
    let installed =
        if Plan::needs_definitions(names) { Installed::find().map_err(|it| anyhow!(it))? } else { None };
    let local = local_architectures();
    let candidates = if local.is_empty() { Architecture::ALL.into() } else { local };
    let plans =
        candidates.into_iter().map(|it| Plan::new(names, it, installed.as_ref(), Topology::default()));
    let passes: Vec<_> = plans.map(|plan| plan.map(|plan| plan.passes.len())).collect();
    let most = passes.iter().flatten().copied().max().map(|most| if rerun { most } else { 1 });
    most.ok_or_else(|| anyhow!(passes.into_iter().find_map(Result::err).unwrap_or_default()))
}

/// Those of this machine's GPUs on which we count, as the driver lists them.
pub fn local_architectures() -> Vec<Architecture> {
    let properties =
        |node| fs::read_to_string(format!("/sys/devices/virtual/kfd/kfd/topology/nodes/{node}/properties"));
    // In a container, the nodes of other containers' GPUs cannot be read.
    let nodes = (0..)
        .map(properties)
        .take_while(|it| !it.as_ref().is_err_and(|it| it.kind() == std::io::ErrorKind::NotFound));
    let architecture = |text: String| {
        let version: u32 =
            text.lines().find_map(|line| line.strip_prefix("gfx_target_version "))?.parse().ok()?;
        format!("gfx{}{:x}{:x}", version / 10_000, version / 100 % 100, version % 100).parse().ok()
    };
    nodes.take(1024).flatten().filter_map(architecture).collect::<BTreeSet<_>>().into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_may_be_typed_in_many_ways() {
        for text in [
            "pmc: A B[0] C",
            "# Group 1\r\npmc : A, B[0] # two\r\n\r\n  PMC:\tC,\r\nrange:\ngpu:\n",
            "pmc: A \\\n  B[0]\rC\n",
            "pmc:\u{a0}\"A\";B[0];C",
        ] {
            let counters = ["A", "B[0]", "C"].map(String::from).into();
            assert_eq!(
                InputFile::parse(text).unwrap(),
                InputFile { counters, ..InputFile::default() },
                "{text}"
            );
        }
    }

    #[test]
    fn filters_are_obeyed_or_named() {
        let file = InputFile::parse("pmc: A\nrange: 1 : 4\nkernel: gemm copy").unwrap();
        assert_eq!(file.kernels, ["*gemm*", "*copy*"]);
        assert!(file.warnings[0].starts_with("'range:' in line 2"));
    }

    #[test]
    fn another_kind_of_file_is_refused_at_its_line() {
        let problem = |text| InputFile::parse(text).unwrap_err().to_string();
        assert!(problem("\njobs:\n  - pmc: [A]").starts_with("line 2 is 'jobs:'"));
        assert!(problem("A B").starts_with("line 1 is 'A B'"));
        assert!(problem("# nothing\npmc:").starts_with("it names no counter"));
    }
}
