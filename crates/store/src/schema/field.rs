//! The Rust types that a column can have.

use rusqlite::{Result, Statement, ToSql};

pub(crate) trait Field: Sized + ToSql {
    const SQL_TYPE: &'static str;
    /// As SQL, its value in a file that is older than the column.
    const DEFAULT: &'static str;

    /// None if the type cannot hold `value`, which is an integer or NULL.
    fn from_integer(value: Option<i64>) -> Option<Self>;

    fn bind(&self, statement: &mut Statement, parameter: usize) -> Result<()> {
        statement.raw_bind_parameter(parameter, self)
    }
}

macro_rules! fields {
    ($($type:ty: $sql:literal, $default:literal, $convert:expr;)*) => {$(
        impl Field for $type {
            const SQL_TYPE: &'static str = concat!($sql, " NOT NULL");
            const DEFAULT: &'static str = $default;

            #[inline]
            fn from_integer(value: Option<i64>) -> Option<Self> {
                value.and_then($convert)
            }
        }

        impl Field for Option<$type> {
            const SQL_TYPE: &'static str = $sql;
            const DEFAULT: &'static str = "NULL";

            #[inline]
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
    i64: "INTEGER", "0", Some;
    u32: "INTEGER", "0", |value| value.try_into().ok();
    bool: "INTEGER", "0", |value| Some(value != 0);
    // SQLite stores a whole number in such a column as an integer.
    f64: "NUMERIC", "0", |value| Some(value as f64);
    String: "TEXT", "''", |_| None;
}
