//! `rtl report`. The tests in `slow` open its page in Chromium.

use std::fs;

use rtl_testkit::{Scratch, root};

use crate::story::{self, MS, US};
use crate::{assert_has, text};

const MARKUP: &str = "</script><img src=x onerror=alert(1)>\"'&amp;";

#[test]
fn names_stay_text_and_the_page_refers_to_nothing_outside() {
    let scratch = Scratch::new();
    story::write(&scratch, "t.db", |it| {
        it.process.command = MARKUP.into();
        for step in 0..20 {
            it.range(MARKUP, |it| _ = it.launch(MARKUP, if step == 9 { 50 * MS } else { MS }).sync());
        }
    });
    let page = text(&scratch, "report t.db -o -");
    assert_has(&page, "&lt;/script&gt;&lt;img src=x onerror=alert(1)&gt;&quot;'&amp;amp;");
    assert_has(&page, "id=\"slow-1\"");
    assert_eq!(
        ["<img", "</script>", "src=\"", "href=\"http"].map(|it| page.matches(it).count()),
        [0, 1, 0, 0]
    );
}

#[test]
fn the_page_does_not_grow_with_the_trace() {
    let bytes = |steps: i64| {
        let scratch = Scratch::new();
        story::write(&scratch, "t.db", |it| {
            for step in 0..steps {
                it.range("step", |it| {
                    it.range(&format!("op{step}"), |it| _ = it.launch(&format!("kernel{step}"), US).sync());
                });
            }
        });
        text(&scratch, "report t.db -o -").len()
    };
    let (few, many) = (bytes(500), bytes(5000));
    assert!(many < few * 5 / 4 && many < 5_000_000, "{few} and {many} bytes");
}

#[test]
fn an_empty_trace_has_a_page_and_only_a_page_is_replaced() {
    let scratch = Scratch::new();
    ["a.db", "b.db"].into_iter().for_each(|file| story::write(&scratch, file, |_| {}));
    (0..2).for_each(|_| drop(text(&scratch, "report a.db")));
    assert_has(&fs::read_to_string(scratch.join("report.html")).unwrap(), "no kernel and no range");
    let before = fs::read(scratch.join("a.db")).unwrap();
    assert_has(&scratch.rtl(["report", "-o", "a.db", "b.db"]).output().stderr, "is not a page");
    assert_eq!(fs::read(scratch.join("a.db")).unwrap(), before);
}

#[test]
fn the_documented_job_gates_and_leaves_a_comment_and_a_page() {
    let manual = fs::read_to_string(root().join("docs/sharing.md")).unwrap();
    let gate =
        manual.split_once("name: Gate\n        run: |\n").unwrap().1.split_once("      - name").unwrap().0;
    let script = format!("rtl() {{ \"$RTL\" \"$@\"; }}\n{gate}");
    for (after_ns, status, verdict) in [(MS, 0, "Passed"), (2 * MS, 1, "Failed")] {
        let scratch = Scratch::new();
        for (side, ns, run) in (1..=3).flat_map(|run| [("before", MS, run), ("after", after_ns, run)]) {
            story::write(&scratch, &format!("{side}-{run}.db"), |it| {
                (0..9).for_each(|_| _ = it.range("decode", |it| _ = it.launch("gemm", ns + run).sync()));
            });
        }
        let job =
            scratch.run("sh").args(["-ec", &script]).env("RTL", rtl_testkit::rtl()).without_simgpu().output();
        assert_eq!(job.code(), status, "{job:?}");
        assert_has(&fs::read_to_string(scratch.join("comment.md")).unwrap(), verdict);
        assert_has(&fs::read_to_string(scratch.join("report.html")).unwrap(), "id=\"difference\"");
    }
}

mod slow {
    use std::time::Duration;

    use rtl_testkit::{Program, python, rtl};

    use super::*;

    /// Clicks through the page, and returns its sections and its findings.
    fn browse(scratch: &Scratch, arguments: &str) -> (String, String) {
        let tour = scratch.run(python()).arg(root().join("tests/reports/programs/browse.py")).arg(rtl());
        let seen =
            tour.args(arguments.split(' ')).without_simgpu().timeout(Duration::from_secs(600)).ok().json();
        (seen["sections"].to_string(), seen["findings"].as_str().unwrap().into())
    }

    #[test]
    #[ignore = "needs ROCm and Chromium"]
    fn a_recorded_run() {
        let (scratch, program) =
            (Scratch::new(), Program::new("examples/prefill_decode.hip").linked().build());
        let run = scratch.run(&program).args(["--steps", "60", "--stall-in", "30", "--stall-ms", "3000"]);
        run.traced(&["--no-export", "--stacks"]).ok();
        let (sections, findings) = browse(&scratch, "trace.db");
        ["time", "regions", "instances", "kernels", "stacks"].iter().for_each(|it| assert_has(&sections, it));
        assert_has(&findings, "step 30: ");
    }

    #[test]
    #[ignore = "needs Chromium"]
    fn an_imported_run() {
        let scratch = Scratch::new();
        fs::copy(root().join("tests/imports/samples/amd.json"), scratch.join("amd.json")).unwrap();
        assert_has(&browse(&scratch, "amd.json").1, "The heaviest kernel has");
    }

    #[test]
    #[ignore = "needs Chromium"]
    fn a_difference() {
        let scratch = Scratch::new();
        story::write(&scratch, "a.db", |it| it.serve(20, |_, _| {}));
        story::write(&scratch, "b.db", |it| it.serve(20, |it, _| _ = it.launch(MARKUP, 350 * US).sync()));
        let (sections, findings) = browse(&scratch, "a.db --to b.db");
        assert_has(&sections, "difference");
        assert_has(&findings, "GPU time 14.0 ms → 21.0 ms");
    }

    #[test]
    #[ignore = "needs Chromium"]
    fn four_ranks() {
        let scratch = Scratch::new();
        for rank in 0..4 {
            story::write(&scratch, &format!("{rank}.db"), |it| {
                it.process.rank = Some(rank);
                for step in 0..24 {
                    let late_ns = if step % 4 == rank { 7 * MS } else { 0 };
                    it.range(&format!("step {step}"), |it| {
                        it.range("load", |it| _ = it.work(MS + late_ns));
                        it.range("compute", |it| _ = it.launch("gemm", 2 * MS).sync());
                        it.range("barrier", |it| _ = it.work(US + 7 * MS - late_ns));
                    });
                }
            });
        }
        let (sections, findings) = browse(&scratch, "0.db 1.db 2.db 3.db");
        assert_has(&sections, "ranks");
        assert_has(&findings, "Waiting for other ranks: 52.5% of the time");
    }
}
