//! What `rtl trace` does to Python's start-up, which the program must not notice.

use rtl_testkit::{Scratch, python};

use crate::{bare, write};

const FRAMEWORKS: &[&str] = &["--no-export", "--frameworks", "torch,triton"];

#[test]
#[ignore = "needs Python"]
fn the_program_starts_as_it_would_untraced() {
    let scratch = Scratch::new();
    write(&scratch, "own/sitecustomize.py", "print('customized', __file__)");
    write(&scratch, "broken/sitecustomize.py", "import missing");
    let script = "import sys
print(sys.argv, sys.path, sys.modules.get('sitecustomize'))
print(sorted(name for name in sys.modules if not name.startswith('_rtl_')))";
    for path in ["", "own", "broken"] {
        let run = || bare(&scratch).args(["-c", script, "a b", "--"]).env("PYTHONPATH", path);
        let untraced = run().ok();
        assert_eq!(untraced.stdout.contains("customized"), path == "own");
        for flags in [&["--no-export"], FRAMEWORKS] {
            let traced = run().traced(flags).ok();
            assert_eq!(traced.stdout, untraced.stdout);
            assert_eq!(traced.stderr.contains("No module named"), path == "broken", "{}", traced.stderr);
        }
    }
}

#[test]
#[ignore = "needs Python"]
fn a_roctx_of_the_users_wins() {
    let scratch = Scratch::new();
    write(&scratch, "last/roctx.py", "print('mine')");
    let script = "import sys; sys.path.append('last'); import roctx";
    assert_eq!(bare(&scratch).args(["-c", script]).traced(FRAMEWORKS).ok().stdout, "mine\n");
}

#[test]
#[ignore = "needs Python"]
fn another_command_gets_a_python_path_only_for_frameworks() {
    let scratch = Scratch::new();
    let shell = |script| scratch.run("sh").args(["-c", script]).arg(python()).env("PYTHONPATH", "");
    assert_eq!(shell("echo $PYTHONPATH").traced(&["--no-export"]).ok().stdout, "\n");
    shell("$0 -c 'import roctx; roctx.mark(\"deep\")'").traced(FRAMEWORKS).ok();
    assert_eq!(scratch.trace().marks(), ["deep"]);
}

#[test]
#[ignore = "needs Python"]
fn a_child_whose_preloads_were_replaced_finds_the_tracer_or_gets_an_import_error() {
    let scratch = Scratch::new();
    let script = "try: import roctx; roctx.mark('found')\nexcept ImportError as error: print(error)";
    let child = |variables: &[&str]| {
        let env = scratch.run("env").args(["LD_PRELOAD=libm.so.6", "LD_LIBRARY_PATH="]).args(variables);
        env.arg(python()).args(["-c", script]).traced(FRAMEWORKS).ok().stdout
    };
    assert_eq!(child(&[]), "");
    assert_eq!(scratch.trace().marks(), ["found"]);
    assert!(child(&["RTL_TRACER="]).starts_with("roctx cannot load its library: libroctx_rtl.so"));
}

#[test]
#[ignore = "needs Python"]
fn a_framework_that_cannot_be_hooked_is_reported_and_still_imports() {
    let scratch = Scratch::new();
    write(&scratch, "torch.py", "");
    write(&scratch, "triton.py", "__version__ = '2.1.0'");
    let script = "import importlib.util; importlib.util.find_spec('torch'); import torch, triton
print(type(torch.__loader__).__name__)";
    let output = bare(&scratch).args(["-W", "error", "-c", script]).traced(FRAMEWORKS).ok();
    assert_eq!(output.stdout, "SourceFileLoader\n");
    for message in ["could not hook into torch", "needs Triton 3.5 or later, but this is version 2.1.0"] {
        assert_eq!(output.stderr.matches(message).count(), 1, "{}", output.stderr);
    }
}
