//! The libraries that `rtl` puts into a program.

pub struct Libraries;
