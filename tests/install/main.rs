//! `rtl install`, builds against its prefix, and `cargo install`.

mod slow;

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use rtl_testkit::{Output, Program, Run, Scratch, WayIn, library, root};

const AS_AMD: &str = "--as-rocprofiler-sdk-roctx";

fn install<'a>(scratch: &'a Scratch, prefix: &str) -> Run<'a> {
    scratch.rtl(["install", "--prefix", prefix]).without_simgpu()
}

fn tool<'a>(scratch: &'a Scratch, words: &[&str]) -> Run<'a> {
    scratch.run(words[0]).args(&words[1..]).without_simgpu()
}

fn sources() -> PathBuf {
    root().join("tests/install/programs")
}

/// Relative to `folder`, sorted.
fn files_in(scratch: &Scratch, folder: &Path) -> Vec<String> {
    let found = tool(scratch, &["find"]).arg(folder).args(["!", "-type", "d", "-printf", "%P\n"]).ok();
    sorted_lines(&found)
}

fn sorted_lines(output: &Output) -> Vec<String> {
    let mut lines: Vec<_> = output.stdout.lines().map(String::from).collect();
    lines.sort();
    lines
}

fn plant(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

#[track_caller]
fn assert_traces_itself(scratch: &Scratch, program: &str) {
    let run = || scratch.run(scratch.join(program)).without_simgpu();
    let loaded = run().env("LD_TRACE_LOADED_OBJECTS", "1").ok().stdout;
    assert!(loaded.contains(&format!("libroctx_rtl.so => {}", scratch.path().display())), "{loaded}");
    run().via(WayIn::Linked).ok();
    assert_eq!(scratch.trace().count("ranges WHERE name = 'outer'"), 1);
    fs::remove_file(scratch.join("trace.db")).unwrap();
}

#[test]
fn it_lists_what_it_wrote_which_includes_every_header() {
    let scratch = Scratch::new();
    let output = install(&scratch, "prefix").ok();
    let written = files_in(&scratch, &scratch.join("prefix"));
    let paths: Vec<_> =
        written.iter().map(|it| format!("{}/prefix/{it}", scratch.path().display())).collect();
    assert_eq!((sorted_lines(&output), output.stderr.as_str()), (paths, ""));

    assert!(fs::read(scratch.join("prefix/lib/libroctx_rtl.so")).unwrap() == fs::read(library()).unwrap());
    let headers = files_in(&scratch, &root().join("include"));
    assert_eq!(files_in(&scratch, &scratch.join("prefix/include/roctx_rtl")), headers);
    assert!(headers.iter().all(|header| written.contains(&format!("include/{header}"))));
    assert!(!scratch.join("prefix/lib/cmake/rocprofiler-sdk-roctx").exists(), "only on request");
}

#[test]
fn installing_again_replaces_our_files_without_writing_into_them() {
    let scratch = Scratch::new();
    let first = install(&scratch, "prefix").arg(AS_AMD).ok();
    let library = scratch.join("prefix/lib/libroctx_rtl.so");
    let in_use = fs::File::open(&library).unwrap();

    let second = install(&scratch, "prefix").arg(AS_AMD).ok();
    assert_eq!((second.stdout, second.stderr.as_str()), (first.stdout, ""));
    assert_ne!(in_use.metadata().unwrap().ino(), fs::metadata(&library).unwrap().ino());
}

#[test]
fn other_users_can_read_it_and_a_tilde_means_home() {
    let scratch = Scratch::new();
    let under_umask = ["sh", "-c", "umask 022; exec \"$@\"", "sh"];
    install(&scratch, "~/local").env("HOME", scratch.path()).under(under_umask).ok();
    let mode = |path| fs::metadata(scratch.join(path)).unwrap().mode() & 0o777;
    assert_eq!([mode("local/lib/libroctx_rtl.so"), mode("local/include/roctx.h")], [0o755, 0o644]);
}

#[test]
fn amds_headers_are_kept() {
    let scratch = Scratch::new();
    let (header, link) =
        (scratch.join("rocm/include/roctracer/roctx.h"), scratch.join("rocm/include/roctx.h"));
    plant(&header, "AMD's");
    symlink("roctracer/roctx.h", &link).unwrap();

    let output = install(&scratch, "rocm").ok();
    let kept = |path: &Path| format!("rtl: kept {}, which belongs to another package", path.display());
    assert_eq!(output.messages(), [kept(&link), kept(&header)]);
    assert!(link.is_symlink() && fs::read_to_string(&link).unwrap() == "AMD's");
    assert!(scratch.join("rocm/include/roctx_rtl/roctx.h").exists());
}

#[test]
fn amds_cmake_package_in_the_way_stops_everything() {
    let scratch = Scratch::new();
    let config = "lib/cmake/rocprofiler-sdk-roctx/rocprofiler-sdk-roctx-config.cmake";
    plant(&scratch.join("rocm").join(config), "AMD's");

    let output = install(&scratch, "rocm").arg(AS_AMD).output();
    assert!(output.code() == 1 && output.stderr.contains(config), "{output:?}");
    assert_eq!(files_in(&scratch, &scratch.join("rocm")), [config]);
}

#[test]
fn a_prefix_that_cannot_be_written_is_named() {
    let scratch = Scratch::new();
    plant(&scratch.join("file"), "");
    let output = install(&scratch, "file").output();
    assert!(
        output.code() == 1 && output.stderr.contains("file/lib/libroctx_rtl.so: Not a dir"),
        "{output:?}"
    );
}

#[test]
fn a_plain_command_line_builds_against_the_prefix() {
    let scratch = Scratch::new();
    install(&scratch, "prefix").ok();
    let flags = ["-Iprefix/include", "-Lprefix/lib", "-lroctx_rtl", "-Wl,-rpath,$ORIGIN/prefix/lib"];
    tool(&scratch, &["cc"]).arg(sources().join("amd_style.c")).args(flags).ok();
    assert_traces_itself(&scratch, "a.out");
}

#[test]
#[ignore = "needs CMake"]
fn cmake_projects_build_against_a_moved_prefix() {
    let scratch = Scratch::new();
    install(&scratch, "staging").arg(AS_AMD).ok();
    fs::rename(scratch.join("staging"), scratch.join("my prefix")).unwrap();
    let cmake = tool(&scratch, &["cmake", "-B", "build", "-S"]).arg(sources());
    cmake.env("CMAKE_PREFIX_PATH", scratch.join("my prefix")).ok();
    tool(&scratch, &["cmake", "--build", "build"]).ok();
    assert_traces_itself(&scratch, "build/guards");
    assert_traces_itself(&scratch, "build/amd_style");
}

#[test]
#[ignore = "needs CMake"]
fn cmake_projects_build_where_lib_is_a_link() {
    for (prefix, lib) in [("root/usr", "root/usr/lib"), ("root", "disk/libraries")] {
        let scratch = Scratch::new();
        fs::create_dir_all(scratch.join("root")).unwrap();
        fs::create_dir_all(scratch.join(lib)).unwrap();
        symlink(scratch.join(lib), scratch.join("root/lib")).unwrap();
        install(&scratch, prefix).arg(AS_AMD).ok();
        let cmake = tool(&scratch, &["cmake", "-B", "build", "-S"]).arg(sources());
        cmake.env("CMAKE_PREFIX_PATH", scratch.join("root")).ok();
        tool(&scratch, &["cmake", "--build", "build"]).ok();
    }
}

#[test]
#[ignore = "needs pkg-config"]
fn pkg_config_finds_our_headers_beside_amds() {
    let scratch = Scratch::new();
    plant(&scratch.join("prefix/include/rocprofiler-sdk-roctx/roctx.h"), "#error AMD's");
    install(&scratch, "prefix").ok();
    let build = "cc \"$0\" $(pkg-config --cflags --libs 'roctx_rtl >= 0.1')";
    let build = tool(&scratch, &["sh", "-c", build]).arg(sources().join("amd_style.c"));
    build.env("PKG_CONFIG_PATH", scratch.join("prefix/lib/pkgconfig")).ok();
    assert_traces_itself(&scratch, "a.out");
}

#[test]
#[ignore = "needs bash"]
fn bash_completes_subcommands_flags_and_values() {
    let scratch = Scratch::new();
    install(&scratch, ".").ok();
    let complete = |line: &str| {
        let script = ". share/bash-completion/completions/rtl; COMP_WORDS=($0); \
                      COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _rtl rtl ${COMP_WORDS[-1]} ${COMP_WORDS[-2]}; \
                      echo ${COMPREPLY[@]}";
        tool(&scratch, &["bash", "-c", script, line]).ok().stdout
    };
    assert_eq!([complete("rtl sum"), complete("rtl trace --slow")], ["summary\n", "--slower-than\n"]);

    // The folder `share` is there to be offered.
    for (line, offered) in [
        ("rtl trace --mode s", "standard"),
        ("rtl trace --domains s", "scratch_memory"),
        ("rtl trace --frameworks to", "torch torch-ops"),
        ("rtl trace --pause-style c", "count"),
        ("rtl summary --region-scope t", "thread"),
        ("rtl convert --format p", "perfetto pftrace parquet pprof"),
        ("rtl regions --by r", "rank"),
        ("rtl trace --regions s", "s"),
        ("rtl diff --fail-over s", "s"),
        ("rtl trace --output s", "share"),
        ("rtl trace --preset s", "share"),
    ] {
        assert_eq!(complete(line).trim_end(), offered, "{line}");
    }
}

#[test]
#[ignore = "needs man"]
fn man_shows_the_command_and_its_subcommands() {
    let scratch = Scratch::new();
    install(&scratch, ".").ok();
    for (page, word) in [("rtl", "rtl-trace(1)"), ("rtl-trace", "--regions")] {
        let shown = tool(&scratch, &["man", "-M", "share/man", page]).env("LC_ALL", "C").ok();
        assert!(shown.stdout.contains(word), "{shown:?}");
    }
}

#[test]
#[ignore = "needs a C++ compiler"]
fn scope_guards_survive_exceptions_and_moves() {
    let strict = ["-std=c++11", "-Wall", "-Wextra", "-Wpedantic", "-Werror"];
    let guards = Program::new("tests/install/programs/guards.cpp").linked().flags(strict).build();
    let scratch = Scratch::new();
    let output = scratch.run(guards).via(WayIn::Linked).without_simgpu().ok();
    assert!(!output.stderr.contains("roctxRange"), "no call was a mistake: {output:?}");

    let open_at_each_mark = scratch.trace().column::<String>(
        "SELECT m.name || ': ' || group_concat(r.name, ' ' ORDER BY r.start_ns) FROM marks m
         JOIN ranges r ON m.time_ns BETWEEN r.start_ns AND r.end_ns GROUP BY m.id ORDER BY m.time_ns",
    );
    let expected = ["resumed: outer thrown", "caught: outer", "worker: outer moved", "joined: outer"];
    assert_eq!(open_at_each_mark, expected);
    assert_eq!(scratch.trace().count("ranges WHERE unclosed"), 0);
}
