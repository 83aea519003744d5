//! `rtl summary`, `info`, `regions` and `diff`, and what all readers share: `-r` and foreign files.

mod breakdown;
mod cutting;
mod damage;
mod diff;
mod foreign;
mod gate;
mod layout;
mod markdown;
mod outliers;
mod page;
mod ranks;
mod regions;
mod seeded;
mod story;
mod summary;
mod waiting;
mod workload;

use rtl_testkit::Scratch;
use serde_json::Value;

/// What `rtl` prints for a command line whose words have no spaces.
fn text(scratch: &Scratch, command: &str) -> String {
    scratch.rtl(command.split(' ')).without_simgpu().ok().stdout
}

fn json(scratch: &Scratch, command: &str) -> Value {
    serde_json::from_str(&text(scratch, &format!("{command} --json"))).unwrap()
}

/// One field of each object in a list.
fn column(list: &Value, field: &str) -> Value {
    list.as_array().expect("a list").iter().map(|row| row[field].clone()).collect()
}

/// The row of `rtl regions --json` with this path.
fn region<'r>(report: &'r Value, path: &str) -> &'r Value {
    let wanted = Value::from_iter(path.split('/'));
    let found = report["regions"].as_array().unwrap().iter().find(|row| row["path"] == wanted);
    found.unwrap_or_else(|| panic!("no region {path} in {report:#}"))
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}
