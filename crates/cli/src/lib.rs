//! The rtl command.
