-- Fills rocpd's tables. The joins are outer ones, so that a damaged trace is an error and not a shorter export.

INSERT INTO rocpd_metadata$SUFFIX (tag, value)
VALUES ('schema_version', '3.0.0'), ('schema_version_major', '3'), ('schema_version_minor', '0'),
       ('schema_version_patch', '0'), ('uuid', '$SUFFIX'), ('guid', '$GUID'),
       ('generator', (SELECT generator FROM export));

-- Strings are unique here, and the trace's texts need not be.
INSERT INTO rocpd_string$SUFFIX (id, string)
VALUES (1, ''), (2, '$MARKER_DOMAIN'), (3, 'KERNEL_DISPATCH'), (4, 'MEMORY_COPY');
INSERT OR IGNORE INTO rocpd_string$SUFFIX (string)
SELECT text FROM rtl_text
UNION ALL SELECT upper(text) FROM rtl_text WHERE id IN (SELECT domain_id FROM rtl_call)
UNION ALL SELECT name FROM direction;

CREATE TEMP TABLE label (text_id INTEGER PRIMARY KEY, string_id);
INSERT INTO label SELECT t.id, s.id FROM rtl_text t LEFT JOIN rocpd_string$SUFFIX s ON s.string = t.text;

INSERT INTO rocpd_info_node$SUFFIX (id, hash, machine_id, system_name, hostname)
SELECT min(id), min(id), host, 'Linux', host FROM rtl_process GROUP BY host;

-- Readers show these keys as pids and tids, so they differ from them only where one is repeated.
CREATE TEMP TABLE process (id INTEGER PRIMARY KEY, nid, pid);
INSERT INTO process
SELECT id, min(id) OVER (PARTITION BY host), pid + (row_number() OVER (PARTITION BY pid ORDER BY id) - 1) * 10000000
FROM rtl_process;

CREATE TEMP TABLE thread (id INTEGER PRIMARY KEY, nid, pid, tid, exit_ns);
INSERT INTO thread
SELECT t.id, nid, process.pid, tid + (row_number() OVER (PARTITION BY tid ORDER BY t.id) - 1) * 10000000, p.end_ns
FROM rtl_thread t JOIN process ON process.id = t.process_id JOIN rtl_process p ON p.id = t.process_id;

-- The owner of what belongs to no process in our trace but must in this one.
CREATE TEMP TABLE anyone AS SELECT nid, pid FROM process ORDER BY id LIMIT 1;

INSERT INTO rocpd_info_process$SUFFIX (id, nid, pid, init, fini, start, "end", command, extdata)
SELECT process.pid, nid, p.pid, start_ns, end_ns, start_ns, end_ns, command, json_object('rank', rank)
FROM rtl_process p JOIN process USING (id);

INSERT INTO rocpd_info_thread$SUFFIX (id, nid, pid, tid, name)
SELECT thread.tid, nid, pid, t.tid, name FROM rtl_thread t JOIN thread USING (id);

INSERT INTO rocpd_info_agent$SUFFIX
    (id, nid, pid, type, absolute_index, logical_index, type_index, name, model_name, vendor_name, product_name,
     user_name)
SELECT g.id, coalesce(user.nid, anyone.nid), coalesce(user.pid, anyone.pid), 'GPU', g.id, g.id, g.id,
       coalesce(architecture, 'GPU'), model, 'AMD', model, name
FROM anyone, rtl_gpu g
LEFT JOIN process user ON user.id = (SELECT min(id) FROM rtl_process WHERE host = g.host)
UNION ALL
SELECT host_agent, nid, pid, 'CPU', host_agent, host_agent, 0, 'host', NULL, NULL, NULL, NULL FROM export, anyone;

INSERT INTO rocpd_info_queue$SUFFIX (id, nid, pid, name)
SELECT q.id, nid, pid, 'Queue ' || number FROM rtl_queue q LEFT JOIN process ON process.id = process_id;

INSERT INTO rocpd_info_stream$SUFFIX (id, nid, pid, name)
SELECT 0, nid, pid, 'Unknown stream' FROM anyone
UNION ALL
SELECT s.id, nid, pid, coalesce(name, printf('Stream 0x%x', handle))
FROM rtl_stream s LEFT JOIN process ON process.id = process_id;

INSERT INTO rocpd_info_code_object$SUFFIX (id, nid, pid, agent_id, uri)
SELECT 1, nid, pid, host_agent, '' FROM export, anyone;

INSERT INTO rocpd_info_kernel_symbol$SUFFIX (id, nid, pid, code_object_id, kernel_name, display_name, extdata)
SELECT y.id, nid, pid, 1, mangled.text, iif(label_id IS NULL, name.text, signature.text),
       json_object('kernel_id', y.id, 'formatted_kernel_name', signature.text,
                   'demangled_kernel_name', signature.text, 'truncated_kernel_name', name.text)
FROM anyone, rtl_symbol y
LEFT JOIN overload ON symbol_id = y.id
LEFT JOIN rtl_text mangled ON mangled.id = mangled_id
LEFT JOIN rtl_text signature ON signature.id = signature_id
LEFT JOIN rtl_text name ON name.id = name_id;

-- `stack_id` ties a call to its work, and `parent_stack_id` either to its range.
INSERT INTO rocpd_event$SUFFIX (id, category_id, stack_id, parent_stack_id, correlation_id, extdata)
SELECT c.id, s.id, c.id, coalesce(range_base + range_id, 0), 0, '{}'
FROM export, rtl_call c
LEFT JOIN rtl_text domain ON domain.id = domain_id
LEFT JOIN rocpd_string$SUFFIX s ON s.string = upper(domain.text)
UNION ALL
SELECT range_base + r.id, 2, range_base + r.id, coalesce(range_base + parent_id, 0), 0, json_object('message', text)
FROM export, rtl_range r LEFT JOIN rtl_text t ON t.id = name_id
UNION ALL
SELECT mark_base + m.id, 2, mark_base + m.id, 0, 0, json_object('message', text)
FROM export, rtl_mark m LEFT JOIN rtl_text t ON t.id = name_id
UNION ALL
SELECT kernel_base + id, 3, coalesce(call_id, kernel_base + id), coalesce(range_base + range_id, 0), 0, '{}'
FROM export, rtl_kernel WHERE start_ns + end_ns NOT NULL
UNION ALL
SELECT copy_base + id, 4, coalesce(call_id, copy_base + id), coalesce(range_base + range_id, 0), 0, '{}'
FROM export, rtl_copy WHERE start_ns + end_ns NOT NULL;

INSERT INTO rocpd_region$SUFFIX (nid, pid, tid, start, "end", name_id, event_id)
SELECT nid, pid, tid, start_ns, max(start_ns, coalesce(end_ns, exit_ns)), string_id, event_id
FROM (SELECT id AS event_id, thread_id, name_id, start_ns, end_ns FROM rtl_call
      UNION ALL
      SELECT range_base + id, thread_id, name_id, start_ns, end_ns FROM export, rtl_range)
LEFT JOIN thread ON thread.id = thread_id
LEFT JOIN label ON text_id = name_id;

INSERT INTO rocpd_arg$SUFFIX (event_id, position, type, name, value)
SELECT c.id, 0, 'text', 'args', text FROM rtl_call c JOIN rtl_text t ON t.id = args_id WHERE text != '';

INSERT INTO rocpd_track$SUFFIX (id, nid, pid, tid, name_id)
SELECT id, nid, pid, tid, 2 FROM thread WHERE id IN (SELECT thread_id FROM rtl_mark);

INSERT INTO rocpd_sample$SUFFIX (track_id, timestamp, event_id)
SELECT thread_id, time_ns, mark_base + id FROM export, rtl_mark;

INSERT INTO rocpd_kernel_dispatch$SUFFIX
    (id, nid, pid, tid, agent_id, kernel_id, dispatch_id, queue_id, stream_id, start, "end", private_segment_size,
     group_segment_size, workgroup_size_x, workgroup_size_y, workgroup_size_z, grid_size_x, grid_size_y,
     grid_size_z, region_name_id, event_id)
SELECT k.id, nid, pid, tid, q.gpu_id, symbol_id, k.id, q.id, coalesce(call.stream_id, 0), k.start_ns, k.end_ns,
       private_bytes, group_bytes, workgroup_x, workgroup_y, workgroup_z, grid_x, grid_y, grid_z,
       coalesce(string_id, 1), kernel_base + k.id
FROM export, rtl_kernel k
LEFT JOIN thread ON thread.id = k.thread_id
LEFT JOIN rtl_queue q ON q.id = queue_id
LEFT JOIN rtl_shape s ON s.id = shape_id
LEFT JOIN rtl_call call ON call.id = call_id
LEFT JOIN rtl_range r ON r.id = k.range_id
LEFT JOIN label ON text_id = r.name_id
WHERE k.start_ns + k.end_ns NOT NULL;

INSERT INTO rocpd_memory_copy$SUFFIX
    (id, nid, pid, tid, start, "end", name_id, dst_agent_id, dst_address, src_agent_id, src_address, size,
     stream_id, region_name_id, event_id)
SELECT c.id, nid, pid, tid, c.start_ns, c.end_ns, s.id,
       iif(kind GLOB '*Host', host_agent, coalesce(gpu_id, host_agent)), destination,
       iif(kind GLOB 'Host*', host_agent, coalesce(gpu_id, host_agent)), source, bytes,
       coalesce(call.stream_id, 0), coalesce(string_id, 1), copy_base + c.id
FROM export, rtl_copy c
LEFT JOIN thread ON thread.id = c.thread_id
LEFT JOIN direction ON direction.text_id = kind_id
LEFT JOIN rocpd_string$SUFFIX s ON s.string = direction.name
LEFT JOIN rtl_call call ON call.id = call_id
LEFT JOIN rtl_range r ON r.id = c.range_id
LEFT JOIN label ON label.text_id = r.name_id
WHERE c.start_ns + c.end_ns NOT NULL;
