use std::collections::BTreeSet;

use rtl_testkit::Scratch;

use crate::story::{self, MS, US};
use crate::{assert_has, json, text};

const REPORTS: [&str; 5] = [
    "summary a.db",
    "info a.db",
    "regions a.db",
    "regions a.db b.db --by rank",
    "diff a.db b.db --fail-over 0",
];
const AWKWARD: &str = "\x1b[2J\u{9b}\"\n\u{202e}";

fn long_kernel(functor: &str) -> String {
    format!(
        "at::native::elementwise<{}{functor}, {}void>",
        "detail::Array<char*, 3>, ".repeat(100),
        "int, ".repeat(500)
    )
}

fn awkward_traces() -> Scratch {
    let scratch = Scratch::new();
    for (file, stall) in [("a.db", 30 * MS), ("b.db", 90 * MS)] {
        story::write(&scratch, file, |it| {
            it.process.command = format!("serve {AWKWARD} {}", "--flag ".repeat(50));
            for step in 0..10 {
                it.range(&format!("{AWKWARD}{}", "wide".repeat(100)), |it| {
                    it.range("", |it| _ = it.launch(&long_kernel("Add"), US).launch(AWKWARD, US));
                    it.launch(&long_kernel("Mul"), if step == 5 { stall } else { US }).sync();
                });
            }
            it.last_range(AWKWARD, |it| _ = it.launch_grid(&long_kernel("Div"), 1, None));
        });
    }
    scratch
}

#[test]
fn every_report_fits_the_width_and_nothing_in_it_runs_in_a_terminal() {
    let scratch = awkward_traces();
    let is_harmless = |text: &str| !text.contains(['\x1b', '\u{9b}', '\u{202e}']);
    for report in REPORTS {
        for width in [40, 80, 140] {
            let run = scratch.rtl(report.split(' ')).env("COLUMNS", width.to_string());
            let printed = run.without_simgpu().output().stdout;
            let widest = printed.lines().map(|line| line.chars().count()).max();
            assert!(widest.unwrap() <= width && is_harmless(&printed), "{report} at {width}:\n{printed}");
        }
        let output = scratch.rtl(report.split(' ')).arg("--json").without_simgpu().output();
        assert!(output.json().is_object() && is_harmless(&output.stdout), "{report}");
    }
    assert_eq!(json(&scratch, "regions a.db")["regions"][2]["name"], AWKWARD);
}

#[test]
fn long_kernel_names_keep_what_differs_and_are_whole_on_request() {
    let scratch = awkward_traces();
    let summary = text(&scratch, "summary a.db");
    let rows: BTreeSet<_> = summary.lines().filter(|line| line.starts_with("elementwise<")).collect();
    for functor in ["…Add", "…Mul", "…Div"] {
        assert_eq!(rows.iter().filter(|row| row.contains(functor)).count(), 1, "{summary}");
    }
    assert_has(&text(&scratch, "summary a.db --full-names"), &long_kernel("Add"));
}

#[test]
fn overloads_print_with_their_arguments() {
    let scratch = Scratch::new();
    story::write(&scratch, "t.db", |it| {
        _ = it.launch("_Z3addPf", US).launch("_Z3addPd", US).launch("_Z3mulPf", US)
    });
    let summary = text(&scratch, "summary t.db");
    ["\nadd(float*) ", "\nadd(double*) ", "\nmul "].iter().for_each(|name| assert_has(&summary, name));
}

#[test]
#[ignore = "needs script(1)"]
fn colour_is_for_terminals_without_no_color() {
    let scratch = Scratch::new();
    story::write(&scratch, "t.db", |it| it.serve(1, |_, _| {}));
    let on_terminal = |no_color| {
        let script = scratch.run("script").args(["-qec", "\"$COMMAND\" summary t.db", "/dev/null"]);
        let variables = [("NO_COLOR", no_color), ("TERM", "xterm"), ("SHELL", "/bin/sh")];
        script.env("COMMAND", rtl_testkit::rtl()).envs(variables).without_simgpu().ok().stdout
    };
    assert_has(&on_terminal(""), "\x1b[1mKernel");
    assert_has(&on_terminal("1"), "\nKernel");
}
