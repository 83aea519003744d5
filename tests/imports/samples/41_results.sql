-- The columns of rocpd that are read.
CREATE TABLE rocpd_string (id, guid, string);
CREATE TABLE rocpd_info_node (id, guid, hostname);
CREATE TABLE rocpd_info_process (id, guid, nid, pid, command, environment, extdata);
CREATE TABLE rocpd_info_thread (id, guid, pid, tid, name);
CREATE TABLE rocpd_info_agent (id, guid, nid, type, absolute_index, name, product_name, extdata);
CREATE TABLE rocpd_info_kernel_symbol (id, guid, kernel_name, display_name, arch_vgpr_count, accum_vgpr_count, sgpr_count);
CREATE TABLE rocpd_event (id, guid, category_id, stack_id, parent_stack_id, extdata);
CREATE TABLE rocpd_arg (guid, event_id, name, value);
CREATE TABLE rocpd_region (guid, tid, start, "end", name_id, event_id);
CREATE TABLE rocpd_track (id, guid, tid, name_id);
CREATE TABLE rocpd_sample (guid, track_id, timestamp, event_id);
CREATE TABLE rocpd_kernel_dispatch (guid, pid, tid, agent_id, kernel_id, queue_id, stream_id, start, "end",
    private_segment_size, group_segment_size, workgroup_size_x, workgroup_size_y, workgroup_size_z,
    grid_size_x, grid_size_y, grid_size_z, event_id);
CREATE TABLE rocpd_memory_copy (guid, pid, tid, start, "end", name_id, src_agent_id, dst_agent_id, size,
    src_address, dst_address, event_id);

INSERT INTO rocpd_string VALUES (1, 'g', 'MARKER_CORE_RANGE_API'), (2, 'g', 'roctxThreadRangeA'),
    (3, 'g', 'HIP_RUNTIME_API_EXT'), (4, 'g', 'hipLaunchKernel'), (5, 'g', 'MEMORY_COPY_HOST_TO_DEVICE');
INSERT INTO rocpd_info_node VALUES (5, 'g', 'a');
INSERT INTO rocpd_info_process VALUES (41, 'g', 5, 41, './app -n', '{"RANK": "6"}', '{}');
INSERT INTO rocpd_info_thread VALUES (41, 'g', 41, 41, NULL);
INSERT INTO rocpd_info_agent VALUES (0, 'g', 5, 'CPU', 0, 'A processor', '', '{}'),
    (1, 'g', 5, 'GPU', 1, 'gfx90a', 'MI210', '{"cu_count": 104}');
INSERT INTO rocpd_info_kernel_symbol VALUES (7, 'g', '_Z5scaleIfEvPT_.kd', 'void scale<float>(float*)', 8, 4, 16);
INSERT INTO rocpd_event VALUES (1, 'g', 1, 2, 1, '{"message": "layer"}'), (2, 'g', 1, 3, 1, '{"message": "sämple; \"a\""}'),
    (3, 'g', 1, 6, 1, '{"message": "token"}'), (4, 'g', 1, 1, 0, '{"message": "step"}'), (5, 'g', 3, 4, 3, '{}'),
    (6, 'g', 0, 4, 3, '{}'), (7, 'g', 0, 2, 2, '{}'), (8, 'g', 0, 9, 9, '{}'), (9, 'g', 0, 1, 1, '{}');
INSERT INTO rocpd_region VALUES
    ('g', 41, 120000000000110, 120000000000200, 2, 1), ('g', 41, 120000000000300, 120000000000800, 2, 2),
    ('g', 41, 120000000000100, 120000000000900, 2, 4), ('g', 41, 120000000000310, 120000000000320, 4, 5);
INSERT INTO rocpd_track VALUES (1, 'g', 41, 1);
INSERT INTO rocpd_sample VALUES ('g', 1, 120000000000850, 3);
INSERT INTO rocpd_kernel_dispatch VALUES
    ('g', 41, 41, 1, 7, 1, 0, 120000000000810, 120000000000830, 0, 0, 64, 1, 1, 128, 1, 1, 6),
    ('g', 41, 41, 1, 7, 1, 0, 120000000000351, 120000000000752, 0, 512, 64, 1, 1, 256, 1, 1, 7),
    ('g', 41, 41, 1, 7, 1, 0, 120000000000840, 120000000000850, 0, 0, 64, 1, 1, 64, 1, 1, 8);
INSERT INTO rocpd_memory_copy VALUES ('g', 41, 41, 120000000000760, 120000000000790, 5, 0, 1, 64, 16, 32, 9);
