//! The stacks of launches and copies in native programs.

use rtl_testkit::{Scratch, WayIn, wait_until};

use crate::{assert_gpu_time_by_line, functions_in, gpu_library, lines, list, profile, source, stack};

#[test]
#[ignore = "needs ROCm"]
fn an_unmarked_program_gets_its_gpu_time_by_line() {
    let scratch = Scratch::new();
    scratch.run(lines()).env("SIMGPU_JITTER", "50").traced(&["--stacks"]).ok();
    assert_gpu_time_by_line(&scratch);

    let trace = scratch.trace();
    assert_eq!(trace.count("kernels"), 14);
    let first = functions_in(&stack(&trace, "kernels"), &["lines.hip"]);
    assert_eq!(first, ["main", "model::attention", "model::projection"]);
    let deep = functions_in(&stack(&trace, "kernels WHERE id = 13"), &["lines.hip"]);
    assert_eq!(deep.iter().filter(|name| *name == "model::descend").count(), 61);
    assert_eq!(stack(&trace, "kernels WHERE id = 14")[0].0.as_deref(), Some("(callers missing)"));

    let text = scratch.rtl(["profile", "trace.db"]).ok().stdout;
    assert!(
        text.contains("model::projection (lines.hip:21): gemm") && text.contains("> kernel softmax"),
        "{text}"
    );
    let kernels = scratch.rtl(["kernels", "trace.db", "--by", "shape"]).ok().stdout;
    assert!(kernels.contains("gemm, grid 57: main (lines.hip:57)"), "{kernels}");
    let has_runtime = |flags| {
        list(&profile(&scratch, flags), "tree")
            .iter()
            .any(|node| node["module"].to_string().contains("libamdhip64"))
    };
    assert!(!has_runtime(&[]) && has_runtime(&["--all-frames"]));
}

#[test]
#[ignore = "needs ROCm"]
fn a_copy_has_its_stack() {
    let scratch = Scratch::new();
    scratch.run(lines()).traced(&["--stacks", "--domains", "memory_copy"]).ok();
    let report = profile(&scratch, &[]);
    let line = list(&report, "lines").iter().find(|line| line["targets"][0] == "HostToDevice").unwrap();
    assert_eq!((&line["function"], &line["line"]), (&"main".into(), &65.into()));
}

#[test]
#[ignore = "needs ROCm"]
fn a_captured_kernel_has_the_stack_of_its_capture() {
    let scratch = Scratch::new();
    scratch.run(source("graph.hip").build()).traced(&["--stacks"]).ok();
    assert_eq!(scratch.trace().count("kernels"), 6);
    assert_gpu_time_by_line(&scratch);
}

#[test]
#[ignore = "needs ROCm"]
fn only_selected_launches_have_stacks_and_they_stand_under_their_regions() {
    let scratch = Scratch::new();
    let script = "kernel A; repeat 2 { range step # { range mlp { kernel B } } }; sync";
    scratch
        .play_via(WayIn::Launcher, script)
        .envs([("RTL_STACKS", "1"), ("RTL_SELECTED_REGIONS", "step *")])
        .ok();
    assert_eq!(scratch.trace().letters(), "BB");
    let report = profile(&scratch, &[]);
    let names: Vec<_> = list(&report, "tree").iter().map(|node| node["name"].as_str().unwrap()).collect();
    assert_eq!((&names[..3], names.last()), (&["step #", "mlp", "main"][..], Some(&"kernel_B")));
    assert_eq!(profile(&scratch, &["-r", "step 2"])["count"], 1);

    scratch.play_via(WayIn::Launcher, script).ok();
    assert_eq!(scratch.trace().count("frames"), 0);
    let refused = scratch.rtl(["profile", "trace.db"]).output();
    assert!(refused.code() == 1 && refused.stderr.contains("--stacks"), "{}", refused.stderr);
}

#[test]
#[ignore = "needs ROCm"]
fn stacks_are_right_in_hazardous_places() {
    let plugin = |name: &str, bytes: u32| {
        let flags = [format!("-DNAME={name}"), format!("-DFRAME_BYTES={bytes}")];
        source("plugin.c").shared(&format!("lib{name}.so")).flags(flags).build()
    };
    let scratch = Scratch::new();
    let program = source("hazards.c").flags([gpu_library().to_str().unwrap(), "-ldl"]).build();
    let plugins = [plugin("first", 200), plugin("other", 4000)];
    // Another thread may map something there first.
    wait_until("a run in which the second plugin takes the place of the first", || {
        let run = scratch.run(&program).args(&plugins).traced(&["--stacks"]).ok();
        let addresses: Vec<_> = run.stdout.lines().collect();
        (addresses[0] == addresses[1]).then_some(())
    });

    let trace = scratch.trace();
    let of_launch = |number: u32| {
        let stack = stack(&trace, &format!("kernels WHERE grid_x = {number}"));
        functions_in(&stack, &["hazards.c", "plugin.c", "gpu.hip"]).join(" ")
    };
    let expected = [
        "main from_plugin first launch",
        "main from_plugin other launch",
        "in_coroutine launch",
        "main from_handler in_handler launch",
        "main from_aligned_frame launch",
        "launch",
        "main beside_loader_lock launch",
        "main launch",
    ];
    assert_eq!((1..=8).map(of_launch).collect::<Vec<_>>(), expected);
}

#[test]
#[ignore = "needs ROCm"]
fn status_names_the_line_of_a_hung_kernel_before_and_after_a_kill() {
    let scratch = Scratch::new();
    let stall = [("SIMGPU_STALL_GRID", "26")];
    let mut running = scratch.run(lines()).envs(stall).traced(&["--stacks"]).spawn();
    let status = || scratch.rtl(["status", "trace.db"]).output().stdout;
    let names_it = |text: &String| text.contains("from model::attention (lines.hip:26)");
    wait_until("the hung kernel's line", || Some(status()).filter(names_it));

    running.signal_group(libc::SIGKILL);
    running.wait();
    wait_until("the fold", || {
        names_it(&status()).then(|| scratch.join("trace.db").exists().then_some(()))?
    });
    assert_eq!(
        functions_in(&stack(&scratch.trace(), "kernels WHERE id = 2"), &["lines.hip"]),
        ["main", "model::attention"]
    );
}
