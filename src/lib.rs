//! The roctx library that is also the kernel tracer.
