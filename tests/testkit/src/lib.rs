//! Builds and runs the programs that the tests trace.
