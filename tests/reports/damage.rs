//! Whatever a file holds, a reader ends with a report or a message, and never with a panic.

use std::fs;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use rtl_testkit::Scratch;
use rusqlite::Connection;

use crate::story::{self, MS, US};

const READERS: [&str; 5] = [
    "summary bad.db",
    "info bad.db -r step*/decode,!schedule",
    "regions bad.db --by rank",
    "regions bad.db -r decode --json",
    "diff good.db bad.db --fail-over 5%",
];
const VALUES: [&str; 10] = [
    "0",
    "1",
    "-1",
    "id",
    "id + 1",
    "99999",
    "9223372036854775807",
    "-9223372036854775808",
    "NULL",
    "'text'",
];

fn traces() -> Scratch {
    let scratch = Scratch::new();
    story::write(&scratch, "good.db", |it| {
        it.serve(8, |it, step| {
            _ = it.call("hipMemcpy", |it| it.copy(8, if step == 4 { 9 * MS } else { US }).sync())
        });
        it.last_range("last", |it| _ = it.launch_grid("stuck", 1, None).call("hipFree", |it| it.work(US)));
    });
    fs::copy(scratch.join("good.db"), scratch.join("bad.db")).unwrap();
    scratch
}

/// Sets columns of some rows, in the tables whose names are like `tables`, to values that make no sense.
fn spoil(scratch: &Scratch, tables: &str, edits: &[(Index, &str, u8)]) {
    let file = Connection::open(scratch.join("bad.db")).unwrap();
    file.execute_batch("PRAGMA synchronous = OFF; PRAGMA foreign_keys = OFF").unwrap();
    let sql = "SELECT t.name, c.name FROM sqlite_schema t, pragma_table_info(t.name) c
               WHERE t.type = 'table' AND t.name LIKE ?";
    let mut query = file.prepare(sql).unwrap();
    let columns: Vec<(String, String)> =
        query.query_map([tables], |row| row.try_into()).unwrap().map(Result::unwrap).collect();
    for (column, value, stride) in edits {
        let (table, column) = column.get(&columns);
        // The table's own constraints refuse some edits.
        let _ = file.execute(
            &format!("UPDATE {table} SET \"{column}\" = {value} WHERE rowid % {stride} = 1 % {stride}"),
            [],
        );
    }
}

fn survives(scratch: &Scratch, readers: &[&str]) {
    for reader in readers {
        let output = scratch.rtl(reader.split(' ')).without_simgpu().output();
        let has_result = !output.stdout.is_empty() || output.stderr.starts_with("rtl: ");
        let on_error = if reader.starts_with("diff") { 2 } else { 1 };
        assert!(output.code() <= on_error && has_result, "{reader}: {}", output.stderr);
    }
}

fn edits() -> impl Strategy<Value = Vec<(Index, &'static str, u8)>> {
    // A value of the wrong type ends the reading, so only the last edit may have one.
    let edit = |values| (any::<Index>(), select(values), 1..4_u8);
    let all = (prop::collection::vec(edit(&VALUES[..9]), 1..30), edit(&VALUES[..]));
    all.prop_map(|(most, last)| [most, vec![last]].concat())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: std::env::var("PROPTEST_CASES").map_or(24, |cases| cases.parse().unwrap()),
        rng_seed: RngSeed::Fixed(1),
        max_shrink_iters: 50,
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn with_senseless_ids_and_times(edits in edits()) {
        let scratch = traces();
        spoil(&scratch, "rtl%", &edits);
        survives(&scratch, &READERS);
    }

    #[test]
    fn with_senseless_foreign_rows(edits in edits()) {
        let scratch = traces();
        crate::text(&scratch, "convert good.db -o bad.rpd");
        fs::rename(scratch.join("bad.rpd"), scratch.join("bad.db")).unwrap();
        spoil(&scratch, "rocpd%", &edits);
        survives(&scratch, &["summary bad.db", "regions bad.db -r decode"]);
    }

    #[test]
    fn with_damaged_bytes(changes in prop::collection::vec(any::<(Index, u8)>(), 1..12), cut in any::<Index>()) {
        let scratch = traces();
        let mut bytes = fs::read(scratch.join("bad.db")).unwrap();
        // Most of the file is empty space, and the first pages hold only the schema.
        let used: Vec<usize> = (3 * 8192..bytes.len()).filter(|&at| bytes[at] != 0 || bytes[at - 1] != 0).collect();
        changes.iter().for_each(|(at, byte)| bytes[*at.get(&used)] = *byte);
        fs::write(scratch.join("bad.db"), &bytes).unwrap();
        survives(&scratch, &READERS);
        fs::write(scratch.join("bad.db"), &bytes[..cut.index(bytes.len())]).unwrap();
        survives(&scratch, &READERS[..1]);
    }
}
