//! What `rtl diff --fail-over` passes and fails.

use rtl_testkit::{Output, Scratch};
use serde_json::json;

use crate::story::{self, MS, Story, US};
use crate::{assert_has, column};

/// A name, with the kernels that it launches and their times in us.
type Region<'a> = (&'a str, &'a [(&'a str, i64)]);

fn diff(scratch: &Scratch, arguments: &str) -> Output {
    scratch.rtl(["diff"]).args(arguments.split(' ')).without_simgpu().output()
}

fn gate(before: impl FnOnce(&mut Story), after: impl FnOnce(&mut Story)) -> Output {
    let scratch = Scratch::new();
    story::write(&scratch, "a", before);
    story::write(&scratch, "b", after);
    diff(&scratch, "a b --fail-over 3%")
}

fn steps(count: i64, regions: &[Region]) -> impl FnOnce(&mut Story) {
    move |it| {
        for step in 0..count {
            it.range(&format!("step {step}"), |it| {
                for (name, kernels) in regions {
                    it.range(name, |it| {
                        kernels.iter().for_each(|(name, us)| _ = it.launch(name, us * US).sync())
                    });
                }
            });
        }
    }
}

#[test]
fn instances_are_judged_and_not_their_number() {
    let run = |count, us| {
        move |it: &mut Story| {
            it.launch("warm_up", MS).range("main", |it| {
                it.range("step 0", |it| _ = it.range("prefill", |it| _ = it.launch("big", 20 * MS).sync()));
                for step in 1..count {
                    it.range(&format!("step {step}"), |it| {
                        _ = it.range("decode", |it| _ = it.launch("gemm", us * US).sync())
                    });
                    it.launch("between", 100 * US).sync();
                }
            });
        }
    };
    for (count, us, code) in [(30, 500, 1), (44, 400, 0), (20, 400, 0), (400, 400, 0)] {
        let output = gate(run(40, 400), run(count, us));
        assert_eq!(output.code(), code, "{}", output.stdout);
    }
}

#[test]
fn a_kernel_fails_only_through_what_it_costs() {
    let before: &[Region] = &[("linear", &[("gemm", 500)]), ("activation", &[("bias", 100), ("gelu", 100)])];
    let cases: [(&[Region], i32); 5] = [
        (&[("linear", &[("gemm", 500)]), ("activation", &[("bias_gelu", 150)])], 0),
        (&[("linear", &[("gemm_bias_gelu", 600)]), ("activation", &[])], 0),
        (&[("linear", &[("gemm_v2", 500)]), ("activation", &[("bias", 100), ("gelu", 100)])], 0),
        (&[("linear", &[("gemm_v2", 550)]), ("activation", &[("bias", 100), ("gelu", 100)])], 1),
        (&[("linear", &[("gemm", 500)]), ("activation", &[("bias_gelu", 250)])], 1),
    ];
    for (after, code) in cases {
        let output = gate(steps(20, before), steps(20, after));
        assert_eq!(output.code(), code, "{}", output.stdout);
    }
}

#[test]
fn more_layers_in_a_step_fail() {
    let layer: Region = ("layer", &[("gemm", 100)]);
    let output = gate(steps(40, &[layer; 4]), steps(30, &[layer; 5]));
    assert_has(&output.stdout, "region step #: GPU ops of an instance 4 → 5 (+25.0%)");
}

#[test]
fn traces_that_share_no_kernel_name_are_compared_by_region() {
    let output = gate(steps(9, &[("mlp", &[("nvjet", 500)])]), steps(9, &[("mlp", &[("Cijk", 400)])]));
    assert_eq!(output.code(), 0);
    ["share no kernel name", "step #/mlp", "-20.0%"].iter().for_each(|part| assert_has(&output.stdout, part));
    assert!(!output.stdout.contains("new"), "{}", output.stdout);
}

/// Files that are named after how many us of host time each of their steps takes.
fn runs(host_us: &[i64]) -> Scratch {
    let scratch = Scratch::new();
    for &us in host_us {
        story::write(&scratch, &us.to_string(), |it| {
            (0..20).for_each(|_| _ = it.range("step", |it| _ = it.launch("gemm", 100 * US).work(us * US)));
        });
    }
    scratch
}

#[test]
fn host_time_is_judged_by_the_spread_between_runs() {
    let scratch = runs(&[1000, 1020, 1040, 1050, 1070, 1300, 1320, 1340, 2900]);
    let gate = |sides| diff(&scratch, &format!("{sides} --fail-over 3% --fail-on gpu-time,host-time"));
    let noise = gate("1000 1020 1070 --to 1040 1050 1300");
    assert_eq!(noise.code(), 0);
    assert_has(&noise.stdout, "within the noise of the runs");
    let slower = gate("1000 1020 1040 --to 1300 1320 1340");
    assert_eq!(slower.code(), 1);
    assert_has(&slower.stdout, "region step: median host time 1.02 ms → 1.32 ms (+29.4%, +25.0% to +33.9%)");
    assert_eq!(diff(&scratch, "1000 1020 1040 --to 1300 1320 1340 --fail-over 3%").code(), 0);
    for sides in ["1000 1300", "1000 1020 --to 1300 1320 1340", "1000 1020 1040 --to 1300 1320 2900"] {
        let output = gate(sides);
        assert_eq!(output.code(), 2, "{}", output.stdout);
        assert_has(&output.stderr, "too few runs");
    }
}

#[test]
fn a_second_run_does_not_blind_the_gate() {
    let scratch = Scratch::new();
    for us in [100, 101, 120] {
        story::write(&scratch, &us.to_string(), steps(10, &[("mlp", &[("gemm", us)])]));
    }
    let report = diff(&scratch, "100 101 --to 120 --fail-on gpu-time --json").json();
    assert_eq!(column(&report["failures"], "subject"), json!(["kernel", "region", "total"]));
    assert_eq!(report["runs"], json!({"before": 2, "after": 1}));
}

#[test]
fn mistakes_in_the_command_are_named() {
    let scratch = runs(&[1, 2]);
    for (arguments, message) in [
        ("1", "--to AFTER"),
        ("1 2 1", "expected two traces, and got 3"),
        ("1 ./1 --to 2", "given twice"),
        ("1 2 --fail-on latency", "expected gpu-time, launches or host-time"),
    ] {
        let output = diff(&scratch, arguments);
        assert_eq!(output.code(), 2);
        assert_has(&output.stderr, message);
    }
}
