//! What limits the waves on a compute unit. `tests/counters` compares with the compiler and with HIP.

use rtl_counters::Resource::{Lds, Sgprs, Vgprs, WorkgroupSize};
use rtl_counters::{Occupancy, Registers};

#[test]
fn the_tightest_resource_is_named() {
    for (architecture, vgprs, agprs, sgprs, workgroup, lds, expected) in [
        ("gfx90a", 32, 32, 96, 256, 8192, (8, None)),
        ("gfx90a", 128, 128, 16, 256, 0, (2, Some(Vgprs))),
        ("gfx90a", 8, 0, 112, 256, 0, (7, Some(Sgprs))),
        ("gfx942", 8, 168, 16, 256, 32768, (2, Some(Lds))),
        ("gfx950", 8, 0, 16, 256, 32768, (5, Some(Lds))),
        ("gfx942", 8, 0, 16, 64, 65536, (1, Some(Lds))),
        ("gfx942", 8, 0, 16, 768, 0, (6, Some(WorkgroupSize))),
    ] {
        let registers = Registers { vgprs, agprs, sgprs };
        let found = Occupancy::of(architecture, registers, [workgroup, 1, 1], lds).unwrap();
        assert_eq!((found.waves_per_simd, found.limit), expected, "{architecture} {registers:?} {lds}");
    }
}

#[test]
fn what_is_not_known_has_no_occupancy() {
    let registers = Registers { vgprs: 8, agprs: 0, sgprs: 16 };
    assert_eq!(Occupancy::of("gfx1100", registers, [64, 1, 1], 0), None);
    assert_eq!(Occupancy::of("gfx942", registers, [0, 0, 0], 0), None);
}
