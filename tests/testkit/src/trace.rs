//! Reads a trace as a user's script would: with SQL, through the public views.

use std::path::Path;

use rusqlite::types::FromSql;
use rusqlite::{Connection, OpenFlags, Row};

pub struct Trace(pub Connection);

/// What became of the dispatches, summed over the processes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Accounting {
    pub recorded: usize,
    pub unfinished: usize,
    pub not_selected: usize,
    pub skipped: usize,
    pub discarded: usize,
    pub lost: usize,
}

impl Accounting {
    pub fn total(&self) -> usize {
        self.recorded + self.unfinished + self.not_selected + self.skipped + self.discarded + self.lost
    }
}

impl Trace {
    #[track_caller]
    pub fn open(path: impl AsRef<Path>) -> Self {
        match Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY) {
            Ok(connection) => Self(connection),
            Err(error) => panic!("no trace: {error}"),
        }
    }

    /// Each row as a tuple.
    #[track_caller]
    pub fn rows<T>(&self, sql: &str) -> Vec<T>
    where
        T: for<'r> TryFrom<&'r Row<'r>, Error = rusqlite::Error>,
    {
        self.query(sql, |row| T::try_from(row))
    }

    /// The first column of each row.
    #[track_caller]
    pub fn column<T: FromSql>(&self, sql: &str) -> Vec<T> {
        self.query(sql, |row| row.get(0))
    }

    /// The value of a query that gives exactly one row.
    #[track_caller]
    pub fn one<T: FromSql>(&self, sql: &str) -> T {
        let mut values = self.column(sql);
        assert_eq!(values.len(), 1, "rows from {sql}");
        values.remove(0)
    }

    /// How many rows there are in `from`, which is a view and perhaps a `WHERE` clause.
    #[track_caller]
    pub fn count(&self, from: &str) -> usize {
        self.one(&format!("SELECT count(*) FROM {from}"))
    }

    /// The ranges' names, in order of opening.
    #[track_caller]
    pub fn ranges(&self) -> Vec<String> {
        self.column("SELECT name FROM ranges ORDER BY start_ns, id")
    }

    /// The marks' names, in order of time.
    #[track_caller]
    pub fn marks(&self) -> Vec<String> {
        self.column("SELECT name FROM marks ORDER BY time_ns, id")
    }

    /// The kernels of `examples/letters.h`, in order of launch: "BCD".
    #[track_caller]
    pub fn letters(&self) -> String {
        self.column::<String>("SELECT replace(name, 'kernel_', '') FROM kernels ORDER BY launch_ns, id")
            .concat()
    }

    #[track_caller]
    pub fn accounting(&self) -> Accounting {
        let sum = |column| self.one(&format!("SELECT coalesce(sum({column}), 0) FROM processes"));
        Accounting {
            recorded: sum("recorded"),
            unfinished: sum("unfinished"),
            not_selected: sum("not_selected"),
            skipped: sum("skipped"),
            discarded: sum("discarded"),
            lost: sum("lost"),
        }
    }

    #[track_caller]
    fn query<T>(&self, sql: &str, read: impl FnMut(&Row) -> rusqlite::Result<T>) -> Vec<T> {
        let rows = self.0.prepare(sql).and_then(|mut query| query.query_map([], read)?.collect());
        match rows {
            Ok(rows) => rows,
            Err(error) => panic!("{sql}: {error}"),
        }
    }
}
