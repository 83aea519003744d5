//! Where exports land, and which files they leave alone.

use std::fs;
use std::io::{Read, Write};
use std::os::unix::fs::{MetadataExt, symlink};
use std::os::unix::process::ExitStatusExt;

use flate2::Compression;
use flate2::write::GzEncoder;
use rtl_testkit::{Scratch, Trace, library, wait_until};
use serde_json::Value;

use crate::{FORMATS, convert, start_trace};

fn with_trace() -> Scratch {
    let scratch = Scratch::new();
    start_trace(&scratch).steps(1000, 2, "").finish();
    scratch
}

/// The command fails with one line that holds `reason`, and changes nothing.
#[track_caller]
fn assert_refused(scratch: &Scratch, command: &str, reason: &str) {
    let contents =
        || Vec::from_iter(scratch.files().into_iter().map(|name| (fs::read(scratch.join(&name)).ok(), name)));
    let before = contents();
    let output = scratch.rtl(command.split(' ')).output();
    assert!(!output.status.success(), "{command}");
    assert!(
        output.stderr.contains(reason) && output.stderr.lines().count() == 1,
        "{command}: {}",
        output.stderr
    );
    assert!(before == contents(), "{command} left {:?}", scratch.files());
}

#[test]
fn each_format_has_a_default_name() {
    let scratch = with_trace();
    for format in FORMATS {
        scratch.rtl(["convert", "trace.db", "-f", format]).ok();
    }
    let names = "trace.db trace.json.gz trace.parquet trace.pftrace trace.rpd trace_csv trace_results.db trace_results.json";
    assert_eq!(scratch.files().join(" "), names);
}

#[test]
fn the_outputs_name_gives_the_format() {
    let scratch = with_trace();
    let names = ["x.json", "x.pftrace.gz", "x.csv", "x_results.json", "x.rpd", "x.db", "x.parquet/"];
    for (name, format) in names.into_iter().zip(FORMATS) {
        let said = scratch.rtl(["convert", "trace.db", "-o", name]).ok().stderr;
        assert!(said.starts_with(&format!("rtl: wrote {name} ({format})")), "{said}");
    }
}

#[test]
fn json_is_the_same_plain_gzipped_and_on_stdout() {
    let scratch = with_trace();
    let printed = scratch.rtl(["convert", "trace.db", "-o", "-"]).ok().stdout;
    assert!(serde_json::from_str::<Value>(&printed).unwrap()["traceEvents"].as_array().unwrap().len() > 10);
    scratch.rtl(["convert", "trace.db", "-o", "x.json"]).ok();
    assert_eq!(fs::read_to_string(scratch.join("x.json")).unwrap(), printed);

    scratch.rtl(["convert", "trace.db"]).ok();
    let (file, mut unzipped) = (fs::File::open(scratch.join("trace.json.gz")).unwrap(), String::new());
    flate2::read::GzDecoder::new(file).read_to_string(&mut unzipped).unwrap();
    assert_eq!(unzipped, printed);
}

#[test]
fn an_input_is_never_the_output() {
    let scratch = with_trace();
    symlink("trace.db", scratch.join("soft.json")).unwrap();
    fs::hard_link(scratch.join("trace.db"), scratch.join("hard.json")).unwrap();
    for output in ["trace.db", "./trace.db", "soft.json", "hard.json"] {
        assert_refused(&scratch, &format!("convert trace.db -o {output}"), "is an input");
        assert_refused(&scratch, &format!("merge trace.db -o {output}"), "is an input");
    }
    scratch.rtl(["convert", "trace.db", "-o", "x.rpd"]).ok();
    assert_refused(&scratch, "convert x.rpd -f rpd", "is an input");
}

#[test]
fn a_forgotten_output_name_does_not_cost_the_first_rank() {
    let scratch = with_trace();
    for name in ["trace.rank0.db", "trace.rank1.db"] {
        fs::copy(scratch.join("trace.db"), scratch.join(name)).unwrap();
    }
    assert_refused(&scratch, "merge -o trace.rank0.db trace.rank1.db", "did not write");
    assert_refused(&scratch, "convert -o trace.rank0.db trace.rank1.db", "did not write");
    for name in ["host0.db", "host1.db"] {
        scratch.rtl(["merge", "trace.db", "-o", name]).ok();
    }
    assert_refused(&scratch, "merge -o host0.db host1.db", "named like the inputs");
}

#[test]
fn a_merge_replaces_only_a_merge_or_an_empty_file() {
    let scratch = with_trace();
    convert(&scratch, "rpd");
    fs::copy(scratch.join("trace.db"), scratch.join("base.db")).unwrap();
    fs::write(scratch.join("notes.txt"), "mine").unwrap();
    symlink("base.db", scratch.join("link")).unwrap();
    for output in ["base.db", "rpd", "notes.txt", "link"] {
        assert_refused(&scratch, &format!("merge trace.db -o {output}"), "did not write");
    }
    fs::write(scratch.join("out"), "").unwrap();
    for flags in [&[][..], &["-r", "decode"], &[]] {
        scratch.rtl(["merge", "trace.db", "-o", "out"]).args(flags).ok();
    }
}

#[test]
fn a_link_is_followed_only_if_the_user_named_it() {
    let scratch = with_trace();
    fs::write(scratch.join("target"), "mine").unwrap();
    fs::create_dir(scratch.join("csv")).unwrap();
    for link in ["trace.json.gz", "csv/kernel_trace.csv", "named.json"] {
        symlink(scratch.join("target"), scratch.join(link)).unwrap();
    }
    scratch.rtl(["convert", "trace.db"]).ok();
    convert(&scratch, "csv");
    assert_eq!(fs::read_to_string(scratch.join("target")).unwrap(), "mine");

    scratch.rtl(["convert", "trace.db", "-o", "named.json"]).ok();
    assert!(scratch.join("named.json").is_symlink());
    assert!(fs::read_to_string(scratch.join("target")).unwrap().contains("traceEvents"));
}

#[test]
fn stdout_is_appended_to_where_the_shell_says_so() {
    let scratch = with_trace();
    let convert = scratch.rtl(["convert", "trace.db", "-o", "-"]);
    convert.under(["sh", "-c", r#"echo mine > log; "$@" >> log"#, "sh"]).ok();
    assert!(fs::read_to_string(scratch.join("log")).unwrap().starts_with("mine\n{"));
}

#[test]
fn an_export_replaces_an_export_but_no_other_database() {
    let scratch = with_trace();
    for format in FORMATS {
        convert(&scratch, format);
        convert(&scratch, format);
    }
    fs::copy(scratch.join("trace.db"), scratch.join("other.db")).unwrap();
    assert_refused(&scratch, "convert trace.db -o other.db", "did not write");
    rusqlite::Connection::open(scratch.join("trace.rpd"))
        .unwrap()
        .execute_batch("CREATE TABLE mine (x)")
        .unwrap();
    assert_refused(&scratch, "convert trace.db -f rpd", "did not write");
}

#[test]
fn a_gzipped_database_is_kept_and_a_gzipped_export_replaced() {
    let scratch = with_trace();
    let mut zipped = GzEncoder::new(fs::File::create(scratch.join("a.db.gz")).unwrap(), Compression::fast());
    zipped.write_all(&fs::read(scratch.join("trace.db")).unwrap()).unwrap();
    zipped.finish().unwrap();
    assert_refused(&scratch, "convert trace.db -f perfetto -o a.db.gz", "did not write");
    for format in ["perfetto", "pftrace", "perfetto"] {
        scratch.rtl(["convert", "trace.db", "-f", format, "-o", "x.gz"]).ok();
    }
}

#[test]
fn a_folder_keeps_the_users_files_and_no_rows_of_an_earlier_export() {
    let scratch = with_trace();
    convert(&scratch, "csv");
    fs::write(scratch.join("csv/notes.txt"), "mine").unwrap();
    start_trace(&scratch).finish();
    convert(&scratch, "csv");
    for entry in fs::read_dir(scratch.join("csv")).unwrap() {
        assert_eq!(fs::read_to_string(entry.unwrap().path()).unwrap().lines().count(), 1);
    }
    assert_eq!(fs::read_to_string(scratch.join("csv/notes.txt")).unwrap(), "mine");
}

#[test]
fn a_bad_output_or_format_gets_one_line() {
    let scratch = with_trace();
    fs::create_dir(scratch.join("folder")).unwrap();
    scratch.run("mkfifo").arg(scratch.join("folder/pipe")).ok();
    assert_refused(&scratch, "convert trace.db -f xml", "the formats are perfetto, pftrace");
    assert_refused(&scratch, "convert trace.db -o folder", "it is a folder");
    assert_refused(&scratch, "convert trace.db -o x.rpd.gz", "cannot be gzipped");
    assert_refused(&scratch, "convert trace.db -f rpd -o folder/pipe", "a pipe or a device");
    assert_refused(&scratch, "merge trace.db -o folder/pipe", "a pipe or a device");
    assert_refused(&scratch, "convert missing.db", "missing.db");
    for format in FORMATS {
        assert_refused(
            &scratch,
            &format!("convert trace.db -f {format} -o nowhere/x"),
            "cannot write nowhere/x",
        );
    }
}

#[test]
fn a_damaged_trace_is_an_error_and_leaves_nothing() {
    let scratch = Scratch::new();
    let mut trace = start_trace(&scratch).steps(1000, 2, "");
    trace.kernel("stray", [9000, 9100, 9200], |it| (it.queue_id, it.thread_id) = (99, 99));
    trace.finish();
    for format in FORMATS {
        assert_refused(&scratch, &format!("convert trace.db -f {format}"), "trace.db is damaged");
    }
    assert_refused(&scratch, "merge trace.db -o merged.db", "trace.db is damaged");
}

#[test]
fn a_failed_write_keeps_the_earlier_export() {
    let scratch = with_trace();
    FORMATS.into_iter().for_each(|format| drop(convert(&scratch, format)));
    let (files, json) = (scratch.files(), fs::read(scratch.join("perfetto")).unwrap());
    start_trace(&scratch).steps(1000, 2000, "").finish();
    for format in FORMATS {
        let convert = scratch.rtl(["convert", "trace.db", "-f", format, "-o", format]).without_simgpu();
        let output = convert.under(["sh", "-c", r#"trap '' XFSZ; ulimit -f 16; exec "$@""#, "sh"]).output();
        assert!(output.stderr.starts_with(&format!("rtl: cannot write {format}: ")), "{}", output.stderr);
    }
    assert_eq!(scratch.files(), files);
    assert_eq!(fs::read(scratch.join("perfetto")).unwrap(), json);
    assert_eq!(Trace::open(scratch.join("rpd")).count("kernel"), 2);
}

#[test]
fn an_interrupted_export_leaves_nothing_behind() {
    for (signal, format) in [(libc::SIGINT, "perfetto"), (libc::SIGTERM, "parquet"), (libc::SIGHUP, "rpd")] {
        let scratch = Scratch::new();
        start_trace(&scratch).steps(1000, 30_000, "").finish();
        fs::create_dir(scratch.join("tmp")).unwrap();
        let before = scratch.files();
        // A selector makes it work on a copy in TMPDIR.
        let convert = scratch.rtl(["convert", "trace.db", "-r", "*", "-f", format]);
        let mut running = convert.env("TMPDIR", scratch.join("tmp")).without_simgpu().spawn();
        wait_until("the output to be begun", || (scratch.files() != before).then_some(()));
        let copies = fs::read_dir(scratch.join("tmp")).unwrap().next().unwrap().unwrap();
        assert_eq!(copies.metadata().unwrap().mode() & 0o777, 0o700);
        running.signal(signal);
        assert_eq!(running.wait().status.signal(), Some(signal));
        assert_eq!(scratch.files(), before);
        assert_eq!(fs::read_dir(scratch.join("tmp")).unwrap().count(), 0);
    }
}

#[test]
fn the_library_holds_none_of_the_exporters() {
    let holds =
        |path, text: &str| fs::read(path).unwrap().windows(text.len()).any(|it| it == text.as_bytes());
    // What Parquet's writer signs its files with, and a key of the JSON timeline.
    for text in ["parquet-rs version", "displayTimeUnit"] {
        assert!(!holds(library(), text));
    }
    let scratch = with_trace();
    convert(&scratch, "parquet");
    assert!(holds(scratch.join("parquet/kernels/rank=3/a-700-0.parquet"), "parquet-rs version"));
}
