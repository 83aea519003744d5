//! What ties a row type to its table.

use rusqlite::{Result, Row, Statement};

/// A row's key.
pub type Id = i64;

/// A row of one of the private tables. Every table's first column is its integer key.
pub trait Table: Sized + 'static {
    const NAME: &'static str;
    /// Each column's name and SQL declaration.
    const COLUMNS: &'static [(&'static str, &'static str)];

    fn id(&self) -> Id;
    fn read(row: &Row) -> Result<Self>;
    /// Binds the columns to the parameters that follow the first `skip`.
    fn bind(&self, statement: &mut Statement, skip: usize) -> Result<()>;
}

/// A Rust type that a column can have.
pub(crate) trait Column {
    const DECLARATION: &'static str;
}

macro_rules! columns {
    ($sql:literal: $($rust:ty),*) => {$(
        impl Column for $rust {
            const DECLARATION: &'static str = concat!($sql, " NOT NULL");
        }
        impl Column for Option<$rust> {
            const DECLARATION: &'static str = $sql;
        }
    )*};
}
columns!("INTEGER": i64, u32, bool);
columns!("TEXT": String);

pub(crate) fn create_statement<T: Table>() -> String {
    let rest = T::COLUMNS[1..].iter().map(|(name, declaration)| format!(", {name} {declaration}"));
    format!("CREATE TABLE {} (id INTEGER PRIMARY KEY{});", T::NAME, rest.collect::<String>())
}

pub(crate) fn column_list<T: Table>() -> String {
    T::COLUMNS.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ")
}

/// Declares the row types, their tables, and `create_tables`.
macro_rules! tables {
    ($(
        $(#[$meta:meta])*
        struct $row:ident in $table:literal { $($(#[$doc:meta])* $field:ident: $type:ty,)* }
    )*) => {
        $(
            $(#[$meta])*
            #[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
            pub struct $row {
                pub id: Id,
                $($(#[$doc])* pub $field: $type,)*
            }

            impl Table for $row {
                const NAME: &'static str = $table;
                const COLUMNS: &'static [(&'static str, &'static str)] =
                    &[("id", ""), $((stringify!($field), <$type as Column>::DECLARATION)),*];

                fn id(&self) -> Id {
                    self.id
                }

                fn read(row: &rusqlite::Row) -> rusqlite::Result<Self> {
                    let mut column = 0;
                    Ok(Self { id: row.get(0)?, $($field: { column += 1; row.get(column)? }),* })
                }

                fn bind(&self, statement: &mut rusqlite::Statement, skip: usize) -> rusqlite::Result<()> {
                    let mut parameter = skip + 1;
                    statement.raw_bind_parameter(parameter, self.id)?;
                    $(
                        parameter += 1;
                        statement.raw_bind_parameter(parameter, &self.$field)?;
                    )*
                    Ok(())
                }
            }
        )*

        pub(crate) fn create_tables() -> String {
            [$(create_statement::<$row>()),*].join("\n")
        }
    };
}
pub(crate) use tables;
