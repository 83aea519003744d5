//! Passes.

use rtl_counters::Architecture::{self, Gfx90a, Gfx942};
use rtl_counters::{Plan, Topology};

fn plan(names: &str, architecture: Architecture) -> Plan {
    let names: Vec<String> = names.split(',').map(String::from).collect();
    Plan::new(&names, architecture, None, Topology::default()).unwrap()
}

#[test]
fn the_sets_take_the_fewest_passes_that_the_slots_allow() {
    for architecture in Architecture::ALL {
        let passes = |names| plan(names, architecture).passes.len();
        let found = ["roofline", "cache", "occupancy", "occupancy,cache,roofline"].map(passes);
        assert_eq!(found, [3, 2, 1, 3], "{architecture}");
    }
    assert_eq!([Gfx90a, Gfx942].map(|it| plan("FETCH_SIZE,WRITE_SIZE", it).passes.len()), [1, 2]);
}

#[test]
fn no_pass_overfills_a_block_and_each_metric_is_whole_in_one() {
    for architecture in Architecture::ALL {
        let Plan { metrics, passes } = plan("roofline,GRBM_COUNT,SQ_INSTS_VALU", architecture);
        for (block, slots) in [("SQ", 8), ("TCC", 4), ("GRBM", 2)] {
            let used = passes.iter().map(|pass| pass.events.iter().filter(|it| it.block == block).count());
            assert!(used.max() <= Some(slots), "{block} on {architecture}");
        }
        for metric in metrics {
            let is_whole =
                passes.iter().any(|pass| metric.readings.iter().all(|it| pass.readings.contains(it)));
            assert!(is_whole, "{} on {architecture}", metric.name);
        }
    }
}

#[test]
fn a_metric_that_is_larger_than_a_pass_is_spread() {
    let Plan { metrics, passes } = plan("BANDWIDTH_EA", Gfx942);
    assert_eq!(passes.len(), 2);
    assert_eq!(passes.iter().map(|pass| pass.readings.len()).sum::<usize>(), metrics[0].readings.len());
}

#[test]
fn readings_of_one_event_share_its_slot() {
    let passes = plan("TCC_HIT,tcc_hit_sum,TCC_HIT[0],TCC_HIT[1],TCC_HIT[2],TCC_HIT[31]", Gfx90a).passes;
    assert_eq!((passes.len(), passes[0].events.len(), passes[0].readings.len()), (1, 1, 5));
}
