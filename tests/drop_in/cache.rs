//! Where `rtl trace` unpacks its libraries.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use rtl_testkit::{Run, Scratch, WayIn, library, simgpu_library};

/// Has `cache`, `home/.cache` and `tmp` to choose from, and prints `LD_PRELOAD`.
fn traced(scratch: &Scratch) -> Run<'_> {
    let folders = [("XDG_CACHE_HOME", "cache"), ("HOME", "home"), ("TMPDIR", "tmp")];
    for (_, folder) in folders {
        fs::create_dir_all(scratch.join(folder)).unwrap();
        fs::set_permissions(scratch.join(folder), Permissions::from_mode(0o755)).unwrap();
    }
    let run = scratch.run("printenv").arg("LD_PRELOAD").via(WayIn::Launcher);
    run.envs(folders.map(|(variable, folder)| (variable, scratch.join(folder))))
}

fn scratch() -> Scratch {
    let scratch = Scratch::new();
    // Whatever the umask is.
    for folder in scratch.path().ancestors().take(2) {
        fs::set_permissions(folder, Permissions::from_mode(0o755)).unwrap();
    }
    scratch
}

fn tracer(run: Run) -> PathBuf {
    let output = run.ok();
    assert!(!output.stderr.contains("ld.so"), "{output:?}");
    output.stdout.split(':').next().unwrap().into()
}

fn cache_of(tracer: &Path) -> &Path {
    tracer.ancestors().nth(2).unwrap()
}

fn is_the_library(path: &Path) -> bool {
    fs::read(path).unwrap() == fs::read(library()).unwrap()
}

#[test]
fn the_libraries_are_unpacked_once_for_their_owner_alone() {
    let scratch = scratch();
    let first = tracer(traced(&scratch));
    assert!(first.starts_with(scratch.join("cache")) && is_the_library(&first), "{first:?}");
    assert_eq!(fs::metadata(cache_of(&first)).unwrap().mode() & 0o777, 0o700);

    let inode = fs::metadata(&first).unwrap().ino();
    assert_eq!(fs::metadata(tracer(traced(&scratch))).unwrap().ino(), inode);
}

#[test]
fn the_users_preloads_are_kept() {
    let preloads = traced(&scratch()).ok().stdout;
    assert!(preloads.ends_with(&format!(":{}\n", simgpu_library().display())), "{preloads}");
}

#[test]
fn ranks_that_start_together_share_one_copy() {
    let scratch = scratch();
    let start = |rank| traced(&scratch).env("RTL_OUTPUT", format!("{rank}.db")).spawn();
    let lists = [0, 1, 2, 3].map(start).map(|rank| rank.wait().ok());
    assert!(lists.iter().all(|it| it.stdout == lists[0].stdout && !it.stderr.contains("ld.so")), "{lists:?}");
}

#[test]
fn damaged_missing_and_linked_files_are_replaced() {
    let scratch = scratch();
    let path = tracer(traced(&scratch));
    let (missing, linked) = (path.with_file_name("libroctx64.so"), path.with_file_name("libroctx64.so.4"));
    fs::write(&path, "half a library").unwrap();
    fs::remove_file(&missing).unwrap();
    fs::remove_file(&linked).unwrap();
    fs::write(scratch.join("precious"), "precious").unwrap();
    symlink(scratch.join("precious"), &linked).unwrap();

    assert_eq!(tracer(traced(&scratch)), path);
    assert!(is_the_library(&path) && missing.exists() && !linked.is_symlink());
    assert_eq!(fs::read_to_string(scratch.join("precious")).unwrap(), "precious");
}

#[test]
fn a_cache_that_is_a_link_or_open_to_others_is_passed_over() {
    let scratch = scratch();
    let first = tracer(traced(&scratch));
    fs::rename(cache_of(&first), scratch.join("elsewhere")).unwrap();
    symlink(scratch.join("elsewhere"), cache_of(&first)).unwrap();
    let second = tracer(traced(&scratch));
    assert!(second.starts_with(scratch.join("home/.cache")), "{second:?}");

    fs::set_permissions(cache_of(&second), Permissions::from_mode(0o777)).unwrap();
    assert!(tracer(traced(&scratch)).starts_with(scratch.join("tmp")));
}

#[test]
fn a_place_that_cannot_serve_is_passed_over() {
    let scratch = scratch();
    fs::write(scratch.join("file"), "").unwrap();
    fs::create_dir(scratch.join("open")).unwrap();
    fs::set_permissions(scratch.join("open"), Permissions::from_mode(0o777)).unwrap();
    for (cache, home) in
        [("a space", "file"), ("a:colon", "open"), ("$LIB", "missing"), ("file/cache", "file")]
    {
        let run = traced(&scratch).env("XDG_CACHE_HOME", scratch.join(cache)).env("HOME", scratch.join(home));
        assert!(tracer(run).starts_with(scratch.join("tmp")), "{cache} and {home}");
    }
}

mod slow {
    use super::{scratch, traced, tracer};

    #[test]
    #[ignore = "needs user and mount namespaces"]
    fn noexec_and_read_only_mounts_are_passed_over() {
        let scratch = scratch();
        let mount =
            "mount -t tmpfs -o noexec none cache && mount -t tmpfs -o ro,mode=755 none home && \"$@\"";
        let run = traced(&scratch).without_simgpu().under(["unshare", "-rm", "sh", "-c", mount, "sh"]);
        assert!(tracer(run).starts_with(scratch.join("tmp")));
    }
}
