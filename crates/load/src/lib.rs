//! Turns the files given to a reader into one trace.
