//! `--sample`.

use std::collections::BTreeSet;
use std::fs;

use rtl_testkit::{Scratch, puppet, wait_until};

use crate::{functions_in, list, profile, source, stack};

/// The ranges in which the puppet was sampled asleep, when it plays `script` with these flags.
fn sampled_ranges(flags: &str, script: &str) -> String {
    let scratch = Scratch::new();
    let flags: Vec<_> = ["--sample", "--no-export"].into_iter().chain(flags.split_whitespace()).collect();
    scratch.run(puppet()).arg(script).without_simgpu().traced(&flags).ok();
    // It may also wait for the disk, for any length of time.
    let names = scratch.trace().column::<String>(
        "WITH RECURSIVE asleep(id) AS (
             SELECT id FROM frames WHERE function = 'usleep'
             UNION SELECT f.id FROM frames f JOIN asleep a ON f.parent_id = a.id)
         SELECT coalesce(r.name, '-') FROM samples s LEFT JOIN ranges r ON r.id = range_id
         WHERE waiting AND s.stack_id IN asleep GROUP BY 1, s.tid HAVING count(*) > 100",
    );
    Vec::from_iter(BTreeSet::from_iter(names)).join(" ")
}

#[test]
#[ignore = "needs a kernel that allows perf events"]
fn a_planted_stall_is_named_by_its_function() {
    for optimisation in ["-O2", "-O0"] {
        let scratch = Scratch::new();
        let program = source("stalls.c").linked().flags([optimisation]).build();
        scratch.run(program).without_simgpu().traced(&["--sample", "-r", "step"]).ok();
        let regions = scratch.rtl(["regions", "trace.db", "--json"]).ok().json();
        for (selector, function) in [("step[7]", "collect_garbage"), ("step[13]", "read_batch")] {
            let slow = list(&regions, "slow").iter().find(|slow| slow["selector"] == selector).unwrap();
            let cause = list(slow, "causes").iter().find(|cause| cause["kind"] == "function").unwrap();
            assert_eq!(cause["name"], function, "{slow:#}");
        }
        let text = scratch.rtl(["regions", "trace.db"]).ok().stdout;
        assert!(text.contains("host function read_batch"), "{text}");

        let waiting = "samples WHERE waiting GROUP BY stack_id ORDER BY count(*) DESC";
        assert_eq!(functions_in(&stack(&scratch.trace(), waiting), &["stalls.c"]), ["main", "read_batch"]);
        let report = profile(&scratch, &["--host"]);
        let node = |name: &str| list(&report, "tree").iter().find(|node| node["name"] == name);
        let line = |name: &str| list(&report, "lines").iter().find(|line| line["function"] == name).unwrap();
        assert_eq!(line("read_batch")["targets"][0], "usleep");
        assert!(list(line("collect_garbage"), "targets").is_empty());
        assert!(node("load_model").is_none(), "it ran outside the selection");
        assert_eq!(node("collect_garbage").unwrap()["depth"], 2);
        assert!(node("read_batch").unwrap()["waiting_ns"].as_i64() > Some(500_000_000));
    }
}

#[test]
#[ignore = "needs a kernel that allows perf events"]
fn samples_follow_the_selection() {
    let cases = [
        ("", "sleep 200; range a { sleep 200 }", "- a"),
        ("-r a,!c", "sleep 200; range a { range b { sleep 200 }; range c { sleep 200 } }; sleep 200", "b"),
        ("", "range a { pause; sleep 200; resume }; range b { sleep 200 }", "b"),
        ("--start-paused", "sleep 200; resume; range b { sleep 200 }", "b"),
        ("-r a --region-scope thread", "thread 1 { range a { sleep 200 } }; range b { sleep 200 }", "a"),
        ("-r a --domains kernel_dispatch", "range a { sleep 200 }", "-"),
        ("-r a", "range a { fork { range b { sleep 200 } }; pause; reap }", "b"),
        ("--trace-period 1h:1s", "range a { sleep 200 }", ""),
        ("-r a --slower-than 1h", "range a { sleep 200 }", ""),
        ("-r a --slower-than 1ms --keep-last 1MB", "range a { sleep 200 }", "a"),
    ];
    for (flags, script, expected) in cases {
        assert_eq!(sampled_ranges(flags, script), expected, "{flags}: {script}");
    }
}

#[test]
#[ignore = "needs a kernel that allows perf events"]
fn samples_outlive_a_kill_of_rtl_and_the_program() {
    let scratch = Scratch::new();
    let mut running =
        scratch.run(puppet()).arg("range hung { sleep 100000 }").traced(&["--sample", "2ms"]).spawn();
    let tree = || scratch.rtl(["profile", "trace.db", "--host"]).output().stdout;
    wait_until("a long wait", || {
        tree().split_once("[hung]").filter(|(_, row)| row.trim().contains(" s ")).map(drop)
    });
    running.signal_group(libc::SIGKILL);
    running.wait();
    wait_until("the fold", || (tree().contains("[hung]") && scratch.files() == ["trace.db"]).then_some(()));
    assert!(scratch.trace().count("samples WHERE waiting AND interval_ns = 2000000") > 400);
}

#[test]
fn a_refusal_says_what_to_change_and_the_run_goes_on() {
    let scratch = Scratch::new();
    let forbid = source("forbid_perf.c").build();
    let run = scratch.run(puppet()).arg("range a { }").traced(&["--sample"]).under([forbid]).ok();
    assert!(
        run.messages()[0].contains("no samples") && run.messages()[0].contains("perf_event_paranoid"),
        "{}",
        run.stderr
    );
    assert_eq!((scratch.trace().ranges(), scratch.trace().count("samples")), (vec!["a".into()], 0));
    assert!(scratch.rtl(["summary", "trace.db"]).ok().stdout.contains("no samples"));
}

#[test]
fn a_preset_turns_sampling_on_and_a_flag_overrides_it() {
    let scratch = Scratch::new();
    let interval = |sampling: &str, flags: &[&str]| {
        fs::write(scratch.join("preset.json"), format!(r#"{{"sampling": {sampling}}}"#)).unwrap();
        let run = scratch
            .rtl(["trace", "--preset", "preset.json"])
            .args(flags)
            .args(["printenv", "RTL_SAMPLE"])
            .output();
        (run.code(), run.stdout.trim().to_owned())
    };
    assert_eq!(interval(r#"{"enabled": true, "frequency_hz": {"value": 50}}"#, &[]), (0, "20000us".into()));
    assert_eq!(interval(r#"{"enabled": true}"#, &[]), (0, "1000us".into()));
    assert_eq!(interval(r#"{"enabled": true}"#, &["--sample=off"]), (0, "off".into()));
    assert_eq!(interval(r#"{"enabled": false}"#, &[]), (1, String::new()));
    assert_eq!(interval(r#"{"frequency_hz": {"value": 0}}"#, &[]).0, 2);
    assert_eq!(interval("false", &["--sample=10us"]).0, 2);
}
