//! The event rows, from their columns in the tables' order.

use rtl_store::{Call, Id, Kernel, Mark, MemoryCopy, Range, Table};

pub const MAX_COLUMNS: usize = 12;

pub trait Record: Table {
    /// The first column is the id's, and is not used. None if a column is NULL that must not be.
    fn from_columns(id: Id, columns: [Option<i64>; MAX_COLUMNS]) -> Option<Self>;
    fn thread_and_time(&self) -> (Id, i64);
}

trait Column: Sized {
    fn from_value(value: Option<i64>) -> Option<Self>;
}

impl Column for i64 {
    fn from_value(value: Option<i64>) -> Option<Self> {
        value
    }
}

impl Column for bool {
    fn from_value(value: Option<i64>) -> Option<Self> {
        value.map(|value| value != 0)
    }
}

impl Column for Option<i64> {
    fn from_value(value: Option<i64>) -> Option<Self> {
        Some(value)
    }
}

macro_rules! records {
    ($($row:ident at $time:ident { $($field:ident)* })*) => {$(
        impl Record for $row {
            #[inline]
            fn from_columns(id: Id, [_, $($field,)* ..]: [Option<i64>; MAX_COLUMNS]) -> Option<Self> {
                Some(Self { id, $($field: Column::from_value($field)?),* })
            }

            fn thread_and_time(&self) -> (Id, i64) {
                (self.thread_id, self.$time)
            }
        }
    )*};
}

records! {
    Range at start_ns { thread_id name_id parent_id cross_thread start_ns end_ns unclosed }
    Mark at time_ns { thread_id name_id time_ns }
    Call at start_ns { thread_id domain_id name_id args_id stream_id start_ns end_ns range_id }
    Kernel at launch_ns { thread_id queue_id shape_id launch_ns start_ns end_ns range_id cross_thread call_id }
    MemoryCopy at launch_ns {
        thread_id kind_id bytes source destination gpu_id launch_ns start_ns end_ns range_id call_id
    }
}
