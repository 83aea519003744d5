-- A rocm-trace-lite file's events, with the columns that source.rs reads. It stores neither the thread of a
-- marker nor the time of a launch, only the kernel's range, whose start therefore stands for the launch.
SELECT {pid} AS pid, NULL, o.start AS time, 0 AS is_late, o.start, o."end" AS finish,
       o.id AS link, 0 AS is_op, 'UserMarker', name.string,
       NULL, NULL, NULL, NULL, NULL, NULL, NULL
FROM rocpd_op o LEFT JOIN rocpd_string name ON name.id = o.description_id
WHERE o.gpuId < 0
UNION ALL
SELECT {pid}, a.tid, a.start, 1, a.start, a."end",
       a.id, 0, name.string, args.string,
       NULL, NULL, NULL, NULL, NULL, NULL, NULL
FROM rocpd_api a
LEFT JOIN rocpd_string name ON name.id = a.apiName_id
LEFT JOIN rocpd_string args ON args.id = a.args_id
UNION ALL
SELECT {pid}, NULL, coalesce(range.start, o.start), 2, o.start, o."end",
       range.id, 1, type.string, o.description_id,
       o.gpuId, o.queueId, NULL, {dispatch}, NULL, NULL, NULL
FROM rocpd_op o
LEFT JOIN rocpd_string type ON type.id = o.opType_id
LEFT JOIN (SELECT {range} AS id, min(start) AS start FROM rocpd_op o WHERE gpuId < 0 AND {range} > 0 GROUP BY 1) range
       ON range.id = {range}
WHERE o.gpuId >= 0
