//! Runs the scripts in `readers/`.

use rtl_testkit::{Scratch, python, root};
use serde_json::Value;

/// The kind (`kernel`, `copy`, `marker` or `call`), the name, the start and the end.
pub type Event = (String, String, i64, i64);

fn run(scratch: &Scratch, script: &str, args: &[&str]) -> Value {
    let script = root().join("tests/exports/readers").join(script);
    scratch.run(python()).without_simgpu().arg(script).args(args).ok().json()
}

/// Loads a file in Perfetto's trace processor, which must find no fault, and gives each query's rows.
pub fn perfetto<const N: usize>(scratch: &Scratch, file: &str, queries: [&str; N]) -> [Value; N] {
    let faults = "SELECT name, value FROM stats WHERE value > 0 AND severity != 'info'";
    let tables = run(scratch, "perfetto_sql.py", &[&[file, faults], &queries[..]].concat());
    assert_eq!(tables[0], Value::Array(Vec::new()), "Perfetto's complaints about {file}");
    std::array::from_fn(|index| tables[index + 1].clone())
}

/// The events of the export that has its format's name.
pub fn events(scratch: &Scratch, format: &str) -> Vec<Event> {
    serde_json::from_value(run(scratch, "events.py", &[format, format])).unwrap()
}

/// The same through Perfetto's trace processor.
pub fn slices(scratch: &Scratch, format: &str) -> Vec<Event> {
    let query = "SELECT CASE WHEN category IN ('kernel', 'copy') THEN category
                             WHEN category IN ('range', 'mark') THEN 'marker' ELSE 'call' END,
                        coalesce(name, ''), ts, ts + dur
                 FROM slice WHERE category NOT IN ('launch', 'gpu_range')";
    let [rows] = perfetto(scratch, format, [query]);
    let mut events: Vec<Event> = serde_json::from_value(rows).unwrap();
    if format == "perfetto" {
        // Perfetto 52 undoes the escapes in a JSON name only if it holds a quote, and has a word for no name.
        for (_, name, ..) in events.iter_mut().filter(|(_, name, ..)| !name.contains('"')) {
            *name = serde_json::from_str(&format!("\"{}\"", name.replace("[No name]", ""))).unwrap();
        }
    }
    events
}
