SELECT a FROM t WHERE
SELECT a, FROM t
SELECT a FROM t WHERE a = 1 b
SELECT CASE WHEN p THEN 1 FROM t
SELECT a FROM (SELECT a FROM t WHERE a = = 1) x
SELECT a FROM t WHERE a IN (SELECT a FROM u WHERE c >)
SELECT a FROM t JOIN (SELECT a, FROM u) x ON true
SELECT count(a FROM t
SELECT 'abc FROM t
SELECT a FROM t WHERE s = ‘x’
SELECT a FROM {{ ref('t') }}
SELECT a FROM t WHERE a = ${limit}
spark: SELECT '${day}' FROM t
postgres: SELECT code = CAST(s AS text) FROM odd, t
SELECT 1x
SELECT 0x1F
DELETE FROM t
SELECT totl FROM v
SELECT a FROM od
SELECT x.a FROM t AS y
SELECT t.a FROM t AS y
SELECT a FROM t, u
SELECT 1 FROM t JOIN u USING (c)
SELECT b FROM t, (SELECT b AS k) x
SELECT s + d FROM t
SELECT d = 1 FROM t
SELECT a FROM t WHERE a
SELECT upper(d) FROM t
SELECT sum(s) FROM t
SELECT CAST(d AS int) FROM t
SELECT a FROM t UNION SELECT d FROM t
SELECT a FROM t UNION SELECT a, c FROM u
SELECT (SELECT a, c FROM u)
SELECT a, count(*) FROM t
SELECT a FROM t WHERE sum(a) > 1
SELECT sum(a) AS x FROM t WHERE x > 1
SELECT sum(max(a)) FROM t
SELECT a FROM t WHERE rank() OVER () = 1
SELECT rank() FROM t
SELECT DISTINCT a FROM t ORDER BY b
SELECT a FROM t ORDER BY 2
SELECT a FROM t LIMIT -1
SELECT a FROM t TABLESAMPLE SYSTEM (10)
SELECT a FROM t FOR UPDATE
SELECT TOP 5 a FROM t
SELECT random() AS r FROM t WHERE r > 0.5
duckdb: SELECT * FROM t POSITIONAL JOIN u
duckdb: SELECT s.upper() FROM t
spark: SELECT a FROM t SORT BY a
postgres: SELECT a FROM t WHERE s = 1
postgres: SELECT "A" FROM t
postgres: SELECT a AS x FROM t WHERE x > 1
WITH RECURSIVE r (k) AS (SELECT k FROM r UNION SELECT 1) SELECT * FROM r
SELECT s = 1, a = '1', d < '2020-01-01', a = 'x', n > f, "no column" FROM t
SELECT $f0, x.EXPR$1, at.id FROM (SELECT 1 AS $f0, 2) x JOIN t at GROUP BY 1, 2, 3, 9
SELECT date('1994-09-01 +08'), CAST(n AS SIGNED), a <=> b FROM t
SELECT s, count(*) FROM t GROUP BY id
SELECT k, total FROM public.v WHERE total > ? AND k IN ($2, :name) LIMIT ?
SELECT twice(a) / 2, mystery(a) / 2, mystery(s) = 'x' FROM t
SELECT random() BETWEEN 0.1 AND 0.2, CASE mystery(a) WHEN 1 THEN 2 END FROM t
SELECT a FROM (SELECT a FROM t ORDER BY a LIMIT 3) x
SELECT x.a FROM (t JOIN u USING (a)) x
SELECT a FROM t WHERE a > (SELECT max(c) FROM u WHERE u.a = t.a) ORDER BY b + 1 DESC
postgres: SELECT A, count(*), max(b)::int, 1, sum(b), extract(year FROM min(d)), avg(a) FROM T GROUP BY 1
postgres: SELECT doc -> 'a' ->> 'b', doc ? 'k', doc @> '{}', tags[1], 'x' = ANY (tags), doc #>> '{a}' FROM odd
postgres: SELECT key = '0-1', code = 'a', upper(code), code LIKE 'a%', code = word, upper(word) FROM odd
postgres: SELECT seen > now() - interval '1 day', seen::date, date_trunc('day', seen), seen AT TIME ZONE 'UTC' FROM odd
postgres: SELECT current_user, localtimestamp, current_date, ARRAY[]::int[], s COLLATE "de", ts::timestamp(0) FROM t
postgres: SELECT key, unnest(tags), make_interval(days => 1) FROM odd WHERE key=? AND code<>?
postgres: SELECT key, e.value, g FROM odd, jsonb_array_elements(doc) e, generate_series(1, 3) g
postgres: SELECT array_agg(a ORDER BY b), mode() WITHIN GROUP (ORDER BY a), substring(min(s) FROM 'a.') FROM t
postgres: TABLE u
duckdb: SELECT a / 2, a // 2, avg(a) OVER (), sum(a) OVER (), CAST(f AS text), length(s), 1e3 FROM t
duckdb: SELECT a, id FROM t UNION ALL BY NAME SELECT c, a FROM u
duckdb: SELECT [a, 1][1], doc.k, doc ->> 'k', strftime(d, '%Y'), regexp_matches(s, 'x'), FROM t, odd
spark: SELECT a / 2, n / 3, n * n, avg(n) OVER (), CAST(n AS int), a DIV 2, "x", `a` FROM t
spark: SELECT timestampadd(DAY, 1, ts), explode(tags), s RLIKE 'a', d - d FROM t, odd
spark: SELECT a, grouping_id() FROM t GROUP BY a WITH ROLLUP
spark: SELECT struct(a, t.b, 1, s AS z) FROM t
duckdb: SELECT {'k': a, n: 2} FROM t
SELECT 1 FROM (SELECT * FROM (SELECT a FROM t WHERE a IN (SELECT 1 +)) x) y
SELECT 1 FROM (SELECT a b c FROM t) x
SELECT * FROM t PIVOT (sum(a) FOR s IN ('x'))
postgres: SELECT ~a + 1, @ a - 1, d + time '10:00', (d, d) OVERLAPS (ts, ts) FROM t LIMIT $1::int OFFSET (3 - 1) * 20
postgres: SELECT a FROM t WHERE a = ANY (ARRAY(SELECT c FROM u))
duckdb: SELECT count(*) FILTER (a > 1), t.a FROM t GROUP BY 2 UNION SELECT 1, 2 ORDER BY t.a
spark: SELECT ~a + 1, int(n), string(a), a == 1 FROM t
postgres: SELECT s < 'a', s > 'a', s BETWEEN 'a' AND 'z', greatest(s, 'b') FROM t
postgres: SELECT note.*, count(*) FROM note, u GROUP BY note.id
SELECT id, upper(title) AS title FROM note GROUP BY id ORDER BY length(title)
spark: SELECT rand() AS r FROM t ORDER BY rand()
spark: SELECT first(a) IGNORE NULLS, min(ts) + INTERVAL 1 day 2 hours 3 minutes, current_user() FROM t
postgres: SELECT s < ANY (SELECT title FROM note), s >= ALL (SELECT 'B'), least(s, $1) FROM t
duckdb: SELECT coalesce(sum(CAST(a AS decimal(9, 0))), 0.25) FROM t
duckdb: SELECT coalesce(floor(sum(CAST(a AS decimal(9, 2)))), 0.25) FROM t
postgres: SELECT 1::int, position('a' IN s), trim(LEADING FROM s), (a + 1)::text, (SELECT 1)::text, a + 1, a ^ 2 FROM t
postgres: SELECT tags[1], seen AT TIME ZONE 'utc', NULL::double precision[], DATE '2020-01-01' FROM odd
postgres: SELECT 2 OPERATOR(pg_catalog.+) 3 || 'a'
duckdb: SELECT s ~ 'o' || 'p', s GLOB 'o' || '*', s ^@ 'o', 'x' || a | 2, ~a & 3 FROM t
duckdb: SELECT body -> '$.' || title, body -> 'a' -> 0 ->> 'b' = 'x' FROM note
duckdb: SELECT a, s AS k FROM t ORDER BY k COLLATE nocase, 2 COLLATE noaccent
duckdb: SELECT * FROM (SELECT 1 AS a, 2 AS a, 3 AS a_1, 4 AS A)
duckdb: SELECT struct_pack(k, x.S, n := 1) FROM (SELECT a AS k, s FROM t) AS x
duckdb: SELECT *, range, r.range FROM range(3) AS r
duckdb: SELECT unnest({'a': id, 'b': a}) FROM t
postgres: SELECT xmlforest(a) FROM t
