//! `roctx.load`.

use std::env;

use rtl_testkit::{Scratch, rtl};
use serde_json::{Value, json};

use crate::installed;

/// What `script` prints as JSON, with `rtl` on the path.
fn notebook(scratch: &Scratch, script: &str) -> Value {
    let path = format!("{}:{}", rtl().with_file_name("").display(), env::var("PATH").unwrap());
    installed(scratch).env("PATH", path).args(["-c", &format!("import json, roctx\n{script}")]).ok().json()
}

#[test]
#[ignore = "needs ROCm and make venv"]
fn views_are_dataframes_with_exact_durations_and_paths() {
    let scratch = Scratch::new();
    let steps = "kernel A; range step { range attention { kernel B }; kernel C; mark done }; sync";
    scratch.play(steps).env("RTL_OUTPUT", "-trace.db").ok();
    std::fs::copy(scratch.join("-trace.db"), scratch.join("trace.db")).unwrap();
    scratch.rtl(["convert", "trace.db", "-o", "other.rpd"]).ok();
    let script = "
trace = roctx.load('-trace.db')
kernels = trace.kernels
print(json.dumps({
    'paths': kernels.path.fillna('none').tolist(),
    'ranges': trace['ranges'].path.tolist(),
    'ends': kernels.end_ns.tolist(),
    'gpu_ns': int(kernels.duration_ns.sum()),
    'types': [str(kernels[column].dtype) for column in ('range_id', 'stream', 'duration_ns')],
    'empty': [len(trace.copies), 'path' in trace.copies],
    'cut': roctx.load('trace.db', regions='attention').kernels.range.tolist(),
    'imported': roctx.load('other.rpd').kernels.path.fillna('none').tolist(),
}))";
    let (trace, paths) = (scratch.trace(), ["none", "step/attention", "step"]);
    let wanted = json!({
        "paths": paths,
        "ranges": ["step", "step/attention"],
        "ends": trace.column::<i64>("SELECT end_ns FROM kernels ORDER BY id"),
        "gpu_ns": trace.column::<i64>("SELECT sum(end_ns - start_ns) FROM kernels")[0],
        "types": ["Int64", "Int64", "Int64"],
        "empty": [0, true],
        "cut": ["attention"],
        "imported": paths,
    });
    assert_eq!(notebook(&scratch, script), wanted);
}

#[test]
#[ignore = "needs make venv"]
fn pandas_is_optional_and_errors_name_their_cause() {
    let script = "
import sys
def error():
    try:
        roctx.load('missing.db')
    except Exception as error:
        return f'{type(error).__name__}: {error}'
was_imported, sys.modules['pandas'] = 'pandas' in sys.modules, None
without = error()
del sys.modules['pandas']
print(json.dumps([was_imported, without, error()]))";
    let said = notebook(&Scratch::new(), script);
    assert_eq!(said[0], false);
    assert_eq!(said[1], "ImportError: roctx.load needs pandas: pip install pandas");
    assert!(said[2].as_str().unwrap().starts_with("ValueError: cannot read missing.db"), "{said}");
}
