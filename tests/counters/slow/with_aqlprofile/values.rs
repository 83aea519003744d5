//! Selection, summing and attribution.

use std::fs;

use rtl_testkit::{Scratch, WayIn};

use super::{GPUS, built, exact_values, traced, warnings};
use crate::resources;

const ONE_PASS: &str = "--counters SQ_WAVES,SQ_INSTS_VALU_FMA_F32,TCC_MISS,FETCH_SIZE,GRBM_GUI_ACTIVE";

fn assert_exact(scratch: &Scratch, gpu: &str, kernels: usize) {
    let trace = scratch.trace();
    let counted = [("SQ_WAVES", 1), ("SQ_INSTS_VALU_FMA_F32", 2), ("TCC_MISS", 8)];
    let found = counted.map(|(counter, for_each_wave)| exact_values(&trace, counter, for_each_wave));
    assert_eq!((found, trace.count("kernels")), ([kernels; 3], kernels), "{gpu}");
    assert_eq!(trace.count("counters WHERE name = 'GRBM_GUI_ACTIVE' AND value = 8500"), kernels, "{gpu}");
    let half_a_kib_a_wave =
        "metrics m JOIN kernels k ON k.id = kernel_id WHERE m.name = 'FETCH_SIZE' AND value = grid_x / 128";
    assert_eq!(trace.count(half_a_kib_a_wave), kernels, "{gpu}");
    assert_eq!(warnings(&trace), [""; 0]);
}

#[test]
#[ignore = "needs ROCm 7.2.4"]
fn single_launches_and_graphs_are_exact_in_the_selected_steps() {
    for (gpu, case) in GPUS.into_iter().flat_map(|gpu| [(gpu, "singles 5"), (gpu, "graph 5")]) {
        let scratch = Scratch::new();
        traced(&scratch, gpu, &format!("{ONE_PASS} -r step*[2..4]"), case).ok();
        assert_exact(&scratch, gpu, 12);
    }
}

#[test]
#[ignore = "needs ROCm 7.2.4"]
fn on_four_streams_a_counted_kernel_runs_alone_and_is_exact() {
    for gpu in GPUS {
        let scratch = Scratch::new();
        traced(&scratch, gpu, &format!("{ONE_PASS} -k gemm"), "streams 60").ok();
        assert_exact(&scratch, gpu, 180);
        let mut log = scratch.gpu_log();
        log.retain(|kernel| (11 * 256..=30 * 256).contains(&kernel.grid[0]) && kernel.queue > 0);
        log.sort_by_key(|kernel| kernel.start_ns);
        assert!(log.len() >= 240 && log.windows(2).all(|pair| pair[0].end_ns <= pair[1].start_ns), "{gpu}");
    }
}

#[test]
#[ignore = "needs ROCm 7.2.4"]
fn each_block_and_reduction_of_the_installed_definitions_is_exact() {
    let blocks = ["SQ", "TCC", "TCP", "TA", "TD", "TCA", "SPI", "CPC", "CPF"];
    let all = "architectures: {gfx90a/gfx942/gfx950:";
    let mut definitions: String =
        blocks.map(|it| format!("{it}_X: {{{all} {{block: {it}, event: 60}}}}}}\n")).concat();
    definitions +=
        &format!("SPREAD: {{{all} {{expression: 'reduce(SQ_WAVES,max)-reduce(SQ_WAVES,min)'}}}}}}\n");
    definitions +=
        &format!("ENGINES: {{{all} {{expression: 'SQ_WAVES/reduce(SQ_WAVES,avr)/array_count'}}}}}}\n");
    for gpu in GPUS {
        let scratch = Scratch::new();
        fs::write(scratch.join("counter_defs.yaml"), &definitions).unwrap();
        let counters = blocks.map(|it| format!("{it}_X")).join(" ");
        let file = format!(
            "# typed by hand\r\npmc : {counters}\r\npmc: spread, ENGINES SQ_WAVES[0]\r\nkernel: las\r\n"
        );
        fs::write(scratch.join("pmc.txt"), file).unwrap();
        traced(&scratch, gpu, "-i pmc.txt", "singles").env("ROCPROFILER_METRICS_PATH", scratch.path()).ok();
        let trace = scratch.trace();
        for (thousands, block) in (1..).zip(blocks) {
            assert_eq!(exact_values(&trace, &format!("{block}_X"), 1000 * thousands + 60), 1, "{gpu}");
        }
        // 37 workgroups are dealt to 2 engines, or to 32.
        assert_eq!(trace.column::<i64>("SELECT value FROM metrics ORDER BY name"), [1, 4]);
        let first: i64 = trace.one("SELECT value FROM counters WHERE name = 'SQ_WAVES[0]'");
        assert_eq!(first, if gpu == "gfx90a" { 76 } else { 8 });
    }
}

#[test]
#[ignore = "needs ROCm 7.2.4"]
fn a_linked_program_needs_only_the_variable() {
    let scratch = Scratch::new();
    let program = built(crate::work(), "gfx90a", &scratch);
    scratch.run(program).arg("singles").env("RTL_COUNTERS", "sq_waves").via(WayIn::Linked).ok();
    assert_eq!(exact_values(&scratch.trace(), "SQ_WAVES", 1), 5);
}

#[test]
#[ignore = "needs ROCm 7.2.4"]
fn occupancy_is_hips_on_each_gpu() {
    for gpu in GPUS {
        let scratch = Scratch::new();
        let program = built(resources::program(), gpu, &scratch);
        let output = scratch.run(program).env("SIMGPU_GFX", gpu).via(WayIn::Launcher).ok();
        resources::assert_occupancy_is_hips(&scratch, &output.stdout);
    }
}

#[test]
#[ignore = "needs ROCm 7.2.4"]
fn registers_are_the_compilers_rounded_up() {
    let scratch = Scratch::new();
    let program = resources::program().on(rtl_testkit::Rocm::V7_2);
    let remarks = program.clone().flags(["-Rpass-analysis=kernel-resource-usage"]).messages();
    scratch.run(program.build()).via(WayIn::Launcher).ok();
    let sql = "SELECT mangled_name, vgprs, agprs, sgprs, waves_per_simd FROM kernels WHERE group_bytes = 0";
    let rows = scratch.trace().rows::<(String, u32, u32, u32, u32)>(sql);
    assert_eq!(rows.len(), 4);
    for (name, vgprs, agprs, sgprs, waves) in rows {
        let own = remarks.split_once(&format!("Function Name: {name}")).expect(&name).1;
        let said = |label| {
            own.split_once(label).unwrap().1.split_whitespace().next().unwrap().parse::<u32>().unwrap()
        };
        let arch = said(" VGPRs:").next_multiple_of(4).max(4);
        let expected = (
            arch,
            (arch + said(" AGPRs:")).next_multiple_of(8) - arch,
            said("SGPRs:").next_multiple_of(8).max(8),
        );
        assert_eq!(((vgprs, agprs, sgprs), waves), (expected, said("[waves/SIMD]:")), "{name}");
    }
}
