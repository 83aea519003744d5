//! The stacks in PyTorch's own traces.

use std::fs;

use rtl_testkit::Scratch;
use serde_json::json;

use crate::list;

#[test]
fn a_pytorch_trace_names_the_line_above_the_framework() {
    let host = |category: &str, name: &str, start: u32, end: u32| {
        json!({"ph": "X", "cat": category, "name": name, "pid": 7, "tid": 7, "ts": start, "dur": end - start,
               "args": {"correlation": 1}})
    };
    let events = [
        host("python_function", "train.py(3): main", 10, 90),
        host("python_function", "model.py(12): forward", 20, 80),
        host("python_function", "torch/nn/functional.py(2000): linear", 30, 70),
        host("cuda_runtime", "hipLaunchKernel", 40, 50),
        json!({"ph": "X", "cat": "kernel", "name": "gemm", "pid": 0, "tid": 1, "ts": 55, "dur": 20,
               "args": {"device": 0, "stream": 1, "correlation": 1}}),
    ];
    let scratch = Scratch::new();
    fs::write(scratch.join("torch.json"), json!({"schemaVersion": 1, "traceEvents": events}).to_string())
        .unwrap();

    let report = scratch.rtl(["profile", "torch.json", "--json"]).ok().json();
    let [line] = list(&report, "lines") else { panic!("{report:#}") };
    assert!(line["file"] == "model.py" && line["line"] == 12 && line["time_ns"] == 20_000, "{line}");
    let folded = scratch.rtl(["convert", "torch.json", "-f", "folded", "-o", "-"]).ok().stdout;
    assert_eq!(folded, "main (train.py:3);forward (model.py:12);linear (functional.py:2000);gemm 20000\n");
}
