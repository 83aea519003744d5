//! The Python package, the wheel and `--frameworks`.

mod dataframes;
mod module;
mod slow;
mod start_up;

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use rtl_testkit::{Run, Scratch, Trace, library_dir, python, root};

fn program(name: &str) -> PathBuf {
    root().join("tests/python/programs").join(name)
}

/// Python, with no `roctx` of its own.
fn bare(scratch: &Scratch) -> Run<'_> {
    scratch.run(python()).env("PYTHONPATH", "").env("PYTHONPYCACHEPREFIX", library_dir().join("../pycache"))
}

/// Python, with the package laid out as in the wheel.
fn installed(scratch: &Scratch) -> Run<'_> {
    let site = scratch.join("../site");
    if fs::create_dir(&site).is_ok() {
        scratch.run("cp").arg("-r").arg(root().join("python/roctx")).arg(&site).ok();
        symlink(library_dir().join("librtl_python.so"), site.join("roctx/librtl_python.so")).unwrap();
        fs::copy(rtl_testkit::library(), site.join("roctx/libroctx_rtl.so")).unwrap();
    }
    bare(scratch).env("PYTHONPATH", site)
}

fn write(scratch: &Scratch, name: &str, text: &str) {
    let path = scratch.join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

/// Each range with those around it, as in `step/decode`, in order of opening. All must have closed.
fn paths(trace: &Trace) -> Vec<String> {
    assert_eq!(trace.count("ranges WHERE unclosed"), 0);
    trace.column(
        "WITH RECURSIVE tree(id, start_ns, path) AS (
             SELECT id, start_ns, name FROM ranges WHERE parent_id IS NULL UNION ALL
             SELECT r.id, r.start_ns, path || '/' || name FROM ranges r JOIN tree ON r.parent_id = tree.id)
         SELECT path FROM tree ORDER BY start_ns, id",
    )
}
