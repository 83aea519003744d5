//! What readers ask of whole tables, which SQLite answers faster than a pass over the rows.

use anyhow::{Context, Result};
use rusqlite::Row;

use crate::{Id, Table, Trace};

impl Trace {
    pub fn count<T: Table>(&self) -> Result<i64> {
        self.number(&format!("SELECT count(*) FROM {}", T::NAME))
    }

    /// 0 for an empty table. Unlike [`Self::count`], it does not read the table.
    pub fn last_id<T: Table>(&self) -> Result<Id> {
        self.number(&format!("SELECT coalesce(max(id), 0) FROM {}", T::NAME))
    }

    /// The number of kernels and copies that lack a time.
    pub fn unfinished_work(&self) -> Result<i64> {
        let count =
            |table| format!("(SELECT count(*) FROM {table} WHERE start_ns IS NULL OR end_ns IS NULL)");
        self.number(&format!("SELECT {} + {}", count("rtl_kernel"), count("rtl_copy")))
    }

    /// The ranges, calls, kernels or copies that never ended, in id order.
    pub fn unended<T: Table>(&self) -> impl Iterator<Item = Result<T>> {
        self.rows_where(Id::MIN, "end_ns IS NULL")
    }

    /// The rows with ids from `first` to `last`. It reads hardly any others, however few these are.
    pub fn rows_between<T: Table>(&self, first: Id, last: Id) -> impl Iterator<Item = Result<T>> {
        let (mut page, mut next) = (Vec::new().into_iter(), Some(first));
        std::iter::from_fn(move || {
            if page.len() == 0 {
                let first = next.take().filter(|&id| id <= last)?;
                // Each size is a statement to prepare, so there are few.
                let size = [16, 128].into_iter().find(|&size| last.abs_diff(first) < 2 * size as u64);
                match self.page::<T>(first, size.unwrap_or(1024)) {
                    Ok(rows) => page = rows.into_iter(),
                    Err(error) => return Some(Err(error)),
                }
                next =
                    page.as_slice().last().and_then(|row| row.id().checked_add(1)).filter(|&id| id > first);
            }
            page.next().filter(|row| row.id() <= last).map(Ok)
        })
    }

    /// Gives `take` the GPU, shape, start and end of each finished kernel and copy, sorted by start on disk.
    pub fn for_each_gpu_span(&self, mut take: impl FnMut(Id, Option<Id>, i64, i64)) -> Result<()> {
        let sql = "SELECT q.gpu_id, k.shape_id, k.start_ns, k.end_ns
                   FROM rtl_kernel k JOIN rtl_queue q ON q.id = k.queue_id
                   WHERE k.start_ns <= k.end_ns
                   UNION ALL
                   SELECT gpu_id, NULL, start_ns, end_ns FROM rtl_copy
                   WHERE start_ns <= end_ns AND gpu_id IS NOT NULL
                   ORDER BY 3";
        self.for_each(sql, |(gpu, shape, start, end)| take(gpu, shape, start, end))
    }

    /// The ids of each queue and of each stream that launched on it.
    pub fn streams_of_queues(&self) -> Result<Vec<(Id, Id)>> {
        let sql =
            "SELECT DISTINCT k.queue_id, c.stream_id FROM rtl_kernel k JOIN rtl_call c ON c.id = k.call_id
                   WHERE c.stream_id IS NOT NULL";
        let mut pairs = Vec::new();
        self.for_each(sql, |pair| pairs.push(pair))?;
        Ok(pairs)
    }

    pub(crate) fn has_row(&self, table: &str, id: Id) -> Result<bool> {
        let query = self.connection().prepare_cached(&format!("SELECT 1 FROM {table} WHERE id = ?"));
        query.and_then(|mut query| query.exists([id])).with_context(|| self.damaged())
    }

    pub(crate) fn for_each<T>(&self, sql: &str, mut take: impl FnMut(T)) -> Result<()>
    where
        T: for<'r> TryFrom<&'r Row<'r>, Error = rusqlite::Error>,
    {
        let query = self.connection().prepare(sql);
        query
            .and_then(|mut it| {
                it.query_map([], |row| T::try_from(row))?.try_for_each(|row| row.map(&mut take))
            })
            .with_context(|| self.damaged())
    }

    fn number(&self, sql: &str) -> Result<i64> {
        self.connection().query_row(sql, [], |row| row.get(0)).with_context(|| self.damaged())
    }
}
