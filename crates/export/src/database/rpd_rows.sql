-- Fills RPD's tables. The joins are outer ones, so that a damaged trace is an error and not a shorter export.

INSERT INTO main.rocpd_metadata (tag, value)
VALUES ('schema_version', '3'), ('gpu_stride', '1000'), ('pid_stride', '10000000'),
       ('generator', (SELECT generator FROM export));

-- The trace's texts follow these six. Older tools look for a marker's text in rocpd_string, newer ones
-- in rocpd_ustring, so both have them all.
INSERT INTO main.rocpd_string
VALUES (1, ''), (2, 'UserMarker'), (3, 'KernelExecution'), (4, 'KernelLaunch'), (5, 'CopyLaunch'), (6, 'hip');
INSERT INTO main.rocpd_string SELECT id + 6, text FROM rtl_text;
INSERT INTO rocpd_ustring SELECT * FROM main.rocpd_string;

-- RPD tells hosts apart by adding a multiple of a stride to pids, tids and GPU numbers.
CREATE TEMP TABLE node AS
SELECT host, row_number() OVER (ORDER BY min(id)) - 1 AS number FROM rtl_process GROUP BY host;

CREATE TEMP TABLE thread (id INTEGER PRIMARY KEY, pid, tid, exit_ns);
INSERT INTO thread
SELECT t.id, p.pid + node.number * 10000000, t.tid + node.number * 10000000, p.end_ns
FROM rtl_thread t JOIN rtl_process p ON p.id = t.process_id JOIN node USING (host);

-- A GPU without an identity, as an imported one, is known only by its number. Its host keeps its numbers.
CREATE TEMP TABLE gpu (id INTEGER PRIMARY KEY, number);
INSERT INTO gpu
SELECT id, coalesce(node.number, 0) * 1000
           + iif(max(coalesce(uuid, pci_address) IS NULL) OVER of_host, id, row_number() OVER (of_host ORDER BY id) - 1)
FROM rtl_gpu LEFT JOIN node USING (host) WINDOW of_host AS (PARTITION BY node.number);

-- RPD's queues belong to no process, so those of a host are numbered in one series. Copies take the next number.
CREATE TEMP TABLE queue (id INTEGER PRIMARY KEY, gpu, number);
INSERT INTO queue
SELECT q.id, gpu.number, row_number() OVER (PARTITION BY gpu.number / 1000 ORDER BY q.id) - 1
FROM rtl_queue q LEFT JOIN gpu ON gpu.id = q.gpu_id;

INSERT INTO main.rocpd_api
SELECT c.id, pid, tid, start_ns, max(start_ns, coalesce(end_ns, exit_ns)), name_id + 6, 1,
       iif(domain.text GLOB 'hip_*', 6, domain_id + 6), args_id + 6
FROM rtl_call c LEFT JOIN thread ON thread.id = thread_id LEFT JOIN rtl_text domain ON domain.id = domain_id;

INSERT INTO main.rocpd_api
SELECT range_base + r.id, pid, tid, start_ns, max(start_ns, coalesce(end_ns, exit_ns)), 2, 1, 2, name_id + 6
FROM export, rtl_range r LEFT JOIN thread ON thread.id = thread_id;

INSERT INTO main.rocpd_api
SELECT mark_base + m.id, pid, tid, time_ns, time_ns, 2, 1, 2, name_id + 6
FROM export, rtl_mark m LEFT JOIN thread ON thread.id = thread_id;

-- Every op needs an API row that describes it alone. A call describes its first op. Any other op gets a row
-- of no length at its launch, with the op's own id.
CREATE TEMP TABLE first_op (call_id INTEGER PRIMARY KEY, op_id);
INSERT OR IGNORE INTO first_op
SELECT call_id, kernel_base + id FROM export, rtl_kernel WHERE call_id + start_ns + end_ns NOT NULL
UNION ALL
SELECT call_id, copy_base + id FROM export, rtl_copy WHERE call_id + start_ns + end_ns NOT NULL;

CREATE TEMP VIEW kernel_op AS
SELECT k.*, kernel_base + k.id AS op, iif(op_id = kernel_base + k.id, call_id, kernel_base + k.id) AS api
FROM export, rtl_kernel k LEFT JOIN first_op USING (call_id) WHERE start_ns + end_ns NOT NULL;

CREATE TEMP VIEW copy_op AS
SELECT c.*, copy_base + c.id AS op, iif(op_id = copy_base + c.id, call_id, copy_base + c.id) AS api
FROM export, rtl_copy c LEFT JOIN first_op USING (call_id) WHERE start_ns + end_ns NOT NULL;

INSERT INTO main.rocpd_api
SELECT api, pid, tid, launch_ns, launch_ns, 4, 1, 1, 1
FROM kernel_op LEFT JOIN thread ON thread.id = thread_id WHERE api = op
UNION ALL
SELECT api, pid, tid, launch_ns, launch_ns, 5, 1, 1, 1
FROM copy_op LEFT JOIN thread ON thread.id = thread_id WHERE api = op;

INSERT INTO main.rocpd_op
SELECT op, queue.gpu, queue.number, k.id, start_ns, end_ns, coalesce(label_id, y.name_id) + 6, 3
FROM kernel_op k
LEFT JOIN queue ON queue.id = queue_id
LEFT JOIN rtl_shape s ON s.id = shape_id
LEFT JOIN rtl_symbol y ON y.id = s.symbol_id
LEFT JOIN overload ON overload.symbol_id = y.id;

INSERT INTO main.rocpd_string (string)
SELECT DISTINCT 'Copy' || text FROM rtl_text WHERE id IN (SELECT kind_id FROM rtl_copy);
CREATE TEMP TABLE copy_type (kind_id INTEGER PRIMARY KEY, string_id);
INSERT INTO copy_type
SELECT t.id, (SELECT max(id) FROM main.rocpd_string WHERE string = 'Copy' || t.text)
FROM rtl_text t WHERE t.id IN (SELECT kind_id FROM rtl_copy);

INSERT INTO main.rocpd_op
SELECT op, coalesce(gpu.number, 0), (SELECT coalesce(max(number) + 1, 0) FROM queue), c.id, start_ns, end_ns,
       kind_id + 6, string_id
FROM copy_op c LEFT JOIN gpu ON gpu.id = gpu_id LEFT JOIN copy_type USING (kind_id);

INSERT INTO main.rocpd_api_ops SELECT op, api, op FROM kernel_op UNION ALL SELECT op, api, op FROM copy_op;

INSERT INTO main.rocpd_kernelapi
SELECT api, printf('0x%x', stream.handle), grid_x, grid_y, grid_z, workgroup_x, workgroup_y, workgroup_z,
       group_bytes, private_bytes, coalesce(label_id, y.name_id) + 6
FROM kernel_op k
LEFT JOIN rtl_call call ON call.id = k.call_id
LEFT JOIN rtl_stream stream ON stream.id = call.stream_id
LEFT JOIN rtl_shape s ON s.id = shape_id
LEFT JOIN rtl_symbol y ON y.id = s.symbol_id
LEFT JOIN overload ON overload.symbol_id = y.id;

-- `kind` is hipMemcpyKind.
INSERT INTO main.rocpd_copyapi
SELECT api, printf('0x%x', stream.handle), bytes, 0, 0,
       CASE kind.text WHEN 'HostToHost' THEN 0 WHEN 'HostToDevice' THEN 1 WHEN 'DeviceToHost' THEN 2
                      WHEN 'DeviceToDevice' THEN 3 ELSE 4 END,
       printf('0x%x', destination), printf('0x%x', source), 0, 0, coalesce(name.text NOT LIKE '%async%', 0), 0
FROM copy_op c
LEFT JOIN rtl_text kind ON kind.id = kind_id
LEFT JOIN rtl_call call ON call.id = c.call_id
LEFT JOIN rtl_text name ON name.id = call.name_id
LEFT JOIN rtl_stream stream ON stream.id = call.stream_id;
