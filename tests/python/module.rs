//! `import roctx`.

use rtl_testkit::{Program, Scratch};

use crate::{bare, installed, paths, program, write};

#[test]
#[ignore = "needs Python"]
fn it_is_idle_unless_asked() {
    let scratch = Scratch::new();
    assert_eq!(installed(&scratch).arg(program("api.py")).ok().stderr, "");
    let script = "import os; old = dict(os.environ); import roctx; assert os.environ == old";
    installed(&scratch).args(["-c", script]).ok();
    assert_eq!(scratch.files(), [""; 0]);
}

#[test]
#[ignore = "needs Python"]
fn every_call_is_recorded_however_the_tracer_comes() {
    for way in ["the wheel's", "rtl's", "both"] {
        let scratch = Scratch::new();
        let python = if way == "rtl's" { bare(&scratch) } else { installed(&scratch) };
        let python = python.arg(program("api.py")).env("RTL_OUTPUT", "trace.db");
        if way == "the wheel's" { python } else { python.traced(&["--no-export"]) }.ok();

        let trace = scratch.trace();
        assert_eq!(paths(&trace), ["outer", "outer/inner", "first", "second", "a", "a/b"], "{way}");
        assert_eq!(trace.marks(), ["größe 🙂", r"half \ud800", "cut", "", "window", "decorated window"]);
        assert_eq!(trace.count("threads WHERE name = 'main thread'"), 1);
    }
}

#[test]
#[ignore = "needs Python"]
fn it_uses_the_library_that_is_loaded() {
    let scratch = Scratch::new();
    let script = "import ctypes, roctx
assert ctypes.CDLL(None).roctxRangePushA(b'from C') == 0 and roctx.rangePop() == 0
assert len({line.split()[-1] for line in open('/proc/self/maps') if 'libroctx_rtl' in line}) == 1";
    installed(&scratch).args(["-c", script]).preload(rtl_testkit::library()).ok();
}

#[test]
#[ignore = "needs Python"]
fn amds_library_does_not_take_its_calls() {
    let scratch = Scratch::new();
    let amd = Program::new("tests/drop_in/programs/amd.c").shared("libroctx64.so.4").build();
    let python = installed(&scratch).arg(program("api.py")).preload(amd);
    python.env("RTL_SELECTED_REGIONS", "outer").ok();
    assert_eq!(paths(&scratch.trace()), ["outer", "outer/inner"]);
}

#[test]
#[ignore = "needs Python"]
fn a_range_covers_its_own_code_and_no_other() {
    for (case, inside, outside) in
        [("exceptions", 2, 2), ("generators", 5, 2), ("coroutines", 8, 2), ("suspended_blocks", 2, 2)]
    {
        let scratch = Scratch::new();
        let run = || installed(&scratch).args(["-W", "error"]).arg(program("scopes.py")).arg(case);
        assert_eq!(run().ok().stderr, "", "{case}");
        run().env("RTL_SELECTED_REGIONS", "work").ok();
        assert_eq!(scratch.trace().marks(), vec!["in"; inside], "{case}");
        assert_eq!(scratch.trace().count("ranges WHERE unclosed"), 0, "{case}");
        run().env("RTL_SELECTED_REGIONS", "!work").ok();
        assert_eq!(scratch.trace().marks(), vec!["out"; outside], "{case}");
    }
}

/// The methods are native, unless PyTorch's compiler may have to read them.
#[test]
#[ignore = "needs Python"]
fn a_range_is_an_ordinary_object_with_either_kind_of_method() {
    for (before, kind) in [("", "method_descriptor"), ("import torch._dynamo", "function")] {
        let scratch = Scratch::new();
        // A PyTorch that gives no sign of when it compiles.
        write(&scratch, "torch/_dynamo.py", "");
        write(&scratch, "torch/__init__.py", "");
        let script = format!(
            "import roctx, runpy, sys\n{before}
print(type(roctx.RoctxRange.__enter__).__name__)
runpy.run_path(sys.argv[1], run_name='__main__')"
        );
        let run =
            || installed(&scratch).args(["-W", "error", "-c", &script]).arg(program("range_objects.py"));
        let idle = run().ok();
        assert_eq!((idle.stdout.trim(), idle.stderr.as_str()), (kind, ""));
        run().env("RTL_OUTPUT", "trace.db").ok();
        let mut found = paths(&scratch.trace());
        found.retain(|path| !path.ends_with("probe"));
        assert_eq!(
            found.join(", "),
            "bytes, array, half \\ud800, new, copied, copied, copied, copied, copied, step 7, computed, again, \
             again/again, stacked, abandoned, shared, shared, shared, both, both, last"
        );
    }
}

/// cloudpickle sends a function to a worker with all that its closure holds.
#[test]
#[ignore = "needs Python"]
fn what_a_decorator_adds_can_be_pickled() {
    let scratch = Scratch::new();
    let script = "import pickle, roctx
for decorator in roctx.RoctxProfiler(), roctx.RoctxRange('sent'):
    task = decorator(roctx.mark)
    for cell in task.__closure__:
        cell.cell_contents = pickle.loads(pickle.dumps(cell.cell_contents))
task('ran')";
    installed(&scratch).args(["-c", script]).env("RTL_SELECTED_REGIONS", "sent").ok();
    assert_eq!(scratch.trace().marks(), ["ran"]);
}

#[test]
#[ignore = "needs Python"]
fn children_join_the_run() {
    let scratch = Scratch::new();
    let script = "import os, subprocess, sys, roctx
child = [sys.executable, '-c', 'import roctx, sys; roctx.mark(sys.argv[1])']
subprocess.run(child + ['inherited'], check=True)
subprocess.run(child + ['copied'], env=os.environ.copy(), check=True)
if os.fork() == 0:
    roctx.mark('forked')
    os._exit(0)
os.wait()
roctx.mark('parent')";
    installed(&scratch).args(["-c", script]).env("RTL_OUTPUT", "trace.db").ok();
    assert_eq!(scratch.trace().marks(), ["inherited", "copied", "forked", "parent"]);
    assert_eq!(scratch.files(), ["trace.db"]);
}

#[test]
#[ignore = "needs Python and ROCm"]
fn it_sees_kernels_or_says_that_it_came_too_late() {
    let gpu = Program::new("tests/python/programs/gpu.hip").shared("libgpu.so").build();
    for (when, launcher, letters) in [("early", false, "B"), ("late", false, ""), ("late", true, "B")] {
        let scratch = Scratch::new();
        let run = installed(&scratch).arg(program("launch.py")).arg(&gpu).arg(when);
        let run = run.env("RTL_SELECTED_REGIONS", "chosen");
        let output = if launcher { run.traced(&["--no-export"]) } else { run }.ok();
        let is_warned = output.stderr.contains("roctx was imported after the GPU runtime had started");
        assert_eq!(is_warned, letters.is_empty(), "{}", output.stderr);
        assert_eq!(scratch.trace().letters(), letters);
        assert_eq!(scratch.trace().ranges(), ["chosen"]);
        if !is_warned {
            assert_eq!(scratch.trace().marks(), ["from C"]);
        }
    }
}
