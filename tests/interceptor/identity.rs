//! Which kernel it was, and on which GPU.

use std::collections::BTreeSet;

use rtl_testkit::Scratch;

use crate::hip;
use crate::truth::{assert_attributed_by_tag, selected_trace, whole_trace};

#[test]
#[ignore = "needs ROCm"]
fn kernels_have_their_names_and_shapes_though_they_were_loaded_while_paused() {
    let scratch = Scratch::new();
    hip(&scratch, "names").ok();
    let sql = "SELECT format('%s %s %d,%d,%d %d,%d,%d %d', name, mangled_name, grid_x, grid_y, grid_z,
                      workgroup_x, workgroup_y, workgroup_z, group_bytes)
               FROM kernels WHERE range_id IS NULL ORDER BY launch_ns";
    let expected = [
        "touch _Z5touchPi 1001,1,1 1,1,1 0",
        "scale<float> _Z5scaleIfEvPT_ 1002,8,24 2,4,8 96",
        "scale<int> _Z5scaleIiEvPT_ 1003,1,1 1,1,1 0",
    ];
    assert_eq!(selected_trace(&scratch).column::<String>(sql), expected);
}

#[test]
#[ignore = "needs ROCm"]
fn launches_that_differ_in_one_number_or_their_thread_are_not_taken_for_repeats() {
    let scratch = Scratch::new();
    hip(&scratch, "shapes 3").ok();
    let sql =
        "SELECT format('%d,%d,%d %d,%d,%d %d', grid_x, grid_y, grid_z, workgroup_x, workgroup_y, workgroup_z,
                             group_bytes), tid = pid
               FROM kernels WHERE name = 'touch' ORDER BY launch_ns";
    let shapes = [
        "1000,2,2 1,1,1 32",
        "1000,2,2 2,1,1 32",
        "1000,2,2 1,2,1 32",
        "1000,2,2 1,1,2 32",
        "2000,2,2 1,1,1 32",
        "1000,4,2 1,1,1 32",
        "1000,2,4 1,1,1 32",
        "1000,2,2 1,1,1 64",
    ];
    let on_main_thread = [true, true, false].repeat(3).into_iter();
    let expected =
        Vec::from_iter(on_main_thread.flat_map(|is_main| shapes.map(|it| (it.to_owned(), is_main))));
    assert_eq!(whole_trace(&scratch).rows::<(String, bool)>(sql), expected);
}

#[test]
#[ignore = "needs ROCm"]
fn a_reused_address_gives_each_kernel_the_name_it_had_at_launch() {
    let scratch = Scratch::new();
    hip(&scratch, "reload 6").ok();
    let names = whole_trace(&scratch)
        .column::<String>("SELECT name FROM kernels WHERE name LIKE 'mod%' ORDER BY grid_x");
    assert_eq!(names, Vec::from_iter(('B'..='G').map(|letter| format!("module_kernel_{letter}"))));
    let tagged = scratch.gpu_log().into_iter().filter(|it| (1000..1006).contains(&it.grid[0]));
    assert!(BTreeSet::from_iter(tagged.map(|it| it.object)).len() < 6, "no address was reused");
}

/// `physical` lists simgpu's number for each of HIP's devices.
fn check_gpus(hiding: &[(&str, &str)], physical: &[i64]) {
    let scratch = Scratch::new();
    let run = hip(&scratch, "gpus 50").env("SIMGPU_GPUS", "8").envs(hiding.iter().copied());
    let addresses_from_hip = run.ok().stdout;
    let trace = whole_trace(&scratch);
    assert_attributed_by_tag(&trace);

    let sql = "SELECT grid_x, g.name, pci_address, uuid, architecture, count(*)
               FROM kernels k JOIN gpus g ON g.gpu = k.gpu WHERE k.name = 'touch' GROUP BY 1, 2, 3 ORDER BY 1";
    let found = trace.rows::<(i64, String, String, String, String, usize)>(sql);
    let log = scratch.gpu_log();
    let expected =
        physical.iter().zip(addresses_from_hip.lines()).zip(0..).map(|((gpu, address), device)| {
            let tag = 1000 + device;
            assert!(log.iter().filter(|it| it.grid[0] == tag).all(|it| it.gpu == *gpu));
            let uuid = format!("GPU-{:016x}", 0x5160_0000 + gpu);
            (tag, format!("device {device}"), address.to_owned(), uuid, "gfx90a".to_owned(), 50)
        });
    assert_eq!(found, Vec::from_iter(expected));
    assert_eq!(found.len(), physical.len());
}

#[test]
#[ignore = "needs ROCm"]
fn eight_gpus_are_told_apart() {
    check_gpus(&[], &[0, 1, 2, 3, 4, 5, 6, 7]);
}

#[test]
#[ignore = "needs ROCm"]
fn gpus_keep_their_identity_when_others_are_hidden() {
    check_gpus(&[("HIP_VISIBLE_DEVICES", "5,2"), ("CUDA_VISIBLE_DEVICES", "1")], &[5, 2]);
    check_gpus(&[("ROCR_VISIBLE_DEVICES", "6,1,3"), ("CUDA_VISIBLE_DEVICES", "2,0")], &[3, 6]);
}
