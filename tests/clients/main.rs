//! Real programs, from Debian's packages, on simgpu. Each trace is compared with simgpu's log.

#[allow(dead_code, reason = "the interceptor's tests use the rest")]
#[path = "../interceptor/truth.rs"]
mod truth;

mod slow {
    mod llama;
    mod openmp;
    mod rccl;
}

use std::path::PathBuf;
use std::time::Duration;

use rtl_testkit::library_dir;

/// These programs load code objects of several hundred megabytes.
const PATIENCE: Duration = Duration::from_secs(900);

/// The `usr` folder of what `scripts/unpack-rocm` has unpacked under this name.
fn unpacked(name: &str) -> PathBuf {
    let tree = library_dir().join("../../rocm").join(name);
    assert!(tree.join("unpacked").exists(), "run `scripts/unpack-rocm {name}` first");
    tree.canonicalize().unwrap().join("usr")
}
