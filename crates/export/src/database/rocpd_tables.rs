//! The tables of rocpd's schema 3.0.0. AMD's tools compare each one's columns, defaults, checks and
//! keys with their own, so none of these may differ, nor their order.

/// Each table's name, its columns between `guid` and `extdata`, and the columns that refer to others.
/// A column is an `INTEGER` unless it says otherwise, and `!` stands for `NOT NULL`.
const TABLES: [(&str, &str, &str); 19] = [
    ("string", "string TEXT! UNIQUE", ""),
    (
        "info_node",
        "hash BIGINT! UNIQUE; machine_id TEXT! UNIQUE; system_name TEXT; hostname TEXT; release TEXT; \
         version TEXT; hardware_name TEXT; domain_name TEXT",
        "",
    ),
    (
        "info_process",
        "nid!; ppid; pid!; init BIGINT; fini BIGINT; start BIGINT; end BIGINT; command TEXT; \
         environment JSONB! DEFAULT \"{}\"",
        "nid",
    ),
    ("info_thread", "nid!; ppid; pid!; tid!; name TEXT; start BIGINT; end BIGINT", "nid pid"),
    (
        "info_agent",
        "nid!; pid!; type TEXT CHECK (\"type\" IN ('CPU', 'GPU')); absolute_index; logical_index; type_index; \
         uuid; name TEXT; model_name TEXT; vendor_name TEXT; product_name TEXT; user_name TEXT",
        "nid pid",
    ),
    ("info_queue", "nid!; pid!; name TEXT", "nid pid"),
    ("info_stream", "nid!; pid!; name TEXT", "nid pid"),
    (
        "info_pmc",
        "nid!; pid!; agent_id; target_arch TEXT CHECK (\"target_arch\" IN ('CPU', 'GPU')); event_code INT; \
         instance_id; name TEXT!; symbol TEXT!; description TEXT; long_description TEXT DEFAULT \"\"; \
         component TEXT; units TEXT DEFAULT \"\"; \
         value_type TEXT CHECK (\"value_type\" IN ('ABS', 'ACCUM', 'RELATIVE')); block TEXT; expression TEXT; \
         is_constant; is_derived",
        "nid pid agent_id",
    ),
    (
        "info_code_object",
        "nid!; pid!; agent_id; uri TEXT; load_base BIGINT; load_size BIGINT; load_delta BIGINT; \
         storage_type TEXT CHECK (\"storage_type\" IN ('FILE', 'MEMORY'))",
        "nid pid agent_id",
    ),
    (
        "info_kernel_symbol",
        "nid!; pid!; code_object_id!; kernel_name TEXT; display_name TEXT; kernel_object; kernarg_segment_size; \
         kernarg_segment_alignment; group_segment_size; private_segment_size; sgpr_count; arch_vgpr_count; \
         accum_vgpr_count",
        "nid pid code_object_id",
    ),
    ("track", "nid!; pid; tid; name_id", "nid pid tid name_id"),
    (
        "event",
        "category_id; stack_id; parent_stack_id; correlation_id; call_stack JSONB! DEFAULT \"{}\"; \
         line_info JSONB! DEFAULT \"{}\"",
        "category_id",
    ),
    ("arg", "event_id!; position!; type TEXT!; name TEXT!; value TEXT", "event_id"),
    ("pmc_event", "event_id; pmc_id!; value REAL DEFAULT 0.0", "pmc_id event_id"),
    (
        "region",
        "nid!; pid!; tid!; start BIGINT!; end BIGINT!; name_id!; event_id",
        "nid pid tid name_id event_id",
    ),
    ("sample", "track_id!; timestamp BIGINT!; event_id", "track_id event_id"),
    (
        "kernel_dispatch",
        "nid!; pid!; tid; agent_id!; kernel_id!; dispatch_id!; queue_id!; stream_id!; start BIGINT!; end BIGINT!; \
         private_segment_size; group_segment_size; workgroup_size_x!; workgroup_size_y!; workgroup_size_z!; \
         grid_size_x!; grid_size_y!; grid_size_z!; region_name_id; event_id",
        "nid pid tid agent_id kernel_id queue_id stream_id region_name_id event_id",
    ),
    (
        "memory_copy",
        "nid!; pid!; tid; start BIGINT!; end BIGINT!; name_id!; dst_agent_id; dst_address; src_agent_id; \
         src_address; size!; queue_id; stream_id; region_name_id; event_id",
        "nid pid tid name_id dst_agent_id src_agent_id stream_id queue_id region_name_id event_id",
    ),
    (
        "memory_allocate",
        "nid!; pid!; tid; agent_id; type TEXT CHECK (\"type\" IN ('ALLOC', 'FREE', 'REALLOC', 'RECLAIM')); \
         level TEXT CHECK (\"level\" IN ('REAL', 'VIRTUAL', 'SCRATCH')); start BIGINT!; end BIGINT!; address; \
         size!; queue_id; stream_id; event_id",
        "nid pid tid agent_id stream_id queue_id event_id",
    ),
];

const KEY: &str = "id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT";

/// Each table's name ends in `suffix`, and a view without it shows the same rows.
pub fn create(guid: &str, suffix: &str) -> String {
    let table = |name: &str, columns: &str| {
        format!(
            "CREATE TABLE rocpd_{name}{suffix} ({KEY}, {columns});
             CREATE VIEW rocpd_{name} AS SELECT * FROM rocpd_{name}{suffix};"
        )
    };
    let mut script = table("metadata", "tag TEXT NOT NULL, value TEXT NOT NULL");
    for (name, columns, references) in TABLES {
        let mut parts = vec![format!("guid TEXT NOT NULL DEFAULT \"{guid}\"")];
        parts.extend(columns.split("; ").map(declaration));
        match name {
            "string" | "info_node" => {}
            "pmc_event" => parts.push("extdata JSONB DEFAULT \"{}\"".into()),
            _ => parts.push("extdata JSONB NOT NULL DEFAULT \"{}\"".into()),
        }
        parts.extend(references.split_whitespace().map(|column| {
            format!(
                "FOREIGN KEY ({column}) REFERENCES rocpd_{}{suffix} (id) ON UPDATE CASCADE",
                target(column)
            )
        }));
        script += &table(name, &parts.join(", "));
    }
    script
}

fn declaration(column: &str) -> String {
    let (name, rest) = column.split_at(column.find([' ', '!']).unwrap_or(column.len()));
    let usual_type = if rest.starts_with(' ') { "" } else { " INTEGER" };
    format!("\"{name}\"{usual_type}{}", rest.replace('!', " NOT NULL"))
}

/// The table that a column refers to.
fn target(column: &str) -> &'static str {
    match column {
        "nid" => "info_node",
        "pid" => "info_process",
        "tid" => "info_thread",
        "agent_id" | "dst_agent_id" | "src_agent_id" => "info_agent",
        "queue_id" => "info_queue",
        "stream_id" => "info_stream",
        "pmc_id" => "info_pmc",
        "code_object_id" => "info_code_object",
        "kernel_id" => "info_kernel_symbol",
        "track_id" => "track",
        "event_id" => "event",
        _ => "string",
    }
}
