//! Installing with pip as a user does, from a copy of the repository that is then removed.

use std::fs;
use std::time::Duration;

use rtl_testkit::{Program, Scratch, library_dir, python, root};

use crate::program;

#[test]
#[ignore = "needs ROCm, git, PyPI and minutes"]
fn pip_installs_what_needs_no_checkout() {
    let scratch = Scratch::new();
    let snapshot = "git init -q checkout && cd checkout && git --work-tree \"$0\" add --all &&
                    git -c user.name=test -c user.email= commit -qm snapshot && git reset -q --hard";
    scratch.run("sh").args(["-c", snapshot]).arg(root()).ok();
    let pip = |folder: &str| {
        let pip = scratch.run(scratch.join(folder).join("bin/pip")).without_simgpu();
        // The builds share their dependencies, and optimising would only make this test longer.
        let pip = pip.env("CARGO_TARGET_DIR", library_dir().join("../../pip"));
        let pip = pip.env("CARGO_PROFILE_RELEASE_OPT_LEVEL", "0");
        pip.arg("--no-cache-dir").timeout(Duration::from_secs(1800))
    };
    let folders = ["by-wheel", "by-git"];
    for folder in folders {
        scratch.run(python()).args(["-m", "venv", folder]).ok();
    }
    pip("by-wheel").args(["wheel", "./checkout"]).ok();
    let wheel = format!("roctx_rtl-{}-py3-none-linux_x86_64.whl", env!("CARGO_PKG_VERSION"));
    pip("by-wheel").args(["install", "--no-index", &wheel]).ok();
    pip("by-git").args(["install", &format!("git+file://{}", scratch.join("checkout").display())]).ok();
    fs::remove_dir_all(scratch.join("checkout")).unwrap();

    let example = Program::new("examples/selective_region.hip").linked().build();
    let gpu = Program::new("tests/python/programs/gpu.hip").shared("libgpu.so").build();
    for folder in folders.map(|folder| scratch.join(folder)) {
        let rtl = scratch.run(folder.join("bin/rtl")).env("XDG_CACHE_HOME", &folder);
        rtl.args(["trace", "-r", "Region2,Region3", "--"]).arg(&example).ok();
        let kernels = scratch.trace().column::<String>("SELECT DISTINCT name FROM kernels ORDER BY name");
        assert_eq!(kernels, ["kernel_C", "kernel_E"]);

        let script = scratch.run(folder.join("bin/python")).arg(program("launch.py")).arg(&gpu);
        script.env("RTL_SELECTED_REGIONS", "chosen").ok();
        assert_eq!(scratch.trace().letters(), "B");

        let is_typed = "import importlib.resources as r; assert (r.files('roctx') / 'py.typed').is_file()";
        scratch.run(folder.join("bin/python")).args(["-c", is_typed]).ok();
    }
}
