//! `amd.json` is shaped as today's PyTorch writes on ROCm, and `old_nvidia.json` as 1.9 did on CUDA.

use std::fs;

use crate::{assert_has, gzip, import, kernel_paths, lines, sample, with_samples};

const GRAD: &str = "grad<float> in step/backward/autograd::engine::evaluate_function: MmBackward0";

#[test]
fn a_kernel_belongs_where_it_was_launched() {
    let (trace, said) = import(&with_samples(&["amd.json"]), "amd.json");
    let expected = [
        "earlier in nothing",
        "Cijk_gemm in step/forward/aten::mm",
        GRAD,
        "ncclDevKernel_Generic in step/backward/autograd::engine::evaluate_function: MmBackward0/record_param_comms",
        "first in step/replay",
        "second in step/replay",
    ];
    assert_eq!(kernel_paths(&trace), expected);
    assert_has(&said, "amd.json: the launch of 1 kernel is not in the file");
    // Only the backward pass works for another thread.
    assert_eq!(trace.count("ranges WHERE name = 'aten::pin_memory' AND parent_id IS NULL"), 1);
}

#[test]
fn a_selector_keeps_the_backward_pass_under_its_range() {
    let scratch = with_samples(&["amd.json"]);
    assert_eq!(kernel_paths(&import(&scratch, "amd.json -r step").0)[1], GRAD);
    assert_eq!(kernel_paths(&import(&scratch, "amd.json -r forward/aten::mm").0), ["Cijk_gemm in aten::mm"]);
}

#[test]
fn times_are_exact_and_details_come_along() {
    let scratch = with_samples(&["amd.json"]);
    let (trace, _) = import(&scratch, "amd.json");
    let columns = "launch_ns, start_ns, end_ns, gpu, stream, grid_x, grid_y, workgroup_x, group_bytes";
    assert_eq!(
        lines(&trace, columns, "kernels WHERE name IN ('Cijk_gemm', 'grad<float>')"),
        [
            "9007199254741030|9007199254741333|9007199254741434|2|0|512|1|256|4096",
            "9007199254741320|9007199254741620|9007199254741650|2|0|192|2|64|0"
        ]
    );
    assert_eq!(lines(&trace, "kind, bytes, gpu", "copies"), ["HostToDevice|2560|2", "Memset|4|2"]);
    assert_eq!(
        lines(&trace, "pid, rank, command, wall_offset_ns", "processes"),
        ["50|3|python3|1700000000000000000"]
    );
    assert_eq!(
        lines(&trace, "gpu, model, architecture, compute_units", "gpus"),
        ["2|AMD Instinct MI300X|gfx942|304"]
    );
    assert_eq!(lines(&trace, "name", "threads WHERE tid = 51"), ["pt_autograd_0"]);
    assert_eq!(trace.count("ranges WHERE name = 'aten::mm, sizes = [[8, 16], [16, 4]]'"), 1);
    assert_eq!(
        lines(&trace, "c.name, args", "kernels k JOIN calls c ON c.id = call_id WHERE k.stream = 4"),
        ["ncclReduceScatter|count=1024, type=bfloat16, ranks=4"]
    );
    let stacks = "kernels JOIN frames f ON f.id = stack_id LEFT JOIN frames up ON up.id = f.parent_id
                  WHERE name IN ('Cijk_gemm', 'grad<float>') ORDER BY launch_ns";
    assert_eq!(
        lines(&trace, "up.function, f.function, f.file, f.line", stacks),
        ["main|<built-in method mm of type object>||", "|main|train.py|7"]
    );
}

#[test]
fn an_old_release_on_nvidia() {
    let scratch = with_samples(&["old_nvidia.json"]);
    let (trace, _) = import(&scratch, "old_nvidia.json");
    // `aten::empty` ends in the microsecond in which the launch begins. The call for `add` was not traced.
    assert_eq!(kernel_paths(&trace), ["conv<8> in aten::conv2d", "add in triton_add"]);
    let first = "kernels JOIN frames f ON f.id = stack_id JOIN frames up ON up.id = f.parent_id";
    assert_eq!(
        lines(
            &trace,
            "start_ns, stream, grid_x, workgroup_y, vgprs, sgprs, f.file, f.line, up.function",
            first
        ),
        ["1623142623636470000|7|128|4|48||net.py|20|main"]
    );
    assert_eq!(lines(&trace, "architecture", "gpus"), ["sm_70"]);
    assert_eq!(import(&scratch, "old_nvidia.json -r aten::empty").0.count("kernels"), 0);
}

#[test]
fn the_spelling_of_the_json_does_not_matter() {
    let scratch = with_samples(&["amd.json"]);
    let content = |file| {
        let (trace, _) = import(&scratch, file);
        [kernel_paths(&trace), trace.ranges(), lines(&trace, "start_ns, end_ns, grid_x", "kernels")]
    };
    let (text, expected) = (sample("amd.json"), content("amd.json"));
    let list = &text[text.find("[\n").unwrap()..=text.rfind(']').unwrap()];
    let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let spread = text.replace(", ", ",\r\n\t").into_bytes();
    for bytes in [gzip(text.as_bytes()), format!("\u{feff}{text}").into_bytes(), utf16, spread, list.into()] {
        fs::write(scratch.join("other.db"), bytes).unwrap();
        assert_eq!(content("other.db"), expected);
    }
}

#[test]
fn a_folder_of_ranks_is_one_job_on_the_wall_clock() {
    let scratch = with_samples(&[]);
    fs::create_dir(scratch.join("log")).unwrap();
    let other = sample("amd.json")
        .replace("\"rank\": 3", "\"rank\": 0")
        .replace("1700000000000000000", "1700000000000000500");
    fs::write(scratch.join("log/a.pt.trace.json"), sample("amd.json")).unwrap();
    fs::write(scratch.join("log/b.pt.trace.json.gz"), gzip(other.as_bytes())).unwrap();
    assert_eq!(
        lines(&import(&scratch, "log").0, "rank, start_ns", "kernels WHERE name = 'second'"),
        ["0|9007199254742410", "3|9007199254741910"]
    );
}

#[test]
fn every_reader_and_export_takes_them_and_leaves_them_as_they_are() {
    let files = ["amd.json", "old_nvidia.json", "41_results.json"];
    let scratch = with_samples(&files);
    let run = |words: &[&str]| scratch.rtl(words).without_simgpu().ok().stdout;
    for reader in ["summary", "regions", "info"] {
        run(&[&[reader], &files[..]].concat());
    }
    assert_has(&run(&["diff", "amd.json", "41_results.json"]), "step");
    for format in ["perfetto", "pftrace", "csv", "rocprofv3", "rpd", "rocpd", "parquet"] {
        run(&[&["convert", "-f", format, "-o", format], &files[..]].concat());
    }
    run(&["convert", "amd.json"]);
    assert!(scratch.join("amd.rtl.json.gz").exists());
    let over_another = scratch.rtl(["convert", "amd.json", "-o", "old_nvidia.json"]).output();
    assert_has(&over_another.stderr, "it is a trace of PyTorch's profiler");
    files.iter().for_each(|file| assert_eq!(fs::read_to_string(scratch.join(file)).unwrap(), sample(file)));
}
