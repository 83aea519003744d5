//! The interceptor.

pub fn at_exit() {}

pub fn after_fork() {}
