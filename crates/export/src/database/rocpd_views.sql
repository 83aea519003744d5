-- The views that rocprofv3 1.0.0 puts in its database, with their columns.

CREATE VIEW regions AS
SELECT r.id, r.guid, category.string AS category, name.string AS name, r.nid, p.pid, t.tid, r.start, r."end",
       r."end" - r.start AS duration, r.event_id, e.stack_id, e.parent_stack_id, e.correlation_id AS corr_id,
       e.extdata, e.call_stack, e.line_info
FROM rocpd_region r
JOIN rocpd_event e ON e.id = r.event_id
JOIN rocpd_string category ON category.id = e.category_id
JOIN rocpd_string name ON name.id = r.name_id
JOIN rocpd_info_process p ON p.id = r.pid
JOIN rocpd_info_thread t ON t.id = r.tid;

CREATE VIEW samples AS
SELECT s.id, s.guid, category.string AS category, name.string AS name, track.nid, p.pid, t.tid, s.timestamp,
       s.event_id, e.stack_id, e.parent_stack_id, e.correlation_id AS corr_id, e.extdata, e.call_stack, e.line_info
FROM rocpd_sample s
JOIN rocpd_event e ON e.id = s.event_id
JOIN rocpd_track track ON track.id = s.track_id
JOIN rocpd_string category ON category.id = e.category_id
JOIN rocpd_string name ON name.id = track.name_id
JOIN rocpd_info_process p ON p.id = track.pid
JOIN rocpd_info_thread t ON t.id = track.tid;

CREATE VIEW kernels AS
SELECT k.id, k.guid, t.tid, 'KERNEL_DISPATCH' AS category, region.string AS region, symbol.display_name AS name,
       k.nid, p.pid, a.absolute_index AS agent_abs_index, a.logical_index AS agent_log_index,
       a.type_index AS agent_type_index, a.type AS agent_type, symbol.code_object_id, k.kernel_id, k.dispatch_id,
       k.stream_id, k.queue_id, queue.name AS queue, stream.name AS stream, k.start, k."end",
       k."end" - k.start AS duration, k.grid_size_x AS grid_x, k.grid_size_y AS grid_y, k.grid_size_z AS grid_z,
       k.workgroup_size_x AS workgroup_x, k.workgroup_size_y AS workgroup_y, k.workgroup_size_z AS workgroup_z,
       k.group_segment_size AS lds_size, k.private_segment_size AS scratch_size,
       symbol.arch_vgpr_count AS vgpr_count, symbol.accum_vgpr_count, symbol.sgpr_count,
       symbol.group_segment_size AS static_lds_size, symbol.private_segment_size AS static_scratch_size,
       e.stack_id, e.parent_stack_id, e.correlation_id AS corr_id
FROM rocpd_kernel_dispatch k
JOIN rocpd_event e ON e.id = k.event_id
JOIN rocpd_string region ON region.id = k.region_name_id
JOIN rocpd_info_kernel_symbol symbol ON symbol.id = k.kernel_id
JOIN rocpd_info_agent a ON a.id = k.agent_id
JOIN rocpd_info_queue queue ON queue.id = k.queue_id
JOIN rocpd_info_stream stream ON stream.id = k.stream_id
JOIN rocpd_info_process p ON p.id = k.pid
JOIN rocpd_info_thread t ON t.id = k.tid;

CREATE VIEW memory_copies AS
SELECT m.id, m.guid, 'MEMORY_COPY' AS category, m.nid, p.pid, t.tid, m.start, m."end",
       m."end" - m.start AS duration, name.string AS name, region.string AS region_name, m.stream_id,
       m.queue_id, stream.name AS stream_name, NULL AS queue_name, m.size,
       dst.name AS dst_device, dst.absolute_index AS dst_agent_abs_index, dst.logical_index AS dst_agent_log_index,
       dst.type_index AS dst_agent_type_index, dst.type AS dst_agent_type, m.dst_address,
       src.name AS src_device, src.absolute_index AS src_agent_abs_index, src.logical_index AS src_agent_log_index,
       src.type_index AS src_agent_type_index, src.type AS src_agent_type, m.src_address,
       e.stack_id, e.parent_stack_id, e.correlation_id AS corr_id
FROM rocpd_memory_copy m
JOIN rocpd_event e ON e.id = m.event_id
JOIN rocpd_string name ON name.id = m.name_id
JOIN rocpd_string region ON region.id = m.region_name_id
JOIN rocpd_info_agent dst ON dst.id = m.dst_agent_id
JOIN rocpd_info_agent src ON src.id = m.src_agent_id
JOIN rocpd_info_stream stream ON stream.id = m.stream_id
JOIN rocpd_info_process p ON p.id = m.pid
JOIN rocpd_info_thread t ON t.id = m.tid;

-- Microseconds, as in AMD's.
CREATE VIEW top_kernels AS
SELECT name, count(*) AS total_calls, sum(duration) / 1000.0 AS total_duration, avg(duration) / 1000 AS average,
       100.0 * sum(duration) / sum(sum(duration)) OVER () AS percentage
FROM kernels GROUP BY name ORDER BY total_duration DESC;

-- Kernels, copies and regions together.
CREATE VIEW top AS
SELECT name, count(*) AS total_calls, sum(duration) / 1000.0 AS total_duration, avg(duration) / 1000 AS average,
       100.0 * sum(duration) / sum(sum(duration)) OVER () AS percentage
FROM (SELECT name, duration FROM kernels
      UNION ALL SELECT name, duration FROM memory_copies
      UNION ALL SELECT name, duration FROM regions)
GROUP BY name ORDER BY total_duration DESC;

-- As in AMD's, work that overlaps counts twice, and a copy counts for its destination.
CREATE VIEW busy AS
SELECT agent_id, a.type, sum("end" - start) AS GpuTime, wall AS WallTime, 1.0 * sum("end" - start) / wall AS Busy
FROM (SELECT *, max("end") OVER () - min(start) OVER () AS wall
      FROM (SELECT agent_id, start, "end" FROM rocpd_kernel_dispatch
            UNION ALL SELECT dst_agent_id, start, "end" FROM rocpd_memory_copy))
JOIN rocpd_info_agent a ON a.id = agent_id GROUP BY agent_id;

CREATE VIEW processes AS
SELECT p.nid, machine_id, system_name, hostname, "release" AS system_release, version AS system_version,
       p.guid, ppid, pid, init, start, "end", fini, command
FROM rocpd_info_process p JOIN rocpd_info_node n ON n.id = p.nid;

CREATE VIEW threads AS
SELECT t.nid, machine_id, system_name, hostname, "release" AS system_release, version AS system_version,
       t.guid, p.ppid, p.pid, t.tid, t.start, t."end", t.name
FROM rocpd_info_thread t JOIN rocpd_info_process p ON p.id = t.pid JOIN rocpd_info_node n ON n.id = t.nid;

CREATE VIEW code_objects AS
SELECT c.id, c.guid, c.nid, c.pid, a.absolute_index AS agent_abs_index, uri, load_base, load_size, load_delta,
       storage_type AS storage_type_str, NULL AS code_object_size, NULL AS storage_type, NULL AS memory_base,
       NULL AS memory_size
FROM rocpd_info_code_object c JOIN rocpd_info_agent a ON a.id = c.agent_id;

CREATE VIEW kernel_symbols AS
SELECT id, guid, nid, pid, code_object_id, kernel_name, display_name, kernel_object, kernarg_segment_size,
       kernarg_segment_alignment, group_segment_size, private_segment_size, sgpr_count, arch_vgpr_count,
       accum_vgpr_count, NULL AS kernel_symbol_size, id AS kernel_id, NULL AS kernel_code_entry_byte_offset,
       json_extract(extdata, '$.formatted_kernel_name') AS formatted_kernel_name,
       json_extract(extdata, '$.demangled_kernel_name') AS demangled_kernel_name,
       json_extract(extdata, '$.truncated_kernel_name') AS truncated_kernel_name, NULL AS kernel_address
FROM rocpd_info_kernel_symbol;

CREATE VIEW sample_regions AS
SELECT id, guid, category, name, nid, pid, tid, timestamp AS start, timestamp AS "end", 0 AS duration, event_id,
       stack_id, parent_stack_id, corr_id, extdata, call_stack, line_info
FROM samples;

CREATE VIEW regions_and_samples AS SELECT * FROM regions UNION ALL SELECT * FROM sample_regions;

CREATE VIEW region_args AS
SELECT r.id, r.guid, r.nid, r.pid, a.type, a.name, a.value FROM regions r JOIN rocpd_arg a USING (event_id);

CREATE VIEW events_args AS
SELECT a.event_id, category.string AS category, stack_id, parent_stack_id, correlation_id, position AS arg_position,
       type AS arg_type, name AS arg_name, value AS arg_value, call_stack, line_info, a.extdata
FROM rocpd_arg a JOIN rocpd_event e ON e.id = a.event_id JOIN rocpd_string category ON category.id = e.category_id;

CREATE VIEW pmc_info AS
SELECT c.id, c.guid, c.nid, c.pid, a.absolute_index AS agent_abs_index, is_constant, is_derived, c.name,
       description, block, expression
FROM rocpd_info_pmc c JOIN rocpd_info_agent a ON a.id = c.agent_id;

CREATE VIEW pmc_events AS
SELECT v.id, v.guid, v.pmc_id, v.event_id, k.category, k.name, k.nid, k.pid, k.dispatch_id, k.start, k."end",
       k.duration, c.name AS counter_name, v.value AS counter_value
FROM rocpd_pmc_event v
JOIN rocpd_info_pmc c ON c.id = v.pmc_id
JOIN rocpd_kernel_dispatch d ON d.event_id = v.event_id
JOIN kernels k ON k.id = d.id;

CREATE VIEW counters_collection AS
SELECT v.id, v.guid, k.dispatch_id, k.kernel_id, v.event_id, k.corr_id AS correlation_id, k.stack_id,
       k.parent_stack_id, k.pid, k.tid, d.agent_id, agent_abs_index, agent_log_index, agent_type_index, agent_type,
       k.queue_id, grid_size_x, grid_size_y, grid_size_z, grid_x * grid_y * grid_z AS grid_size,
       k.name AS kernel_name, k.region AS kernel_region, workgroup_size_x, workgroup_size_y, workgroup_size_z,
       workgroup_x * workgroup_y * workgroup_z AS workgroup_size, lds_size AS lds_block_size, scratch_size,
       vgpr_count, accum_vgpr_count, sgpr_count, c.name AS counter_name, c.symbol AS counter_symbol, component,
       description, block, expression, value_type, c.id AS counter_id, v.value, k.start, k."end", is_constant,
       is_derived, k.duration, k.category, k.nid, v.extdata, k.code_object_id
FROM rocpd_pmc_event v
JOIN rocpd_info_pmc c ON c.id = v.pmc_id
JOIN rocpd_kernel_dispatch d ON d.event_id = v.event_id
JOIN kernels k ON k.id = d.id;

-- We record nothing for the rest, but a script that reads them must find them.

CREATE VIEW stream_args (argument_id, event_id, arg_position, arg_type, arg_value, stream_id, nid, pid, stream_name,
                         extdata) AS
SELECT 0, 0, 0, '', '', 0, 0, 0, '', '' WHERE 0;

CREATE VIEW memory_allocations AS
SELECT id, guid, '' AS category, nid, pid, tid, start, "end", "end" - start AS duration, type, level,
       '' AS agent_name, 0 AS agent_abs_index, 0 AS agent_log_index, 0 AS agent_type_index, '' AS agent_type, address,
       size, queue_id, '' AS queue_name, stream_id, '' AS stream_name, 0 AS stack_id, 0 AS parent_stack_id,
       0 AS corr_id
FROM rocpd_memory_allocate;

CREATE VIEW scratch_memory AS
SELECT id, guid, nid, pid, type AS operation, agent_name, agent_abs_index, agent_log_index, agent_type_index,
       agent_type, queue_id, tid, 0 AS alloc_flags, start, "end", duration, size, address, corr_id AS correlation_id,
       stack_id, parent_stack_id, corr_id, category, '' AS event_extdata
FROM memory_allocations;
