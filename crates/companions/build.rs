//! Links the companions with the system's C compiler. Cargo cannot: they need sonames and symbol
//! versions, and the linker takes no named version beside the list of exports that rustc gives it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=src/freestanding.rs");
    println!("cargo::rerun-if-changed=../settings/src/domain.rs");
    let target = variable("TARGET");
    assert!(target == "x86_64-unknown-linux-gnu", "roctx-rtl needs x86-64 Linux with glibc, not {target}");

    stand_ins();
    from_crate("redirect", "redirect", &[], None);
    let versions = Some("../wrappers/src/versions.map".as_ref());
    from_crate("wrappers", "wrappers", &[], versions);
    from_crate("switches", "wrappers", &["--cfg=feature=\"switches-only\""], versions);
}

fn stand_ins() {
    let empty = write("empty.c", "");
    // The real tracer is not built yet, and only its soname is needed here.
    let tracer = "libroctx_rtl.so";
    run(link(tracer).arg(&empty));

    let stand_in = |soname| {
        let mut command = link(soname);
        command.args(["-nostdlib", "-Wl,--no-as-needed"]).arg(&empty).arg(out(tracer));
        command
    };
    // The loader warns about a client that asks for this version, unless the library defines it.
    let versions = write("roctx64.map", "ROCTX_4.1 {};");
    for soname in ["libroctx64.so.4", "libroctx64.so"] {
        run(stand_in(soname).args(version_script(&versions)));
    }
    for soname in
        ["librocprofiler-sdk-roctx.so.1", "librocprofiler-sdk-roctx.so.0", "librocprofiler-sdk-roctx.so"]
    {
        run(&mut stand_in(soname));
    }
}

/// Makes `librtl_NAME.so` of the crate in `folder`, which has no dependencies and no standard library.
fn from_crate(name: &str, folder: &str, flags: &[&str], versions: Option<&Path>) {
    println!("cargo::rerun-if-changed=../{folder}/src");
    let archive = out(&format!("{name}.a"));
    run(Command::new(variable("RUSTC"))
        .args(["--edition=2024", "--crate-type=staticlib", "--cfg=preloaded", "--crate-name", name])
        .args(flags)
        .args(["-Copt-level=2", "-Clto", "-Cpanic=abort", "-Cforce-unwind-tables", "-o"])
        .arg(&archive)
        .arg(format!("../{folder}/src/lib.rs")));
    run(link(&format!("librtl_{name}.so"))
        .args(versions.into_iter().flat_map(version_script))
        .args(["-Wl,--gc-sections,-z,defs,-z,now,--whole-archive"])
        .arg(&archive)
        .args(["-Wl,--no-whole-archive", "-ldl"]));
}

/// Links with whatever links the rest of the project.
fn link(soname: &str) -> Command {
    let mut command = Command::new(env::var_os("RUSTC_LINKER").unwrap_or("cc".into()));
    command.args(["-shared", "-fPIC", "-s", "-Wl,-z,noexecstack"]).arg(format!("-Wl,-soname,{soname}"));
    command.arg("-o").arg(out(soname));
    command
}

/// `-Wl,` would split the path at its commas.
fn version_script(path: &Path) -> [&Path; 4] {
    ["-Xlinker".as_ref(), "--version-script".as_ref(), "-Xlinker".as_ref(), path]
}

fn run(command: &mut Command) {
    let status = command.status().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(status.success(), "{command:?} failed");
}

fn write(name: &str, text: &str) -> PathBuf {
    let path = out(name);
    fs::write(&path, text).unwrap_or_else(|error| panic!("cannot write {}: {error}", path.display()));
    path
}

fn out(name: &str) -> PathBuf {
    PathBuf::from(variable("OUT_DIR")).join(name)
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|error| panic!("Cargo sets {name}: {error}"))
}
