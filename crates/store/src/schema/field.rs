//! The Rust types that a column can have.

use rusqlite::{Result, Statement, ToSql};

use crate::pages::{Integers, Record};

pub(crate) trait Field: Sized + ToSql {
    const SQL_TYPE: &'static str;
    /// As SQL, its value in a file that is older than the column.
    const DEFAULT: &'static str;

    fn encode(&self, record: &mut Record);
    /// None if the type cannot hold `value`, which is an integer or NULL.
    fn from_integer(value: Option<i64>) -> Option<Self>;

    /// Takes the next column.
    #[inline(always)]
    fn decode(columns: &mut Integers) -> Option<Self> {
        Self::from_integer(columns.next_or((Self::DEFAULT != "NULL").then_some(0))?)
    }

    fn bind(&self, statement: &mut Statement, parameter: usize) -> Result<()> {
        statement.raw_bind_parameter(parameter, self)
    }
}

macro_rules! fields {
    ($($type:ty: $sql:literal, $default:literal, $encode:expr, $convert:expr;)*) => {$(
        impl Field for $type {
            const SQL_TYPE: &'static str = concat!($sql, " NOT NULL");
            const DEFAULT: &'static str = $default;

            #[inline(always)]
            fn encode(&self, record: &mut Record) {
                let encode: fn(&mut Record, &Self) = $encode;
                encode(record, self);
            }

            #[inline(always)]
            fn from_integer(value: Option<i64>) -> Option<Self> {
                value.and_then($convert)
            }
        }

        impl Field for Option<$type> {
            const SQL_TYPE: &'static str = $sql;
            const DEFAULT: &'static str = "NULL";

            #[inline(always)]
            fn encode(&self, record: &mut Record) {
                match self {
                    Some(value) => value.encode(record),
                    None => record.null(),
                }
            }

            #[inline(always)]
            fn from_integer(value: Option<i64>) -> Option<Self> {
                if value.is_some() { <$type>::from_integer(value).map(Some) } else { Some(None) }
            }

            /// A parameter is NULL until it is bound, so a column that is not used costs no call.
            fn bind(&self, statement: &mut Statement, parameter: usize) -> Result<()> {
                self.as_ref().map_or(Ok(()), |value| value.bind(statement, parameter))
            }
        }
    )*};
}

fields! {
    i64: "INTEGER", "0", |record, &value| record.integer(value), Some;
    u32: "INTEGER", "0", |record, &value| record.integer(value.into()), |value| value.try_into().ok();
    bool: "INTEGER", "0", |record, &value| record.integer(value.into()), |value| Some(value != 0);
    // SQLite stores a whole number in such a column as an integer.
    f64: "NUMERIC", "0", |record, &value| record.number(value), |value| Some(value as f64);
    String: "TEXT", "''", |record, value| record.text(value), |_| None;
}
