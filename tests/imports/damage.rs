//! Files that are cut off, damaged, too large in some way, or of a format that we do not read.

use std::fs;

use rusqlite::Connection;

use crate::rocprof::CSV_FILES;
use crate::{assert_has, gzip, import, lines, refusal, sample, with_samples};

#[test]
fn a_file_that_is_cut_off_gives_what_it_holds() {
    let cuts = [
        ("amd.json", "ncclDevK", 3),
        ("41_results.json", "120000000000840", 2),
        ("41_kernel_trace.csv", ",9,12", 2),
    ];
    for (file, before, kernels) in cuts {
        let (scratch, text) = (with_samples(&CSV_FILES), sample(file));
        let (cut, zipped) = (text.find(before).unwrap(), gzip(text.as_bytes()));
        // The text is stored as it is, after the headers of the file and of the block.
        let zeros = [&text.as_bytes()[..cut], &[0; 100]].concat();
        for bytes in [&text.as_bytes()[..cut], &zipped[..cut + 15], &zeros] {
            fs::write(scratch.join(file), bytes).unwrap();
            let (trace, _) = import(&scratch, file);
            assert_eq!(trace.count("kernels"), kernels, "{file}");
            assert_has(
                &trace.one::<String>("SELECT message FROM warnings"),
                &format!("{file}: the file is cut off"),
            );
        }
        let output = scratch.rtl(["summary", file]).without_simgpu().ok();
        assert_eq!((output.stdout + &output.stderr).matches("is cut off").count(), 1);
    }
}

#[test]
fn no_cut_gives_a_panic() {
    let scratch = with_samples(&[]);
    for file in ["amd.json", "41_results.json", "41_kernel_trace.csv"] {
        let text = sample(file).into_bytes();
        for cut in (1..text.len()).step_by(text.len() / 12) {
            fs::write(scratch.join("cut"), &text[..cut]).unwrap();
            let output = scratch.rtl(["regions", "cut"]).without_simgpu().output();
            assert!(output.code() <= 1, "{file} at {cut}: {}", output.stderr);
        }
    }
}

#[test]
fn impossible_times_are_left_out_with_a_warning() {
    let scratch = with_samples(&["amd.json"]);
    let spoiled =
        sample("amd.json").replace("9007199254741.900", "0").replace("\"dur\": 0.101", "\"dur\": -4");
    fs::write(scratch.join("bad.json"), spoiled).unwrap();
    scratch.rtl(["convert", "amd.json", "-o", "bad.rpd"]).ok();
    let spoil = "UPDATE rocpd_op SET start = 0 WHERE start = 9007199254741900;
                 UPDATE rocpd_op SET \"end\" = start - 1 WHERE start = 9007199254741333";
    Connection::open(scratch.join("bad.rpd")).unwrap().execute_batch(spoil).unwrap();
    for file in ["bad.json", "bad.rpd"] {
        let (trace, _) = import(&scratch, file);
        assert_eq!(lines(&trace, "recorded, lost, start_ns > 0", "processes"), ["4|2|1"]);
        assert_has(
            &trace.one::<String>("SELECT message FROM warnings"),
            "left out 2 kernels with impossible times",
        );
    }
}

#[test]
fn an_event_that_pytorch_wrote_badly_costs_only_itself() {
    let scratch = with_samples(&[]);
    let text =
        sample("amd.json").replace("\"earlier\"", "\"say \"hi\"\"").replace("\"bytes\": 4", "\"rate\": inf");
    let mut bytes = text.replace("\"second\"", "\"se\tcon?\"").into_bytes();
    bytes.iter_mut().filter(|byte| **byte == b'?').for_each(|byte| *byte = 0xff);
    fs::write(scratch.join("t.json"), bytes).unwrap();
    let (trace, _) = import(&scratch, "t.json");
    assert_eq!((trace.count("kernels"), trace.count("kernels WHERE name = 'se\tcon\\xFF'")), (5, 1));
    assert_has(&trace.one::<String>("SELECT message FROM warnings"), "left out 2 events that cannot be read");
}

#[test]
fn what_is_past_a_limit_is_refused() {
    let (scratch, long) = (with_samples(&[]), "x".repeat(17 << 20));
    let cases = [
        (format!(r#"{{"traceEvents": [{{"ph": "X", "name": "{long}"}}]}}"#), "longer than the limit, 16 MiB"),
        (format!("Kernel_Name,Start_Timestamp,End_Timestamp\n\"{long}"), "longer than the limit, 16 MiB"),
        (format!(r#"{{"a": {}"#, "[".repeat(100_000)), "nested deeper than the limit, 128 levels"),
        (format!(r#"{{"traceEvents": {}"#, "[".repeat(100_000)), "the value at byte 17 is damaged"),
    ];
    for (text, cause) in cases {
        fs::write(scratch.join("large"), text).unwrap();
        assert_has(&refusal(&scratch, "large"), cause);
    }
}

#[test]
fn a_format_that_we_do_not_read_is_named() {
    let scratch = with_samples(&["amd.json"]);
    for format in ["perfetto", "pftrace"] {
        scratch.rtl(["convert", "amd.json", "-f", format, "-o", format]).ok();
    }
    Connection::open(scratch.join("v1.db"))
        .unwrap()
        .execute_batch("CREATE TABLE A (KernelName, BeginNs)")
        .unwrap();
    let files = [
        ("lfs.json.gz", "version https://git-lfs.github.com/spec/v1\noid sha256:0\n"),
        ("v1.csv", "\"Index\",\"KernelName\",\"gpu-id\",\"BeginNs\"\n"),
        ("v1.json", r#"{"traceEvents": [{}, {"ph": "X", "args": {"BeginNs": "1"}}]}"#),
        ("other.json", r#"{"traceEvents": [{"ph": "X", "cat": "kernel", "name": "k", "ts": 1, "dur": 1}]}"#),
        ("book.xlsx", "PK\x03\x04"),
        ("notes.txt", "To do"),
    ];
    files.iter().for_each(|(name, text)| fs::write(scratch.join(name), text).unwrap());
    fs::create_dir(scratch.join("folder")).unwrap();
    let causes = [
        ("perfetto", "a timeline that rtl exported"),
        ("pftrace", "Perfetto's protobuf"),
        ("lfs.json.gz", "git lfs pull"),
        ("v1.csv", "rocprof v1"),
        ("v1.json", "rocprof v1"),
        ("v1.db", "rocprof v1"),
        ("other.json", "no events of PyTorch's profiler"),
        ("book.xlsx", "save it as CSV"),
        ("notes.txt", "is not a trace"),
        ("folder", "is a folder"),
    ];
    causes.iter().for_each(|(file, cause)| assert_has(&refusal(&scratch, file), cause));
}
