//! The beginning and end of the runtime, its queues and the process; and other tools.

use std::fmt::Display;
use std::fs;

use rtl_testkit::{Rocm, Scratch, WayIn, library, wait_until};

use crate::truth::{compare, tags, whole_trace};
use crate::{hip, linked, program, raw};

#[test]
#[ignore = "needs ROCm"]
fn kernels_in_flight_at_exit_get_their_times() {
    let scratch = Scratch::new();
    hip(&scratch, "exit-early 400").env("SIMGPU_KERNEL_NS", "250000").ok();
    assert_eq!(tags(&whole_trace(&scratch)), [(1000, 400)]);
}

#[test]
#[ignore = "needs ROCm"]
fn kernels_that_were_waited_for_have_their_times_after_a_sudden_end() {
    let scratch = Scratch::new();
    hip(&scratch, "die-after-wait 400").env("SIMGPU_KERNEL_NS", "250000").ok();
    scratch.rtl(["info", "trace.db"]).ok();
    assert_eq!(tags(&whole_trace(&scratch)), [(1000, 400)]);
}

#[test]
#[ignore = "needs ROCm"]
fn a_kernel_that_ended_a_few_milliseconds_before_an_abort_has_its_times() {
    let scratch = Scratch::new();
    let run = linked(&scratch, program("abort.c").linked().hsa().build(), "");
    assert_eq!(run.env("SIMGPU_KERNEL_NS", "200000000").output().stdout, "1000\n");
    scratch.rtl(["info", "trace.db"]).ok();
    assert_eq!(tags(&whole_trace(&scratch)), [(1000, 1)]);
}

#[test]
#[ignore = "needs ROCm"]
fn a_gpu_that_a_librarys_constructor_starts_is_traced() {
    let solver = program("early.c").hsa().shared("libsolver.so").flags(["-DLIBRARY"]).build();
    let user = program("early.c").hsa().flags([solver.display().to_string()]).build();
    let scratch = Scratch::new();
    scratch.run(user).via(WayIn::Launcher).ok();
    assert_eq!(tags(&whole_trace(&scratch)), [(1000, 1), (1001, 1)]);
}

#[test]
#[ignore = "needs ROCm"]
fn an_idle_program_stays_idle() {
    let cpu_ms = |output| {
        let stdout = hip(&Scratch::new(), "idle 20").env("RTL_OUTPUT", output).ok().stdout;
        stdout.trim().parse::<i64>().unwrap()
    };
    let (traced, untraced) = (cpu_ms("trace.db"), cpu_ms(""));
    assert!(traced - untraced < 50, "{traced} ms in a second, against {untraced} ms");
}

#[test]
#[ignore = "needs ROCm"]
fn kernels_of_a_destroyed_queue_stay_unfinished() {
    let scratch = Scratch::new();
    raw(&scratch, "abandoned-queue").ok();
    let trace = compare(&scratch).trace;
    assert_eq!(trace.column::<i64>("SELECT grid_x FROM kernels WHERE end_ns IS NULL"), [1001, 1001]);
    assert_eq!((trace.accounting().recorded, trace.accounting().unfinished), (1, 2));
}

#[test]
#[ignore = "needs ROCm"]
fn kernels_that_ended_before_a_shutdown_have_their_times() {
    let scratch = Scratch::new();
    raw(&scratch, "sudden-shutdown").ok();
    assert_eq!(tags(&whole_trace(&scratch)), [(1000, 50)]);
}

#[test]
#[ignore = "needs ROCm"]
fn each_life_of_a_restarted_runtime_is_recorded() {
    let scratch = Scratch::new();
    let untraced = raw(&Scratch::new(), "twice").env("RTL_OUTPUT", "").output();
    let traced = raw(&scratch, "twice").output();
    assert_eq!(traced.code(), untraced.code());
    assert_eq!(traced.stderr.matches("leak").count(), untraced.stderr.matches("leak").count());

    // ROCm 7.2.4 fails to start a second time, tool or no tool.
    let lives = if untraced.code() != 0 && Rocm::chosen() == Rocm::V7_2 { 1 } else { 2 };
    let trace = whole_trace(&scratch);
    let by_queue = trace.rows::<(i64, i64)>("SELECT queue, count(*) FROM kernels GROUP BY 1");
    assert_eq!(by_queue, [(0, 200), (1, 200)][..lives]);
    assert_eq!(trace.count("gpus"), 1);
}

fn harvester_status(pid: impl Display) -> Option<String> {
    let status = |task: fs::DirEntry| fs::read_to_string(task.path().join("status")).ok();
    let tasks = fs::read_dir(format!("/proc/{pid}/task")).unwrap();
    tasks.flatten().filter_map(status).find(|it| it.starts_with("Name:\trtl-harvester\n"))
}

#[test]
#[ignore = "needs ROCm"]
fn the_harvester_is_not_bound_to_the_core_of_the_thread_that_launches() {
    let cores =
        |status: &str| status.lines().find(|it| it.starts_with("Cpus_allowed_list")).unwrap().to_owned();
    let ours = cores(&fs::read_to_string("/proc/thread-self/status").unwrap());
    let scratch = Scratch::new();
    // The kernels last a minute, so the harvester stays.
    let mut running = hip(&scratch, "bound 600")
        .envs([("SIMGPU_KERNEL_NS", "100000000"), ("RTL_SELECTED_REGIONS", "on 1000")])
        .spawn();
    running.expect("waiting");
    let bound = cores(&fs::read_to_string(format!("/proc/{}/status", running.pid())).unwrap());
    assert_ne!(bound, ours, "this takes two cores");
    wait_until("the harvester to have our cores", || {
        harvester_status(running.pid()).filter(|it| cores(it) == ours)
    });
    running.signal(libc::SIGKILL);
    running.wait();
}

#[test]
#[ignore = "needs ROCm"]
fn the_harvester_ends_when_nothing_is_in_flight_and_comes_back() {
    let scratch = Scratch::new();
    let mut running = hip(&scratch, "rest-and-resume 100").env("SIMGPU_KERNEL_NS", "1000000").spawn();
    for launched in [100, 200] {
        running.expect("waiting");
        let finished = || scratch.gpu_log().iter().filter(|it| it.grid[0] == 1000).count();
        wait_until("the kernels to end", || (finished() == launched).then_some(()));
        scratch.wait_for_times();
        wait_until("the harvester to end", || harvester_status(running.pid()).is_none().then_some(()));
        if launched == 100 {
            running.send_line("");
        }
    }
    // The program never waited, so only the harvester can have collected these times.
    running.signal(libc::SIGKILL);
    running.wait();
    scratch.rtl(["info", "trace.db"]).ok();
    assert_eq!(tags(&whole_trace(&scratch)), [(1000, 200)]);
}

#[test]
#[ignore = "needs ROCm"]
fn another_tool_sees_every_kernel_too_in_either_order() {
    let other = program("other_tool.cpp").hsa().shared("libother.so").build();
    for tools in [[other.clone(), library()], [library(), other]] {
        let scratch = Scratch::new();
        let list = format!("{} {}", tools[0].display(), tools[1].display());
        let output = raw(&scratch, "plain").env("HSA_TOOLS_LIB", &list).ok();
        assert_eq!(output.stdout, "the other tool saw 200 kernels\n", "{list}");
        assert_eq!(tags(&whole_trace(&scratch)), [(1000, 200)], "{list}");
    }
}
