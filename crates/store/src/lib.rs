//! The SQLite trace file: its schema, its writer and its readers.
//!
//! The tables are private and compact; the views are the public interface. Within one process, the
//! rows of each event table are contiguous and their ids ascend with host time.

#![forbid(unsafe_code)]

mod amendment;
mod copier;
mod identify;
mod kernel_name;
mod names;
mod pages;
mod queries;
mod reader;
pub mod replay;
mod schema;
pub mod temporary;
mod text;
mod writer;

pub use amendment::Amendment;
pub use copier::{Copier, Stage};
pub use identify::{Content, SQLITE_MAGIC, identify};
pub use kernel_name::KernelName;
pub use names::Launch;
pub use reader::Trace;
pub use schema::rows::*;
pub use schema::{Column, Declaration, Id, Kind, Role, Table, Timed};
pub use text::{printable, text_from_bytes};
pub use writer::Writer;

/// SQLite's `application_id` of a trace: `RTLT`.
pub const APPLICATION_ID: i32 = 0x5254_4c54;

/// SQLite's `user_version`: the version of the tables.
pub const FORMAT_VERSION: i32 = 2;
