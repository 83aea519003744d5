//! What was written stays readable: by later releases, and after a crash of the node.

mod flushing;
mod formats;
