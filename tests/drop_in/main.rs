//! Programs that were made for AMD's roctx libraries, under `rtl trace`.

mod cache;

use std::fs;
use std::path::{Path, PathBuf};

use rtl_testkit::{Program, Run, Scratch, WayIn, python, root};

const SONAMES: [&str; 5] = [
    "libroctx64.so.4",
    "libroctx64.so",
    "librocprofiler-sdk-roctx.so.1",
    "librocprofiler-sdk-roctx.so.0",
    "librocprofiler-sdk-roctx.so",
];

fn program(name: &str) -> Program {
    Program::new(format!("tests/drop_in/programs/{name}.c"))
}

/// A library with the soname and symbol version of AMD's.
fn amd(soname: &str) -> PathBuf {
    let script = root().join("tests/drop_in/programs/roctx64.map");
    let version =
        soname.starts_with("libroctx64").then(|| format!("-Wl,--version-script={}", script.display()));
    program("amd").shared(soname).flags([format!("-Wl,-soname,{soname}")]).flags(version).build()
}

/// `DT_RPATH`, which comes before every other place where the loader looks.
fn rpath(library: &Path) -> String {
    format!("-Wl,--disable-new-dtags,-rpath,{}", library.parent().unwrap().display())
}

fn client(library: &Path) -> Program {
    program("client").flags([library.display().to_string()])
}

fn opener() -> Program {
    program("opener").flags(["-ldl"])
}

/// Runs a program that opens `range` and marks `mark` in it.
#[track_caller]
fn assert_recorded(scratch: &Scratch, run: Run) {
    let output = run.via(WayIn::Launcher).without_simgpu().ok();
    assert_eq!(output.stdout, "", "{output:?}");
    for loader_says in ["ld.so", "no version information"] {
        assert!(!output.stderr.contains(loader_says), "{output:?}");
    }
    assert_eq!(scratch.trace().column::<String>("SELECT name FROM ranges"), ["range"], "{output:?}");
    assert_eq!(scratch.trace().column::<String>("SELECT name FROM marks"), ["mark"]);
    fs::remove_file(scratch.join("trace.db")).unwrap();
}

#[track_caller]
fn assert_reaches_amd(run: Run) {
    assert_eq!(run.without_simgpu().ok().stdout, "AMD's library got range\nAMD's library got mark\n");
}

#[test]
fn a_linked_program_is_recorded_with_and_without_amds_library() {
    let scratch = Scratch::new();
    for library in SONAMES.map(amd) {
        let without = client(&library).build();
        assert_eq!(scratch.run(&without).output().code(), 127, "its library is not to be found");
        assert_recorded(&scratch, scratch.run(&without));

        let with = client(&library).flags([rpath(&library)]).build();
        assert_reaches_amd(scratch.run(&with));
        assert_recorded(&scratch, scratch.run(&with));
    }
}

#[test]
fn dlopen_by_name_is_recorded_with_and_without_amds_library() {
    let (scratch, opener) = (Scratch::new(), opener().build());
    for soname in SONAMES {
        assert_recorded(&scratch, scratch.run(&opener).arg(soname));

        let library = amd(soname);
        let with = || scratch.run(&opener).arg(soname).env("LD_LIBRARY_PATH", library.parent().unwrap());
        assert_reaches_amd(with());
        assert_recorded(&scratch, with());
    }
}

#[test]
fn dlopen_by_path_is_recorded() {
    let (scratch, opener) = (Scratch::new(), opener().build());
    let versioned =
        ["libroctx64.so.4.1.60304", "libroctx64-0a1b2c3d.so.4", "librocprofiler-sdk-roctx.so.1.0.0"];
    for name in SONAMES.into_iter().chain(versioned) {
        fs::copy(amd(SONAMES[0]), scratch.join(name)).unwrap();
        assert_reaches_amd(scratch.run(&opener).arg(scratch.join(name)));
        assert_recorded(&scratch, scratch.run(&opener).arg(scratch.join(name)));
    }
    assert_recorded(&scratch, scratch.run(&opener).arg("./libroctx64.so"));
}

#[test]
fn dlopen_of_anything_else_is_unchanged() {
    let (scratch, opener) = (Scratch::new(), opener().build());
    for name in ["libroctx64_plugin.so", "libroctx64.so.bak", "my-libroctx64.so"] {
        fs::copy(amd(SONAMES[0]), scratch.join(name)).unwrap();
        assert_reaches_amd(scratch.run(&opener).arg(scratch.join(name)).via(WayIn::Launcher));
    }

    let missing = || scratch.run(&opener).arg(scratch.join("nowhere/libroctx64.so.4"));
    let (plain, traced) = (missing().output(), missing().via(WayIn::Launcher).output());
    assert_eq!((traced.code(), traced.stdout), (3, plain.stdout));
}

#[test]
fn dlopen_still_searches_the_callers_runpath_and_origin() {
    let scratch = Scratch::new();
    fs::create_dir(scratch.join("plugins")).unwrap();
    fs::copy(amd(SONAMES[0]), scratch.join("plugins/libother.so")).unwrap();
    let opener = opener().flags(["-Wl,--enable-new-dtags,-rpath,$ORIGIN/plugins"]).build();
    // Not `fs::copy`: another test's fork could inherit the open file, which then cannot be run.
    scratch.run("cp").arg(opener).arg("opener").ok();
    for name in ["libother.so", "$ORIGIN/plugins/libother.so"] {
        assert_reaches_amd(scratch.run(scratch.join("opener")).arg(name).via(WayIn::Launcher));
    }
}

/// A wheel's extension module: opened late and locally, with its own copy of the library beside it.
#[test]
fn a_plugin_with_a_bundled_library_is_recorded() {
    let (scratch, opener, bundled) = (Scratch::new(), opener().build(), amd("libroctx64.so"));
    let plugin = client(&bundled).flags([rpath(&bundled)]).shared("libplugin.so").build();
    assert_reaches_amd(scratch.run(&opener).arg(&plugin));
    assert_recorded(&scratch, scratch.run(&opener).arg(&plugin));
    assert_recorded(&scratch, scratch.run(&opener).arg(&plugin).arg("deep"));
}

#[test]
fn the_users_own_preload_of_amds_library_does_not_win() {
    let (scratch, library) = (Scratch::new(), amd(SONAMES[0]));
    assert_recorded(&scratch, scratch.run(client(&library).build()).preload(&library));
}

#[test]
fn a_program_linked_with_the_tracer_holds_one_copy() {
    let scratch = Scratch::new();
    let linked = program("client").linked().build();
    assert_recorded(&scratch, scratch.run(&linked));

    let loaded = scratch.run("env").arg("LD_TRACE_LOADED_OBJECTS=1").arg(&linked).via(WayIn::Launcher).ok();
    assert_eq!(
        loaded.stdout.lines().filter(|line| line.contains("libroctx_rtl.so")).count(),
        1,
        "{loaded:?}"
    );
}

#[test]
#[ignore = "needs libasan"]
fn a_program_with_address_sanitizer_is_recorded() {
    let scratch = Scratch::new();
    let opener = opener().flags(["-fsanitize=address"]).build();
    let run = scratch.run(&opener).arg(amd(SONAMES[0])).env("ASAN_OPTIONS", "detect_leaks=0");
    assert_recorded(&scratch, run);
}

#[test]
#[ignore = "needs Python"]
fn ctypes_is_recorded() {
    let scratch = Scratch::new();
    let script = "import ctypes, sys; x = ctypes.CDLL(sys.argv[1]); \
                  x.roctxRangePushA(b'range'); x.roctxMarkA(b'mark'); x.roctxRangePop()";
    for library in ["libroctx64.so".into(), "librocprofiler-sdk-roctx.so".into(), amd(SONAMES[0])] {
        assert_recorded(&scratch, scratch.run(python()).args(["-c", script]).arg(library));
    }
}

/// They open the library by its path if there is a ROCm tree, and else by its name.
#[test]
#[ignore = "needs Python"]
fn amds_python_bindings_are_recorded() {
    let scratch = Scratch::new();
    let script = "from rocm.bindings import roctx as x; \
                  x.roctxRangePushA(b'range'); x.roctxMarkA(b'mark'); x.roctxRangePop()";
    let bindings = || scratch.run(python()).args(["-c", script]).env("ROCM_PATH", scratch.path());
    assert_recorded(&scratch, bindings());

    fs::create_dir(scratch.join("lib")).unwrap();
    fs::copy(amd(SONAMES[0]), scratch.join("lib/libroctx64.so")).unwrap();
    assert_reaches_amd(bindings());
    assert_recorded(&scratch, bindings());
}
