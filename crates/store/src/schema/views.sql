-- The public views. Columns may be added; none may change its meaning or go.

CREATE VIEW processes AS
SELECT id AS process_id, pid, rank, host, command, complete, start_ns, end_ns, clock_offset_ns, wall_offset_ns,
       recorded, unfinished, not_selected, skipped, discarded, lost, lost_events
FROM rtl_process;

CREATE VIEW threads AS
SELECT t.id, t.process_id, p.rank, p.pid, t.tid, t.name
FROM rtl_thread t JOIN rtl_process p ON p.id = t.process_id;

CREATE VIEW streams AS
SELECT s.id, s.process_id, p.rank, p.pid, s.handle AS stream, s.name
FROM rtl_stream s JOIN rtl_process p ON p.id = s.process_id;

-- A row for each GPU that each process could see.
CREATE VIEW gpus AS
SELECT g.id, g.id AS gpu, v.process_id, g.host, g.name, g.model, g.architecture, g.pci_address, g.uuid,
       g.compute_units, g.clock_mhz, g.memory_mb_per_s, g.xccs
FROM rtl_gpu g LEFT JOIN rtl_visible_gpu v ON v.gpu_id = g.id;

CREATE VIEW settings AS SELECT process_id, name, value FROM rtl_setting;

CREATE VIEW warnings AS SELECT process_id, message FROM rtl_warning;

CREATE VIEW kernels AS
SELECT k.id, name.text AS name, mangled.text AS mangled_name, signature.text AS signature,
       t.process_id, p.rank, p.pid, t.tid, q.gpu_id AS gpu, q.number AS queue, stream.handle AS stream,
       k.launch_ns, k.start_ns, k.end_ns, k.range_id, k.cross_thread, k.call_id,
       s.grid_x, s.grid_y, s.grid_z, s.workgroup_x, s.workgroup_y, s.workgroup_z,
       s.group_bytes, s.private_bytes, s.vgprs, s.agprs, s.sgprs, s.waves_per_simd,
       n.graph_id, k.replay, n.position AS graph_position, n.captured_range_id, k.stack_id
FROM rtl_kernel k
LEFT JOIN rtl_graph_node n ON n.id = k.node_id
LEFT JOIN rtl_shape s ON s.id = k.shape_id
LEFT JOIN rtl_symbol y ON y.id = s.symbol_id
LEFT JOIN rtl_text name ON name.id = y.name_id
LEFT JOIN rtl_text mangled ON mangled.id = y.mangled_id
LEFT JOIN rtl_text signature ON signature.id = y.signature_id
LEFT JOIN rtl_thread t ON t.id = k.thread_id
LEFT JOIN rtl_process p ON p.id = t.process_id
LEFT JOIN rtl_queue q ON q.id = k.queue_id
LEFT JOIN rtl_call c ON c.id = k.call_id
LEFT JOIN rtl_stream stream ON stream.id = coalesce(q.stream_id, c.stream_id);

CREATE VIEW ranges AS
SELECT r.id, name.text AS name, r.parent_id, r.cross_thread, t.process_id, p.rank, p.pid, t.tid,
       r.start_ns, r.end_ns, r.unclosed
FROM rtl_range r
LEFT JOIN rtl_text name ON name.id = r.name_id
LEFT JOIN rtl_thread t ON t.id = r.thread_id
LEFT JOIN rtl_process p ON p.id = t.process_id;

CREATE VIEW marks AS
SELECT m.id, name.text AS name, t.process_id, p.rank, p.pid, t.tid, m.time_ns
FROM rtl_mark m
LEFT JOIN rtl_text name ON name.id = m.name_id
LEFT JOIN rtl_thread t ON t.id = m.thread_id
LEFT JOIN rtl_process p ON p.id = t.process_id;

CREATE VIEW calls AS
SELECT c.id, domain.text AS domain, name.text AS name, args.text AS args, t.process_id, p.rank, p.pid,
       t.tid, stream.handle AS stream, c.start_ns, c.end_ns, c.range_id
FROM rtl_call c
LEFT JOIN rtl_text domain ON domain.id = c.domain_id
LEFT JOIN rtl_text name ON name.id = c.name_id
LEFT JOIN rtl_text args ON args.id = c.args_id
LEFT JOIN rtl_stream stream ON stream.id = c.stream_id
LEFT JOIN rtl_thread t ON t.id = c.thread_id
LEFT JOIN rtl_process p ON p.id = t.process_id;

CREATE VIEW copies AS
SELECT c.id, kind.text AS kind, c.bytes, t.process_id, p.rank, p.pid, t.tid, c.gpu_id AS gpu,
       c.launch_ns, c.start_ns, c.end_ns, c.range_id, c.call_id, c.stack_id
FROM rtl_copy c
LEFT JOIN rtl_text kind ON kind.id = c.kind_id
LEFT JOIN rtl_thread t ON t.id = c.thread_id
LEFT JOIN rtl_process p ON p.id = t.process_id;

CREATE VIEW captured_ranges AS
SELECT r.id, name.text AS name, r.parent_id, r.graph_id, g.process_id
FROM rtl_captured_range r
LEFT JOIN rtl_text name ON name.id = r.name_id
LEFT JOIN rtl_graph g ON g.id = r.graph_id;

CREATE VIEW counters AS
SELECT c.kernel_id, name.text AS name, c.value
FROM rtl_counter_value c LEFT JOIN rtl_text name ON name.id = c.name_id WHERE NOT c.is_derived;

CREATE VIEW metrics AS
SELECT c.kernel_id, name.text AS name, c.value
FROM rtl_counter_value c LEFT JOIN rtl_text name ON name.id = c.name_id WHERE c.is_derived;

CREATE VIEW metric_definitions AS SELECT process_id, gpu_id AS gpu, name, formula FROM rtl_metric;

CREATE VIEW thread_traces AS SELECT kernel_id, folder, files, bytes, truncated FROM rtl_thread_trace;

CREATE VIEW frames AS
SELECT f.id, f.parent_id, function.text AS function, file.text AS file, f.line, module.text AS module,
       f.offset
FROM rtl_frame f
LEFT JOIN rtl_text function ON function.id = f.function_id
LEFT JOIN rtl_text file ON file.id = f.file_id
LEFT JOIN rtl_text module ON module.id = f.module_id;

CREATE VIEW samples AS
SELECT s.id, t.process_id, p.rank, p.pid, t.tid, s.time_ns, s.range_id, s.stack_id, s.is_waiting AS waiting,
       s.interval_ns
FROM rtl_sample s
LEFT JOIN rtl_thread t ON t.id = s.thread_id
LEFT JOIN rtl_process p ON p.id = t.process_id;

-- rocm-trace-lite's tables and views, with its columns.

CREATE VIEW rocpd_string AS SELECT id, text AS string FROM rtl_text;

-- Texts 1 and 2 are the two types. Ranges take the ids after the kernels, and marks those after the ranges.
CREATE VIEW rocpd_op AS
SELECT k.id, q.gpu_id AS gpuId, q.number AS queueId, k.id AS sequenceId,
       printf('hwq=0x%x wg=%d,%d,%d grid=%d,%d,%d', q.address, s.workgroup_x, s.workgroup_y,
              s.workgroup_z, s.grid_x, s.grid_y, s.grid_z) AS completionSignal,
       k.start_ns AS start, k.end_ns AS "end", y.name_id AS description_id, 1 AS opType_id,
       coalesce(k.range_id, 0) AS roctxId
FROM rtl_kernel k
LEFT JOIN rtl_queue q ON q.id = k.queue_id
LEFT JOIN rtl_shape s ON s.id = k.shape_id
LEFT JOIN rtl_symbol y ON y.id = s.symbol_id
WHERE k.end_ns IS NOT NULL
UNION ALL
SELECT r.id + (SELECT coalesce(max(id), 0) FROM rtl_kernel), -1, 0, 0, NULL,
       r.start_ns, coalesce(r.end_ns, p.end_ns), r.name_id, 2, r.id
FROM rtl_range r
LEFT JOIN rtl_thread t ON t.id = r.thread_id
LEFT JOIN rtl_process p ON p.id = t.process_id
UNION ALL
SELECT m.id + (SELECT coalesce(max(id), 0) FROM rtl_kernel) + (SELECT coalesce(max(id), 0) FROM rtl_range),
       -1, 0, 0, NULL, m.time_ns, m.time_ns, m.name_id, 2,
       m.id + (SELECT coalesce(max(id), 0) FROM rtl_range)
FROM rtl_mark m;

CREATE VIEW rocpd_api AS
SELECT c.id, p.pid, t.tid, c.start_ns AS start, coalesce(c.end_ns, p.end_ns) AS "end",
       c.name_id AS apiName_id, c.args_id
FROM rtl_call c
LEFT JOIN rtl_thread t ON t.id = c.thread_id
LEFT JOIN rtl_process p ON p.id = t.process_id;

CREATE VIEW rocpd_api_ops AS
SELECT id, call_id AS api_id, id AS op_id FROM rtl_kernel WHERE call_id IS NOT NULL AND end_ns IS NOT NULL;

-- A row for each call: a graph launch is described by its first kernel.
CREATE VIEW rocpd_kernelapi AS
SELECT k.call_id AS api_id, printf('0x%x', stream.handle) AS stream,
       s.grid_x AS gridX, s.grid_y AS gridY, s.grid_z AS gridZ,
       s.workgroup_x AS workgroupX, s.workgroup_y AS workgroupY, s.workgroup_z AS workgroupZ,
       s.group_bytes AS groupSegmentSize, s.private_bytes AS privateSegmentSize, y.name_id AS kernelName_id
FROM rtl_kernel k
LEFT JOIN rtl_call c ON c.id = k.call_id
LEFT JOIN rtl_stream stream ON stream.id = c.stream_id
LEFT JOIN rtl_shape s ON s.id = k.shape_id
LEFT JOIN rtl_symbol y ON y.id = s.symbol_id
WHERE k.id IN (SELECT min(id) FROM rtl_kernel WHERE call_id IS NOT NULL GROUP BY call_id);

-- A row for each call, which the runtime may have split into several transfers. `kind` is hipMemcpyKind.
CREATE VIEW rocpd_copyapi AS
SELECT y.call_id AS api_id, printf('0x%x', stream.handle) AS stream, sum(y.bytes) AS size,
       printf('0x%x', min(y.destination)) AS dst, printf('0x%x', min(y.source)) AS src,
       CASE kind.text WHEN 'HostToHost' THEN 0 WHEN 'HostToDevice' THEN 1 WHEN 'DeviceToHost' THEN 2
                      WHEN 'DeviceToDevice' THEN 3 ELSE 4 END AS kind,
       name.text NOT LIKE '%async%' AS sync
FROM rtl_copy y
JOIN rtl_call c ON c.id = y.call_id
LEFT JOIN rtl_stream stream ON stream.id = c.stream_id
LEFT JOIN rtl_text kind ON kind.id = y.kind_id
LEFT JOIN rtl_text name ON name.id = c.name_id
GROUP BY y.call_id;

CREATE VIEW rocpd_metadata AS SELECT id, tag, value FROM rtl_metadata;

CREATE VIEW rocpd_monitor AS
SELECT 0 AS id, '' AS deviceType, 0 AS deviceId, '' AS monitorType, 0 AS start, 0 AS "end", '' AS value
WHERE 0;

CREATE VIEW top AS
SELECT name AS Name, count(*) AS Calls, sum(end_ns - start_ns) AS TotalNs,
       sum(end_ns - start_ns) / count(*) AS AvgNs, min(end_ns - start_ns) AS MinNs,
       max(end_ns - start_ns) AS MaxNs,
       round(100.0 * sum(end_ns - start_ns) / sum(sum(end_ns - start_ns)) OVER (), 2) AS Pct
FROM kernels WHERE end_ns IS NOT NULL GROUP BY name ORDER BY TotalNs DESC;

-- Time in which kernels overlap counts once.
CREATE VIEW busy AS
WITH spans AS (
    SELECT gpu, start_ns, end_ns,
           max(end_ns) OVER (PARTITION BY gpu ORDER BY start_ns, id
                             ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS covered_ns
    FROM kernels WHERE end_ns IS NOT NULL
), totals AS (
    SELECT gpu, count(*) AS ops, max(end_ns) - min(start_ns) AS wall_ns,
           sum(max(0, end_ns - max(start_ns, coalesce(covered_ns, start_ns)))) AS busy_ns
    FROM spans GROUP BY gpu
)
SELECT gpu AS gpuId, round(100.0 * busy_ns / max(wall_ns, 1), 1) AS utilization_pct, ops, busy_ns, wall_ns
FROM totals;
