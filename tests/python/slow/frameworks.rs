//! `--frameworks`, with real PyTorch on the CPU and real Triton on the simulated GPU.

use std::time::Duration;

use rtl_testkit::{Rocm, Run, Scratch, Trace, root};

use crate::{bare, installed, paths, program};

const PATIENCE: Duration = Duration::from_secs(900);

fn script<'a>(scratch: &'a Scratch, name: &str) -> Run<'a> {
    bare(scratch).arg(program(name)).without_simgpu().timeout(PATIENCE)
}

#[track_caller]
fn assert_has(paths: &[String], wanted: &str, times: usize) {
    assert_eq!(paths.iter().filter(|path| *path == wanted).count(), times, "{wanted} in {paths:#?}");
}

/// A line for each mark, with the ranges that follow it.
fn outline(trace: &Trace) -> String {
    let events =
        "SELECT name, start_ns FROM ranges WHERE name NOT LIKE 'Torch-Compiled%' AND name NOT LIKE 'FSDP::%'
                  UNION ALL SELECT char(10) || name || ':', time_ns FROM marks ORDER BY 2";
    trace.column::<String>(events).join(" ").replace(" \n", "\n")
}

#[test]
#[ignore = "needs PyTorch"]
fn training_gets_ranges_and_is_unchanged() {
    let scratch = Scratch::new();
    let train = || script(&scratch, "transformer.py").args(["--lr", "a b"]);
    let untraced = train().ok().stdout;

    assert_eq!(train().traced(&["--frameworks", "torch,triton"]).ok().stdout, untraced);
    let found = paths(&scratch.trace());
    for path in ["Transformer/model.layers.4/model.layers.4.linear1", "backward", "Optimizer.step#SGD.step"] {
        assert_has(&found, &format!("train/{path}"), 2);
    }
    // The call that raised has ended, and the next is not inside it.
    assert_eq!(found[found.len() - 3..], ["Transformer", "Transformer/model.embed", "model.head"]);
    assert_eq!(scratch.trace().count("ranges WHERE name LIKE 'aten::%'"), 0);

    assert_eq!(train().traced(&["--frameworks", "torch-ops"]).ok().stdout, untraced);
    let found = paths(&scratch.trace());
    assert_has(&found, "train/Transformer/model.head/aten::linear", 2);
    assert_has(&found, "train/backward/autograd::engine::evaluate_function: MeanBackward0/MeanBackward0", 2);
}

#[test]
#[ignore = "needs PyTorch"]
fn autograd_work_runs_in_the_ranges_of_the_modules_that_created_it() {
    let scratch = Scratch::new();
    let untraced = script(&scratch, "backward.py").ok().stdout;
    assert_eq!(script(&scratch, "backward.py").traced(&["--frameworks", "torch"]).ok().stdout, untraced);

    let found = paths(&scratch.trace());
    for way in ["plain", "checkpoint", "reentrant", "threads"] {
        let second =
            if way == "reentrant" { "backward/model.second.backward" } else { "model.second.backward" };
        for path in [
            "grad:loss",
            "Net.backward/grad:between",
            "Net.backward/model.first.backward/grad:first",
            "Net.backward/model.first.backward/model.first.linear.backward",
            &format!("Net.backward/{second}/grad:second"),
        ] {
            assert_has(&found, &format!("{way}/backward/{path}"), 1);
        }
    }
    assert_has(&found, "plain/backward/Net.backward/model.first.backward/grad:first-extra", 1);
    assert_eq!(scratch.trace().count("ranges WHERE unclosed"), 0);
}

#[test]
#[ignore = "needs PyTorch"]
fn one_layer_is_selected_by_name() {
    let scratch = Scratch::new();
    script(&scratch, "transformer.py").traced(&["--frameworks", "torch", "-r", "model.layers.3"]).ok();
    let found = paths(&scratch.trace());
    assert_has(&found, "model.layers.3", 2);
    assert_has(&found, "model.layers.3/model.layers.3.self_attn", 2);
    assert!(scratch.trace().ranges().iter().all(|name| name.starts_with("model.layers.3")), "{found:?}");
}

#[test]
#[ignore = "needs PyTorch"]
fn modules_are_named_by_their_paths_in_every_process() {
    let scratch = Scratch::new();
    script(&scratch, "module_paths.py").traced(&["--frameworks", "torch,triton"]).ok();
    let trace = scratch.trace();
    assert_eq!(
        outline(&trace),
        "
has a part called model: Wrapper model model.layers model.layers.0 head
only a part is called: model.encoder model.encoder.0
copied and sliced: Sliced Sequential model.body.1
edited: Sequential model.0 model.1 Sequential model.0
borrowed: Wrapper model.part model.part
held after it ran: Sequential model.0 Sequential model.0 Wrapper model.net model.net.0 Sequential model.0
held by a container: Sequential model.0
shared: Sequential model.0 Wrapper model.layers model.layers.0 Sequential model.0 model.layers model.layers.0
twice in one model: Wrapper model.first model.first.again model.first.again
entered through a method: model.layers.0 model.layers.0 model.body model.body.0
refers back: Sequential model.0
inserted: Sequential model.0 Sequential model.0 model.1
parallel: Sequential DataParallel.forward model.0
interrupted: Wrapper model.inner Unhashable
child: Sequential model.0"
    );
    assert_has(&paths(&trace), "Unhashable", 1);
}

#[test]
#[ignore = "needs PyTorch"]
fn names_follow_the_edits_of_a_model_that_has_run() {
    let scratch = Scratch::new();
    script(&scratch, "edited_models.py").traced(&["--frameworks", "torch", "-r", "checked"]).ok();
    let wanted = [
        "unchanged: Net model.body model.body.0 model.body.1 model.body.1.0",
        "deleted: Net model.body model.body.0 model.body.0.0",
        "swapped_unseen: Net model.body model.body.0 model.body.0.0 model.body.1",
        "renamed: Net model.trunk model.trunk.0 model.trunk.1 model.trunk.1.0",
        "given_a_model: Net body body.0 body.1 body.1.0",
        "wrapped: Net model.body model.body.0 model.body.1 model.body.1.0",
        "wrapped_aside: Net model.body.1 model.body.1.0",
        "taken_out: Net Sequential model.0",
    ];
    let found = outline(&scratch.trace()).replace(" checked", "");
    assert_eq!(found.lines().skip(1).collect::<Vec<_>>(), wanted.map(|line| [line; 3]).concat());
}

#[test]
#[ignore = "needs PyTorch"]
fn the_nodes_of_forgotten_calls_are_in_no_module() {
    let scratch = Scratch::new();
    script(&scratch, "many_calls.py").traced(&["--frameworks", "torch", "-r", "backward"]).ok();
    let last = "backward/Loop.backward/model.last.backward";
    assert_eq!(paths(&scratch.trace()), ["backward", "backward/Loop.backward", last, last]);
}

#[test]
#[ignore = "needs PyTorch"]
fn wrapping_a_model_changes_no_name() {
    let scratch = Scratch::new();
    script(&scratch, "wrapped.py").traced(&["--frameworks", "torch", "-r", "checked"]).ok();
    assert_eq!(
        outline(&scratch.trace()).replace(" checked", ""),
        "checked
exported: Net model.layers model.layers.0
compiled: Net
compiled, of PyTorch's own: Sequential
a part compiled: Net model.layers
DDP: Net DistributedDataParallel.forward model.layers model.layers.0
a part in DDP: Net model.layers DistributedDataParallel.forward model.layers.0
sharded: Net model.layers model.layers.0"
    );
}

#[test]
#[ignore = "needs PyTorch"]
fn ranges_leave_compiled_graphs_whole() {
    let scratch = Scratch::new();
    let run = || installed(&scratch).arg(program("compiled_ranges.py")).without_simgpu().timeout(PATIENCE);
    run().ok();
    run().env("RTL_OUTPUT", "trace.db").ok();
    assert_eq!(paths(&scratch.trace()), ["around", "around", "broken"]);
    assert_eq!(scratch.trace().marks(), ["window"; 2]);
}

#[test]
#[ignore = "needs PyTorch"]
fn the_first_compilation_is_noticed_whatever_was_imported_first() {
    for (first, frameworks) in [("roctx", ""), ("torch._dynamo", ""), ("roctx", "torch")] {
        let scratch = Scratch::new();
        let run = installed(&scratch).arg(program("first_compilation.py")).arg(first).timeout(PATIENCE);
        run.env("RTL_OUTPUT", "trace.db").env("RTL_FRAMEWORKS", frameworks).without_simgpu().ok();
        let mut found = paths(&scratch.trace());
        let has_region = found.iter().any(|path| path.contains("Torch-Compiled Region"));
        assert_eq!(has_region, frameworks == "torch");
        found.retain(|path| ["suspended", "early", "by hand", "inside"].iter().any(|it| path.ends_with(it)));
        assert_eq!(found, ["suspended", "suspended/early", "suspended/early/by hand", "early"]);
    }
}

#[test]
#[ignore = "needs PyTorch"]
fn the_compiler_may_be_what_imports_roctx() {
    let scratch = Scratch::new();
    let script = "import torch
def function(x):
    import roctx
    with roctx.RoctxRange('inside'):
        return x + 1
assert torch.compile(function, backend='eager', fullgraph=True)(torch.ones(1)) == 2";
    installed(&scratch).args(["-c", script]).without_simgpu().timeout(PATIENCE).ok();
}

#[test]
#[ignore = "needs PyTorch"]
fn importing_roctx_adds_the_ranges_once() {
    let script = "import torch, roctx; torch.nn.ReLU()(torch.ones(1))";
    for launcher in [false, true] {
        let scratch = Scratch::new();
        let run = installed(&scratch).args(["-c", script]).env("RTL_FRAMEWORKS", "Torch").timeout(PATIENCE);
        if launcher { run.traced(&[]) } else { run }.without_simgpu().ok();
        assert_eq!(scratch.trace().ranges(), ["ReLU"]);
    }
}

#[test]
#[ignore = "needs PyTorch"]
fn compiled_graphs_are_unchanged() {
    let scratch = Scratch::new();
    let compile = || script(&scratch, "compiled.py").args(["cpu", "aot_eager"]);
    let untraced = compile().ok().stdout;
    assert_eq!(compile().traced(&["--frameworks", "torch"]).ok().stdout, untraced);

    let trace = scratch.trace();
    for way in ["whole", "partly", "broken", "own", "training"] {
        let is_compiled = |path: &String| path.starts_with(way) && path.contains("/Torch-Compiled Region: ");
        assert!(paths(&trace).iter().any(is_compiled), "{way}");
    }
    assert_has(&paths(&trace), "partly/Sequential/model.2", 1);
    // The compiler's own, pretended backward passes do not count.
    assert_eq!(trace.count("ranges WHERE name = 'backward'"), 2);
}

#[test]
#[ignore = "needs Triton, and micromamba for ROCm 6.3.3"]
fn a_triton_launch_selects_its_kernel() {
    let scratch = Scratch::new();
    // Triton refuses an older HIP.
    scratch.run(root().join("scripts/unpack-rocm")).arg("6.3.3").without_simgpu().timeout(PATIENCE).ok();
    let libraries = Rocm::V6_3.library_dir();
    let run = bare(&scratch).arg(program("triton_on_hip.py")).preload(libraries.join("libstdc++.so.6"));
    let run =
        run.env("TRITON_LIBHIP_PATH", libraries.join("libamdhip64.so")).env("TRITON_HOME", scratch.path());
    run.traced(&["--frameworks", "triton", "-r", "triton::first"]).timeout(PATIENCE).ok();

    let trace = scratch.trace();
    let owners = trace
        .column::<String>("SELECT r.name || ' ' || k.name FROM kernels k JOIN ranges r ON r.id = range_id");
    assert_eq!(owners, ["triton::first first"; 2]);
    assert_eq!(trace.accounting().not_selected, 1);
}

#[test]
#[ignore = "needs PyTorch"]
fn an_observer_hook_of_another_design_is_left_alone() {
    let script = "import pathlib, sys, torch
name = 'include/ATen/record_function.h'
header = pathlib.Path(torch.__file__).parent.joinpath(name).read_text()
pathlib.Path(name).parent.mkdir(parents=True)
pathlib.Path(name).write_text(header.replace(sys.argv[1], sys.argv[1] + 'int added_;'))
torch.__file__ = '__init__.py'
import roctx
with torch.profiler.record_function('observed'):
    torch.nn.ReLU()(torch.ones(1))";
    for (member, message, ranges) in [
        ("EndCallback end_;", "only modules and backward passes get ranges", &["ReLU"][..]),
        ("int64_t sequence_nr_ = -1;", "a backward pass is not split by module", &["observed", "ReLU"]),
    ] {
        let scratch = Scratch::new();
        let run = installed(&scratch).args(["-c", script, member]).env("RTL_FRAMEWORKS", "torch");
        let stderr = run.timeout(PATIENCE).without_simgpu().ok().stderr;
        assert!(stderr.contains(message), "{stderr}");
        assert_eq!(scratch.trace().ranges(), ranges);
    }
}
