-- The views of a rocpd database that scripts use most. AMD's rocpd command makes its full set by itself.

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
