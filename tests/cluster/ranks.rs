//! Jobs under the real Open MPI, and other launchers by their variables.

use std::fs;

use rtl_testkit::{Run, Scratch, Trace, WayIn, gpu_puppet, puppet};
use serde_json::json;

/// Four ranks on this machine, talking over loopback only.
const MPIRUN: &str = "mpirun --allow-run-as-root --oversubscribe --bind-to none -np 4 --host localhost:4 \
                      --mca plm isolated --mca oob_tcp_if_include lo --mca btl self";

const RANK_FILES: [&str; 4] = ["trace.rank0.db", "trace.rank1.db", "trace.rank2.db", "trace.rank3.db"];

/// Each job has a session folder of its own, since two would race to make and remove a shared one.
fn mpirun<'a>(scratch: &Scratch, run: Run<'a>) -> Run<'a> {
    run.under(MPIRUN.split_whitespace()).env("OMPI_MCA_orte_tmpdir_base", scratch.join(".."))
}

/// Five steps of two kernels. Rank 2 is slow to load its data.
fn job(scratch: &Scratch) -> Run<'_> {
    let script = r#"
        case $OMPI_COMM_WORLD_RANK in 2) ms=400;; *) ms=1;; esac
        step="range load { sleep $ms }; range compute { kernel A; kernel B; sync }"
        exec "$0" "kernel Z; sync; repeat 5 { range step { $step } }""#;
    scratch.run("sh").args(["-c", script]).arg(gpu_puppet()).env("RTL_SELECTED_REGIONS", "step")
}

fn assert_rank_2_is_the_straggler(scratch: &Scratch, files: &[&str]) {
    scratch.rtl(["merge", "-o", "job.db"]).args(files).ok();
    let kernels =
        "SELECT k.rank, count(*) FROM kernels k JOIN ranges r ON r.id = range_id AND r.rank = k.rank
                   WHERE r.name = 'compute' GROUP BY 1";
    let job = Trace::open(scratch.join("job.db"));
    assert_eq!(job.rows::<(u32, u32)>(kernels), [(0, 10), (1, 10), (2, 10), (3, 10)]);
    assert_eq!(job.one::<u32>("SELECT count(DISTINCT gpu) FROM kernels"), 1);

    let report = scratch.rtl(["regions", "--by", "rank", "--json"]).args(files).ok().json();
    let straggler = &report["straggler"];
    assert_eq!((&straggler["rank"], &straggler["path"]), (&json!(2), &json!(["step", "load"])), "{report}");
}

#[test]
#[ignore = "needs ROCm and Open MPI"]
fn rtl_around_mpirun_gives_one_file() {
    let scratch = Scratch::new();
    mpirun(&scratch, job(&scratch)).traced(&["--no-export"]).ok();
    assert_eq!(scratch.files(), ["trace.db"]);
    assert_rank_2_is_the_straggler(&scratch, &["trace.db"]);
}

#[test]
#[ignore = "needs ROCm and Open MPI"]
fn rtl_under_mpirun_gives_each_rank_its_own_files() {
    let scratch = Scratch::new();
    mpirun(&scratch, job(&scratch).traced(&[])).ok();
    let of_rank =
        |rank| [".db", ".json.gz", "_summary.txt"].map(|ending| format!("trace.rank{rank}{ending}"));
    assert_eq!(scratch.files(), Vec::from_iter((0..4).flat_map(of_rank)));
    assert_rank_2_is_the_straggler(&scratch, &RANK_FILES);
}

#[test]
#[ignore = "needs Open MPI"]
fn a_linked_program_under_mpirun_gives_a_file_for_each_rank() {
    let scratch = Scratch::new();
    mpirun(&scratch, scratch.play("mark here")).ok();
    assert_eq!(scratch.files(), RANK_FILES);
    for (file, rank) in RANK_FILES.into_iter().zip(0..) {
        assert_eq!(Trace::open(scratch.join(file)).one::<u32>("SELECT rank FROM marks"), rank);
    }
}

#[test]
#[ignore = "needs Open MPI"]
fn a_key_that_tells_ranks_apart_is_enough_under_mpirun() {
    for way in [WayIn::Linked, WayIn::Launcher] {
        let scratch = Scratch::new();
        mpirun(&scratch, scratch.play_via(way, "mark here").env("RTL_OUTPUT", "r%rank%.db")).ok();
        assert_eq!(scratch.files(), ["r0.db", "r1.db", "r2.db", "r3.db"], "{way:?}");
    }
}

#[test]
fn each_launchers_variable_gives_the_rank_and_the_innermost_wins() {
    let launchers =
        ["RANK", "OMPI_COMM_WORLD_RANK", "MV2_COMM_WORLD_RANK", "PMI_RANK", "MPI_RANK", "SLURM_PROCID"];
    for way in [WayIn::Linked, WayIn::Launcher] {
        for variable in launchers {
            let scratch = Scratch::new();
            scratch.play_via(way, "mark here").env("SLURM_PROCID", "1").env(variable, "7").ok();
            assert_eq!(scratch.files(), ["trace.rank7.db"], "{variable}, {way:?}");
            assert_eq!(Trace::open(scratch.join("trace.rank7.db")).one::<u32>("SELECT rank FROM marks"), 7);
        }
    }
}

#[test]
fn the_workers_of_one_torchrun_share_a_file_and_keep_their_ranks() {
    let scratch = Scratch::new();
    let torchrun = r#"RANK=4 "$0" "mark four" & RANK=5 "$0" "mark five"; wait"#;
    scratch.run("sh").args(["-c", torchrun]).arg(puppet()).env("SLURM_PROCID", "1").via(WayIn::Launcher).ok();
    assert_eq!(scratch.files(), ["trace.rank1.db"]);
    let marks: Vec<(u32, String)> =
        Trace::open(scratch.join("trace.rank1.db")).rows("SELECT rank, name FROM marks ORDER BY rank");
    assert_eq!(marks, [(4, "four".to_owned()), (5, "five".to_owned())]);
}

#[test]
fn every_output_key_is_filled_in() {
    let host = fs::read_to_string("/proc/sys/kernel/hostname").unwrap();
    let variables = [("RANK", "3"), ("SLURM_JOB_ID", "88"), ("MODEL", "llama")];
    let names = [
        ("%p.db", "PID.db"),
        ("%pid%x.db", "PIDx.db"),
        ("%job/%hostname-%rank.db", "88/HOST-3.db"),
        ("%hostname%%job%_%env{MODEL}%.db", "HOST88_llama.rank3.db"),
        ("%env{RANK}.db", "3.db"),
    ];
    for way in [WayIn::Linked, WayIn::Launcher] {
        for (name, wanted) in names {
            let scratch = Scratch::new();
            let said = scratch
                .play_via(way, "mark here; say-pid")
                .envs(variables)
                .env("RTL_OUTPUT", name)
                .ok()
                .stdout;
            let wanted =
                wanted.replace("PID", said.trim_start_matches("pid ").trim()).replace("HOST", host.trim());
            assert!(scratch.join(&wanted).exists(), "{name}, {way:?}: no {wanted} in {:?}", scratch.files());
            assert_eq!(Trace::open(scratch.join(wanted)).count("marks"), 1);
        }
    }
}
