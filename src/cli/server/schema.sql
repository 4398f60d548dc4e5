-- A statement for each thing that bears on a query's result or speed, except views.
WITH spaces AS (
  SELECT oid FROM pg_namespace WHERE nspname !~ '^(pg_|information_schema$)'
), tables AS (
  SELECT oid, oid::regclass AS name, relkind, relrowsecurity FROM pg_class
  WHERE relkind IN ('r', 'p', 'f', 'm') AND relnamespace IN (TABLE spaces)
), of_extensions AS (
  SELECT classid, objid FROM pg_depend WHERE deptype = 'e'
), columns AS (
  SELECT attrelid, string_agg(concat_ws(' ',
    quote_ident(attname),
    format_type(atttypid, atttypmod),
    (SELECT format('COLLATE %s.%I', collnamespace::regnamespace, collname)
     FROM pg_collation WHERE oid = attcollation AND oid <> typcollation),
    CASE WHEN attgenerated <> '' THEN
      (SELECT format('GENERATED ALWAYS AS (%s) STORED', pg_get_expr(adbin, adrelid))
       FROM pg_attrdef WHERE adrelid = attrelid AND adnum = attnum) END,
    CASE WHEN attidentity = 'a' THEN 'GENERATED ALWAYS AS IDENTITY' END,
    CASE WHEN attnotnull AND (attrelid, attnum) NOT IN
      (SELECT conrelid, conkey[1] FROM pg_constraint WHERE contype = 'n' AND NOT convalidated)
      THEN 'NOT NULL' END
  ), ', ' ORDER BY attnum) AS list
  FROM pg_attribute JOIN pg_type t ON t.oid = atttypid JOIN pg_class c ON c.oid = attrelid
  WHERE attnum > 0 AND NOT attisdropped
    AND relkind IN ('r', 'p', 'f', 'm', 'c') AND relnamespace IN (TABLE spaces)
  GROUP BY attrelid
), statements (stage, id, statement) AS (
  SELECT 1, t.oid, CASE typtype
    WHEN 'e' THEN format('CREATE TYPE %s AS ENUM (%s)', t.oid::regtype,
      (SELECT string_agg('''' || replace(enumlabel, '''', '''''') || '''', ', ' ORDER BY enumsortorder)
       FROM pg_enum WHERE enumtypid = t.oid))
    WHEN 'c' THEN format('CREATE TYPE %s AS (%s)', t.oid::regtype, list)
    ELSE concat_ws(' ', 'CREATE DOMAIN', t.oid::regtype, 'AS', format_type(typbasetype, typtypmod),
      (SELECT format('COLLATE %s.%I', collnamespace::regnamespace, collname)
       FROM pg_collation WHERE oid = typcollation AND collname <> 'default'),
      CASE WHEN typnotnull THEN 'NOT NULL' END,
      (SELECT string_agg(pg_get_constraintdef(oid), ' ' ORDER BY oid)
       FROM pg_constraint WHERE contypid = t.oid AND contype = 'c')) END
  FROM pg_type t LEFT JOIN pg_class c ON c.oid = typrelid LEFT JOIN columns ON attrelid = typrelid
  WHERE (typtype IN ('e', 'd') OR relkind = 'c') AND typnamespace IN (TABLE spaces)
  UNION ALL
  SELECT 2, oid,
    format('CREATE %sTABLE %s (%s)', CASE relkind WHEN 'f' THEN 'FOREIGN ' END, name, list)
  FROM tables LEFT JOIN columns ON attrelid = oid
  UNION ALL
  SELECT 3, inhrelid, CASE parent.relkind
    WHEN 'p' THEN format('ALTER TABLE %s ATTACH PARTITION %s DEFAULT', parent.name, child.name)
    ELSE format('ALTER TABLE %s INHERIT %s', child.name, parent.name) END
  FROM pg_inherits JOIN tables parent ON parent.oid = inhparent JOIN tables child ON child.oid = inhrelid
  UNION ALL
  -- An extension's overloads of built-in functions are for its own types, which stay unknown.
  SELECT 4, p.oid, format('CREATE %s %s.%I(%s) %s',
    CASE prokind WHEN 'a' THEN 'AGGREGATE' ELSE 'FUNCTION' END,
    pronamespace::regnamespace, proname, pg_get_function_identity_arguments(p.oid),
    CASE prokind
      WHEN 'a' THEN format('(SFUNC = %s, FINALFUNC = %s)', aggtransfn, aggfinalfn)
      ELSE format('RETURNS %s %s%s', pg_get_function_result(p.oid),
        CASE provolatile WHEN 'i' THEN 'IMMUTABLE' WHEN 's' THEN 'STABLE' ELSE 'VOLATILE' END,
        CASE WHEN NOT proisstrict THEN NULL
          WHEN prolang <> (SELECT oid FROM pg_language WHERE lanname = 'sql') THEN ' STRICT'
          WHEN prosrc <> '' THEN format(' STRICT LANGUAGE sql AS %L', prosrc) END) END)
  FROM pg_proc p LEFT JOIN pg_aggregate ON aggfnoid = p.oid
  WHERE prokind IN ('f', 'a') AND pronamespace IN (TABLE spaces)
    AND NOT (('pg_proc'::regclass, p.oid) IN (TABLE of_extensions)
      AND proname IN (SELECT proname FROM pg_proc WHERE pronamespace = 'pg_catalog'::regnamespace))
  UNION ALL
  SELECT 5, oid, format('CREATE OPERATOR %s (%s)', oprname, concat_ws(', ',
    'LEFTARG = ' || nullif(oprleft, 0)::regtype, 'RIGHTARG = ' || nullif(oprright, 0)::regtype))
  FROM pg_operator
  WHERE oprnamespace IN (TABLE spaces) AND ('pg_operator'::regclass, oid) NOT IN (TABLE of_extensions)
  UNION ALL
  -- A foreign key to a partitioned table has a child for each partition, which alone does not hold.
  SELECT CASE contype WHEN 'f' THEN 8 ELSE 6 END, c.oid,
    format('ALTER TABLE %s ADD CONSTRAINT %I ', name, conname) || definition
  FROM pg_constraint c JOIN tables t ON t.oid = conrelid LEFT JOIN pg_index ON indexrelid = conindid,
    pg_get_constraintdef(c.oid) AS definition
  WHERE contype IN ('p', 'u', 'c', 'x', 'f') AND indisvalid IS NOT FALSE
    AND NOT (contype = 'f' AND conparentid <> 0)
    AND (contype = 'c' OR definition !~ ' WITHOUT OVERLAPS\)|, PERIOD ')
  UNION ALL
  SELECT 7, indexrelid, pg_get_indexdef(indexrelid) FROM pg_index JOIN tables t ON t.oid = indrelid
  WHERE indisvalid
    AND indexrelid NOT IN (SELECT conindid FROM pg_constraint WHERE contype IN ('p', 'u', 'x'))
  UNION ALL
  SELECT 9, oid, format('ALTER TABLE %s ENABLE ROW LEVEL SECURITY', name)
  FROM tables WHERE relrowsecurity
  UNION ALL
  -- What can break a foreign key: its own triggers are off, or something skips a cascading delete.
  SELECT 9, t.oid, CASE
    WHEN tgconstraint <> 0 THEN format('ALTER TABLE %s DISABLE TRIGGER ALL', name)
    ELSE format('CREATE TRIGGER %I BEFORE DELETE ON %s', tgname, name) END
  FROM pg_trigger JOIN tables t ON t.oid = tgrelid
  WHERE tgisinternal AND tgconstraint <> 0 AND tgenabled IN ('D', 'R') OR tgtype & 10 = 10
  UNION ALL
  SELECT 9, t.oid, format('CREATE RULE %I AS ON DELETE TO %s', rulename, name)
  FROM pg_rewrite JOIN tables t ON t.oid = ev_class WHERE ev_type = '4'
)
SELECT statement FROM statements ORDER BY stage, id, statement
