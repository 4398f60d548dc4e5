-- The statistics of the columns of some tables, as far as the role may read those columns.
SELECT c.oid AS id, a.attname::text AS name, coalesce(kind, '') AS kind,
  null_frac::float8 AS nulls, n_distinct::float8 AS distinct, most_common_freqs AS shares,
  CASE WHEN kind IS NOT NULL THEN most_common_vals::text::text[] END AS common,
  CASE WHEN kind IS NOT NULL THEN histogram_bounds::text::text[] END AS bounds
FROM pg_class c
JOIN pg_namespace n ON n.oid = relnamespace
JOIN pg_attribute a ON attrelid = c.oid AND attnum > 0
JOIN pg_type t ON t.oid = atttypid
CROSS JOIN LATERAL (
  SELECT * FROM pg_stats s WHERE schemaname = nspname AND tablename = relname AND s.attname = a.attname
  ORDER BY inherited DESC LIMIT 1
) AS s
-- A domain prints its values as its base type does.
CROSS JOIN LATERAL (SELECT CASE
  WHEN typoutput::text ~ '^(int[248]|float[48]|numeric_)out$' THEN 'number'
  WHEN typoutput::text ~ '^(date|timestamp|timestamptz)_out$' THEN 'date'
  WHEN typoutput::text ~ '^(text|varchar|bpchar|uuid_)out$' THEN 'text'
  WHEN typoutput::text ~ '^(bool|enum_)out$' THEN 'label'
END AS kind) AS k
WHERE c.oid = ANY ($1)
ORDER BY c.oid, attnum
