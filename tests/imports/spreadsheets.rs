//! rocprofv3's CSV files after a spreadsheet or an editor has saved them again.

use std::fs;

use rtl_testkit::Scratch;

use crate::rocprof::{CSV_FILES, assert_is_the_run};
use crate::{assert_has, gzip, import, refusal, sample};

fn saved(change: impl Fn(String) -> Vec<u8>) -> Scratch {
    let scratch = Scratch::new();
    CSV_FILES.iter().for_each(|name| fs::write(scratch.join(name), change(sample(name))).unwrap());
    scratch
}

#[test]
fn the_same_values_give_the_same_run() {
    let changes: [fn(String) -> Vec<u8>; 10] = [
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n").trim_end()).into(),
        |text| format!("sep=;\n{}", text.replace(',', ";")).into(),
        |text| {
            format!("\u{feff}{}", text.replace(',', "\t")).encode_utf16().flat_map(u16::to_le_bytes).collect()
        },
        |text| format!("My run,,\n\n{},,\n", text.replace('\n', ",,\n")).into(),
        |text| text.replace("120000000000351", "\"120,000,000,000,351\"").replace(",512,", ",512.00,").into(),
        |text| text.replace("Start_Timestamp", " start_timestamp ").replace('\n', "\r").into(),
        |text| text.lines().map(|line| format!("1,{line}\n")).collect::<String>().into(),
        |text| text.replace("120000000000351", "1.20000000000351E+14").replace("void", " void").into(),
        |text| {
            format!("{text}Total{}9\n", ",".repeat(text.lines().next().unwrap().matches(',').count())).into()
        },
        |text| gzip(text.as_bytes()),
    ];
    for change in changes {
        assert_is_the_run(&import(&saved(change), "41_kernel_trace.csv").0);
    }
}

#[test]
fn what_was_lost_is_named() {
    let cases = [
        ("120000000000351", "1.2E+14", "line 3: Start_Timestamp is `1.2E+14`: a spreadsheet has rounded it"),
        (
            "120000000000110",
            "\"1,2E+14\"",
            "its sibling 41_marker_api_trace.csv: line 2: Start_Timestamp is `1,2E+14`",
        ),
        (",512,", ",5.5,", "LDS_Block_Size is `5.5`: it must be a whole number"),
        (",512,", ",", "line 3 has 21 fields, and the header has 22"),
        ("\"End_Timestamp\",\"LDS", "\"End\",\"LDS", "it has no column End_Timestamp"),
    ];
    for (from, to, cause) in cases {
        assert_has(&refusal(&saved(|text| text.replace(from, to).into()), "41_kernel_trace.csv"), cause);
    }
}

#[test]
fn times_cut_to_fifteen_digits_get_a_warning() {
    let scratch = Scratch::new();
    for (last_digit, is_rounded) in [(0, true), (1, false)] {
        let rows = (10..30).map(|at| format!("k,1200000000000{at}0,1200000000001{at}{last_digit}\n"));
        let text = format!("Kernel_Name,Start_Timestamp,End_Timestamp\n{}", rows.collect::<String>());
        fs::write(scratch.join("k.csv"), text).unwrap();
        assert_eq!(
            import(&scratch, "k.csv").0.count("warnings WHERE message LIKE '%15 digits'") == 1,
            is_rounded
        );
    }
}
