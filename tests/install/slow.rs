//! Installing `rtl` as a user does, from a copy of the repository that is then removed.

use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs};

use rtl_testkit::{Program, Scratch, root};

use crate::tool;

#[test]
#[ignore = "needs ROCm, git and minutes"]
fn cargo_installs_an_rtl_that_needs_no_checkout() {
    let scratch = Scratch::new();
    let copy = "mkdir checkout && git -C \"$0\" ls-files -z --cached --others --exclude-standard |
                tar -C \"$0\" --null --ignore-failed-read -T - -c | tar -C checkout -x && cd checkout &&
                git init -q && git add . && git -c user.name=test -c user.email= commit -qm test";
    tool(&scratch, &["sh", "-c", copy]).arg(root()).ok();

    // Cargo keeps its own clone in its home, which must go too. The downloaded crates are shared.
    let home = PathBuf::from(env::var_os("CARGO_HOME").expect("Cargo runs this test"));
    fs::create_dir(scratch.join("cargo")).unwrap();
    for name in ["registry", "config", "config.toml"].into_iter().filter(|name| home.join(name).exists()) {
        symlink(home.join(name), scratch.join("cargo").join(name)).unwrap();
    }

    let url = format!("file://{}", scratch.join("checkout").display());
    let ways: [(&str, &[&str]); 2] =
        [("by-git", &["--git", &url, "roctx-rtl"]), ("by-path", &["--path", "checkout"])];
    for (folder, source) in ways {
        let install = tool(&scratch, &["cargo", "install", "--locked", "--root", folder]).args(source);
        // The two share their dependencies, and optimising would only make this test longer.
        let install = install.args(["--target-dir", "build"]).env("CARGO_PROFILE_RELEASE_OPT_LEVEL", "0");
        install.env("CARGO_HOME", scratch.join("cargo")).timeout(Duration::from_secs(1800)).ok();
    }
    for folder in ["checkout", "build", "cargo"] {
        fs::remove_dir_all(scratch.join(folder)).unwrap();
    }

    for (folder, _) in ways {
        let rtl =
            || scratch.run(scratch.join(folder).join("bin/rtl")).env("XDG_CACHE_HOME", scratch.join(folder));
        let example = Program::new("examples/selective_region.hip").linked().build();
        rtl().args(["trace", "-r", "Region2,Region3", "--"]).arg(example).ok();
        let kernels = scratch.trace().column::<String>("SELECT DISTINCT name FROM kernels ORDER BY name");
        assert_eq!(kernels, ["kernel_C", "kernel_E"]);
        fs::remove_file(scratch.join("trace.db")).unwrap();

        rtl().args(["install", "--prefix", folder]).ok();
        assert!(scratch.join(folder).join("lib/libroctx_rtl.so").exists());
    }
}
