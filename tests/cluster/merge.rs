//! `rtl merge`, on traces that the tests build.

use rtl_store::{Gpu, Process, Warning};
use rtl_testkit::{Scratch, Trace};

use crate::sample::{Sample, gpu, process};
use crate::start_trace;

const SECOND: i64 = 1_000_000_000;

/// Merges into `trace.db`, and returns the messages.
fn merge(scratch: &Scratch, files: &[&str]) -> String {
    scratch.rtl(["merge", "-o", "trace.db"]).args(files).ok().stderr
}

/// A process on a host that booted this long after host `a`.
fn booted_later(host: &str, rank: u32, delay_ns: i64) -> Process {
    let process = process(host, rank);
    Process { wall_offset_ns: process.wall_offset_ns.map(|ns| ns + delay_ns), ..process }
}

/// Each event with all that it links to, by name and by time on its process's own clock.
fn linked_events(trace: &Trace) -> Vec<String> {
    let mut events = trace.column::<String>(
        "SELECT json_array(k.rank, k.pid, k.tid, k.name, k.mangled_name, k.signature, k.grid_x, k.queue, s.name,
                           k.launch_ns - clock_offset_ns, k.start_ns - clock_offset_ns, k.end_ns - clock_offset_ns,
                           r.name, r.start_ns - clock_offset_ns, parent.name, parent.end_ns - clock_offset_ns,
                           c.name, c.args, c.domain, c.start_ns - clock_offset_ns, c.range_id = r.id, g.host)
         FROM kernels k JOIN processes USING (process_id) JOIN ranges r ON r.id = k.range_id
         JOIN ranges parent ON parent.id = r.parent_id JOIN calls c ON c.id = k.call_id
         JOIN streams s ON s.process_id = k.process_id AND s.stream = k.stream
         JOIN gpus g ON g.process_id = k.process_id AND g.gpu = k.gpu
         UNION ALL
         SELECT json_array(y.rank, kind, bytes, y.launch_ns - clock_offset_ns, y.end_ns - clock_offset_ns, r.name,
                           c.name, c.end_ns - clock_offset_ns, g.host)
         FROM copies y JOIN processes USING (process_id) JOIN ranges r ON r.id = y.range_id
         JOIN calls c ON c.id = y.call_id JOIN gpus g ON g.process_id = y.process_id AND g.gpu = y.gpu
         UNION ALL SELECT json_array(m.rank, name, time_ns - clock_offset_ns) FROM marks m JOIN processes USING (process_id)
         UNION ALL SELECT json_array(rank, name, value) FROM settings JOIN processes USING (process_id)
         UNION ALL SELECT json_array(rank, tid, name) FROM threads",
    );
    events.sort();
    events
}

#[test]
fn eight_ranks_on_two_hosts_with_equal_pids_keep_every_link() {
    let scratch = Scratch::new();
    let files = Vec::from_iter((0..8).rev().map(|rank| format!("{rank}.db")));
    let mut wanted = Vec::new();
    for rank in 0..8 {
        let (host, file) = (["a", "b"][rank as usize / 4], format!("{rank}.db"));
        let process =
            Process { pid: 700 + rank % 4 * 10, ..booted_later(host, rank, i64::from(rank / 4) * SECOND) };
        start_trace(&scratch, &file, process).steps(1000, 2 + i64::from(rank), &file).finish();
        wanted.extend(linked_events(&Trace::open(scratch.join(file))));
    }
    scratch.rtl(["merge", "-o", "trace.db"]).args(files).ok();

    let trace = scratch.trace();
    wanted.sort();
    assert_eq!(wanted.len(), 44 * 3 + 8 * 3);
    assert_eq!(linked_events(&trace), wanted);
    assert_eq!(trace.column::<u32>("SELECT rank FROM processes ORDER BY process_id"), Vec::from_iter(0..8));
    for (view, time) in
        [("kernels", "launch_ns"), ("ranges", "start_ns"), ("marks", "time_ns"), ("calls", "start_ns")]
    {
        let ids = |order: &str| trace.column::<i64>(&format!("SELECT id FROM {view} ORDER BY {order}"));
        assert_eq!(ids("id"), ids(&format!("process_id, {time}")), "{view} by process and by time");
    }
}

#[test]
fn hosts_share_one_axis_whatever_the_order_of_the_files() {
    let scratch = Scratch::new();
    // The second process of `a` read the wall clock a little differently, which must not move it.
    for (file, host, rank, delay_ns) in [("b", "b", 0, 5 * SECOND), ("a1", "a", 1, 0), ("a2", "a", 2, -300)] {
        start_trace(&scratch, file, booted_later(host, rank, delay_ns)).steps(1000, 1, "").finish();
    }
    scratch.rtl(["merge", "b", "a2", "-o", "earlier-merge"]).ok();
    for files in [&["b", "a1", "a2"][..], &["a2", "a1", "b"], &["a1", "earlier-merge"]] {
        assert!(merge(&scratch, files).contains("2 clocks were aligned by wall time"));
        let times =
            "SELECT time_ns, clock_offset_ns FROM marks m JOIN processes USING (process_id) ORDER BY m.rank";
        assert_eq!(
            scratch.trace().rows::<(i64, i64)>(times),
            [(5 * SECOND + 1020, 5 * SECOND), (1020, 0), (1020, 0)]
        );
    }
    assert!(!merge(&scratch, &["a1", "a2"]).contains("clock"));
}

#[test]
fn times_without_a_wall_clock_stand_as_they_are_with_a_note() {
    let scratch = Scratch::new();
    start_trace(&scratch, "ours", process("a", 0)).steps(1000, 1, "").finish();
    let imported =
        Process { boot_id: String::new(), journal: String::new(), wall_offset_ns: None, ..process("", 1) };
    start_trace(&scratch, "imported", imported).steps(7000, 1, "").finish();
    assert!(merge(&scratch, &["ours", "imported", "imported"]).contains("hold no wall time"));
    assert_eq!(scratch.trace().column::<i64>("SELECT time_ns FROM marks"), [1020, 7020]);
}

#[test]
fn gpus_are_told_apart_by_what_they_are() {
    let scratch = Scratch::new();
    let nameless = Gpu { host: "a".into(), ..Gpu::default() };
    let named = Gpu { name: Some("trainer".into()), ..gpu("a", "03") };
    let gpus = [gpu("a", "03"), gpu("a", "04"), named, gpu("b", "03"), nameless.clone(), nameless];
    for (gpu, rank) in gpus.into_iter().zip(0..) {
        Sample::new(&scratch.join(rank.to_string()), process(&gpu.host, rank), gpu)
            .steps(1000, 1, "")
            .finish();
    }
    merge(&scratch, &["0", "1", "2", "3", "4", "5"]);
    for view in ["kernels", "copies"] {
        assert_eq!(scratch.trace().column::<i64>(&format!("SELECT gpu FROM {view}")), [0, 1, 0, 2, 3, 4]);
    }
    assert_eq!(scratch.trace().one::<String>("SELECT DISTINCT name FROM gpus WHERE gpu = 0"), "trainer");
}

#[test]
fn a_process_given_twice_counts_once_from_its_fuller_file() {
    let scratch = Scratch::new();
    let recorded = |recorded, complete, rank| Process { recorded, complete, ..process("a", rank) };
    start_trace(&scratch, "snapshot", recorded(2, false, 0)).steps(1000, 2, "").finish();
    start_trace(&scratch, "whole", recorded(5, true, 0)).steps(1000, 5, "").finish();
    let mut other = start_trace(&scratch, "other", recorded(1, true, 1)).steps(1000, 1, "");
    other.writer.insert(Warning { id: 1, process_id: None, message: "about the run".into() }).unwrap();
    other.finish();
    scratch.rtl(["merge", "snapshot", "other", "-o", "earlier-merge"]).ok();

    for files in [
        &["snapshot", "whole", "other"][..],
        &["whole", "whole", "other", "other"],
        &["earlier-merge", "whole"],
    ] {
        assert!(merge(&scratch, files).contains("counts once"));
        let trace = scratch.trace();
        assert_eq!(
            (trace.count("processes"), trace.accounting().recorded, trace.count("warnings")),
            (2, 6, 1)
        );
        assert_eq!(trace.count("kernels k JOIN ranges r ON r.id = range_id AND r.rank = k.rank"), 6);
    }
}

#[test]
fn a_selection_with_as_many_kernels_yields_to_the_whole_in_either_order() {
    let scratch = Scratch::new();
    start_trace(&scratch, "whole", process("a", 0)).steps(1000, 3, "").finish();
    scratch.rtl(["merge", "whole", "-r", "decode", "-o", "cut"]).ok();
    for files in [["cut", "whole"], ["whole", "cut"]] {
        merge(&scratch, &files);
        let trace = scratch.trace();
        assert_eq!((trace.count("ranges"), trace.count("rocpd_metadata WHERE tag = 'selection'")), (6, 0));
    }
}

#[test]
fn a_reader_given_several_files_sees_their_merge() {
    let scratch = Scratch::new();
    start_trace(&scratch, "a", process("a", 0)).steps(1000, 2, "").finish();
    start_trace(&scratch, "b", booted_later("b", 1, SECOND)).steps(1000, 3, "").finish();
    merge(&scratch, &["a", "b"]);
    let timeline = |files: &[&str]| scratch.rtl(["convert", "-o", "-"]).args(files).ok().stdout;
    assert!(timeline(&["trace.db"]).contains("rank 1 GPU 1 queue 0"));
    assert_eq!(timeline(&["a", "b"]), timeline(&["trace.db"]));
}
