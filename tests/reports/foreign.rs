//! Small files in the formats of rocm-trace-lite and RPD.

use std::fs;
use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use rtl_testkit::{Scratch, Trace};
use rusqlite::Connection;
use serde_json::json;

use crate::story::{self, US};
use crate::{assert_has, column, json, region, text};

/// Markers are written when they close, so the inner comes first. `gemm` runs during `sample`.
const LITE: &str = "
    CREATE TABLE rocpd_string (id INTEGER PRIMARY KEY, string);
    CREATE TABLE rocpd_op (id INTEGER PRIMARY KEY, gpuId, queueId, sequenceId, completionSignal, start, end,
                           description_id, opType_id, roctxId);
    CREATE TABLE rocpd_api (id INTEGER PRIMARY KEY, pid, tid, start, end, apiName_id, args_id);
    CREATE TABLE rocpd_metadata (id INTEGER PRIMARY KEY, tag, value);
    INSERT INTO rocpd_metadata VALUES (1, 'pid', '41');
    INSERT INTO rocpd_string VALUES (1, 'UserMarker'), (2, 'KernelExecution'), (3, 'step'), (4, 'layer'),
        (5, 'sample'), (6, 'gemm<float>'), (7, 'fill'), (8, 'token');
    INSERT INTO rocpd_op VALUES
        (1, -1, 0, 0, NULL, 110, 200, 4, 1, 12), (2, -1, 0, 0, NULL, 300, 800, 5, 1, 13),
        (3, -1, 0, 0, NULL, 850, 850, 8, 1, 14), (4, -1, 0, 0, NULL, 100, 900, 3, 1, 11),
        (5, 0, 9, 0, 'hwq=0x7f00 wg=64,1,1 grid=256,1,1', 350, 750, 6, 2, 12), (6, 0, 9, 0, NULL, 760, 780, 7, 2, 0);";

/// The same program, with a copy and the calls.
fn rpd(schema: u8) -> String {
    let (arguments, more_tables) = if schema == 3 {
        ("rocpd_ustring", "CREATE TABLE rocpd_ustring (id, string);")
    } else {
        ("rocpd_string", "")
    };
    format!(
        "CREATE TABLE rocpd_string (id INTEGER PRIMARY KEY, string); {more_tables}
         CREATE TABLE rocpd_op (id, gpuId, queueId, start, end, description_id, opType_id);
         CREATE TABLE rocpd_api (id, pid, tid, start, end, apiName_id, args_id);
         CREATE TABLE rocpd_api_ops (api_id, op_id);
         CREATE TABLE rocpd_kernelapi (api_ptr_id, stream, gridX, gridY, gridZ, workgroupX, workgroupY, workgroupZ,
                                       groupSegmentSize, privateSegmentSize);
         CREATE TABLE rocpd_copyapi (api_ptr_id, stream, size, dst, src);
         CREATE TABLE rocpd_metadata (tag, value);
         INSERT INTO rocpd_metadata VALUES ('schema_version', '{schema}');
         INSERT INTO rocpd_string VALUES (1, 'UserMarker'), (2, 'KernelExecution'), (3, 'CopyDeviceToHost'), (4, ''),
             (5, 'hipLaunchKernel'), (6, 'void gemm<float>(float*) [clone .kd]'), (7, 'hipMemcpy'), (8, 'FillBuffer');
         INSERT INTO {arguments} VALUES (20, 'step'), (21, 'layer'), (22, 'sample'), (23, 'token'), (24, '');
         INSERT INTO rocpd_api VALUES
             (1, 41, 41, 120, 130, 5, 24), (2, 41, 41, 110, 200, 1, 21), (3, 41, 41, 310, 795, 7, 24),
             (4, 41, 41, 300, 800, 1, 22), (5, 41, 41, 850, 850, 1, 23), (6, 41, 41, 100, 900, 1, 20);
         INSERT INTO rocpd_kernelapi VALUES (1, '0xa0', 4, 1, 1, 64, 1, 1, 0, 0);
         INSERT INTO rocpd_copyapi VALUES (3, '0x0', 4096, '0x10', '0x20');
         INSERT INTO rocpd_op VALUES (1, 2, 0, 350, 750, 6, 2), (2, 2, 0, 785, 790, 4, 3), (3, 2, 0, 760, 780, 4, 8);
         INSERT INTO rocpd_api_ops VALUES (1, 1), (3, 2);"
    )
}

fn create(scratch: &Scratch, file: &str, sql: &str) -> Connection {
    let connection = Connection::open(scratch.join(file)).unwrap();
    connection.execute_batch(&format!("PRAGMA synchronous = OFF; {sql}")).unwrap();
    connection
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn every_file(scratch: &Scratch) -> Vec<(Vec<u8>, String)> {
    scratch.files().into_iter().map(|name| (fs::read(scratch.join(&name)).unwrap(), name)).collect()
}

#[test]
fn each_format_is_told_by_its_content_attributed_by_launch_and_left_untouched() {
    for sql in [LITE.into(), rpd(2), rpd(3)] {
        let scratch = Scratch::new();
        create(&scratch, "plain.gz", &sql);
        fs::write(scratch.join("zipped.db"), gzip(&fs::read(scratch.join("plain.gz")).unwrap())).unwrap();
        let before = every_file(&scratch);

        let report = json(&scratch, "regions plain.gz");
        assert_eq!(
            ["step", "step/layer", "step/sample"].map(|path| &region(&report, path)["kernels"]),
            [1, 1, 0]
        );
        assert_eq!([&region(&report, "step/layer")["gpu_ns"], &report["outside"]["gpu_ns"]], [400, 20]);
        assert_eq!(json(&scratch, "regions zipped.db"), report);
        let kernels =
            |selector| column(&json(&scratch, &format!("summary plain.gz -r {selector}"))["kernels"], "name");
        assert_eq!([kernels("layer"), kernels("sample")], [json!(["gemm<float>"]), json!([])]);
        assert!(every_file(&scratch) == before);

        text(&scratch, "merge zipped.db -o trace.db");
        let sql = "SELECT pid, grid_x, workgroup_x FROM kernels WHERE name = 'gemm<float>'";
        assert_eq!(scratch.trace().rows::<(i64, i64, i64)>(sql), [(41, 256, 64)]);
        assert_eq!(scratch.trace().marks(), ["token"]);
    }
}

#[test]
fn rpds_calls_copies_and_streams_come_along() {
    let scratch = Scratch::new();
    create(&scratch, "t.rpd", &rpd(3));
    text(&scratch, "merge t.rpd -o ours.db");
    let trace = Trace::open(scratch.join("ours.db"));
    let copies = "SELECT printf('%s %d %s', kind, bytes, name) FROM copies JOIN calls ON calls.id = call_id";
    assert_eq!(trace.column::<String>(copies), ["DeviceToHost 4096 hipMemcpy"]);
    let kernels = trace.rows::<(String, Option<i64>)>("SELECT name, stream FROM kernels");
    assert_eq!(kernels, [("gemm<float>".into(), Some(0xa0)), ("FillBuffer".into(), None)]);
}

#[test]
fn gpus_keep_their_numbers_where_those_are_free() {
    let scratch = Scratch::new();
    for (pid, gpu) in [3, 3, 0].into_iter().enumerate() {
        let moved = format!(
            "UPDATE rocpd_op SET gpuId = {gpu} WHERE gpuId = 0; UPDATE rocpd_metadata SET value = {pid}"
        );
        create(&scratch, &format!("{pid}.db"), &format!("{LITE} {moved}"));
    }
    text(&scratch, "merge 0.db 1.db 2.db -o trace.db");
    assert_eq!(scratch.trace().column::<i64>("SELECT gpu FROM kernels GROUP BY pid ORDER BY pid"), [3, 1, 0]);
    text(&scratch, "convert trace.db -o t.rpd");
    assert_eq!(column(&json(&scratch, "summary t.rpd")["gpus"], "gpu"), json!([0, 1, 3]));
}

#[test]
fn rows_that_a_killed_run_left_in_its_log_are_read() {
    let scratch = Scratch::new();
    let _never_checkpointed = create(&scratch, "t.db", &format!("PRAGMA journal_mode = WAL; {LITE}"));
    let before = every_file(&scratch);
    assert_eq!(json(&scratch, "info t.db")["counts"]["kernels"], 2);
    assert!(every_file(&scratch) == before);
}

#[test]
fn our_own_trace_reads_the_same_gzipped_and_through_rpd() {
    let scratch = Scratch::new();
    story::write(&scratch, "t.db", |it| it.serve(5, |it, _| _ = it.copy(8, US).work(US)));
    fs::write(scratch.join("t.db.gz"), gzip(&fs::read(scratch.join("t.db")).unwrap())).unwrap();
    text(&scratch, "convert t.db -o t.rpd");
    let regions = |file| json(&scratch, &format!("regions {file}"))["regions"].take();
    assert_eq!([regions("t.db.gz"), regions("t.rpd")], [regions("t.db"), regions("t.db")]);
}

#[test]
fn any_other_file_gets_one_line_with_its_name_and_the_cause() {
    let scratch = Scratch::new();
    story::write(&scratch, "t.db", |it| it.serve(1, |_, _| {}));
    let ours = fs::read(scratch.join("t.db")).unwrap();
    create(&scratch, "shop.db", "CREATE TABLE orders (id)");
    create(&scratch, "future.rpd", &format!("{} UPDATE rocpd_metadata SET value = 4", rpd(3)));
    create(&scratch, "partial.rpd", &format!("{} DROP TABLE rocpd_api_ops", rpd(2)));
    fs::write(scratch.join("t.json.gz"), gzip(b"{}")).unwrap();
    fs::write(scratch.join("cut.gz"), &gzip(&ours)[..1500]).unwrap();
    fs::write(scratch.join("short.gz"), gzip(&ours[..20_000])).unwrap();
    let causes = [
        ("shop.db", "not a trace"),
        ("future.rpd", "schema 4"),
        ("partial.rpd", "rocpd_api_ops"),
        ("t.json.gz", "no events of PyTorch"),
        ("cut.gz", "cannot unzip"),
        ("short.gz", "truncated"),
    ];
    for (file, cause) in causes {
        let output = scratch.rtl(["summary", file]).without_simgpu().output();
        assert_eq!((output.code(), output.stderr.lines().count()), (1, 1), "{}", output.stderr);
        [file, cause].iter().for_each(|part| assert_has(&output.stderr, part));
    }
}
