//! The library as a C program meets it: headers, symbols, return values, idleness and loading.

mod calls;
mod headers;
mod idle;
mod loading;

use rtl_testkit::Program;

fn program(source: &str) -> Program {
    Program::new(format!("tests/abi/programs/{source}"))
}
