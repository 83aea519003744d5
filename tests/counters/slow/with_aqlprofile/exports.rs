//! Counters in rocprofv3's formats, out and in.

use std::fs;

use rtl_testkit::{Scratch, Trace};

use super::traced;

const VALUES: &str = "SELECT k.name, k.vgprs, c.name, CAST(c.value AS REAL) FROM kernels k
    JOIN (SELECT * FROM counters UNION ALL SELECT kernel_id, '=' || name, value FROM metrics) c ON c.kernel_id = k.id
    ORDER BY k.start_ns, c.name";

#[test]
#[ignore = "needs ROCm 7.2.4"]
fn both_formats_hold_every_value_and_read_back() {
    let scratch = Scratch::new();
    traced(&scratch, "gfx942", "--counters roofline", "singles 3").ok();
    let values = |trace: Trace| trace.rows::<(String, u32, String, f64)>(VALUES);
    let own = values(scratch.trace());
    scratch.rtl(["convert", "trace.db", "-f", "csv", "-o", "csv"]).ok();
    scratch.rtl(["convert", "trace.db", "-f", "rocpd", "-o", "results.db"]).ok();

    let sheet = fs::read_to_string(scratch.join("csv/counter_collection.csv")).unwrap();
    assert_eq!(sheet.lines().count(), 1 + own.len());
    assert!(sheet.contains(r#""GRBM_GUI_ACTIVE",68000.0,"#), "rocprofv3 sums the cycles of the 8 dies");
    let waves =
        "SELECT DISTINCT value / grid_size * 64 FROM counters_collection WHERE counter_name = 'SQ_WAVES'";
    assert_eq!(Trace::open(scratch.join("results.db")).one::<f64>(waves), 1.0);

    let read_back = |file: &str| {
        scratch.rtl(["merge", file, "-o", "back.db"]).ok();
        assert_eq!(values(Trace::open(scratch.join("back.db"))), own, "{file}");
        let report = scratch.rtl(["kernels", file, "--json"]).ok().json();
        assert_eq!(report["kernels"][0]["limit"], "occupancy", "{file}");
    };
    read_back("results.db");
    read_back("csv");
    // This is all that `rocprofv3 --pmc` writes.
    fs::remove_file(scratch.join("csv/kernel_trace.csv")).unwrap();
    fs::remove_file(scratch.join("csv/marker_api_trace.csv")).unwrap();
    read_back("csv");
}
