//! The user's files are never touched, and the tracer's own are private.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use rtl_testkit::{Scratch, Trace, WayIn, puppet};

use crate::{journal_files, recover};

#[test]
fn files_with_similar_names_are_left_alone() {
    let scratch = Scratch::new();
    let bystanders = ["s_2024.db", "s.123.db", "s.db.bak", "s.db.tmp", "s.rank0.db"];
    bystanders.iter().for_each(|name| fs::write(scratch.join(name), name).unwrap());
    scratch.run(puppet()).arg("mark a; fork { mark b }; reap").traced(&["-o", "s.db"]).ok();
    assert_eq!(Trace::open(scratch.join("s.db")).marks(), ["a", "b"]);
    bystanders.iter().for_each(|name| assert_eq!(fs::read_to_string(scratch.join(name)).unwrap(), *name));
}

#[test]
fn no_command_writes_over_its_input() {
    let scratch = Scratch::new();
    scratch.play("mark a").env("RTL_OUTPUT", "x.rpd").ok();
    let before = fs::read(scratch.join("x.rpd")).unwrap();
    symlink("x.rpd", scratch.join("alias.db")).unwrap();
    let commands: [&[&str]; 5] = [
        &["convert", "x.rpd"],
        &["convert", "x.rpd", "-f", "rpd"],
        &["convert", "x.rpd", "-o", "./x.rpd"],
        &["merge", "x.rpd", "-o", "x.rpd"],
        &["merge", "alias.db", "-o", "x.rpd"],
    ];
    for command in commands {
        scratch.rtl(command).output();
        assert!(fs::read(scratch.join("x.rpd")).unwrap() == before, "{command:?}");
    }
}

#[test]
fn an_output_that_is_no_trace_is_not_replaced() {
    for way in [WayIn::Linked, WayIn::Launcher] {
        let scratch = Scratch::new();
        fs::write(scratch.join("train.py"), "precious").unwrap();
        let output = scratch.play_via(way, "mark a").env("RTL_OUTPUT", "train.py").output();
        assert_eq!(
            fs::read_to_string(scratch.join("train.py")).ok().as_deref(),
            Some("precious"),
            "{output:?}"
        );
        assert!(output.stderr.contains("train.py"), "{output:?}");
    }
}

#[test]
fn the_last_trace_stays_until_there_is_a_new_one() {
    let scratch = Scratch::new();
    scratch.play("mark old").ok();
    assert_eq!(scratch.run("./missing").traced(&[]).output().code(), 127);
    assert_eq!(scratch.run("/dev/null").traced(&[]).output().code(), 126);
    assert_eq!(scratch.files(), ["trace.db"]);

    let mut program = scratch.play("obey").spawn();
    program.tell("mark new");
    assert_eq!(scratch.trace().marks(), ["old"]);
    program.wait().ok();
    assert_eq!(scratch.trace().marks(), ["new"]);
}

#[test]
fn a_reader_prefers_a_dead_run_to_the_older_trace() {
    let scratch = Scratch::new();
    scratch.play("mark old").ok();
    scratch.play("mark crashed; _exit 0").ok();
    assert_eq!(recover(&scratch).marks(), ["crashed"]);
}

#[test]
fn a_new_run_sets_a_dead_one_aside_and_says_so() {
    for way in [WayIn::Linked, WayIn::Launcher] {
        let scratch = Scratch::new();
        scratch.play("mark crashed; _exit 0").ok();
        let output = scratch.play_via(way, "mark new").ok();
        assert_eq!(scratch.trace().marks(), ["new"]);

        let files = scratch.files();
        let aside = files.iter().find(|name| *name != "trace.db").expect("the dead run is kept");
        let aside = aside.trim_end_matches(".journal");
        assert!(output.stderr.contains(aside), "{output:?}");
        scratch.rtl(["info", aside]).ok();
        assert_eq!(Trace::open(scratch.join(aside)).marks(), ["crashed"]);
    }
}

#[test]
fn a_second_run_does_not_take_a_live_one_s_events() {
    let scratch = Scratch::new();
    let mut first = scratch.play("obey").spawn();
    first.tell("mark first");
    scratch.play("mark second").ok();
    first.tell("mark third");
    first.wait().ok();
    let mut marks: Vec<_> =
        scratch.files().iter().flat_map(|name| Trace::open(scratch.join(name)).marks()).collect();
    marks.sort();
    assert_eq!(marks, ["first", "second", "third"]);
}

#[test]
fn journals_are_private_whatever_the_umask() {
    let scratch = Scratch::new();
    let mut program = scratch.play("obey").under(["sh", "-c", r#"umask 0; exec "$@""#, "sh"]).spawn();
    program.tell("mark a");
    scratch.rtl(["ctl", "trace.db", "pause"]).under(["sh", "-c", r#"umask 0; exec "$@""#, "sh"]).ok();
    let mut paths = journal_files(&scratch);
    assert!(!paths.is_empty());
    paths.push(scratch.join("trace.db.journal"));
    for path in paths {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{}", path.display());
    }
    program.wait().ok();
}

#[test]
fn a_planted_link_is_not_followed() {
    for link in ["trace.db", "trace.db.journal", "trace.json.gz", "trace_summary.txt"] {
        for target in ["victim", "victim/new", "victim/file"] {
            let scratch = Scratch::new();
            fs::create_dir(scratch.join("victim")).unwrap();
            fs::write(scratch.join("victim/file"), "precious").unwrap();
            symlink(scratch.join(target), scratch.join(link)).unwrap();

            scratch.play("mark a").ok();
            scratch.run(puppet()).arg("mark a").traced(&[]).output();
            assert_eq!(scratch.join("victim").read_dir().unwrap().count(), 1, "{link} -> {target}");
            assert_eq!(fs::read(scratch.join("victim/file")).unwrap(), b"precious", "{link} -> {target}");
        }
    }
}

#[test]
fn a_program_that_empties_the_output_s_folder_is_told_why_there_is_no_trace() {
    for way in [WayIn::Linked, WayIn::Launcher] {
        let scratch = Scratch::new();
        let mut program = scratch.play_via(way, "obey").spawn();
        program.tell("mark a");
        fs::remove_dir_all(scratch.join("trace.db.journal")).unwrap();
        let output = program.wait();
        assert!(output.status.success(), "{output:?}");
        assert!(output.stderr.contains("trace.db.journal was removed during the run"), "{output:?}");
    }
}

#[test]
fn a_reader_takes_the_folder_of_journals_for_the_trace() {
    let scratch = Scratch::new();
    scratch.play("mark a; _exit 0").ok();
    scratch.rtl(["summary", "trace.db.journal/"]).ok();
    assert_eq!(scratch.trace().marks(), ["a"]);
}
