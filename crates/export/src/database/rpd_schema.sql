-- The tables of RPD's schema 3, and views with the columns that its tools select.

CREATE TABLE rocpd_metadata (id INTEGER PRIMARY KEY, tag TEXT NOT NULL, value TEXT NOT NULL);
CREATE TABLE rocpd_string (id INTEGER PRIMARY KEY, string TEXT NOT NULL);
CREATE TABLE rocpd_ustring (id INTEGER PRIMARY KEY, string TEXT NOT NULL);
CREATE TABLE rocpd_api (
    id INTEGER PRIMARY KEY, pid INTEGER NOT NULL, tid INTEGER NOT NULL, start INTEGER NOT NULL,
    "end" INTEGER NOT NULL, apiName_id INTEGER NOT NULL, category_id INTEGER NOT NULL,
    domain_id INTEGER NOT NULL, args_id INTEGER NOT NULL);
CREATE TABLE rocpd_op (
    id INTEGER PRIMARY KEY, gpuId INTEGER NOT NULL, queueId INTEGER NOT NULL, sequenceId INTEGER NOT NULL,
    start INTEGER NOT NULL, "end" INTEGER NOT NULL, description_id INTEGER NOT NULL, opType_id INTEGER NOT NULL);
CREATE TABLE rocpd_api_ops (id INTEGER PRIMARY KEY, api_id INTEGER NOT NULL, op_id INTEGER NOT NULL);
CREATE TABLE rocpd_kernelapi (
    api_ptr_id INTEGER PRIMARY KEY, stream TEXT, gridX INTEGER, gridY INTEGER, gridZ INTEGER,
    workgroupX INTEGER, workgroupY INTEGER, workgroupZ INTEGER, groupSegmentSize INTEGER,
    privateSegmentSize INTEGER, kernelName_id INTEGER NOT NULL);
CREATE TABLE rocpd_copyapi (
    api_ptr_id INTEGER PRIMARY KEY, stream TEXT, size INTEGER, width INTEGER, height INTEGER, kind INTEGER,
    dst TEXT, src TEXT, dstDevice INTEGER, srcDevice INTEGER, sync INTEGER, pinned INTEGER);

-- We record nothing for these three.
CREATE TABLE rocpd_monitor (
    id INTEGER PRIMARY KEY, deviceType TEXT, deviceId INTEGER, monitorType TEXT, start INTEGER, "end" INTEGER,
    value TEXT);
CREATE TABLE rocpd_counter (id INTEGER PRIMARY KEY, value REAL, op_id INTEGER, name_id INTEGER);
CREATE TABLE rocpd_stackframe (id INTEGER PRIMARY KEY, api_ptr_id INTEGER, depth INTEGER, name_id INTEGER);

CREATE VIEW api AS
SELECT a.id, pid, tid, start, "end", domain.string AS domain, category.string AS category,
       name.string AS apiName, args.string AS args
FROM rocpd_api a
JOIN rocpd_string domain ON domain.id = domain_id
JOIN rocpd_string category ON category.id = category_id
JOIN rocpd_string name ON name.id = apiName_id
JOIN rocpd_ustring args ON args.id = args_id;

CREATE VIEW op AS
SELECT o.id, gpuId, queueId, sequenceId, start, "end", name.string AS description, type.string AS opType
FROM rocpd_op o
JOIN rocpd_string name ON name.id = description_id
JOIN rocpd_string type ON type.id = opType_id;

CREATE VIEW kernel AS
SELECT op.id, gpuId, queueId, sequenceId, start, "end", "end" - start AS duration, stream, gridX, gridY, gridZ,
       workgroupX, workgroupY, workgroupZ, groupSegmentSize, privateSegmentSize, description AS kernelName
FROM rocpd_api_ops link
JOIN op ON op.id = link.op_id
JOIN rocpd_kernelapi ON api_ptr_id = link.api_id;

CREATE VIEW copy AS
SELECT api.id, pid, tid, start, "end", apiName, stream, size, width, height, kind, dst, src, dstDevice, srcDevice,
       sync, pinned
FROM rocpd_copyapi JOIN api ON api.id = api_ptr_id;

CREATE VIEW copyop AS
SELECT o.id, gpuId, queueId, sequenceId, o.start, o."end", o."end" - o.start AS duration, stream, size, width,
       height, kind, dst, src, dstDevice, srcDevice, sync, pinned, apiName
FROM rocpd_api_ops link
JOIN rocpd_op o ON o.id = link.op_id
JOIN copy ON copy.id = link.api_id;

CREATE VIEW top AS
SELECT description AS Name, count(*) AS TotalCalls, sum("end" - start) / 1000 AS TotalDuration_us,
       avg("end" - start) / 1000 AS Ave_us,
       100.0 * sum("end" - start) / sum(sum("end" - start)) OVER () AS Percentage
FROM op GROUP BY description ORDER BY sum("end" - start) DESC;

CREATE VIEW busy AS
WITH total AS (
    SELECT gpuId, sum("end" - start) AS GpuTime, max(max("end")) OVER () - min(min(start)) OVER () AS WallTime
    FROM rocpd_op GROUP BY gpuId
)
SELECT *, 1.0 * GpuTime / WallTime AS Busy FROM total;
