//! rocprofv3's database, rocpd. One that `rocpd merge` made has several runs, whose ids repeat; each row
//! has the `guid` of its run.

use anyhow::{Result, bail};
use foldhash::HashMap;
use rtl_store::{Gpu, Id};
use rusqlite::Connection;

use super::Agent;
use crate::import::Builder;
use crate::import::database::{self, Row, for_each};
use crate::import::events::{Correlation, Details, Dispatch, Operation, Span, Work};

pub const ORIGIN: &str = "rocprofv3 database";

/// The rank is where our own export puts it, or in the environment.
const PROCESSES: &str = "
    SELECT p.id, p.pid, n.hostname, p.command,
           coalesce(iif(json_valid(p.extdata), p.extdata ->> 'rank', NULL),
                    iif(json_valid(p.environment),
                        coalesce(p.environment ->> 'RANK', p.environment ->> 'OMPI_COMM_WORLD_RANK',
                                 p.environment ->> 'PMI_RANK', p.environment ->> 'SLURM_PROCID'), NULL))
    FROM rocpd_info_process p LEFT JOIN rocpd_info_node n ON n.id = p.nid AND n.guid = p.guid
    WHERE p.guid = $RUN";

const THREADS: &str = "SELECT id, pid, tid, name FROM rocpd_info_thread WHERE guid = $RUN";

const AGENTS: &str = "
    SELECT a.id, a.absolute_index, a.extdata, a.name, a.product_name, n.hostname
    FROM rocpd_info_agent a LEFT JOIN rocpd_info_node n ON n.id = a.nid AND n.guid = a.guid
    WHERE a.guid = $RUN AND a.type = 'GPU'";

/// A marker's text is in `extdata`. Marks are samples.
const REGIONS: &str = r#"
    SELECT r.tid, r.start, r."end", e.stack_id, category.string,
           coalesce(iif(category.string GLOB 'MARKER*' AND json_valid(e.extdata), e.extdata ->> 'message', NULL),
                    name.string),
           args.text
    FROM (SELECT tid, start, "end", name_id, event_id FROM rocpd_region WHERE guid = $RUN
          UNION ALL
          SELECT t.tid, s.timestamp, s.timestamp, t.name_id, s.event_id
          FROM rocpd_sample s JOIN rocpd_track t ON t.id = s.track_id AND t.guid = $RUN
          JOIN rocpd_event e ON e.id = s.event_id AND e.guid = $RUN
          JOIN rocpd_string category ON category.id = e.category_id AND category.guid = $RUN
          WHERE s.guid = $RUN AND category.string GLOB 'MARKER*') r
    LEFT JOIN rocpd_event e ON e.id = r.event_id AND e.guid = $RUN
    LEFT JOIN rocpd_string category ON category.id = e.category_id AND category.guid = $RUN
    LEFT JOIN rocpd_string name ON name.id = r.name_id AND name.guid = $RUN
    LEFT JOIN (SELECT event_id, group_concat(iif(name = 'args', value, name || '=' || value), ', ') AS text
               FROM rocpd_arg WHERE guid = $RUN GROUP BY event_id) args ON args.event_id = r.event_id"#;

const KERNELS: &str = r#"
    SELECT k.pid, k.tid, k.start, k."end", e.stack_id, e.parent_stack_id,
           k.event_id, k.agent_id, k.queue_id, k.stream_id, s.kernel_name, s.display_name,
           s.arch_vgpr_count, s.accum_vgpr_count, s.sgpr_count, k.grid_size_x, k.grid_size_y, k.grid_size_z,
           k.workgroup_size_x, k.workgroup_size_y, k.workgroup_size_z, k.group_segment_size, k.private_segment_size
    FROM rocpd_kernel_dispatch k
    LEFT JOIN rocpd_event e ON e.id = k.event_id AND e.guid = $RUN
    LEFT JOIN rocpd_info_kernel_symbol s ON s.id = k.kernel_id AND s.guid = $RUN
    WHERE k.guid = $RUN"#;

/// There is a row for each instance of a block. GRBM counts the same cycles on each die.
const COUNTERS: &str = "
    SELECT v.event_id, c.is_derived, c.name, quote(iif(c.name GLOB 'GRBM_*', max(v.value), sum(v.value)))
    FROM rocpd_pmc_event v JOIN rocpd_info_pmc c ON c.id = v.pmc_id AND c.guid = $RUN
    WHERE v.guid = $RUN AND v.event_id IN (SELECT event_id FROM rocpd_kernel_dispatch WHERE guid = $RUN)
    GROUP BY v.event_id, c.name";

const COPIES: &str = r#"
    SELECT c.pid, c.tid, c.start, c."end", e.stack_id, e.parent_stack_id,
           name.string, c.src_agent_id, c.dst_agent_id, c.size, c.src_address, c.dst_address
    FROM rocpd_memory_copy c
    LEFT JOIN rocpd_event e ON e.id = c.event_id AND e.guid = $RUN
    LEFT JOIN rocpd_string name ON name.id = c.name_id AND name.guid = $RUN
    WHERE c.guid = $RUN"#;

pub fn is_in(connection: &Connection) -> bool {
    database::has(connection, "rocpd_kernel_dispatch", "guid")
}

pub fn import(connection: &Connection, builder: &mut Builder) -> Result<()> {
    if let Some(version @ 4..) = database::fact(connection, "schema_version") {
        bail!("it has rocpd schema {version}, and rtl reads schema 3; give it rocprofv3's JSON or CSV files");
    }
    let mut runs = Vec::new();
    for_each(connection, "SELECT DISTINCT quote(guid) FROM rocpd_info_process", |row| {
        runs.push(row.text().into_owned());
        Ok(())
    })?;
    for (guid, index) in runs.iter().zip(0_i64..) {
        let mut run = Run { base: index << 40, ..Run::default() };
        let steps = [
            (PROCESSES, Run::process as fn(&mut Run, &mut Row, &mut Builder) -> Result<()>),
            (THREADS, Run::thread),
            (AGENTS, Run::agent),
            (REGIONS, Run::region),
            (KERNELS, Run::kernel),
            (COPIES, Run::copy),
        ];
        let has_counters = database::has(connection, "rocpd_pmc_event", "guid");
        for (sql, step) in steps.into_iter().chain(has_counters.then_some((COUNTERS, Run::counter as _))) {
            for_each(connection, &sql.replace("$RUN", guid), |row| step(&mut run, row, builder))?;
        }
    }
    Ok(())
}

/// The maps are by the file's ids.
#[derive(Default)]
struct Run {
    /// Added to the ids that must differ from those of other runs.
    base: i64,
    /// Our id, and the tid.
    threads: HashMap<i64, (Id, u32)>,
    gpus: HashMap<i64, Id>,
}

impl Run {
    fn process(&mut self, row: &mut Row, builder: &mut Builder) -> Result<()> {
        let [id, pid] = row.numbers();
        let process = builder.process(self.base.wrapping_add(id));
        (process.host, process.command, process.rank) = (row.text().into(), row.text().into(), row.small());
        process.pid = pid as u32;
        Ok(())
    }

    fn thread(&mut self, row: &mut Row, builder: &mut Builder) -> Result<()> {
        let [id, process, tid] = row.numbers();
        let thread = builder.thread(self.base.wrapping_add(process), tid as u32);
        thread.name = Some(row.text().into_owned()).filter(|name| !name.is_empty());
        self.threads.insert(id, (thread.id, thread.tid));
        Ok(())
    }

    fn agent(&mut self, row: &mut Row, builder: &mut Builder) -> Result<()> {
        let [id, mut number] = row.numbers();
        let described: Agent = serde_json::from_str(&row.text()).unwrap_or_default();
        let gpu =
            Agent { name: row.text().into(), product_name: row.text().into(), ..described }.gpu(&row.text());
        // Each host numbers its own GPUs.
        if builder.gpus.get(&number).is_some_and(|known: &Gpu| known.host != gpu.host) {
            let same = builder.gpus.iter().find(|(_, known)| gpu.is_identified() && **known == gpu);
            let free = builder.gpus.keys().next_back().map_or(0, |last| last.saturating_add(1));
            number = same.map_or(free, |(&number, _)| number);
        }
        builder.gpus.insert(number, gpu);
        self.gpus.insert(id, number);
        Ok(())
    }

    fn region(&mut self, row: &mut Row, builder: &mut Builder) -> Result<()> {
        let [thread, start_ns, end_ns, correlation] = row.numbers();
        let thread_id =
            self.threads.get(&thread).map_or_else(|| builder.thread(self.base, thread as u32).id, |it| it.0);
        let (span, texts) = (Span { thread_id, start_ns, end_ns }, [row.text(), row.text(), row.text()]);
        super::api_event(builder, span, texts.each_ref().map(|text| &**text), self.correlation(correlation))
    }

    fn kernel(&mut self, row: &mut Row, builder: &mut Builder) -> Result<()> {
        let (work, [event, agent, queue], stream) = (self.work(row, builder), row.numbers(), row.number());
        let symbol_id = builder.demangled_symbol(&row.text(), &row.text())?;
        let [vgprs, agprs, sgprs] = super::registers([row.small(), row.small(), row.small()]);
        let operation = Operation::Kernel(Dispatch {
            symbol_id,
            queue,
            stream,
            vgprs,
            agprs,
            sgprs,
            number: Some(self.base.wrapping_add(event)),
            ..Dispatch::default()
        });
        let (grid, workgroup, group_bytes, private_bytes) =
            (row.size(), row.size(), row.small(), row.small());
        let details = Details { grid, workgroup, group_bytes, private_bytes, ..Details::default() };
        builder.work(Work { gpu: self.gpus.get(&agent).copied(), operation, details, ..work })
    }

    fn counter(&mut self, row: &mut Row, builder: &mut Builder) -> Result<()> {
        let ([event, is_derived], name_id) = (row.numbers(), builder.writer.text(&row.text())?);
        if let Some(value) = row.text().parse().ok().filter(|value: &f64| value.is_finite()) {
            builder.counters().add(self.base.wrapping_add(event), name_id, value, is_derived != 0);
        }
        Ok(())
    }

    fn copy(&mut self, row: &mut Row, builder: &mut Builder) -> Result<()> {
        let work = self.work(row, builder);
        let (operation, agent) = super::copy(builder, &row.text(), row.numbers())?;
        let details = Details {
            bytes: row.number(),
            source: row.number(),
            destination: row.number(),
            ..Details::default()
        };
        builder.work(Work {
            gpu: agent.and_then(|agent| self.gpus.get(&agent).copied()),
            operation,
            details,
            ..work
        })
    }

    /// Reads the columns that kernels and copies begin with.
    fn work(&self, row: &mut Row, builder: &mut Builder) -> Work {
        let [process, thread, start_ns, end_ns, call, range] = row.numbers();
        let process_id = Some(builder.process(self.base.wrapping_add(process)).id);
        let [call, range] =
            [call, if range == 0 { call } else { range }].map(|id| Some(self.correlation(id)));
        Work {
            call,
            range,
            process_id,
            tid: self.threads.get(&thread).map(|it| it.1),
            start_ns,
            end_ns,
            ..Work::default()
        }
    }

    fn correlation(&self, id: i64) -> Correlation {
        if id == 0 { 0 } else { self.base.wrapping_add(id) }
    }
}
