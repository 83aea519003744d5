//! rocprofv3's database, rocpd. An event's `stack_id` is its correlation id, and `parent_stack_id` that
//! of its range.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context, Result};
use foldhash::HashMap;
use rtl_store::{Call, Id, Kernel, Mark, MemoryCopy, Range, Thread};
use serde_json::json;

use super::rocpd_owners::{self, Keys};
use super::{Database, GENERATOR, rocpd_tables, row};
use crate::counters::{self, Counted};
use crate::rocprof::{self, Correlation, MARKER_DOMAIN};
use crate::source::{Source, end_or_exit};
use crate::staging::Staging;

/// Past this, the map of strings starts afresh.
const STRING_CACHE_BYTES: usize = 8 << 20;

pub fn write(source: &Source, staging: &mut Staging, output: &Path) -> Result<()> {
    let mut database = Database::create(staging, output)?;
    let random: String =
        database.connection.query_row("SELECT lower(hex(randomblob(16)))", [], |row| row.get(0))?;
    let guid = [0..8, 8..12, 12..16, 16..20, 20..32].map(|digits| &random[digits]).join("-");
    let suffix = format!("_{}", guid.replace('-', "_"));
    database.connection.execute_batch(&rocpd_tables::create(&guid, &suffix))?;
    database.connection.execute_batch(include_str!("rocpd_views.sql"))?;
    database.suffix.clone_from(&suffix);
    let facts = [
        ("schema_version", "3.0.0"),
        ("schema_version_major", "3"),
        ("schema_version_minor", "0"),
        ("schema_version_patch", "0"),
        ("uuid", &suffix),
        ("guid", &guid),
        ("generator", GENERATOR),
    ];
    for (tag, value) in facts {
        database.insert("rocpd_metadata (tag, value)", row![tag.to_owned(), value.to_owned()])?;
    }
    let (threads, ids) = (rocpd_owners::write(source, &mut database)?, Correlation::new(source)?);
    let mut rocpd = Rocpd { source, database, threads, ids, strings: HashMap::default(), string_bytes: 0 };
    rocpd.calls()?;
    rocpd.markers()?;
    rocpd.kernels()?;
    rocpd.copies()?;
    rocpd.counters()?;
    rocpd.database.finish()
}

struct Rocpd<'a> {
    source: &'a Source<'a>,
    database: Database,
    threads: BTreeMap<Id, Keys>,
    ids: Correlation,
    strings: HashMap<Box<str>, Id>,
    string_bytes: usize,
}

impl Rocpd<'_> {
    /// Strings are unique here, and the trace's texts need not be.
    fn string(&mut self, text: &str) -> Result<Id> {
        const ENTRY_OVERHEAD: usize = 64;
        if let Some(&id) = self.strings.get(text) {
            return Ok(id);
        }
        self.string_bytes += text.len() + ENTRY_OVERHEAD;
        if self.string_bytes > STRING_CACHE_BYTES {
            self.strings.clear();
            self.string_bytes = 0;
        }
        let Database { connection, suffix, .. } = &self.database;
        let sql = format!(
            "INSERT INTO rocpd_string{suffix} (string) VALUES (?) ON CONFLICT DO UPDATE SET guid = guid RETURNING id"
        );
        let id = connection.prepare_cached(&sql)?.query_row([text], |row| row.get(0))?;
        self.strings.insert(text.into(), id);
        Ok(id)
    }

    fn keys(&self, thread_id: Id) -> Result<Keys> {
        self.threads.get(&thread_id).copied().with_context(|| self.source.trace.missing::<Thread>(thread_id))
    }

    fn event(
        &mut self,
        id: Id,
        category: &str,
        correlation: Id,
        range_id: Option<Id>,
        message: Option<&str>,
    ) -> Result<()> {
        let (category, parent) =
            (self.string(category)?, range_id.map_or(0, |id| self.ids.ranges.wrapping_add(id)));
        let about = message.map_or("{}".into(), |message| json!({ "message": message }).to_string());
        let row = row![id, category, correlation, parent, 0, about];
        self.database
            .insert("rocpd_event (id, category_id, stack_id, parent_stack_id, correlation_id, extdata)", row)
    }

    fn region(
        &mut self,
        event_id: Id,
        thread_id: Id,
        name: &str,
        start_ns: i64,
        end_ns: Option<i64>,
    ) -> Result<()> {
        let ([nid, pid, tid], name) = (self.keys(thread_id)?, self.string(name)?);
        let end_ns = end_or_exit(start_ns, end_ns, self.source.thread(thread_id)?.1);
        let row = row![nid, pid, tid, start_ns, end_ns, name, event_id];
        self.database.insert(r#"rocpd_region (nid, pid, tid, start, "end", name_id, event_id)"#, row)
    }

    fn range_name(&mut self, range_id: Option<Id>) -> Result<Id> {
        let name =
            range_id.map(|id| self.source.text(self.source.trace.row::<Range>(id)?.name_id)).transpose()?;
        self.string(name.as_deref().unwrap_or_default())
    }

    fn calls(&mut self) -> Result<()> {
        let source = self.source;
        for call in source.events::<Call>() {
            let Call { id, thread_id, domain_id, name_id, args_id, start_ns, end_ns, range_id, .. } = call?;
            self.event(id, &source.text(domain_id)?.to_ascii_uppercase(), id, range_id, None)?;
            self.region(id, thread_id, &source.text(name_id)?, start_ns, end_ns)?;
            let args = source.text(args_id)?;
            if !args.is_empty() {
                let row = row![id, 0, "text".to_owned(), "args".to_owned(), args.to_string()];
                self.database.insert("rocpd_arg (event_id, position, type, name, value)", row)?;
            }
        }
        Ok(())
    }

    fn markers(&mut self) -> Result<()> {
        let (source, mut tracks) = (self.source, BTreeSet::new());
        for range in source.events::<Range>() {
            let Range { id, thread_id, name_id, parent_id, start_ns, end_ns, .. } = range?;
            let (id, name) = (self.ids.ranges.wrapping_add(id), source.text(name_id)?);
            self.event(id, MARKER_DOMAIN, id, parent_id, Some(&name))?;
            self.region(id, thread_id, &name, start_ns, end_ns)?;
        }
        for mark in source.events::<Mark>() {
            let Mark { id, thread_id, name_id, time_ns } = mark?;
            let id = self.ids.marks.wrapping_add(id);
            self.event(id, MARKER_DOMAIN, id, None, Some(&source.text(name_id)?))?;
            self.database
                .insert("rocpd_sample (track_id, timestamp, event_id)", row![thread_id, time_ns, id])?;
            if tracks.insert(thread_id) {
                let ([nid, pid, tid], name) = (self.keys(thread_id)?, self.string(MARKER_DOMAIN)?);
                self.database.insert(
                    "rocpd_track (id, nid, pid, tid, name_id)",
                    row![thread_id, nid, pid, tid, name],
                )?;
            }
        }
        Ok(())
    }

    fn kernels(&mut self) -> Result<()> {
        const DISPATCH: &str = r#"rocpd_kernel_dispatch (id, nid, pid, tid, agent_id, kernel_id, dispatch_id, queue_id,
            stream_id, start, "end", private_segment_size, group_segment_size, workgroup_size_x, workgroup_size_y,
            workgroup_size_z, grid_size_x, grid_size_y, grid_size_z, region_name_id, event_id)"#;
        let source = self.source;
        for kernel in source.events::<Kernel>() {
            let kernel @ Kernel { id, queue_id, range_id, .. } = kernel?;
            let Some((start_ns, end_ns)) = kernel.start_ns.zip(kernel.end_ns) else { continue };
            let event_id = self.ids.kernels.wrapping_add(id);
            self.event(event_id, "KERNEL_DISPATCH", self.ids.of_kernel(&kernel), range_id, None)?;
            let ([nid, pid, tid], range) = (self.keys(kernel.thread_id)?, self.range_name(range_id)?);
            let (shape, gpu) = (source.launch(kernel.shape_id)?.shape, source.queue(queue_id)?.gpu_id);
            let stream = source.stream_of_kernel(&kernel)?.map_or(0, |stream| stream.id);
            let ([x, y, z], [group_x, group_y, group_z]) = (shape.grid(), shape.workgroup());
            #[rustfmt::skip]
            let row = row![
                id, nid, pid, tid, gpu, shape.symbol_id, id, queue_id, stream, start_ns, end_ns, shape.private_bytes,
                shape.group_bytes, group_x, group_y, group_z, x, y, z, range, event_id,
            ];
            self.database.insert(DISPATCH, row)?;
        }
        Ok(())
    }

    fn counters(&mut self) -> Result<()> {
        const COUNTER: &str = "rocpd_info_pmc (id, nid, pid, agent_id, target_arch, name, symbol, value_type, is_constant, is_derived)";
        let mut ids = HashMap::default();
        counters::for_each(self.source, |Counted { kernel, gpu_id, name, value, is_derived }| {
            let ([nid, pid, _], unused) = (self.keys(kernel.thread_id)?, ids.len() as Id + 1);
            let id = *ids.entry((pid, gpu_id, name.clone())).or_insert(unused);
            if id == unused {
                let [target, name, kind] = ["GPU", &name, "ABS"].map(String::from);
                self.database.insert(
                    COUNTER,
                    row![id, nid, pid, gpu_id, target, name.clone(), name, kind, 0, is_derived],
                )?;
            }
            let event_id = self.ids.kernels.wrapping_add(kernel.id);
            self.database.insert("rocpd_pmc_event (event_id, pmc_id, value)", row![event_id, id, value])
        })
    }

    fn copies(&mut self) -> Result<()> {
        const COPY: &str = r#"rocpd_memory_copy (id, nid, pid, tid, start, "end", name_id, dst_agent_id, dst_address,
            src_agent_id, src_address, size, stream_id, region_name_id, event_id)"#;
        let source = self.source;
        for copy in source.events::<MemoryCopy>() {
            let copy @ MemoryCopy { id, range_id, .. } = copy?;
            let Some((start_ns, end_ns)) = copy.start_ns.zip(copy.end_ns) else { continue };
            let (event_id, kind) = (self.ids.copies.wrapping_add(id), source.text(copy.kind_id)?);
            self.event(event_id, "MEMORY_COPY", self.ids.of_copy(&copy), range_id, None)?;
            let ([nid, pid, tid], range) = (self.keys(copy.thread_id)?, self.range_name(range_id)?);
            let (name, (from, to)) =
                (self.string(&rocprof::copy_direction(&kind))?, rocprof::copy_agents(source, &copy, &kind));
            let stream = source.stream_of(copy.call_id)?.map_or(0, |stream| stream.id);
            #[rustfmt::skip]
            let row = row![
                id, nid, pid, tid, start_ns, end_ns, name, to, copy.destination, from, copy.source, copy.bytes, stream,
                range, event_id,
            ];
            self.database.insert(COPY, row)?;
        }
        Ok(())
    }
}
