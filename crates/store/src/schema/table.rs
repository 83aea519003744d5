//! What ties a row type to its table.

use rusqlite::{Result, Row, Statement};

use crate::Copier;
use crate::pages::{Integers, Record};

/// A row's key.
pub type Id = i64;

/// What [`crate::TABLES`] says of a table.
pub struct Declaration {
    pub name: &'static str,
    pub kind: Kind,
    /// The first is the id.
    pub columns: &'static [Column],
}

/// How the rows of a table get into a merged or filtered trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// By rules of the table's own.
    Special,
    /// When something links to them. Equal rows are usually stored once.
    Shared,
    /// With their owner, the row that the column after the id leads to.
    Owned,
    /// As [`Kind::Owned`], if they are selected. The owner is a thread, and all columns are integers.
    Event,
}

pub struct Column {
    pub name: &'static str,
    pub role: Role,
    pub(crate) sql_type: &'static str,
    pub(crate) default: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Plain,
    Time,
    /// The key of the table at this index of [`crate::TABLES`].
    Link(usize),
}

/// A row of one of the private tables.
pub trait Table: Sized + 'static {
    /// Its place in [`crate::TABLES`].
    const INDEX: usize;
    const NAME: &'static str;
    const KIND: Kind;
    const COLUMNS: &'static [Column];

    fn id(&self) -> Id;
    fn set_id(&mut self, id: Id);
    fn read(row: &Row) -> Result<Self>;
    /// Binds the columns to the parameters that follow the first `skip`, which must be NULL.
    fn bind(&self, statement: &mut Statement, skip: usize) -> Result<()>;
    /// Adds the columns after the id.
    fn encode(&self, record: &mut Record);
    /// None if a column cannot hold its value.
    fn decode(id: Id, columns: Integers) -> Option<Self>;
    /// The value of the first link or time: an owned row's owner, or a shared row's parent.
    fn first_link(&self) -> Option<Id>;
    /// Gives each link and time the value that it has in the trace that `copier` writes.
    fn translate(&mut self, copier: &mut Copier) -> anyhow::Result<()>;
}

/// A row of an event table.
pub trait Timed: Table + Copy {
    /// The thread, and when it acted.
    fn thread_and_time(&self) -> (Id, i64);
}

/// What may follow `=>` in a column's declaration: [`Time`], or a table.
pub(crate) trait Meaning {
    const ROLE: Role;

    /// None for a link to a row that is left out.
    fn translate(value: i64, copier: &mut Copier) -> anyhow::Result<Option<i64>>;
}

/// Nanoseconds on the trace's axis.
pub(crate) struct Time;

pub(crate) trait Visitor {
    fn visit<T: Table>(&mut self) -> anyhow::Result<()>;
}

macro_rules! role {
    () => {
        Role::Plain
    };
    ($meaning:ident) => {
        <$meaning as Meaning>::ROLE
    };
}

macro_rules! link_target {
    (Special, $row:ident) => {};
    (Shared, $row:ident) => {
        link_target!(by shared, $row);
    };
    ($owned:ident, $row:ident) => {
        link_target!(by kept, $row);
    };
    (by $method:ident, $row:ident) => {
        impl Meaning for $row {
            const ROLE: Role = Role::Link(Self::INDEX);

            fn translate(id: Id, copier: &mut Copier) -> anyhow::Result<Option<Id>> {
                copier.$method::<Self>(id)
            }
        }
    };
}

/// Declares the row types, `TABLES` and `visit_tables`.
macro_rules! tables {
    ($(
        $(#[$meta:meta])*
        struct $row:ident in $table:literal, $kind:ident $(at $time:ident)? {
            $($(#[$doc:meta])* $field:ident: $type:ty $(=> $meaning:ident)?,)*
        }
    )*) => {
        enum Index { $($row),* }

        /// Every table. A link leads to its own table or an earlier one.
        pub const TABLES: &[Declaration] =
            &[$(Declaration { name: $table, kind: Kind::$kind, columns: $row::COLUMNS }),*];

        pub(crate) fn visit_tables(visitor: &mut impl Visitor) -> anyhow::Result<()> {
            $(visitor.visit::<$row>()?;)*
            Ok(())
        }

        $(
            $(#[$meta])*
            #[derive(Clone, Debug, Default, PartialEq)]
            pub struct $row {
                pub id: Id,
                $($(#[$doc])* pub $field: $type,)*
            }

            link_target!($kind, $row);

            $(impl Timed for $row {
                #[inline]
                fn thread_and_time(&self) -> (Id, i64) {
                    (self.thread_id, self.$time)
                }
            })?

            impl Table for $row {
                const INDEX: usize = Index::$row as usize;
                const NAME: &'static str = $table;
                const KIND: Kind = Kind::$kind;
                const COLUMNS: &'static [Column] = &[
                    Column { name: "id", role: Role::Plain, sql_type: "INTEGER", default: "0" },
                    $(Column {
                        name: stringify!($field),
                        role: role!($($meaning)?),
                        sql_type: <$type as Field>::SQL_TYPE,
                        default: <$type as Field>::DEFAULT,
                    }),*
                ];

                fn id(&self) -> Id {
                    self.id
                }

                fn set_id(&mut self, id: Id) {
                    self.id = id;
                }

                fn read(row: &rusqlite::Row) -> rusqlite::Result<Self> {
                    let mut column = 0;
                    Ok(Self { id: row.get(0)?, $($field: { column += 1; row.get(column)? }),* })
                }

                fn bind(&self, statement: &mut rusqlite::Statement, skip: usize) -> rusqlite::Result<()> {
                    let mut parameter = skip + 1;
                    self.id.bind(statement, parameter)?;
                    $(
                        parameter += 1;
                        self.$field.bind(statement, parameter)?;
                    )*
                    Ok(())
                }

                #[inline]
                fn encode(&self, record: &mut Record) {
                    $(self.$field.encode(record);)*
                }

                #[inline(always)]
                fn decode(id: Id, mut columns: Integers) -> Option<Self> {
                    Some(Self { id, $($field: Field::decode(&mut columns)?),* })
                }

                fn first_link(&self) -> Option<Id> {
                    let all: &[(Role, Option<Id>)] = &[$($((role!($meaning), self.$field.into()),)?)*];
                    all.first()?.1
                }

                fn translate(&mut self, _copier: &mut Copier) -> anyhow::Result<()> {
                    $($(self.$field = _copier.field::<$meaning, _>(self.$field)?;)?)*
                    Ok(())
                }
            }
        )*
    };
}
pub(super) use {link_target, role, tables};
