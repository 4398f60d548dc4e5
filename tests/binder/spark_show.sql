CREATE TABLE spark_catalog.default.sale (
  id BIGINT,
  n DECIMAL(7,2) COMMENT 'it\'s; a price',
  c CHAR(3) COLLATE UTF8_BINARY,
  v VARCHAR(5) COLLATE UTF8_BINARY DEFAULT 'x',
  w STRING COLLATE UTF8_LCASE,
  tags ARRAY<STRING COLLATE UTF8_BINARY>,
  m MAP<STRING COLLATE UTF8_BINARY, ARRAY<INT>>,
  st STRUCT<a: INT, `b c`: STRING COLLATE UTF8_BINARY>,
  ts TIMESTAMP,
  nz TIMESTAMP_NTZ,
  b BINARY,
  f FLOAT,
  y TINYINT,
  day DATE)
USING parquet
PARTITIONED BY (day)
COMMENT 'sales'
TBLPROPERTIES (
  'a' = 'b')

CREATE VIEW default.totals (
  k COMMENT 'key',
  total)
WITH SCHEMA COMPENSATION
AS select id, sum(n) as s from sale group by id

