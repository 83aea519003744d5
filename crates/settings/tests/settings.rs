use std::ffi::OsString;
use std::time::Duration;

use rtl_select::{PauseStyle, Period, Scope};
use rtl_settings::{Domain, Mode, Settings, rank};

type Variables<'a> = &'a [(&'a str, &'a str)];

fn lookup(variables: Variables) -> impl Fn(&str) -> Option<OsString> {
    move |wanted| variables.iter().find(|(name, _)| *name == wanted).map(|(_, value)| value.into())
}

fn read(variables: Variables) -> Settings {
    Settings::read(&lookup(variables)).unwrap()
}

fn refusal(variable: &str, value: &str) -> String {
    Settings::read(&lookup(&[(variable, value)])).unwrap_err().to_string()
}

#[test]
fn only_our_own_variables_ask_for_a_trace() {
    let asks = |variable, value| Settings::are_requested(&lookup(&[(variable, value)]));
    assert!(asks("RTL_MODE", "full"));
    assert!(!asks("RTL_MODE", ""));
    assert!(!asks("RTL_DEBUG", "1"));
    assert!(!asks("ROCPROFSYS_SELECTED_REGIONS", "a"));
}

#[test]
fn keywords_ignore_case_and_pasted_space() {
    let settings = read(&[
        ("RTL_MODE", "Default\r"),
        ("RTL_REGION_SCOPE", " THREAD"),
        ("RTL_START_PAUSED", "Yes"),
        ("RTL_PAUSE_STYLE", "Count"),
        ("RTL_FRAMEWORKS", "Torch-Ops, triton,"),
    ]);
    assert_eq!(settings.mode, Mode::Standard);
    assert_eq!((settings.policy.scope, settings.policy.pause_style), (Scope::Thread, PauseStyle::Count));
    assert!(settings.policy.start_paused && settings.frameworks.torch && settings.frameworks.triton);
}

#[test]
fn durations_and_sizes_have_units() {
    let settings = read(&[
        ("RTL_SELECTED_REGIONS", "a"),
        ("RTL_SLOWER_THAN", "1.5 ms"),
        ("RTL_KEEP_LAST", "2gb"),
        ("RTL_FLUSH_INTERVAL", "250"),
        ("RTL_TRACE_PERIOD", "1m:500:2us"),
    ]);
    assert_eq!(settings.slower_than, Some(Duration::from_micros(1500)));
    assert_eq!(settings.keep_last, Some(2 << 30));
    assert_eq!(settings.flush_interval, Some(Duration::from_millis(250)));
    assert_eq!(
        settings.period,
        Some(Period { delay_ns: 60_000_000_000, length_ns: 500_000_000, gap_ns: Some(2000) })
    );
}

#[test]
fn a_refusal_names_the_value_and_what_is_allowed() {
    assert_eq!(
        refusal("RTL_MODE", "fast"),
        "bad value 'fast' for RTL_MODE: expected lite, standard, default, full or hip"
    );
    for (variable, value, hint) in [
        ("RTL_SLOWER_THAN", "20", "as in 20ms"),
        ("RTL_SLOWER_THAN", "20ms", "needs regions"),
        ("RTL_SLOWER_THAN", "-1ms", "as in 20ms"),
        ("RTL_KEEP_LAST", "4KB", "at least 1MB"),
        ("RTL_KEEP_LAST", "99999999999999GB", "as in 64MB"),
        ("RTL_TRACE_PERIOD", "5", "DELAY:LENGTH"),
        ("RTL_TRACE_PERIOD", "5:0", "above 0"),
        ("RTL_DOMAINS", "marker_api,gpu", "'gpu' is no domain"),
        ("RTL_OUTPUT", "out/", "not of a folder"),
        ("RTL_OUTPUT", "t.%q.db", "%hostname"),
        ("RTL_SELECTED_REGIONS", "a,re:(", "column 3"),
        ("RTL_DEBUG", "3", "0, 1 or 2"),
    ] {
        let message = refusal(variable, value);
        assert!(message.contains(value) && message.contains(hint), "{message}");
    }
}

#[test]
fn amds_variables_stand_in_for_ours() {
    let amds =
        [("ROCPROFSYS_SELECTED_REGIONS", "a/b, c*"), ("ROCPROFSYS_ROCM_DOMAINS", "hsa_api page_migration")];
    let settings = read(&amds);
    assert_eq!(settings.selector.to_string(), r"a\/b,c\*");
    assert_eq!(settings.domains.to_string(), "hsa_core_api,hsa_api");
    assert_eq!(settings.warnings, ["the domain 'page_migration' is not supported, and is left out"]);
    assert_eq!(read(&[amds[0], ("RTL_SELECTED_REGIONS", "ours")]).selector.to_string(), "ours");
}

#[test]
fn mode_hip_adds_the_hip_domain() {
    assert!(read(&[("RTL_MODE", "hip")]).domains.contains(Domain::HipRuntimeApi));
    assert!(!read(&[]).domains.contains(Domain::HipRuntimeApi));
}

#[test]
fn output_keys_expand_with_and_without_a_closing_sign() {
    let variables = [("PMI_RANK", "3"), ("SLURM_JOB_ID", "77"), ("TAG", "x")];
    for (name, expected) in [
        ("t.%p.%pid%.db", "t.42.42.db"),
        ("%hostname%%rank%_%job.db", "node3_77.db"),
        ("%p%rank-%rank%part.db", "423-3part.db"),
        ("%env{TAG}%/%env{NONE}.100%%.db", "x/unset.100%.db"),
    ] {
        let output = read(&[("RTL_OUTPUT", name)]).output;
        assert_eq!(output.expand(42, "node", &lookup(&variables)).to_str(), Some(expected));
    }
}

#[test]
fn the_innermost_launcher_gives_the_rank() {
    assert_eq!(rank(&lookup(&[("SLURM_PROCID", "1"), ("RANK", "9")])), Some(9));
    assert_eq!(rank(&lookup(&[("SLURM_PROCID", "1"), ("RANK", "junk")])), Some(1));
    for variable in ["FLUX_TASK_RANK", "PALS_RANKID", "ALPS_APP_PE"] {
        assert_eq!(rank(&lookup(&[("SLURM_PROCID", "1"), (variable, "9")])), Some(9));
    }
    let batch = [("SLURM_PROCID", "0"), ("ENVIRONMENT", "BATCH"), ("SLURM_STEP_ID", "0")];
    assert_eq!(rank(&lookup(&batch)), Some(0));
    assert_eq!(rank(&lookup(&batch[..2])), None);
}
