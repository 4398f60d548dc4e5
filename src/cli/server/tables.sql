-- The tables that a name matches, each with the rows of it and its descendants.
WITH RECURSIVE found AS (
  SELECT c.oid AS id, CASE
    WHEN nspname = 'public' OR NOT EXISTS
      (SELECT FROM pg_catalog.pg_class other WHERE other.relname = c.relname AND other.oid <> c.oid)
    THEN relname::text ELSE nspname || '.' || relname END AS name
  FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace
  WHERE relkind IN ('r', 'p', 'f', 'm') AND nspname !~ '^(pg_|information_schema$)'
    AND ($1 = nspname || '.' || relname
      OR $1 = relname AND pg_catalog.pg_table_is_visible(c.oid)
      OR ($1 = nspname || '.*' OR $1 = '*' AND nspname = ANY (pg_catalog.current_schemas(false)))
        AND NOT EXISTS (SELECT FROM pg_catalog.pg_depend
          WHERE classid = c.tableoid AND objid = c.oid AND deptype = 'e'))
), family (id, member) AS (
  SELECT id, id FROM found
  UNION
  SELECT id, inhrelid FROM family JOIN pg_catalog.pg_inherits ON inhparent = member
)
SELECT id, name, sum(CASE
  WHEN relkind = 'p' THEN NULL
  WHEN reltuples > 0 THEN reltuples::float8
  ELSE coalesce(nullif(pg_catalog.pg_stat_get_live_tuples(member), 0), nullif(reltuples, -1))
END) AS rows
FROM found JOIN family USING (id) JOIN pg_catalog.pg_class c ON c.oid = member
GROUP BY id, name ORDER BY name
