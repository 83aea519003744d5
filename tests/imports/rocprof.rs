//! One run, in each of rocprofv3's three formats.

use std::fs;

use rtl_testkit::{Scratch, Trace};
use rusqlite::Connection;

use crate::{assert_has, import, kernel_paths, lines, refusal, sample, with_samples};

pub const CSV_FILES: [&str; 5] = [
    "41_kernel_trace.csv",
    "41_marker_api_trace.csv",
    "41_hip_api_trace.csv",
    "41_memory_copy_trace.csv",
    "41_agent_info.csv",
];

/// The first kernel has its range's correlation id, the second its call's, and the third one of its own.
#[track_caller]
pub fn assert_is_the_run(trace: &Trace) {
    let paths =
        ["scale<float> in step/layer", "scale<float> in step/sämple; \"a\"", "scale<float> in nothing"];
    assert_eq!(kernel_paths(trace), paths);
    assert_eq!(
        lines(
            trace,
            "pid, tid, gpu, start_ns, end_ns, grid_x, group_bytes, vgprs, agprs, sgprs",
            "kernels WHERE id = 1"
        ),
        ["41|41|1|120000000000351|120000000000752|256|512|8|4|16"]
    );
    assert_eq!(
        lines(trace, "domain, c.name", "kernels JOIN calls c ON c.id = call_id"),
        ["hip_runtime_api|hipLaunchKernel"]
    );
    assert_eq!(
        lines(trace, "kind, gpu, name", "copies JOIN ranges r ON r.id = range_id"),
        ["HostToDevice|1|step"]
    );
    assert_eq!((trace.ranges().len(), trace.marks()), (3, vec!["token".to_owned()]));
    assert_eq!(lines(trace, "gpu, model, architecture, compute_units", "gpus"), ["1|MI210|gfx90a|104"]);
}

fn with_every_format() -> Scratch {
    let scratch = with_samples(&[&CSV_FILES[..], &["41_results.json"]].concat());
    let database = Connection::open(scratch.join("41_results.db")).unwrap();
    database.execute_batch(&format!("PRAGMA synchronous = OFF; {}", sample("41_results.sql"))).unwrap();
    scratch
}

#[test]
fn the_three_formats_give_the_same_run() {
    let scratch = with_every_format();
    for given in [
        "41_results.db",
        "41_results.json",
        "41_kernel_trace.csv",
        "41_agent_info.csv",
        &CSV_FILES.join(" "),
        ".",
    ] {
        assert_is_the_run(&import(&scratch, given).0);
    }
    let (trace, _) = import(&scratch, "41_results.db");
    assert_eq!(lines(&trace, "rank, host, command", "processes"), ["6|a|./app -n"]);
    assert_eq!(trace.one::<String>("SELECT DISTINCT mangled_name FROM kernels"), "_Z5scaleIfEvPT_");
}

#[test]
fn each_process_in_a_folder_keeps_its_own_correlation_ids() {
    let scratch = Scratch::new();
    fs::create_dir_all(scratch.join("out/host")).unwrap();
    for name in CSV_FILES {
        fs::write(scratch.join("out/host").join(name), sample(name)).unwrap();
        let other =
            sample(name).replace(",41,41,", ",52,52,").replace(",41,", ",52,").replace("layer", "other");
        fs::write(scratch.join("out/host").join(name.replace("41", "52")), other).unwrap();
    }
    let owners = "kernels k JOIN ranges r ON r.id = range_id WHERE grid_x = 256 ORDER BY k.pid";
    assert_eq!(lines(&import(&scratch, "out").0, "k.pid, r.name", owners), ["41|layer", "52|other"]);
}

#[test]
fn a_database_of_several_runs_keeps_them_apart() {
    let scratch = with_every_format();
    let text = sample("41_results.sql");
    let again = text[text.find("INSERT").unwrap()..]
        .replace("'g'", "'h'")
        .replace("layer", "other")
        .replace("'a'", "'b'");
    Connection::open(scratch.join("41_results.db")).unwrap().execute_batch(&again).unwrap();
    let owners = "kernels k JOIN ranges r ON r.id = range_id JOIN processes p ON p.process_id = k.process_id
                  WHERE grid_x = 256 ORDER BY host";
    assert_eq!(
        lines(&import(&scratch, "41_results.db").0, "host, gpu, r.name", owners),
        ["a|1|layer", "b|2|other"]
    );
}

#[test]
fn kernels_alone_are_enough_but_agents_alone_are_not() {
    let scratch = with_samples(&["41_agent_info.csv"]);
    assert_has(&refusal(&scratch, "41_agent_info.csv"), "--kernel-trace");
    fs::write(scratch.join("renamed.txt"), sample("41_kernel_trace.csv")).unwrap();
    let (trace, said) = import(&scratch, "renamed.txt");
    assert_eq!((trace.count("kernels WHERE pid = 41"), said.lines().count()), (3, 1), "{said}");
}

#[test]
fn counters_in_json_are_reduced_over_their_instances_with_or_without_a_kernel_trace() {
    use serde_json::{Value, json};

    let mut file: Value = serde_json::from_str(&crate::sample("41_results.json")).unwrap();
    let process = &mut file["rocprofiler-sdk-tool"][0];
    process["buffer_records"]["kernel_dispatch"][0]["dispatch_info"]["dispatch_id"] = json!(77);
    let dispatch = process["buffer_records"]["kernel_dispatch"][0].clone();
    let names = [(5, "SQ_WAVES"), (6, "GRBM_GUI_ACTIVE")];
    process["counters"] = json!(names.map(|(id, name)| json!({"id": {"handle": id}, "name": name})));
    let records = [(5, 100.0), (6, 900.0), (5, 28.0), (6, 950.0)]
        .map(|(id, value)| json!({"counter_id": {"handle": id}, "value": value}));
    let collection =
        json!({"thread_id": dispatch["thread_id"], "dispatch_data": dispatch, "records": records});
    process["callback_records"] = json!({"counter_collection": [collection]});
    let mut counters_only = file.clone();
    counters_only["rocprofiler-sdk-tool"][0]["buffer_records"]["kernel_dispatch"] = json!([]);

    let traced =
        file["rocprofiler-sdk-tool"][0]["buffer_records"]["kernel_dispatch"].as_array().unwrap().len();
    for (file, kernels) in [(file, traced), (counters_only, 1)] {
        let scratch = rtl_testkit::Scratch::new();
        std::fs::write(scratch.join("results.json"), file.to_string()).unwrap();
        let (trace, _) = crate::import(&scratch, "results.json");
        let counted =
            "SELECT c.name || '=' || c.value FROM counters c JOIN kernels k ON k.id = c.kernel_id ORDER BY 1";
        assert_eq!(trace.column::<String>(counted), ["GRBM_GUI_ACTIVE=950", "SQ_WAVES=128"]);
        assert_eq!(trace.count("kernels"), kernels);
    }
}
