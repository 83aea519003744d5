-- An RPD file's events, with the columns that source.rs reads. An op takes the time of the call that launched it.
SELECT a.pid, a.tid, a.start AS time, name.string IS NOT 'UserMarker' AS is_late, a.start, a."end" AS finish,
       a.id AS link, 0 AS is_op, name.string, args.string,
       NULL, NULL, coalesce(k.stream, c.stream), NULL, NULL, NULL, NULL
FROM rocpd_api a
LEFT JOIN rocpd_string name ON name.id = a.apiName_id
LEFT JOIN {arguments} args ON args.id = a.args_id
LEFT JOIN rocpd_kernelapi k ON k.api_ptr_id = a.id
LEFT JOIN rocpd_copyapi c ON c.api_ptr_id = a.id
UNION ALL
SELECT coalesce(a.pid, (SELECT min(pid) FROM rocpd_api)), a.tid, coalesce(a.start, o.start), 2, o.start, o."end",
       a.id, 1, type.string, o.description_id,
       o.gpuId, o.queueId, NULL,
       CASE WHEN {grids_count_groups} AND name.string NOT IN ('hipExtModuleLaunchKernel', 'hipHccModuleLaunchKernel')
            THEN printf('grid=%d,%d,%d', k.gridX * k.workgroupX, k.gridY * k.workgroupY, k.gridZ * k.workgroupZ)
            ELSE printf('grid=%d,%d,%d', k.gridX, k.gridY, k.gridZ) END
       || printf(' wg=%d,%d,%d memory=%d,%d', k.workgroupX, k.workgroupY, k.workgroupZ,
                 k.groupSegmentSize, k.privateSegmentSize),
       c.size, c.src, c.dst
FROM rocpd_op o
LEFT JOIN (SELECT op_id, min(api_id) AS api_id FROM rocpd_api_ops GROUP BY op_id) link ON link.op_id = o.id
LEFT JOIN rocpd_api a ON a.id = link.api_id
LEFT JOIN rocpd_string name ON name.id = a.apiName_id
LEFT JOIN rocpd_string type ON type.id = o.opType_id
LEFT JOIN rocpd_kernelapi k ON k.api_ptr_id = a.id
LEFT JOIN rocpd_copyapi c ON c.api_ptr_id = a.id
