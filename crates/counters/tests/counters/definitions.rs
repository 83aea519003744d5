//! AMD's two layouts of the file, and its formulas.

use std::fs;
use std::path::Path;

use rtl_counters::Architecture::{self, Gfx90a, Gfx942, Gfx950};
use rtl_counters::{Definitions, Formula, Installed, Metric, Plan, Topology};

const NEW_LAYOUT: &str = "
rocprofiler-sdk:
  counters:
  - name: TA_BUSY
    definitions:
    - {architectures: [gfx90a], block: TA, event: 15}
    - {architectures: [gfx942, gfx950], block: TA, event: 13}
";
const OLD_LAYOUT: &str = "
TA_BUSY:
  architectures:
    gfx90a: {block: TA, event: 15}
    gfx942/gfx950: {block: TA, event: 13}
";

fn installed(test: &str, text: &str) -> Result<Installed, String> {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{test}.yaml"));
    fs::write(&path, text).unwrap();
    Installed::read(&path)
}

fn derived(test: &str, name: &str, formula: &str, architecture: Architecture) -> Result<Metric, String> {
    let text =
        format!("{OLD_LAYOUT}{name}:\n  architectures:\n    {architecture}: {{expression: '{formula}'}}");
    let topology = Topology { compute_units: 304, shader_engines: 32, xccs: 8 };
    Definitions::new(architecture, Some(&installed(test, &text)?)).metric(name, topology)
}

#[test]
fn both_layouts_give_each_architecture_its_event() {
    for text in [NEW_LAYOUT, OLD_LAYOUT, &format!("\u{feff}{}", NEW_LAYOUT.replace('\n', "\r\n"))] {
        let installed = installed("layouts", text).unwrap();
        let event = |architecture| {
            let metric =
                Definitions::new(architecture, Some(&installed)).metric("ta_busy", Topology::default());
            metric.unwrap().readings[0].event.id
        };
        assert_eq!(Architecture::ALL.map(event), [15, 13, 13]);
    }
    assert!(installed("layouts", "a: 1").err().unwrap().ends_with("it defines no counter"));
}

#[test]
fn a_formula_is_brought_down_to_readings_and_numbers() {
    for (formula, expected) in [
        ("reduce(TA_BUSY,max)/reduce(GRBM_COUNT,max)", "TA_BUSY_max / GRBM_COUNT"),
        ("reduce(GRBM_COUNT,sum) - (reduce(TA_BUSY,avr) - 1.5)", "GRBM_COUNT_sum - (TA_BUSY_avr - 1.5)"),
        ("TA_BUSY/(simd_count/simd_per_cu)", "TA_BUSY / (1216 / 4)"),
        ("reduce(accumulate(SQ_WAVES, HIGH_RES),sum)", "SQ_WAVES_ACCUM_HIRES"),
        ("reduce(2*TCC_HIT+TCC_MISS,sum)", "2 * TCC_HIT + TCC_MISS"),
    ] {
        let found = derived("formula", "X", formula, Gfx942).unwrap().formula;
        assert_eq!(found.to_string(), expected);
        assert_eq!(expected.parse(), Ok(found));
    }
}

#[test]
fn a_formula_that_cannot_be_counted_is_refused_with_the_reason() {
    for (formula, reason) in [
        ("X + 1", "refers to itself"),
        ("reduce(TCC_HIT*TCC_MISS,sum)", "reduces only raw counters"),
        ("select(TCC_HIT,[DIMENSION_XCC=[0]])", "it calls select()"),
        ("accumulate(TCC_HIT,HIGH_RES)", "of the block SQ"),
        ("NOTHING * 2", "NOTHING is not defined"),
        ("(TCC_HIT", "expected ')', and found the end"),
        (&"(".repeat(100_000), "more than 400"),
    ] {
        let problem = derived("refusal", "X", formula, Gfx90a).unwrap_err();
        assert!(problem.starts_with("cannot count X on gfx90a") && problem.contains(reason), "{problem}");
    }
}

#[test]
fn the_reads_of_gfx950_are_not_taken_from_bubbles() {
    let formula =
        |architecture| derived("bubbles", "FETCH_SIZE", "TCC_BUBBLE/8", architecture).unwrap().formula;
    assert_eq!(formula(Gfx942).to_string(), "TCC_BUBBLE / 8");
    assert!(formula(Gfx950).to_string().contains("128 * TCC_EA0_RDREQ_128B"));
}

#[test]
fn a_wrong_name_gets_the_nearest_right_ones() {
    for (name, nearest) in
        [("SQ_WAVE", "SQ_WAVES"), ("rooflin", "roofline"), ("TCC_EA_WRREQ", "TCC_EA0_WRREQ")]
    {
        let problem = Plan::new(&[name.into()], Gfx942, None, Topology::default()).err().unwrap();
        assert!(problem.contains(&format!("'{name}'; did you mean {nearest}")), "{problem}");
    }
}

#[test]
fn arithmetic_keeps_its_order_and_has_no_value_where_it_divides_by_zero() {
    let value = |text: &str| text.parse::<Formula>().unwrap().evaluate(&|name| (name == "A").then_some(8.0));
    let found = ["A-2-1", "A/2/2", "1+A*-2", "A/(A-8)", "B"].map(value);
    assert_eq!(found, [Some(5.0), Some(2.0), Some(-15.0), None, None]);
}
