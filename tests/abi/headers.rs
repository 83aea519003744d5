//! Sources that were written for AMD's headers compile unchanged, with warnings as errors.

use rtl_testkit::Scratch;

use crate::program;

fn builds_and_runs_with_each_header(source: &str, standard: &str) {
    for header in ["roctx.h", "roctracer/roctx.h", "rocprofiler-sdk-roctx/roctx.h"] {
        let header = format!("-DHEADER=<{header}>");
        let flags = [standard, &header, "-Wall", "-Wextra", "-Wundef", "-pedantic", "-Werror"];
        Scratch::new().run(program(source).linked().flags(flags).build()).ok();
    }
}

#[test]
fn as_c99() {
    builds_and_runs_with_each_header("client.c", "-std=c99");
}

#[test]
#[ignore = "needs a C++ compiler"]
fn as_cpp11() {
    builds_and_runs_with_each_header("client.cpp", "-std=c++11");
}
