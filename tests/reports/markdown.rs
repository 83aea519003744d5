//! `--markdown`, as GitHub's own parser reads it.

use rtl_testkit::{Scratch, python, root};
use serde_json::Value;

use crate::story::{self, MS, US};
use crate::{assert_has, text};

const NAMES: [&str; 6] = [
    "a|b `c` *d* _e_ ~~f~~",
    "<img src=x> &amp; \\",
    "[link](x) ![x](y) $z$",
    "@team fixes #12 :smile:",
    "https://a.test www.a.test",
    "- 1. me@a.test",
];

/// The tags of the rendered page, the cells of its tables, and its text.
fn rendered(scratch: &Scratch, command: &str) -> Value {
    let printed = scratch.rtl(command.split(' ')).arg("--markdown").without_simgpu().output().stdout;
    std::fs::write(scratch.join("comment.md"), printed).unwrap();
    let reader = root().join("tests/reports/programs/read_markdown.py");
    scratch.run(python()).without_simgpu().arg(reader).arg("comment.md").ok().json()
}

#[test]
#[ignore = "needs make venv"]
fn every_report_renders_as_tables_and_names_stay_text() {
    let scratch = Scratch::new();
    for (file, kernel_ns) in [("a.db", US), ("b.db", 9 * US)] {
        story::write(&scratch, file, |it| {
            it.process.command = NAMES.join(" ");
            for (step, name) in (0..20).flat_map(|step| NAMES.map(|name| (step, name))) {
                let stall = if step == 9 { 50 * MS } else { MS };
                it.range(name, |it| _ = it.work(stall).launch(name, kernel_ns).sync());
            }
        });
    }
    let ours = ["p", "h3", "ul", "li", "em", "strong", "table", "thead", "tbody", "tr", "th", "td"];
    for report in
        ["summary a.db", "regions a.db", "diff a.db b.db --fail-over 5%", "info a.db", "status a.db"]
    {
        let page = rendered(&scratch, report);
        let tags = page["tags"].as_array().unwrap();
        assert!(!tags.is_empty() && tags.iter().all(|tag| ours.contains(&tag.as_str().unwrap())), "{page}");
        let shown = page["text"].as_str().unwrap();
        assert!(["@team", "#12", ":smile:"].iter().all(|reference| !shown.contains(reference)), "{shown}");
    }
    for report in ["summary a.db", "regions a.db", "diff a.db b.db"] {
        let cells = rendered(&scratch, &format!("{report} --keep-numbers"))["cells"]
            .to_string()
            .replace('\u{2060}', "");
        NAMES.iter().for_each(|&name| assert_has(&cells, &Value::from(name).to_string()));
    }
}

#[test]
fn the_tree_keeps_its_depth_and_every_column_at_any_width() {
    let scratch = Scratch::new();
    story::write(&scratch, "t.db", |it| it.serve(3, |_, _| {}));
    let narrow = scratch.rtl(["regions", "t.db", "--markdown"]).env("COLUMNS", "40").ok().stdout;
    assert_eq!(narrow, text(&scratch, "regions t.db --markdown"));
    assert_has(&narrow, "\n| &emsp;decode | 3 | 2.10 ms | 2.10 ms |");
}
